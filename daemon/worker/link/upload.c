/* The `write` request: bytes from the client to the device. */
#include "connection.h"
#include "daemon/common/store.h"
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

_Noreturn void upload_refuse(struct session *session, uint64_t tag, const char *why) {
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

static void check_chunk(const struct transfer *transfer, const struct chunk *chunk) {
    const struct command *command = &transfer->command;
    uint64_t unit = span_unit(&transfer->span), size = transfer->span.size;
    if (chunk->offset > size || chunk->size > size - chunk->offset)
        upload_refuse(command->session, command->tag, "a chunk lies outside the write");
    if (chunk->size % unit || chunk->offset % unit)
        upload_refuse(command->session, command->tag, "a chunk of an image must be whole pixels");
}

static enum step write_in_chunks(struct command *command) {
    struct transfer *transfer = (struct transfer *)command;
    struct session *session = command->session;
    if (transfer->received > transfer->span.size)
        upload_refuse(session, command->tag, "more bytes came than the write has");
    if (transfer->pull)
        ask_for_bytes(transfer);
    offers_answer_early(session);
    if (list_empty(&transfer->arrived) && offers_answer_for(transfer))
        return STEP_AGAIN;
    struct chunk *chunk = LIST_FIRST_OF(&transfer->arrived, struct chunk, node);
    if (chunk) {
        check_chunk(transfer, chunk);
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

static struct bytes encode_again(const struct command *command, struct buffer *room) {
    const struct transfer *transfer = (const struct transfer *)command;
    const struct span *span = &transfer->span;
    uint64_t numbers[6];
    struct msg_box box = box_to_message(&span->box, numbers);
    struct msg_write request = {.queue = command_queue_id(command),
                                .array = span->use ? span->use->id : 0,
                                .offset = span->offset,
                                .size = span->size,
                                .pull = transfer->pull,
                                .shared = transfer->shared ? transfer->shared->object.id : 0,
                                .shared_offset = transfer->shared_offset,
                                .box = span->boxed ? &box : NULL,
                                .offered = transfer->offered,
                                .blocking = command->guards,
                                .data = {command->extra, transfer->inline_size}};
    return command_encode(command, &request, room);
}

static const struct command_type at_once = {.size = sizeof(struct transfer),
                                            .prepare = prepare,
                                            .step = write_at_once,
                                            .request = encode_again};
static const struct command_type in_chunks = {.size = sizeof(struct transfer),
                                              .prepare = prepare,
                                              .step = write_in_chunks,
                                              .release = transfer_release,
                                              .request = encode_again};

bool upload_lacks_bytes(const struct command *command) {
    const struct transfer *transfer = (const struct transfer *)command;
    return command->type == &in_chunks &&
           (!transfer->span.size || transfer->received < transfer->span.size);
}

void handle_write(struct session *session, const struct message *message) {
    const struct msg_write *request = &message->as.write;
    size_t inline_size = unpacked_size(request->packing, request->data);
    struct error error;
    if (request->packing && inline_size > MAX_CHUNK_BYTES)
        upload_refuse(session, message->tag, "packed bytes may stand for at most 4 MiB");
    bool chunked = !inline_size && !request->shared;
    struct transfer *transfer =
        command_create(session, message, chunked ? &in_chunks : &at_once, 2, inline_size);
    struct command *command = &transfer->command;
    command->pace = chunked ? PACE_ALONE : PACE_ASYNC;
    transfer->inline_size = inline_size;
    transfer->pull = request->pull;
    transfer->offered = request->offered;
    if (unpack(request->packing, request->data, command->extra, &error))
        session_end(session, &error);
    span_init_box(&transfer->span, command, request->array, request->offset,
                  inline_size ? inline_size : request->size, request->box, ACCESS_WRITE);
    transfer_use_shared(transfer, request->shared, request->shared_offset);

    const char *problem = NULL;
    if (inline_size && (request->shared || (request->size && request->size != inline_size)))
        problem = "with \"data\", it takes no \"shared\" and no other \"size\"";
    else if (chunked && !message->tag)
        problem = "without \"data\", it needs a tag for its chunks to name";
    else if (request->offered && session->connection->on_ring)
        problem = "a ring takes no offers";
    if (problem) {
        error_format(&error, CLS_E_INVALID, CL_INVALID_VALUE, "write: %s", problem);
        command_fail(command, &error);
    }
    command_enqueue(command, request->queue, request->after);
    if (request->blocking)
        command_guard_storage(command);
}

void *transfer_place(struct session *session, const struct message *head, size_t size) {
    if (size > MAX_CHUNK_BYTES)
        upload_refuse(session, head->tag, "a chunk may have at most 4 MiB");
    session->connection->placed = chunk_create(session, 0, size);
    return session->connection->placed->memory;
}

static struct chunk *take_pushed(struct session *session, const struct message *message) {
    const struct msg_data *request = &message->as.data;
    struct chunk *placed = session->connection->placed, *chunk = placed;
    if (!placed || request->packing) {
        struct error error;
        transfer_place(session, message, unpacked_size(request->packing, request->data));
        chunk = session->connection->placed;
        if (unpack(request->packing, request->data, chunk->memory, &error))
            session_end(session, &error);
        chunk_destroy(session, placed);
    }
    session->connection->placed = NULL;
    return chunk;
}

struct transfer *upload_find(struct session *session, uint64_t tag) {
    struct command *command = command_find(session, tag);
    if (!command || command->op != OP_write || (command->type != &in_chunks && !command->failure))
        upload_refuse(session, tag, "no write is waiting for bytes under that tag");
    return (struct transfer *)command;
}

void upload_add_chunk(struct transfer *transfer, struct chunk *chunk) {
    struct session *session = transfer->command.session;
    chunk->charge = chunk->size + REQUEST_OVERHEAD_BYTES;
    session->backlog += chunk->charge;
    transfer->received += chunk->size;
    list_append(&transfer->arrived, &chunk->node);
    queue_schedule(session, transfer->command.queue);
}

static void take_slot(struct transfer *transfer, const struct msg_data *request) {
    struct command *command = &transfer->command;
    struct chunk *chunk = chunk_take_back(command->session, request->slot);
    if (chunk->transfer_command != command || request->data.size)
        upload_refuse(command->session, command->tag, "the slot was lent to another transfer");
    chunk->transfer_command = NULL;
    transfer->client_slots--;
    transfer->received += chunk->size;
    list_append(&transfer->arrived, &chunk->node);
    queue_schedule(command->session, command->queue);
}

void handle_data(struct session *session, const struct message *message) {
    const struct msg_data *request = &message->as.data;
    struct transfer *transfer = upload_find(session, message->tag);
    if (request->slot) {
        take_slot(transfer, request);
        return;
    }
    struct chunk *chunk = take_pushed(session, message);
    /* The client may have sent these before it heard of the failure. */
    if (transfer->command.failure || !chunk->size) {
        chunk_destroy(session, chunk);
        return;
    }
    if (transfer->pull && session->connection->on_ring)
        upload_refuse(session, message->tag, "on a ring, pulled bytes come through slots");
    if (!transfer->offered && request->offset && request->offset != transfer->received)
        upload_refuse(session, message->tag, "chunks must come in order");
    chunk->offset = transfer->offered ? request->offset : transfer->received;
    if (transfer->offered) {
        store_put(chunk->memory, chunk->size);
        offers_note_arrival(transfer, chunk->size);
    }
    upload_add_chunk(transfer, chunk);
}
