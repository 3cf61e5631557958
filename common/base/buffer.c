/* Growable bytes. */
#include "buffer.h"

#include "bounds.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *buffer_reserve(struct buffer *buffer, size_t extra) {
    if (buffer->failed)
        return NULL;
    if (buffer->data && extra <= buffer->capacity - buffer->size)
        return buffer->data + buffer->size;
    size_t capacity = GREATER(buffer->size + extra, 2 * buffer->capacity) + 64;
    char *data = extra < SIZE_MAX / 4 ? realloc(buffer->data, capacity) : NULL;
    if (!data) {
        buffer->failed = true;
        return NULL;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return data + buffer->size;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size) {
    char *end = size ? buffer_reserve(buffer, size) : NULL;
    if (end) {
        memcpy(end, bytes, size);
        buffer->size += size;
    }
}

void buffer_printf(struct buffer *buffer, const char *format, ...) {
    va_list args;
    char *text = NULL;
    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    if (size < 0) {
        buffer->failed = true;
        return;
    }
    buffer_append(buffer, text, (size_t)size);
    free(text);
}

const char *buffer_text(struct buffer *buffer) {
    char *end = buffer_reserve(buffer, 1);
    if (!end)
        return "";
    *end = '\0';
    return buffer->data;
}

void buffer_drop_front(struct buffer *buffer, size_t size) {
    buffer->size -= size;
    if (size && buffer->size)
        memmove(buffer->data, buffer->data + size, buffer->size);
}

int buffer_read_file(struct buffer *buffer, const char *path, size_t limit) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno;
    int problem = 0;
    for (size_t total = 0; !problem;) {
        char *end = buffer_reserve(buffer, 64 * KIB);
        ssize_t got = end ? read(fd, end, 64 * KIB) : -1;
        if (got == 0)
            break;
        if (got < 0) {
            problem = !end ? ENOMEM : errno == EINTR ? 0 : errno;
            continue;
        }
        buffer->size += (size_t)got;
        total += (size_t)got;
        if (total > limit)
            problem = EFBIG;
    }
    close(fd);
    return problem;
}

void buffer_release(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){0};
}
