/* Questions about files, on POSIX. */
#include "path.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

bool path_exists(const char *path) {
    return !access(path, F_OK);
}

bool path_is_plain_file(const char *path) {
    struct stat file;
    return !stat(path, &file) && S_ISREG(file.st_mode);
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
