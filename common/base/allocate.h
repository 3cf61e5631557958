/* Host memory for a process that serves one client. When memory runs out it stops, and its parent
 * passes the message on. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline void *allocated(void *memory) {
    if (!memory) {
        fputs("out of host memory\n", stderr);
        _Exit(1);
    }
    return memory;
}

static inline void *allocate(size_t size) {
    return allocated(calloc(1, size + !size));
}

/* A copy with a NUL after it. */
static inline char *allocate_copy(const void *bytes, size_t size) {
    char *copy = allocate(size + 1);
    return size ? memcpy(copy, bytes, size) : copy;
}
