/* What can be said of paths in the same way on every system. */
#include "path.h"

#include "files.h"

#include <errno.h>
#include <string.h>

void path_folder(const char *path, char *folder, size_t size) {
    snprintf(folder, size, "%.*s.", (int)(path_name(path) - path), path);
}

bool files_make_folders(const char *path, bool (*make)(const char *folder)) {
    char walk[PATH_MAX];
    if (snprintf(walk, sizeof walk, "%s", path) >= (int)sizeof walk) {
        errno = ENAMETOOLONG;
        return false;
    }
    size_t size = strlen(walk);
    while (*walk && !path_exists(walk)) {
        size_t folder_size = (size_t)(path_name(walk) - walk);
        walk[folder_size ? folder_size - 1 : 0] = '\0';
    }
    for (size_t made = strlen(walk); made < size; made = strlen(walk)) {
        walk[made] = path[made];
        if (!path_exists(walk) && !make(walk) && errno != EEXIST)
            return false;
    }
    return true;
}

bool path_make_folders(const char *path) {
    return files_make_folders(path, files_make_folder);
}
