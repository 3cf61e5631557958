/* The client's cache folder, on POSIX. */
#include "user_cache.h"

#include "common/base/buffer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool put_root(struct buffer *path) {
    const char *own = getenv("CLSERVE_CACHE_DIR"), *caches = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    if (own && *own)
        buffer_printf(path, "%s", own);
    else if (caches && *caches == '/')
        buffer_printf(path, "%s/clserve", caches);
    else if (home && *home == '/')
        buffer_printf(path, "%s/.cache/clserve", home);
    return path->size > 0;
}

/* Under sudo, HOME may be another user's, who could not remove what root left there. */
static bool is_open_to_us(const char *path) {
    struct stat folder;
    return !stat(path, &folder) &&
           (folder.st_uid == geteuid() || folder.st_mode & (S_IWGRP | S_IWOTH));
}

static void make_folders(char *path) {
    char *slash = strrchr(path, '/');
    bool may_create = access(path, F_OK) != 0;
    if (may_create && slash && slash != path) {
        *slash = '\0';
        make_folders(path);
        may_create = is_open_to_us(path);
        *slash = '/';
    }
    if (may_create)
        mkdir(path, S_IRWXU);
}

static bool is_private(const char *path) {
    struct stat folder;
    return !lstat(path, &folder) && S_ISDIR(folder.st_mode) && folder.st_uid == geteuid() &&
           !(folder.st_mode & (S_IRWXG | S_IRWXO));
}

char *user_cache_folder(const char *name) {
    struct buffer path = {0};
    if (put_root(&path)) {
        buffer_printf(&path, "/%s", name);
        if (*buffer_text(&path))
            make_folders(path.data);
        if (is_private(buffer_text(&path)))
            return path.data;
    }
    buffer_release(&path);
    return NULL;
}
