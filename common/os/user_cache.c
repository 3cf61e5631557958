/* The client's cache folder, on POSIX. */
#include "user_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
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

bool user_cache_read(const char *path, struct buffer *bytes, size_t limit) {
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct stat file;
    bool fits = !fstat(fd, &file) && S_ISREG(file.st_mode) && file.st_uid == geteuid() &&
                (size_t)file.st_size <= limit;
    char *room = fits ? buffer_reserve(bytes, (size_t)file.st_size) : NULL;
    bool is_read = room && read(fd, room, (size_t)file.st_size) == file.st_size;
    if (is_read) {
        bytes->size += (size_t)file.st_size;
        futimens(fd, NULL);
    }
    close(fd);
    return is_read;
}

struct entry {
    double used;
    size_t size;
    char name[NAME_MAX + 1];
};

static int newest_first(const void *a, const void *b) {
    double left = ((const struct entry *)a)->used, right = ((const struct entry *)b)->used;
    return (left < right) - (left > right);
}

static void trim(const char *path, struct user_cache_limits limits) {
    DIR *folder = opendir(path);
    if (!folder)
        return;
    struct buffer found = {0};
    for (const struct dirent *item; (item = readdir(folder));) {
        struct stat file;
        if (fstatat(dirfd(folder), item->d_name, &file, AT_SYMLINK_NOFOLLOW) ||
            S_ISDIR(file.st_mode))
            continue;
        struct entry entry = {(double)file.st_mtim.tv_sec + (double)file.st_mtim.tv_nsec / 1e9,
                              (size_t)file.st_size};
        snprintf(entry.name, sizeof entry.name, "%s", item->d_name);
        buffer_append(&found, &entry, sizeof entry);
    }
    struct entry *entries = (void *)found.data;
    size_t count = found.size / sizeof *entries, bytes = 0;
    if (count)
        qsort(entries, count, sizeof *entries, newest_first);
    for (size_t i = 0; i < count; i++)
        if ((bytes += entries[i].size) > limits.bytes || i >= limits.files)
            unlinkat(dirfd(folder), entries[i].name, 0);
    buffer_release(&found);
    closedir(folder);
}

void user_cache_write(const char *path, const void *bytes, size_t size,
                      struct user_cache_limits limits) {
    char folder[PATH_MAX], temporary[PATH_MAX];
    if (snprintf(temporary, sizeof temporary, "%s.XXXXXX", path) >= (int)sizeof temporary)
        return;
    snprintf(folder, sizeof folder, "%.*s", (int)(strrchr(path, '/') - path), path);
    make_folders(folder);
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return;
    bool is_written = write(fd, bytes, size) == (ssize_t)size;
    if (close(fd) || !is_written || rename(temporary, path))
        unlink(temporary);
    trim(folder, limits);
}

void user_cache_remove(const char *path) {
    unlink(path);
}
