/* Arrays that the client has just released, kept for allocations of the same size.
 *
 * NVIDIA's driver takes up to hundreds of microseconds to allocate and free, and loops do both for
 * each temporary. Pooled memory still counts as released memory of the session. */
#pragma once

#include "object.h"

#define POOL_ARRAYS 16

struct array;

struct pool {
    struct array *arrays[POOL_ARRAYS]; /* oldest first */
    size_t count;
    uint64_t bytes;
};

/* Takes an object that has lost its last reference, if it is an array worth keeping. */
bool pool_keep(struct session *session, struct object *object);
/* Gives the array a pooled buffer of this size, already counted but not yet zeros. */
bool pool_take(struct session *session, struct array *array, uint64_t bytes);
/* Hands every array to the disposer. False if there was none. */
bool pool_empty(struct session *session);
