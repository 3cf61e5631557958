/* Keeps released buffers for reuse. */
#include "pool.h"

#include "allocation.h"
#include "daemon/worker/core/session.h"
#include "quota.h"

#include <string.h>

/* The pool holds at most this part of the user's limit, since other sessions cannot claim it. */
#define PARTS_OF_LIMIT 16

static struct storage *remove_at(struct pool *pool, size_t index) {
    struct storage *storage = pool->items[index];
    memmove(&pool->items[index], &pool->items[index + 1], (--pool->count - index) * sizeof(void *));
    pool->bytes -= storage->bytes;
    return storage;
}

/* Kernels may still be writing to an operation's scratch memory, which no command holds, and to
 * storage that a failed command has poisoned. */
static bool is_at_rest(const struct storage *storage) {
    return storage->last_command && !storage->poison;
}

bool pool_keep(struct session *session, struct storage *storage) {
    struct pool *pool = session->pool;
    uint64_t room = session->quota->limits[session->device->place] / PARTS_OF_LIMIT;
    if (storage->is_image || !storage->bytes || storage->bytes > room || !is_at_rest(storage))
        return false;
    /* A pooled buffer would keep another context alive, and hide a stale use from the checker. */
    if (storage->object.context != session->context || session->backend->watches_memory)
        return false;
    /* What was reused once is likely in a loop, so zero it while the client prepares a request. */
    if (storage->reused && (storage_start_zeroing(storage) || clFlush(session->context->service)))
        return false;
    storage_note_released(&session->objects, storage);
    while (pool->count == POOL_BUFFERS || pool->bytes + storage->bytes > room)
        object_dispose(session, &remove_at(pool, 0)->object);
    pool->items[pool->count++] = storage;
    pool->bytes += storage->bytes;
    return true;
}

bool pool_take(struct session *session, struct storage *storage, uint64_t bytes) {
    struct pool *pool = session->pool;
    size_t after = storage->object.context == session->context ? pool->count : 0;
    while (after && pool->items[after - 1]->bytes != bytes)
        after--;
    if (!after)
        return false;
    struct storage *old = remove_at(pool, after - 1);
    storage->memory = old->memory;
    storage->reused = true;
    storage->zeroed_early = old->reused;
    storage->bytes = bytes;
    storage->device = old->device;
    session->objects.released_bytes -= old->released_bytes;
    object_free(session, &old->object);
    return true;
}

bool pool_empty(struct session *session) {
    bool any = session->pool->count;
    while (session->pool->count)
        object_dispose(session, &remove_at(session->pool, 0)->object);
    return any;
}
