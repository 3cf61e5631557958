/* Puts the client's #include files where the compiler finds them, under the current folder. */
#include "headers.h"

#include "program.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_NAME_BYTES 1024

/* FNV-1a. The folder is this user's own, so only chance collisions matter. */
static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return (hash ^ size) * UINT64_C(0x100000001b3);
}

static bool stays_inside(const char *name) {
    if (!*name || *name == '/' || strlen(name) > MAX_NAME_BYTES)
        return false;
    for (const char *part = name; part; part = strchr(part, '/'), part += part != NULL)
        if (!strncmp(part, "..", 2) && (!part[2] || part[2] == '/'))
            return false;
    return true;
}

/* Another worker of this user may be reading the same file, so it appears whole or not at all. */
static bool write_file(char *path, struct bytes text) {
    for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    char temporary[] = "include/new-XXXXXX";
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return false;
    errno = ENOSPC; /* what a short write means */
    bool written = write(fd, text.size ? text.data : "", text.size) == (ssize_t)text.size &&
                   !rename(temporary, path);
    int problem = errno;
    close(fd);
    if (!written)
        unlink(temporary);
    errno = problem;
    return written;
}

cls_status headers_write(field_list_header headers, struct buffer *options, struct error *error) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < headers.count; i++) {
        const struct msg_header *header = &headers.items[i];
        if (!stays_inside(header->name))
            return error_set(error, CLS_E_INVALID,
                             "header name \"%.200s\" must be a relative path without \"..\", of at "
                             "most %d bytes",
                             header->name, MAX_NAME_BYTES);
        hash = hash_bytes(hash, header->name, strlen(header->name));
        hash = hash_bytes(hash, header->text.data, header->text.size);
    }
    for (size_t i = 0; i < headers.count; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "include/%016" PRIx64 "/%s", hash, headers.items[i].name);
        if (!write_file(path, headers.items[i].text))
            return error_set(error, CLS_E_SYSTEM, "the daemon cannot store header \"%s\": %s",
                             headers.items[i].name, strerror(errno));
    }
    if (headers.count)
        buffer_printf(options, "-I include/%016" PRIx64 " ", hash);
    return CLS_OK;
}
