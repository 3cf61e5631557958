/* Keeps released arrays for reuse. */
#include "array.h"
#include "checker.h"
#include "context.h"
#include "session.h"

#include <string.h>

/* The pool holds at most this part of the user's limit, since other sessions cannot claim it. */
#define PARTS_OF_LIMIT 16

static struct array *remove_at(struct pool *pool, size_t index) {
    struct array *array = pool->arrays[index];
    memmove(&pool->arrays[index], &pool->arrays[index + 1],
            (--pool->count - index) * sizeof(void *));
    pool->bytes -= array->object.device_bytes;
    return array;
}

/* Kernels may still be writing to an operation's scratch array, which has no id, and to one that a
 * failed command has poisoned. */
static bool is_at_rest(const struct object *object) {
    return object->id && !object->poison;
}

bool pool_keep(struct session *session, struct object *object) {
    struct pool *pool = &session->pool;
    uint64_t room = session->quota.limits[session->device->place] / PARTS_OF_LIMIT;
    if (object->type != &array_object_type || !object->device_bytes ||
        object->device_bytes > room || !is_at_rest(object))
        return false;
    /* A pooled array would keep another context alive, and hide a stale use from the checker. */
    if (object->context != session->context || checker_is_on())
        return false;
    /* What was reused once is likely in a loop, so zero it while the client prepares a request. */
    struct array *array = (struct array *)object;
    if (array->reused && (array_start_zeroing(array) || clFlush(session->context->service)))
        return false;
    session->objects.released_bytes += object->device_bytes - object->released_bytes;
    object->released_bytes = object->device_bytes;
    while (pool->count == POOL_ARRAYS || pool->bytes + object->device_bytes > room)
        object_dispose(session, &remove_at(pool, 0)->object);
    pool->arrays[pool->count++] = array;
    pool->bytes += object->device_bytes;
    return true;
}

bool pool_take(struct session *session, struct array *array, uint64_t bytes) {
    struct pool *pool = &session->pool;
    size_t after = array->object.context == session->context ? pool->count : 0;
    while (after && pool->arrays[after - 1]->object.device_bytes != bytes)
        after--;
    if (!after)
        return false;
    struct array *old = remove_at(pool, after - 1);
    array->memory = old->memory;
    array->reused = true;
    array->zeroed_early = old->reused;
    array->object.device_bytes = bytes;
    array->object.device = old->object.device;
    old->object.device = NULL;
    session->objects.released_bytes -= old->object.released_bytes;
    old->memory = NULL;
    old->object.device_bytes = old->object.released_bytes = 0;
    object_dispose(session, &old->object);
    return true;
}

bool pool_empty(struct session *session) {
    bool any = session->pool.count;
    while (session->pool.count)
        object_dispose(session, &remove_at(&session->pool, 0)->object);
    return any;
}
