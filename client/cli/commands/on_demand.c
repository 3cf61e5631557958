/* Starts a daemon for this account alone, or under a prefix its keeper, and connects to it. */
#include "on_demand.h"

#include "common/os/clock.h"
#include "common/os/connect.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pwd.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#define START_SECONDS 15
#define START_TICK (2 * MILLISECOND)
#define MAX_LOG_BYTES (16 * MIB)
#define TOLD_LOG_BYTES 900

/* FNV-1a. Jobs are stored under it, so it must not change. */
static uint32_t hash_of(const char *text) {
    uint32_t hash = 2166136261U;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 16777619U;
    return hash;
}

/* bootstrap.sh knows the socket's path too. It is not under XDG_RUNTIME_DIR, which goes at logout,
 * nor under the home, which other hosts may share. */
cls_status on_demand_init(struct on_demand *daemon, const char *prefix) {
    struct utsname host;
    uname(&host);
    *daemon = (struct on_demand){prefix};
    if (prefix)
        snprintf(daemon->name, sizeof daemon->name, "%s-%08" PRIx32, host.nodename,
                 hash_of(prefix));
    else
        snprintf(daemon->name, sizeof daemon->name, "%s", host.nodename);
    snprintf(daemon->folder, sizeof daemon->folder, "/tmp/clserve-ssh-%u", (unsigned)geteuid());
    snprintf(daemon->socket, sizeof daemon->socket, "%s/%s.sock", daemon->folder, daemon->name);
    snprintf(daemon->url, sizeof daemon->url, "unix://%s", daemon->socket);
    if (!realpath("/proc/self/exe", daemon->clserve))
        return fail(CLS_E_SYSTEM, "cannot tell where clserve is installed: %s", strerror(errno));
    int folder_size = (int)(strrchr(daemon->clserve, '/') - daemon->clserve);
    snprintf(daemon->clserved, sizeof daemon->clserved, "%.*s/clserved", folder_size,
             daemon->clserve);
    return CLS_OK;
}

bool on_demand_is_running(const struct on_demand *daemon) {
    local_address address;
    return local_address_init(&address, daemon->socket) && local_address_is_own_listener(&address);
}

static cls_status make_folder(const char *folder) {
    struct stat file;
    if ((mkdir(folder, 0700) && errno != EEXIST) || lstat(folder, &file))
        return fail(CLS_E_SYSTEM, "cannot create %s: %s", folder, strerror(errno));
    if (!S_ISDIR(file.st_mode) || file.st_uid != geteuid() || file.st_mode & 077)
        return fail(CLS_E_DENIED, "%s is not a folder of your account alone; have it removed",
                    folder);
    return CLS_OK;
}

static int open_beside_socket(const struct on_demand *daemon, const char *suffix, int flags) {
    char path[sizeof daemon->socket + 8];
    snprintf(path, sizeof path, "%s%s", daemon->socket, suffix);
    int fd = open(path, flags | O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        (void)fail(CLS_E_SYSTEM, "cannot create %s: %s", path, strerror(errno));
    return fd;
}

int on_demand_lock(const struct on_demand *daemon) {
    int lock = make_folder(daemon->folder) ? -1 : open_beside_socket(daemon, ".lock", 0);
    if (lock < 0 || !flock(lock, LOCK_EX))
        return lock;
    (void)fail(CLS_E_SYSTEM, "cannot lock %s.lock: %s", daemon->socket, strerror(errno));
    close(lock);
    return -1;
}

int on_demand_open_log(const struct on_demand *daemon) {
    return open_beside_socket(daemon, ".log", O_TRUNC | O_APPEND);
}

/* The child has a session of its own, so that it outlasts the login. */
static cls_status detach(pid_t *child, const char *const *words, int input, int messages) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, messages, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_adddup2(&actions, input < 0 ? STDOUT_FILENO : input, STDIN_FILENO);
    int problem = posix_spawn(child, words[0], &actions, &attributes, (char **)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return problem ? fail(CLS_E_SYSTEM, "cannot start %s: %s", words[0], strerror(problem))
                   : CLS_OK;
}

void on_demand_read_log(const struct on_demand *daemon, struct buffer *log) {
    char path[sizeof daemon->socket + 8];
    snprintf(path, sizeof path, "%s.log", daemon->socket);
    buffer_read_file(log, path, MAX_LOG_BYTES);
    buffer_drop_front(log, log->size - LESSER(log->size, TOLD_LOG_BYTES));
    while (log->size && log->data[log->size - 1] == '\n')
        log->size--;
}

static void explain_failed_start(const struct on_demand *daemon) {
    struct buffer log = {0};
    on_demand_read_log(daemon, &log);
    (void)fail(CLS_E_UNREACHABLE, "%s did not start: %s", daemon->clserved,
               log.size ? buffer_text(&log) : "it gave no reason");
    buffer_release(&log);
}

static int start_daemon(const struct on_demand *daemon, const local_address *address) {
    const char *words[] = {daemon->clserved, "--on-demand", daemon->name,
                           "--listen",       daemon->url,   NULL};
    pid_t child;
    int log = on_demand_open_log(daemon), fd;
    cls_status status = log < 0 ? CLS_E_SYSTEM : detach(&child, words, -1, log);
    descriptor_close(log);
    if (status)
        return -1;
    uint64_t deadline = clock_after(START_SECONDS);
    while ((fd = connect_locally(address, deadline)) < 0) {
        if (waitpid(child, NULL, WNOHANG) || clock_now() >= deadline) {
            explain_failed_start(daemon);
            break;
        }
        clock_sleep_until(clock_now() + START_TICK);
    }
    return fd;
}

/* An allocation can take hours, so this does not wait. The keeper gets the listening socket as its
 * input, with this first caller already there. */
static int start_keeper(const struct on_demand *daemon, const local_address *address) {
    const char *words[] = {daemon->clserve, "relay", "--keep", "--prefix", daemon->prefix, NULL};
    pid_t child;
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), fd = -1;
    if (listener < 0 || bind(listener, (const struct sockaddr *)address, sizeof *address) ||
        listen(listener, SOMAXCONN) || (fd = connect_locally(address, NEVER)) < 0) {
        (void)fail(CLS_E_SYSTEM, "cannot listen on %s: %s", daemon->socket, strerror(errno));
    } else if (detach(&child, words, listener, STDERR_FILENO)) {
        close(fd);
        fd = -1;
    }
    descriptor_close(listener);
    return fd;
}

int on_demand_connect(const struct on_demand *daemon, bool *was_started) {
    local_address address;
    local_address_init(&address, daemon->socket);
    int lock = on_demand_lock(daemon);
    if (lock < 0)
        return -1;
    int fd = connect_locally(&address, clock_after(START_SECONDS));
    *was_started = fd < 0 && (errno == ENOENT || errno == ECONNREFUSED);
    if (*was_started) {
        waitpid(-1, NULL, WNOHANG); /* for one that this relay started before */
        unlink(daemon->socket);
        fd = (daemon->prefix ? start_keeper : start_daemon)(daemon, &address);
    } else if (fd < 0) {
        (void)fail(CLS_E_UNREACHABLE, "cannot reach %s: %s", daemon->url, strerror(errno));
    }
    close(lock);
    return fd;
}

/* If it has no device to give, the client hears why when it asks for one. */
void on_demand_announce(const char *url) {
    struct utsname host;
    uname(&host);
    const struct passwd *account = getpwuid(geteuid());
    const char *user = account ? account->pw_name : "your account";
    cls_devices *devices;
    cls_connect_options options = {.size = sizeof options, .url = url, .device = ""};
    if (cls_devices_list(&options, &devices)) {
        cli_note("started a daemon for %s on %s", user, host.nodename);
        return;
    }
    const cls_device *device = cls_devices_chosen(devices);
    bool has_gpu = !strcmp(device->type, "gpu");
    cli_note("started a daemon for %s on %s, %s %s (%s)", user, host.nodename,
             has_gpu ? "with" : "which has no GPU, so kernels run on", device->name, device->type);
    cls_devices_destroy(devices);
}
