/* The `read` request: bytes from the device to the client. */
#include "connection.h"
#include "daemon/worker/core/session.h"
#include "transfer.h"

/* Small reads stop here while the client is not reading. */
#define MAX_UNSENT_BYTES (4 * MIB)

/* A small read into a slot need not hold up the work behind it. Into other memory it may block. */
static bool reads_behind_later_work(const struct command *command) {
    const struct session *session = command->session;
    return overlap_applies(session, command->queue) && staging_has_plenty(session) &&
           link_unsent(&session->connection->link) <= MAX_UNSENT_BYTES;
}

static void prepare(struct command *command) {
    struct transfer *transfer = (struct transfer *)command;
    if (!transfer_check(transfer) || !transfer->span.size || transfer->shared)
        return;
    command->pace = transfer->span.size <= INLINE_BYTES ? PACE_BLOCKING : PACE_ALONE;
    if (command->pace == PACE_BLOCKING && reads_behind_later_work(command)) {
        command->pace = PACE_ASYNC;
        transfer->whole = chunk_create_in_slot(command->session, 0, transfer->span.size);
    }
}

static enum step read_small(struct transfer *transfer) {
    struct command *command = &transfer->command;
    struct session *session = command->session;
    if (link_unsent(&session->connection->link) > MAX_UNSENT_BYTES) {
        session->connection->output_awaited = true;
        return STEP_PARKED;
    }
    struct chunk *chunk = chunk_create(session, 0, transfer->span.size);
    /* On NVIDIA, clFinish sees a read into pinned memory end sooner than a blocking read does. */
    bool pinned = chunk->slot;
    loop_leave(session);
    cl_int result =
        transfer_enqueue(transfer, 0, chunk->size, chunk->memory, !pinned, command_event(command));
    cl_int finished = pinned && !result ? clFinish(command->queue->handle) : CL_SUCCESS;
    loop_return(session);
    if (finished)
        queue_lose_device(session, "clFinish", finished);
    if (!result)
        session_send(session, OP_data, command->tag,
                     &(struct msg_data){.data = {chunk->memory, chunk->size}});
    chunk_destroy(session, chunk);
    return result ? command_fail_opencl(command, "clEnqueueReadBuffer", result) : STEP_DONE;
}

/* The next chunk for the device to fill; NULL if there is none, or no slot for it. */
static struct chunk *issue(struct transfer *transfer) {
    struct session *session = transfer->command.session;
    size_t size = transfer_chunk_size(transfer);
    if (!size || transfer->client_slots >= SLOTS_PER_TRANSFER)
        return NULL;
    struct chunk *chunk = session->connection->on_ring
                              ? chunk_create_in_slot(session, transfer->issued, size)
                              : chunk_create(session, transfer->issued, size);
    if (chunk)
        transfer->issued += size;
    return chunk;
}

static void send_chunk(struct transfer *transfer, struct chunk *chunk) {
    struct connection *connection = transfer->command.session->connection;
    struct msg_data part = {.offset = chunk->offset, .data = {chunk->memory, chunk->size}};
    if (transfer->may_pack)
        packer_pack(&connection->packer, &part, chunk->offset > 0, &connection->packed);
    connection->sending = chunk;
    link_send_borrowed(&connection->link, transfer->command.tag, &part);
}

/* False if the link is still busy with another chunk. */
static bool deliver(struct transfer *transfer, struct chunk *chunk) {
    struct command *command = &transfer->command;
    struct connection *connection = command->session->connection;
    if (connection->on_ring) {
        chunk->transfer_command = command;
        transfer->client_slots++;
        session_send(
            command->session, OP_data, command->tag,
            &(struct msg_data){.offset = chunk->offset, .slot = chunk->slot, .size = chunk->size});
    } else if (connection->sending) {
        connection->output_awaited = true;
        return false;
    } else {
        send_chunk(transfer, chunk);
    }
    transfer->moved += chunk->size;
    return true;
}

/* The read is done only when the client has given every slot back. Otherwise a later reply could
 * overtake bytes that the client's threads are still copying. */
static enum step read_in_chunks(struct transfer *transfer) {
    if (!transfer->filled) {
        struct chunk *next = issue(transfer);
        if (!next && !transfer->copying)
            return transfer->moved == transfer->span.size && !transfer->client_slots ? STEP_DONE
                                                                                     : STEP_PARKED;
        transfer->filled = transfer_exchange(transfer, next);
    }
    if (transfer->filled && !deliver(transfer, transfer->filled))
        return STEP_PARKED;
    transfer->filled = NULL;
    return STEP_AGAIN;
}

static enum step step(struct command *command) {
    struct transfer *transfer = (struct transfer *)command;
    switch (command->pace) {
    case PACE_BLOCKING:
        return read_small(transfer);
    case PACE_ALONE:
        return read_in_chunks(transfer);
    case PACE_ASYNC:
        return command_submitted(
            command, "clEnqueueReadBuffer",
            transfer_enqueue(transfer, 0, transfer->span.size,
                             transfer->whole ? transfer->whole->memory
                                             : transfer->shared->memory + transfer->shared_offset,
                             false, command_event(command)));
    default:
        return STEP_SUBMITTED;
    }
}

static void reply(struct command *command) {
    const struct chunk *whole = ((struct transfer *)command)->whole;
    if (whole && !command->failure)
        session_send(command->session, OP_data, command->tag,
                     &(struct msg_data){.data = {whole->memory, whole->size}});
    command_reply(command, (struct bytes){0});
}

static void release(struct command *command) {
    chunk_destroy(command->session, ((struct transfer *)command)->whole);
}

void handle_read(struct session *session, const struct message *message) {
    static const struct command_type type = {.size = sizeof(struct transfer),
                                             .prepare = prepare,
                                             .step = step,
                                             .reply = reply,
                                             .release = release};
    const struct msg_read *request = &message->as.read;
    if (!message->tag && !request->shared) {
        struct error error;
        error_format(&error, CLS_E_INVALID, 0, "read: it needs a tag for its chunks to name");
        session_refuse(session, message, &error);
        return;
    }
    struct transfer *transfer = command_create(session, message, &type, 2, 0);
    transfer->may_pack = request->may_pack;
    transfer->command.pace = request->shared ? PACE_ASYNC : PACE_BLOCKING;
    span_init_box(&transfer->span, &transfer->command, request->array, request->offset,
                  request->size, request->box, ACCESS_READ);
    transfer_use_shared(transfer, request->shared, request->shared_offset);
    command_enqueue(&transfer->command, request->queue, request->after);
}

void handle_taken(struct session *session, const struct message *message) {
    struct chunk *chunk = chunk_take_back(session, message->as.taken.slot);
    struct command *command = chunk->transfer_command;
    if (command->op != OP_read) {
        struct error error;
        error_format(&error, CLS_E_PROTOCOL, 0, "taken: that slot was lent to be filled");
        session_end(session, &error);
    }
    ((struct transfer *)command)->client_slots--;
    chunk_destroy(session, chunk);
    queue_schedule(session, command->queue);
    session_confirm(session, message);
}
