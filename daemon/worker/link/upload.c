/* The `write` request: bytes from the client to the device. */
#include "connection.h"
#include "daemon/worker/core/session.h"
#include "daemon/worker/memory/image.h"
#include "transfer.h"

#include <inttypes.h>
#include <string.h>

static void prepare(struct command *command) {
    transfer_check((struct transfer *)command);
}

/* The bytes are already here: in the request, or in shared memory. */
static enum step write_at_once(struct command *command) {
    struct transfer *transfer = (struct transfer *)command;
    if (!transfer->span.size)
        return STEP_SUBMITTED;
    void *host =
        transfer->shared ? transfer->shared->memory + transfer->shared_offset : command->extra;
    return command_submitted(
        command, "clEnqueueWriteBuffer",
        transfer_enqueue(transfer, 0, transfer->span.size, host, false, command_event(command)));
}

static _Noreturn void refuse_data(struct session *session, uint64_t tag, const char *why) {
    struct error error;
    error_format(&error, CLS_E_PROTOCOL, 0, "data for tag %" PRIu64 ": %s", tag, why);
    session_end(session, &error);
}

static void ask_for_bytes(struct transfer *transfer) {
    struct command *command = &transfer->command;
    struct session *session = command->session;
    while (transfer->issued < transfer->span.size && transfer->client_slots < SLOTS_PER_TRANSFER) {
        struct msg_pull pull = {.offset = transfer->issued, .size = transfer->span.size};
        if (session->connection->on_ring) {
            struct chunk *chunk =
                chunk_create_in_slot(session, transfer->issued, transfer_chunk_size(transfer));
            if (!chunk)
                return;
            chunk->transfer_command = command;
            transfer->client_slots++;
            pull.slot = chunk->slot;
            pull.size = chunk->size;
        }
        transfer->issued += pull.size;
        session_send(session, OP_pull, command->tag, &pull);
    }
}

static enum step write_in_chunks(struct command *command) {
    struct transfer *transfer = (struct transfer *)command;
    struct session *session = command->session;
    if (transfer->received > transfer->span.size)
        refuse_data(session, command->tag, "more bytes came than the write has");
    if (transfer->pull)
        ask_for_bytes(transfer);
    struct chunk *chunk = LIST_FIRST_OF(&transfer->arrived, struct chunk, node);
    if (chunk) {
        if (chunk->size % span_unit(&transfer->span))
            refuse_data(session, command->tag, "a chunk of an image must be whole pixels");
        list_remove(&chunk->node);
        transfer->moved += chunk->size;
        chunk_destroy(session, transfer_exchange(transfer, chunk));
        return STEP_AGAIN;
    }
    /* Holding one slot while waiting for another could starve every transfer. */
    bool complete = transfer->moved == transfer->span.size;
    if (transfer->copying &&
        (complete || (session->connection->on_ring && !transfer->client_slots))) {
        chunk_destroy(session, transfer_exchange(transfer, NULL));
        return STEP_AGAIN;
    }
    return complete ? STEP_DONE : STEP_PARKED;
}

static const struct command_type at_once = {
    .size = sizeof(struct transfer), .prepare = prepare, .step = write_at_once};
static const struct command_type in_chunks = {.size = sizeof(struct transfer),
                                              .prepare = prepare,
                                              .step = write_in_chunks,
                                              .release = transfer_release};

bool upload_lacks_bytes(const struct command *command) {
    const struct transfer *transfer = (const struct transfer *)command;
    return command->type == &in_chunks &&
           (!transfer->span.size || transfer->received < transfer->span.size);
}

void handle_write(struct session *session, const struct message *message) {
    const struct msg_write *request = &message->as.write;
    size_t inline_size = request->data.size;
    bool chunked = !inline_size && !request->shared;
    struct transfer *transfer =
        command_create(session, message, chunked ? &in_chunks : &at_once, 2, inline_size);
    struct command *command = &transfer->command;
    command->pace = chunked ? PACE_ALONE : PACE_ASYNC;
    transfer->pull = request->pull;
    if (inline_size)
        memcpy(command->extra, request->data.data, inline_size);
    span_init_box(&transfer->span, command, request->array, request->offset,
                  inline_size ? inline_size : request->size, request->box, ACCESS_WRITE);
    transfer_use_shared(transfer, request->shared, request->shared_offset);

    const char *problem = NULL;
    if (inline_size && (request->shared || (request->size && request->size != inline_size)))
        problem = "with \"data\", it takes no \"shared\" and no other \"size\"";
    else if (chunked && !message->tag)
        problem = "without \"data\", it needs a tag for its chunks to name";
    if (problem) {
        struct error error;
        error_format(&error, CLS_E_INVALID, CL_INVALID_VALUE, "write: %s", problem);
        command_fail(command, &error);
    }
    command_enqueue(command, request->queue, request->after);
}

void *transfer_place(struct session *session, const struct message *head, size_t size) {
    if (size > MAX_CHUNK_BYTES)
        refuse_data(session, head->tag, "a chunk may have at most 4 MiB");
    session->connection->placed = chunk_create(session, 0, size);
    return session->connection->placed->memory;
}

static struct chunk *take_pushed(struct session *session, const struct message *message) {
    struct bytes data = message->as.data.data;
    if (!session->connection->placed)
        memcpy(transfer_place(session, message, data.size), data.size ? data.data : "", data.size);
    struct chunk *chunk = session->connection->placed;
    session->connection->placed = NULL;
    chunk->charge = chunk->size + REQUEST_OVERHEAD_BYTES;
    session->backlog += chunk->charge;
    return chunk;
}

void handle_data(struct session *session, const struct message *message) {
    const struct msg_data *request = &message->as.data;
    struct command *command = command_find(session, message->tag);
    struct transfer *transfer = (struct transfer *)command;
    if (!command || command->op != OP_write || (command->type != &in_chunks && !command->failure))
        refuse_data(session, message->tag, "no write is waiting for bytes under that tag");

    struct chunk *chunk;
    if (request->slot) {
        chunk = chunk_take_back(session, request->slot);
        if (chunk->transfer_command != command || request->data.size)
            refuse_data(session, message->tag, "the slot was lent to another transfer");
        chunk->transfer_command = NULL;
        transfer->client_slots--;
    } else {
        chunk = take_pushed(session, message);
        /* The client may have sent these before it heard of the failure. */
        if (command->failure || !chunk->size) {
            chunk_destroy(session, chunk);
            return;
        }
        if (transfer->pull && session->connection->on_ring)
            refuse_data(session, message->tag, "on a ring, pulled bytes come through slots");
        if (request->offset && request->offset != transfer->received)
            refuse_data(session, message->tag, "chunks must come in order");
        chunk->offset = transfer->received;
        transfer->received += chunk->size;
    }
    list_append(&transfer->arrived, &chunk->node);
    queue_schedule(session, command->queue);
}
