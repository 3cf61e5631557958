/* Storage owns bytes: where they are, their charge, whether they are valid, and their last use.
 * Arrays and images are ways to see it, and several may hold one storage. The layer above allocates
 * and frees it. */
#pragma once

#include "common/base/list.h"
#include "object.h"

#include <CL/cl.h>

/* How a storage's copy in a swap file stands to its bytes. */
enum copy_state {
    COPY_NONE,
    COPY_CLEAN,
    COPY_DOUBTFUL /* a kernel had it as `const`, which a cast can get round */
};

struct storage {
    struct object object;
    struct list node;    /* in objects.storages */
    struct array *owner; /* the array or image that it was made for, while that exists */
    struct list aliases; /* the others that see it, oldest first */
    cl_mem memory;       /* NULL until it is allocated, while it is away, and for no bytes */
    const struct device *device; /* where the bytes belong, and are charged; NULL for none */
    uint64_t bytes;              /* charged */
    uint64_t released_bytes;     /* counted in objects.released_bytes */
    struct failure *poison;      /* why its bytes are not valid */
    uint64_t last_command;       /* the request that last created, wrote or read it */
    struct command *guard;       /* unfinished, on the standard queue; other queues wait for it */
    /* A request on the standard queue that has let go of it, and whose kernels may still run. */
    uint64_t in_flight;
    uint64_t written_in_flight; /* the latest such request that writes it */
    uint64_t kept_until;        /* in the pool */
    struct msg_copy_place copy;
    enum copy_state copy_state;
    bool is_away;      /* from its device */
    bool is_committed; /* the manifest on disk refers to its copy */
    bool is_unmarked;  /* it is saved under a kept name, and the disk knows of no write since */
    bool is_image;
    bool is_released;
    bool is_result;    /* of an operation, or its scratch */
    bool reused;       /* its buffer came from the pool, to be zeroed */
    bool zeroed_early; /* the pool had already enqueued its fill */
};

/* Notes that the client has no more use for it, so that an allocation may wait for its bytes. */
static inline void storage_note_released(struct objects *objects, struct storage *storage) {
    objects->released_bytes += storage->bytes - storage->released_bytes;
    storage->released_bytes = storage->bytes;
    storage->is_released = true;
}

/* A client that waits for nothing may release it before it has any bytes. */
static inline void storage_set_bytes(struct objects *objects, struct storage *storage,
                                     uint64_t bytes) {
    storage->bytes = bytes;
    if (storage->is_released)
        storage_note_released(objects, storage);
}
