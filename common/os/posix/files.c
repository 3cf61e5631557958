/* Files, on POSIX. */
#include "common/os/path.h"

#include "common/os/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_is_absolute(const char *path) {
    return *path == '/';
}

bool path_exists(const char *path) {
    return !access(path, F_OK);
}

bool path_is_plain_file(const char *path) {
    struct stat file;
    return !stat(path, &file) && S_ISREG(file.st_mode);
}

bool path_is_pipe(const char *path) {
    struct stat file;
    return !stat(path, &file) && S_ISFIFO(file.st_mode);
}

size_t path_size(const char *path) {
    struct stat file;
    return stat(path, &file) ? 0 : (size_t)file.st_size;
}

bool path_is_same_as(const char *path, const char *other) {
    struct stat first, second;
    return !stat(path, &first) && !stat(other, &second) && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool path_append(const char *path, const void *bytes, size_t size) {
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return false;
    bool is_written = write(fd, bytes, size) == (ssize_t)size;
    return !close(fd) && is_written;
}

void path_remove(const char *path) {
    unlink(path);
}

bool path_is_replaceable(const char *path) {
    char folder[PATH_MAX];
    path_folder(path, folder, sizeof folder);
    return !access(folder, W_OK | X_OK) && (!access(path, W_OK) || errno == ENOENT);
}

FILE *path_create_unique(char *path) {
    int fd = mkostemp(path, O_CLOEXEC);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w+b");
    if (fd >= 0 && !file) {
        close(fd);
        unlink(path);
        errno = ENOMEM;
    }
    return file;
}

bool path_replace(const char *target, FILE *file, const char *path) {
    struct stat old;
    mode_t mask = umask(0);
    umask(mask);
    mode_t mode = stat(target, &old) ? 0666 & ~mask : old.st_mode & 0777;
    bool is_done = !fflush(file) && !ferror(file) && !fchmod(fileno(file), mode) &&
                   !fsync(fileno(file)) && files_rename(path, target);
    int problem = errno;
    fclose(file);
    errno = problem;
    return is_done;
}

bool files_share_owner(const char *path, const char *other) {
    struct stat first, second;
    return !lstat(path, &first) && !lstat(other, &second) && first.st_uid == second.st_uid;
}

bool files_make_folder(const char *path) {
    return !mkdir(path, 0777);
}

bool files_rename(const char *from, const char *to) {
    return !rename(from, to);
}
