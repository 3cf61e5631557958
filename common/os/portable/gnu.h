/* glibc's functions that both Windows and macOS lack. */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static inline void *gnu_mempcpy(void *to, const void *from, size_t size) {
    return (char *)memcpy(to, from, size) + size;
}

static inline void *gnu_reallocarray(void *memory, size_t count, size_t size) {
    size_t bytes;
    if (!__builtin_mul_overflow(count, size, &bytes))
        return realloc(memory, bytes);
    errno = ENOMEM;
    return NULL;
}

#define mempcpy gnu_mempcpy
#define reallocarray gnu_reallocarray
