/* Names and replaces descriptors. */
#include "common/os/descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

uint64_t descriptor_inode(int fd) {
    struct stat file;
    return fstat(fd, &file) ? 0 : file.st_ino;
}

bool descriptor_replace(int fd, int other) {
    return dup3(other, fd, O_CLOEXEC) >= 0;
}
