/* Buffers that the client has just released, kept for allocations of about their size.
 *
 * NVIDIA's driver takes up to hundreds of microseconds to allocate and free, and loops do both for
 * each temporary. Pooled memory still counts as released memory of the session. */
#pragma once

#include "daemon/worker/core/queue.h"
#include "daemon/worker/core/storage.h"

#define POOL_BUFFERS 128

struct pool {
    struct storage *items[POOL_BUFFERS]; /* oldest first */
    size_t count;
    uint64_t bytes;
};

/* Takes storage that has lost its last reference, if it is worth keeping. */
bool pool_keep(struct session *session, struct storage *storage);
/* Gives the storage a pooled buffer of this size, already counted but not yet zeros. */
bool pool_take(struct session *session, struct storage *storage, uint64_t bytes);
/* The same for storage that the next work on this queue will write whole. The buffer may be larger,
 * and earlier work on the queue may still be using it. */
bool pool_take_unzeroed(struct session *session, const struct queue *queue, struct storage *storage,
                        uint64_t bytes);
/* For an idle session: hands the disposer all but the results that were released a moment ago.
 * False if there was none; then `*next` is lowered to when there will be. */
bool pool_shed(struct session *session, uint64_t now, uint64_t *next);
/* Hands every buffer to the disposer. False if there was none. */
bool pool_empty(struct session *session);
