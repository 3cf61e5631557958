/* Keeps released buffers for reuse. */
#include "pool.h"

#include "allocation.h"
#include "common/os/clock.h"
#include "daemon/worker/core/session.h"
#include "quota.h"

#include <string.h>

/* The pool holds at most this part of the user's limit, since other sessions cannot claim it. */
#define PARTS_OF_LIMIT 4
/* So much may be wasted in any buffer. */
#define SMALL_BYTES (4 * KIB)
/* A loop of operations may pause for its host or its link, so their memory outlasts a pause. */
#define LINGERING (250 * MILLISECOND)

static struct storage *remove_at(struct pool *pool, size_t index) {
    struct storage *storage = pool->items[index];
    memmove(&pool->items[index], &pool->items[index + 1], (--pool->count - index) * sizeof(void *));
    pool->bytes -= storage->bytes;
    return storage;
}

bool pool_keep(struct session *session, struct storage *storage) {
    struct pool *pool = session->pool;
    uint64_t room = session->quota->limits[session->device->place] / PARTS_OF_LIMIT;
    /* Kernels may still be writing to storage that no command has been seen to finish with, and to
     * what a failed one has poisoned. */
    bool has_known_use = storage->last_command && !storage->poison;
    if (storage->is_image || !storage->bytes || storage->bytes > room || !has_known_use)
        return false;
    /* A pooled buffer would keep another context alive, and hide a stale use from the checker. */
    if (storage->object.context != session->context || session->backend->watches_memory)
        return false;
    /* What was reused once is likely in a loop, so zero it while the client prepares a request. */
    storage->zeroed_early = storage->reused && !storage_is_in_flight(session, storage);
    if (storage->zeroed_early &&
        (storage_start_zeroing(storage) || clFlush(session->context->service)))
        return false;
    storage_note_released(&session->objects, storage);
    uint64_t now = clock_now();
    storage->kept_until = now + LINGERING;
    while (pool->count == POOL_BUFFERS || pool->bytes + storage->bytes > room ||
           (pool->count && pool->items[0]->kept_until < now))
        object_dispose(session, &remove_at(pool, 0)->object);
    pool->items[pool->count++] = storage;
    pool->bytes += storage->bytes;
    return true;
}

static void take_at(struct session *session, struct storage *storage, size_t index) {
    struct storage *old = remove_at(session->pool, index);
    storage->memory = old->memory;
    storage->zeroed_early = old->zeroed_early;
    storage->in_flight = old->in_flight;
    storage_set_bytes(&session->objects, storage, old->bytes);
    storage->device = old->device;
    session->objects.released_bytes -= old->released_bytes;
    list_remove(&old->node);
    object_free(session, &old->object);
}

bool pool_take(struct session *session, struct storage *storage, uint64_t bytes) {
    struct pool *pool = session->pool;
    for (size_t i = storage->object.context == session->context ? pool->count : 0; i--;) {
        if (pool->items[i]->bytes == bytes && !storage_is_in_flight(session, pool->items[i])) {
            take_at(session, storage, i);
            return storage->reused = true;
        }
    }
    return false;
}

bool pool_take_unzeroed(struct session *session, const struct queue *queue, struct storage *storage,
                        uint64_t bytes) {
    struct pool *pool = session->pool;
    /* Sizes that depend on the data seldom come again, so a larger buffer is better than one more.
     */
    size_t place = session->device->place;
    bool has_room = session->quota->used[place] < session->quota->limits[place] / 2;
    uint64_t best_bytes = has_room ? 2 * bytes + SMALL_BYTES : bytes + 1;
    size_t best = pool->count;
    for (size_t i = storage->object.context == session->context ? pool->count : 0;
         best_bytes > bytes && i--;) {
        const struct storage *item = pool->items[i];
        bool is_free = !item->zeroed_early &&
                       (queue == session->queues.standard || !storage_is_in_flight(session, item));
        if (is_free && item->bytes >= bytes && item->bytes < best_bytes) {
            best = i;
            best_bytes = item->bytes;
        }
    }
    if (best == pool->count)
        return false;
    take_at(session, storage, best);
    return true;
}

bool pool_shed(struct session *session, uint64_t now, uint64_t *next) {
    struct pool *pool = session->pool;
    size_t before = pool->count;
    for (size_t i = pool->count; i--;) {
        const struct storage *item = pool->items[i];
        if (item->is_result && item->kept_until > now)
            *next = LESSER(*next, item->kept_until);
        else
            object_dispose(session, &remove_at(pool, i)->object);
    }
    return pool->count < before;
}

bool pool_empty(struct session *session) {
    bool any = session->pool->count;
    while (session->pool->count)
        object_dispose(session, &remove_at(session->pool, 0)->object);
    return any;
}
