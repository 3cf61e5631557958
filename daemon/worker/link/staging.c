/* Pinned host memory that the device copies from and to. */
#include "staging.h"
#include "common/base/allocate.h"
#include "common/os/clock.h"
#include "common/os/shared_memory.h"
#include "daemon/worker/core/context.h"
#include "daemon/worker/core/session.h"
#include "daemon/worker/memory/pin.h"

#include <inttypes.h>
#include <unistd.h>

#define LETTING_GO (2 * MILLISECOND)

cls_status staging_pin(const struct session *session, void *memory, size_t size, cl_mem *buffer,
                       struct error *error) {
    bool can_pin = session->platform.id && !session->backend->watches_memory;
    return can_pin ? pin_memory(session->context, memory, size, buffer, error) : CLS_OK;
}

static cls_status pin_slots(struct session *session, struct error *error) {
    struct staging *staging = session->staging;
    return staging_pin(session, staging->memory->slots, sizeof staging->memory->slots,
                       &staging->pin, error);
}

cls_status staging_init(struct session *session, struct error *error) {
    struct staging *staging = session->staging;
    void *memory;
    if (memfd_make("clserve-ring", sizeof *staging->memory, &staging->fd, &memory, error))
        return error->code;
    staging->memory = memory;
    staging->free_count = SLOT_COUNT;
    return pin_slots(session, error);
}

/* The library shuts its socket first, and then joins its threads. */
static bool client_lets_go(const struct ring_memory *memory) {
    for (uint64_t deadline = clock_now() + LETTING_GO; !memory->hints.is_done;) {
        if (clock_now() > deadline)
            return false;
        clock_sleep_until(clock_now() + 20 * MICROSECOND);
    }
    return true;
}

/* The new memory is pinned first, so that the driver cannot take its address for the old one's. */
cls_status staging_adopt(struct session *session, int fd, struct error *error) {
    struct staging *staging = session->staging, old = *staging;
    void *memory;
    if (memfd_map(fd, sizeof *staging->memory, &memory, error))
        return error->code;
    staging->fd = fd;
    staging->memory = memory;
    cls_status status = pin_slots(session, error);
    if (old.pin)
        clReleaseMemObject(old.pin);
    pages_unmap(old.memory, sizeof *old.memory);
    close(old.fd);
    return status;
}

static cls_status replace(struct session *session, struct error *error) {
    int fd;
    void *memory;
    if (memfd_make("clserve-ring", sizeof(struct ring_memory), &fd, &memory, error))
        return error->code;
    pages_unmap(memory, sizeof(struct ring_memory));
    memset(session->staging->dirty, 0, sizeof session->staging->dirty);
    return staging_adopt(session, fd, error);
}

cls_status staging_reset(struct session *session, bool was_shared, struct error *error) {
    struct staging *staging = session->staging;
    /* A client that has not said that it is done may still be writing there. */
    if (was_shared && !client_lets_go(staging->memory))
        return replace(session, error);
    memset(staging->memory, 0, offsetof(struct ring_memory, slots));
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        memset(staging->memory->slots[i], 0, staging->dirty[i]);
        staging->dirty[i] = 0;
    }
    return CLS_OK;
}

bool staging_has_plenty(const struct session *session) {
    return session->staging->free_count > SLOT_COUNT / 2;
}

struct chunk *chunk_create_at(struct session *session, size_t slot, uint64_t offset, size_t size) {
    struct staging *staging = session->staging;
    struct chunk *chunk = allocate(sizeof *chunk);
    *chunk = (struct chunk){
        .memory = staging->memory->slots[slot - 1], .slot = slot, .offset = offset, .size = size};
    staging->free_count--;
    staging->dirty[slot - 1] = GREATER(staging->dirty[slot - 1], size);
    list_append(&staging->chunks, &chunk->in_staging);
    return staging->holders[slot - 1] = chunk;
}

struct chunk *chunk_create_in_slot(struct session *session, uint64_t offset, size_t size) {
    struct staging *staging = session->staging;
    if (!staging->free_count) {
        staging->awaited = true;
        return NULL;
    }
    size_t index = 0;
    while (staging->holders[index])
        index++;
    return chunk_create_at(session, index + 1, offset, size);
}

struct chunk *chunk_create_on_heap(struct session *session, uint64_t offset, size_t size) {
    struct chunk *chunk = allocated(malloc(sizeof *chunk + size));
    *chunk = (struct chunk){.memory = (char *)(chunk + 1), .offset = offset, .size = size};
    list_append(&session->staging->chunks, &chunk->in_staging);
    return chunk;
}

struct chunk *chunk_create(struct session *session, uint64_t offset, size_t size) {
    if (size <= SLOT_BYTES && staging_has_plenty(session))
        return chunk_create_in_slot(session, offset, size);
    return chunk_create_on_heap(session, offset, size);
}

void chunk_destroy(struct session *session, struct chunk *chunk) {
    struct staging *staging = session->staging;
    if (!chunk)
        return;
    list_remove(&chunk->node);
    list_remove(&chunk->in_staging);
    session->backlog -= chunk->charge;
    if (chunk->event)
        clReleaseEvent(chunk->event);
    if (chunk->slot) {
        staging->holders[chunk->slot - 1] = NULL;
        staging->free_count++;
        if (staging->awaited)
            queues_schedule_started(session);
        staging->awaited = false;
    }
    free(chunk);
}

void chunks_destroy_all(struct session *session) {
    LIST_EACH (struct chunk, chunk, &session->staging->chunks, in_staging)
        chunk_destroy(session, chunk);
}

struct chunk *chunk_take_back(struct session *session, uint64_t slot) {
    struct chunk *chunk =
        slot >= 1 && slot <= SLOT_COUNT ? session->staging->holders[slot - 1] : NULL;
    if (chunk && chunk->transfer_command)
        return chunk;
    struct error error;
    error_format(&error, CLS_E_PROTOCOL, 0, "slot %" PRIu64 " was not lent to the client", slot);
    session_end(session, &error);
}
