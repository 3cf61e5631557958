/* Host memory for a worker. It serves one client, so when memory runs out it stops, and the
 * supervisor passes its last words on. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static inline void *allocated(void *memory) {
    if (!memory) {
        fputs("out of host memory\n", stderr);
        _exit(1);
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
