/* Stands in for the C library's rename, for drivers. Landlock's first version refuses to move a
 * file to another folder, with EXDEV, and PoCL aborts if it cannot do that within its cache. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

/* The copy is made beside `to`, so that it still appears there whole or not at all. */
static bool copy_over(int source, const struct stat *file, const char *to) {
    char fresh[PATH_MAX + 32];
    snprintf(fresh, sizeof fresh, "%s.%ju.moving", to, (uintmax_t)file->st_ino);
    int copy = open(fresh, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file->st_mode & ACCESSPERMS);
    if (copy < 0)
        return false;
    off_t copied = 0;
    while (sendfile(copy, source, &copied, (size_t)(file->st_size - copied)) > 0)
        continue;
    bool is_whole = !close(copy) && copied == file->st_size;
    if (is_whole && !renameat(AT_FDCWD, fresh, AT_FDCWD, to))
        return true;
    unlink(fresh);
    return false;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int rename(const char *from, const char *to) {
    int result = renameat(AT_FDCWD, from, AT_FDCWD, to);
    if (!result || errno != EXDEV)
        return result;
    struct stat file;
    int source = open(from, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    bool is_copied = source >= 0 && !fstat(source, &file) && S_ISREG(file.st_mode) &&
                     copy_over(source, &file, to);
    if (source >= 0)
        close(source);
    errno = EXDEV;
    return is_copied ? unlink(from) : -1;
}
