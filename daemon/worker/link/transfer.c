/* What uploads and downloads have in common. */
#include "transfer.h"

#include "connection.h"
#include "daemon/worker/core/session.h"
#include "daemon/worker/memory/image.h"

#include <inttypes.h>

#define SOCKET_CHUNK_BYTES MIB
#define SMALLEST_SLOT_CHUNK (256 * KIB)

void transfer_use_shared(struct transfer *transfer, uint64_t id, uint64_t offset) {
    if (id)
        transfer->shared = command_use_id(&transfer->command, id, &shared_type, 0);
    transfer->shared_offset = offset;
}

bool transfer_check(struct transfer *transfer) {
    const struct shared *shared = transfer->shared;
    uint64_t offset = transfer->shared_offset;
    if (!span_check(&transfer->span, &transfer->command))
        return false;
    if (!shared || (offset <= shared->size && transfer->span.size <= shared->size - offset))
        return true;
    struct error error;
    error_format(&error, CLS_E_INVALID, CL_INVALID_VALUE,
                 "%" PRIu64 " bytes at byte %" PRIu64 " do not fit in shared memory of %" PRIu64,
                 transfer->span.size, offset, shared->size);
    command_fail(&transfer->command, &error);
    return false;
}

cl_int transfer_enqueue(struct transfer *transfer, uint64_t offset, size_t size, void *host,
                        bool blocking, cl_event *event) {
    cl_command_queue queue = transfer->command.queue->handle;
    cl_mem memory = *array_handle(transfer->span.array);
    bool writes = transfer->command.op == OP_write;
    if (transfer->span.boxed)
        return box_transfer(queue, writes, &transfer->span, offset, size, host, blocking, event);
    offset += transfer->span.offset;
    if (writes)
        return clEnqueueWriteBuffer(queue, memory, blocking, offset, size, host, 0, NULL, event);
    return clEnqueueReadBuffer(queue, memory, blocking, offset, size, host, 0, NULL, event);
}

struct chunk *transfer_exchange(struct transfer *transfer, struct chunk *chunk) {
    struct command *command = &transfer->command;
    struct chunk *previous = transfer->copying;
    transfer->copying = chunk;
    if (chunk) {
        /* A driver copies unpinned memory inside the call. */
        if (!chunk->slot)
            loop_leave(command->session);
        cl_int result = transfer_enqueue(transfer, chunk->offset, chunk->size, chunk->memory, false,
                                         &chunk->event);
        if (!result)
            result = clFlush(command->queue->handle);
        if (!chunk->slot)
            loop_return(command->session);
        if (result)
            queue_lose_device(command->session, "a copy to or from the device", result);
    }
    if (previous) {
        queue_wait(command->session, command->queue, previous->event);
        command_add_times(command, previous->event);
    }
    return previous;
}

size_t transfer_chunk_size(const struct transfer *transfer) {
    uint64_t size = SOCKET_CHUNK_BYTES;
    /* A medium-sized transfer uses smaller chunks, so that the client's threads can all copy at
     * once. */
    if (transfer->command.session->connection->on_ring)
        size = LESSER(
            GREATER(transfer->span.size / SLOT_COUNT / (4 * KIB) * (4 * KIB), SMALLEST_SLOT_CHUNK),
            SLOT_BYTES);
    return LESSER(size, transfer->span.size - transfer->issued);
}

void transfer_release(struct command *command) {
    struct transfer *transfer = (struct transfer *)command;
    LIST_EACH (struct chunk, chunk, &transfer->arrived, node)
        chunk_destroy(command->session, chunk);
    offers_release(transfer);
}
