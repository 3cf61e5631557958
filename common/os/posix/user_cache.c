/* The files of the client's cache, on POSIX. */
#include "common/os/user_cache.h"

#include "common/os/files.h"
#include "common/os/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

void files_find_caches(struct buffer *path) {
    const char *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (caches && *caches == '/')
        buffer_printf(path, "%s", caches);
    else if (home && *home == '/')
        buffer_printf(path, "%s/.cache", home);
}

/* Under sudo, HOME may be another user's, who could not remove what root left there. */
static bool is_open_to_us(const char *path) {
    struct stat folder;
    return !stat(path, &folder) &&
           (folder.st_uid == geteuid() || folder.st_mode & (S_IWGRP | S_IWOTH));
}

bool files_make_private_folder(const char *path) {
    char parent[PATH_MAX];
    path_folder(path, parent, sizeof parent);
    if (is_open_to_us(parent))
        return !mkdir(path, S_IRWXU);
    errno = EACCES;
    return false;
}

bool files_is_private_folder(const char *path) {
    struct stat folder;
    return !lstat(path, &folder) && S_ISDIR(folder.st_mode) && folder.st_uid == geteuid() &&
           !(folder.st_mode & (S_IRWXG | S_IRWXO));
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

void files_list(const char *path, struct buffer *found) {
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *item; (item = readdir(folder));) {
        struct stat file;
        if (fstatat(dirfd(folder), item->d_name, &file, AT_SYMLINK_NOFOLLOW) ||
            S_ISDIR(file.st_mode))
            continue;
        struct listed_file entry = {
            (double)file.st_mtim.tv_sec + (double)file.st_mtim.tv_nsec / 1e9, (size_t)file.st_size};
        snprintf(entry.name, sizeof entry.name, "%.255s", item->d_name);
        buffer_append(found, &entry, sizeof entry);
    }
    closedir(folder);
}
