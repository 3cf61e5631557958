/* Finds the prefix of the running code. */
#include "installation.h"

#include "files.h"
#include "path.h"

#include <stdlib.h>
#include <string.h>

/* Python's extension lies deepest, in lib/python3.N/site-packages/clserve. */
#define MAX_DEPTH 4

/* A folder above the prefix may be one that anybody can write to, such as /tmp. So each part of the
 * name must have the code's own owner. */
static bool belongs_with(char *path, size_t prefix_size, const char *code) {
    for (char *slash = path + prefix_size; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        bool is_own = files_share_owner(path, code);
        *slash = '/';
        if (!is_own)
            return false;
    }
    return files_share_owner(path, code);
}

/* False at the top. */
static bool go_up(char *path) {
    size_t folder_size = (size_t)(path_name(path) - path);
    if (!*path_name(path) || !folder_size)
        return false;
    path[folder_size - 1] = '\0';
    return true;
}

char *installation_find(const char *name) {
    char code[PATH_MAX], folder[PATH_MAX], path[2 * PATH_MAX];
    if (!files_find_own_code(code))
        return NULL;
    go_up(memcpy(folder, code, strlen(code) + 1));
    for (int depth = 1; depth <= MAX_DEPTH && go_up(folder); depth++) {
        snprintf(path, sizeof path, "%s/%s", folder, name);
        if (belongs_with(path, strlen(folder), code))
            return strdup(path);
    }
    return NULL;
}
