/* Gives an account its user id. */
#include "account_id.h"

#include "common/base/buffer.h"
#include "daemon/supervisor/config/paths.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_FILE_BYTES 32

/* Where the first uid cannot be written down, as on a full disk, the next connection tries again.
 */
static int find_first_uid(const struct config *config, const char *name, uid_t uid, uid_t *first) {
    struct path path = path_format("%s/accounts/%s", paths_state_dir(config).text, name);
    struct buffer text = {0};
    int problem = buffer_read_file(&text, path.text, MAX_FILE_BYTES);
    *first = problem ? uid : (uid_t)strtoul(buffer_text(&text), NULL, 10);
    buffer_release(&text);
    if (problem == ENOENT) {
        char line[MAX_FILE_BYTES];
        snprintf(line, sizeof line, "%u\n", (unsigned)uid);
        paths_create_file(path.text, line, strlen(line));
    }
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
