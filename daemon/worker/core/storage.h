/* Storage owns bytes: where they are, their charge, whether they are valid, and their last use.
 * Arrays and images are ways to see it, and several may hold one storage. The layer above allocates
 * and frees it. */
#pragma once

#include "object.h"

#include <CL/cl.h>

struct storage {
    struct object object;
    cl_mem memory;               /* NULL until it is allocated, and for no bytes */
    const struct device *device; /* where the bytes are, and are charged; NULL for none */
    uint64_t bytes;              /* charged */
    uint64_t released_bytes;     /* counted in objects.released_bytes */
    struct failure *poison;      /* why its bytes are not valid */
    uint64_t last_command;       /* the request that last created, wrote or read it */
    struct command *guard;       /* unfinished, on the standard queue; other queues wait for it */
    /* A request on the standard queue that has let go of it, and whose kernels may still run. */
    uint64_t in_flight;
    uint64_t kept_until; /* in the pool */
    bool is_image;
    bool is_result;    /* of an operation, or its scratch */
    bool reused;       /* its buffer came from the pool, to be zeroed */
    bool zeroed_early; /* the pool had already enqueued its fill */
};

/* Notes that the client has no more use for it, so that an allocation may wait for its bytes. */
static inline void storage_note_released(struct objects *objects, struct storage *storage) {
    objects->released_bytes += storage->bytes - storage->released_bytes;
    storage->released_bytes = storage->bytes;
}
