/* Gives an account its user id. */
#include "account_id.h"

#include "common/base/buffer.h"
#include "daemon/supervisor/config/paths.h"
#include "directory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_FILE_BYTES 32

struct pinning {
    struct directory_query query;
    const struct config *config;
    char name[MAX_USER_NAME + 1];
};

static struct path account_path(const struct config *config, const char *name) {
    return path_format("%s/accounts/%s", paths_state_dir(config).text, name);
}

/* Where this fails, as on a full disk, the next connection or start tries again. */
void account_id_pin(const struct config *config, const char *name, uid_t uid) {
    struct path line = path_format("%u\n", (unsigned)uid);
    paths_create_file(account_path(config, name).text, line.text, strlen(line.text));
}

static void on_account(struct directory_query *query, const struct directory_entry *entry) {
    struct pinning *pinning = CONTAINER_OF(query, struct pinning, query);
    if (!entry->problem)
        account_id_pin(pinning->config, pinning->name, entry->found ? entry->uid : NO_ACCOUNT);
    free(pinning);
}

void account_id_pin_user(const struct config *config, const char *id) {
    bool is_bare_name = !strpbrk(id, ":#/");
    if (!is_bare_name || !access(account_path(config, id).text, F_OK))
        return;
    struct pinning *pinning = calloc(1, sizeof *pinning);
    if (!pinning)
        return;
    pinning->query.done = on_account;
    pinning->config = config;
    snprintf(pinning->name, sizeof pinning->name, "%s", id);
    directory_ask(&pinning->query, pinning->name, 0);
}

static int find_first_uid(const struct config *config, const char *name, uid_t uid, uid_t *first) {
    struct buffer text = {0};
    int problem = buffer_read_file(&text, account_path(config, name).text, MAX_FILE_BYTES);
    *first = problem ? uid : (uid_t)strtoul(buffer_text(&text), NULL, 10);
    buffer_release(&text);
    if (problem == ENOENT)
        account_id_pin(config, name, uid);
    bool has_no_state_dir = problem == EACCES || problem == ENOTDIR;
    return problem == ENOENT || has_no_state_dir ? 0 : problem;
}

int account_id(const struct config *config, const char *name, uid_t uid, char id[MAX_USER_ID + 1]) {
    /* The daemon's own account owns the state folder, even if systemd gives it a new uid. */
    bool goes_by_name = *name == '#' || uid == geteuid();
    uid_t first = uid;
    int problem = goes_by_name ? 0 : find_first_uid(config, name, uid, &first);
    if (first == uid)
        snprintf(id, MAX_USER_ID + 1, "%s", name);
    else
        snprintf(id, MAX_USER_ID + 1, "%s:#%u", name, (unsigned)uid);
    return problem;
}
