/* Growable bytes. */
#include "buffer.h"

#include "macros.h"

#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

int buffer_read_stream(struct buffer *buffer, FILE *file, size_t limit) {
    int problem = 0;
    for (size_t start = buffer->size; !problem && !feof(file);) {
        char *end = buffer_reserve(buffer, 64 * KIB);
        buffer->size += end ? fread(end, 1, 64 * KIB, file) : 0;
        if (!end)
            problem = ENOMEM;
        else if (buffer->size - start > limit)
            problem = EFBIG;
        else if (ferror(file) && errno == EINTR)
            clearerr(file);
        else if (ferror(file))
            problem = errno;
    }
    return problem;
}

int buffer_read_file(struct buffer *buffer, const char *path, size_t limit) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return errno;
    int problem = buffer_read_stream(buffer, file, limit);
    fclose(file);
    return problem;
}

void buffer_release(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){0};
}
