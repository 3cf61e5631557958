/* Composes the command that ssh runs, and sends the wheel's daemon to a host that asks for it. */
#include "bootstrap.h"

#include "common/os/installation.h"
#include "common/os/path.h"
#include "common/os/socket.h"

#include <bootstrap_script.h> /* from the build */
#include <ctype.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define ARCHIVE_NAME "share/clserve/daemon-" CLSERVE_VERSION
#define MAX_ARCHIVE_BYTES (256 * MIB)
#define SUM_DIGITS 64

/* The logins that have reached a daemon which someone else runs. While that one restarts, a daemon
 * started in its place would know neither the program's sessions nor its jobs. It only grows. */
static struct served {
    struct served *next;
    char *login;
} * _Atomic served;

static bool was_served(const char *login) {
    for (const struct served *each = served; each; each = each->next)
        if (!strcmp(each->login, login))
            return true;
    return false;
}

cls_status bootstrap_note_relay(struct bootstrap *bootstrap, bool is_on_demand) {
    if (is_on_demand || was_served(bootstrap->login))
        return CLS_OK;
    if (bootstrap_has_prefix())
        return fail(CLS_E_UNSUPPORTED, "the host did not heed CLSERVE_SSH_PREFIX; your key may be "
                                       "restricted to one command there");
    struct served *added = malloc(sizeof *added);
    if (!added)
        return fail_no_memory();
    *added = (struct served){served, bootstrap->login};
    bootstrap->login = NULL;
    while (!atomic_compare_exchange_weak(&served, &added->next, added))
        continue;
    return CLS_OK;
}

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

void bootstrap_describe(struct buffer *text) {
    buffer_printf(text, "%s\n%s\n%s", variable("CLSERVE_RELAY"), variable("CLSERVE_SSH_INSTALL"),
                  variable("CLSERVE_SSH_PREFIX"));
}

bool bootstrap_has_prefix(void) {
    return *variable("CLSERVE_SSH_PREFIX");
}

static bool may_install(void) {
    return strcmp(variable("CLSERVE_SSH_INSTALL"), "no") != 0;
}

/* Login shells differ in how they quote, so the prefix travels with percent escapes. */
static void add_prefix(struct buffer *command) {
    buffer_printf(command, " --prefix=");
    for (const char *next = variable("CLSERVE_SSH_PREFIX"); *next; next++) {
        unsigned char byte = (unsigned char)*next;
        bool is_plain = byte < 128 && (isalnum(byte) || strchr("-_./:", byte));
        buffer_printf(command, is_plain ? "%c" : "%%%02X", byte);
    }
}

/* The label holds the archive's machine and its SHA-256. */
static cls_status add_script(struct bootstrap *bootstrap, const char *label_path) {
    struct buffer label = {0};
    char machine[32], sum[SUM_DIGITS + 1];
    buffer_read_file(&label, label_path, KIB);
    int words = sscanf(buffer_text(&label), "%31[a-z0-9_] %64[a-f0-9]", machine, sum);
    buffer_release(&label);
    buffer_printf(&bootstrap->archive_path, "%.*s.tar.gz",
                  (int)(strlen(label_path) - strlen(".txt")), label_path);
    bootstrap->archive_size = path_size(buffer_text(&bootstrap->archive_path));
    if (words != 2 || !bootstrap->archive_size)
        return fail(CLS_E_INVALID, "%s or its archive is damaged; install the wheel again",
                    label_path);
    buffer_printf(&bootstrap->command, "sh -c '%s' clserve %s " CLSERVE_VERSION "-%s-%.12s %s %zu",
                  BOOTSTRAP_SCRIPT, machine, machine, sum, sum, bootstrap->archive_size);
    return CLS_OK;
}

cls_status bootstrap_init(struct bootstrap *bootstrap, char *login) {
    *bootstrap = (struct bootstrap){login};
    if (!login)
        return fail_no_memory();
    const char *relay = variable("CLSERVE_RELAY"), *install = variable("CLSERVE_SSH_INSTALL");
    if (*install && may_install() && strcmp(install, "yes") != 0)
        return fail(CLS_E_INVALID, "CLSERVE_SSH_INSTALL must be yes or no, not \"%s\"", install);
    char *label = !*relay && may_install() ? installation_find(ARCHIVE_NAME ".txt") : NULL;
    cls_status status = CLS_OK;
    if (label)
        status = add_script(bootstrap, label);
    else
        buffer_printf(&bootstrap->command, "%s", *relay ? relay : "clserve relay");
    if (bootstrap_has_prefix())
        add_prefix(&bootstrap->command);
    else if (label && !was_served(login))
        buffer_printf(&bootstrap->command, " --start");
    free(label);
    return !status && bootstrap->command.failed ? fail_no_memory() : status;
}

cls_status bootstrap_load_archive(struct bootstrap *bootstrap) {
    const char *path = buffer_text(&bootstrap->archive_path);
    int problem = buffer_read_file(&bootstrap->archive, path, MAX_ARCHIVE_BYTES);
    if (problem || bootstrap->archive.size != bootstrap->archive_size)
        return fail(CLS_E_SYSTEM, "cannot read the daemon to send, %s: %s", path,
                    problem ? strerror(problem) : "it has just changed");
    return CLS_OK;
}

/* If ssh has ended, its output shows that. */
bool bootstrap_send(struct bootstrap *bootstrap, int fd) {
    const struct buffer *archive = &bootstrap->archive;
    ssize_t sent =
        socket_send(fd, archive->data + bootstrap->sent, archive->size - bootstrap->sent);
    bootstrap->sent += (size_t)GREATER(sent, 0);
    return sent > 0;
}

const char *bootstrap_advice(void) {
    if (*variable("CLSERVE_RELAY"))
        return "check CLSERVE_RELAY";
    return may_install()
               ? "install it, give the relay's whole command in CLSERVE_RELAY, or connect with "
                 "the clserve of `./dev wheel`, which sends a daemon to the host"
               : "install it, give the relay's whole command in CLSERVE_RELAY, or unset "
                 "CLSERVE_SSH_INSTALL to let the wheel send a daemon to the host";
}

void bootstrap_release(struct bootstrap *bootstrap) {
    free(bootstrap->login);
    buffer_release(&bootstrap->command);
    buffer_release(&bootstrap->archive_path);
    buffer_release(&bootstrap->archive);
}
