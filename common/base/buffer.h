/* Growable bytes. A zeroed buffer is empty. A failed allocation sets `failed` and makes later
 * appends do nothing, so a writer checks once at the end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

struct buffer {
    char *data;
    size_t size, capacity;
    bool failed;
};

/* Room for `extra` bytes after `size`, or NULL. The caller adds what it writes to `size`. */
char *buffer_reserve(struct buffer *buffer, size_t extra);
void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_printf(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* The contents as a C string, owned by the buffer; "" after a failure. */
const char *buffer_text(struct buffer *buffer);
void buffer_drop_front(struct buffer *buffer, size_t size);
/* Appends a whole file. Returns 0 or an errno value, EFBIG past `limit` bytes. */
int buffer_read_file(struct buffer *buffer, const char *path, size_t limit);
/* The same for the rest of an open file. */
int buffer_read_stream(struct buffer *buffer, FILE *file, size_t limit);
void buffer_release(struct buffer *buffer);
