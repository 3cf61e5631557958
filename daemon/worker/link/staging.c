/* Pinned host memory that the device copies from and to. */
#include "staging.h"
#include "common/base/allocate.h"
#include "common/os/clock.h"
#include "common/os/shared_memory.h"
#include "connection.h"
#include "daemon/worker/core/context.h"
#include "daemon/worker/core/session.h"
#include "daemon/worker/memory/quota.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#define LETTING_GO (2 * MILLISECOND)

/* On NVIDIA, host memory in a CL_MEM_USE_HOST_PTR buffer that has been mapped is pinned, and plain
 * reads and writes from that address then run at the speed of the bus. */
static cls_status pin(const struct session *session, const struct context *context, void *memory,
                      size_t size, cl_mem *buffer, struct error *error) {
    cl_int result;
    if (session->backend->watches_memory)
        return CLS_OK;
    *buffer = clCreateBuffer(context->handle, CL_MEM_USE_HOST_PTR, size, memory, &result);
    if (result)
        return error_from_opencl(error, "clCreateBuffer", result);
    void *mapped = clEnqueueMapBuffer(context->service, *buffer, CL_TRUE, CL_MAP_READ, 0, size, 0,
                                      NULL, NULL, &result);
    if (!result)
        result = clEnqueueUnmapMemObject(context->service, *buffer, mapped, 0, NULL, NULL);
    if (!result)
        result = clFinish(context->service);
    return result ? error_from_opencl(error, "clEnqueueMapBuffer", result) : CLS_OK;
}

cls_status staging_init(struct session *session, struct error *error) {
    struct staging *staging = session->staging;
    void *memory;
    if (memfd_make("clserve-ring", sizeof *staging->memory, &staging->fd, &memory, error))
        return error->code;
    staging->memory = memory;
    staging->free_count = SLOT_COUNT;
    return pin(session, session->context, staging->memory->slots, sizeof staging->memory->slots,
               &staging->pin, error);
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

/* The new memory is made first, so that the driver cannot take its address for the old one's. */
static cls_status replace(struct session *session, struct error *error) {
    struct staging old = *session->staging;
    *session->staging = (struct staging){0};
    cls_status status = staging_init(session, error);
    clReleaseMemObject(old.pin);
    pages_unmap(old.memory, sizeof *old.memory);
    close(old.fd);
    return status;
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

struct chunk *chunk_create_in_slot(struct session *session, uint64_t offset, size_t size) {
    struct staging *staging = session->staging;
    if (!staging->free_count) {
        staging->awaited = true;
        return NULL;
    }
    size_t index = 0;
    while (staging->holders[index])
        index++;
    struct chunk *chunk = allocate(sizeof *chunk);
    *chunk = (struct chunk){
        .memory = staging->memory->slots[index], .slot = index + 1, .offset = offset, .size = size};
    staging->free_count--;
    staging->dirty[index] = GREATER(staging->dirty[index], size);
    list_append(&staging->chunks, &chunk->in_staging);
    return staging->holders[index] = chunk;
}

struct chunk *chunk_create(struct session *session, uint64_t offset, size_t size) {
    if (size <= SLOT_BYTES && staging_has_plenty(session))
        return chunk_create_in_slot(session, offset, size);
    struct chunk *chunk = allocated(malloc(sizeof *chunk + size));
    *chunk = (struct chunk){.memory = (char *)(chunk + 1), .offset = offset, .size = size};
    list_append(&session->staging->chunks, &chunk->in_staging);
    return chunk;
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
            queues_schedule_all(session);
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

static void shared_release(struct session *session, struct object *object) {
    struct shared *shared = (struct shared *)object;
    loop_leave(session);
    if (shared->pin)
        clReleaseMemObject(shared->pin);
    if (shared->memory)
        munmap(shared->memory, shared->size);
    loop_return(session);
    quota_unreserve_shared(session, shared->counted);
}

const struct object_type shared_type = {"shared memory", sizeof(struct shared), CL_INVALID_HOST_PTR,
                                        shared_release};

static enum step pin_shared(struct command *command) {
    struct shared *shared = command_created(command);
    const struct context *context = shared->object.context;
    struct error error;
    if (quota_reserve_shared(command->session, shared->size, &error))
        return command_fail(command, &error);
    shared->counted = shared->size;
    /* A driver refuses to wrap more than one allocation; such memory works unpinned. */
    if (shared->size > context->devices[0]->about.max_allocation)
        return STEP_DONE;
    loop_leave(command->session);
    cls_status status =
        pin(command->session, context, shared->memory, shared->size, &shared->pin, &error);
    loop_return(command->session);
    return status ? command_fail(command, &error) : STEP_DONE;
}

void handle_share(struct session *session, const struct message *message) {
    static const struct command_type type = {.size = sizeof(struct command), .step = pin_shared};
    const struct msg_share *request = &message->as.share;
    int fd = connection_take_descriptor(session);
    struct command *command =
        context_begin_creation(session, message, request->id, 0, &shared_type, &type, 0);
    if (command) {
        struct shared *shared = command_created(command);
        struct error error;
        void *memory = NULL;
        if (fd < 0 ? error_set(&error, CLS_E_UNSUPPORTED, "share: no descriptor came with it")
                   : memfd_map(fd, request->size, &memory, &error))
            command_fail(command, &error);
        shared->memory = memory;
        shared->size = request->size;
        command_enqueue_on(command, session->queues.allocator);
    }
    if (fd >= 0)
        close(fd);
}
