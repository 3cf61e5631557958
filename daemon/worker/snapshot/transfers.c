/* Saves and restores unfinished transfers. */
#include "transfers.h"

#include "daemon/worker/link/attachment.h"
#include "daemon/worker/link/connection.h"

#include <string.h>

bool transfer_awaits_client(const struct transfer *transfer) {
    if (!transfer->command.started || transfer->command.pace != PACE_ALONE)
        return false;
    if (transfer->command.op == OP_read)
        return transfer->client_slots || transfer->command.session->attachment->state != ATTACHED;
    bool has_asked =
        !transfer->pull || transfer->issued == transfer->span.size || transfer->client_slots;
    return has_asked && transfer->moved < transfer->span.size && list_empty(&transfer->arrived) &&
           list_empty(&transfer->offers);
}

/* What a read has taken from the device and not passed on is read again. */
void transfer_save(const struct transfer *transfer, struct buffer *frames) {
    const struct command *command = &transfer->command;
    struct msg_saved_transfer saved = {command->op == OP_read ? transfer->moved : transfer->issued,
                                       transfer->received, transfer->asked, transfer->moved};
    LIST_EACH (struct chunk, chunk, &transfer->arrived, node)
        saved.received -= chunk->size;
    if (saved.issued || saved.received || saved.asked)
        message_encode(frames, OP_saved_transfer, 0, &saved, false);
    LIST_EACH (struct chunk, chunk, &transfer->arrived, node)
        message_encode(
            frames, OP_saved_chunk, 0,
            &(struct msg_saved_chunk){chunk->offset, .data = {chunk->memory, chunk->size}}, false);
    for (size_t i = 0; transfer->client_slots && i < SLOT_COUNT; i++) {
        const struct chunk *chunk = command->session->staging->holders[i];
        if (chunk && chunk->transfer_command == command)
            message_encode(frames, OP_saved_chunk, 0,
                           &(struct msg_saved_chunk){chunk->offset, chunk->slot, chunk->size},
                           false);
    }
    offers_encode(transfer, frames);
}

static bool restore_chunk(struct transfer *transfer, const struct msg_saved_chunk *saved) {
    struct session *session = transfer->command.session;
    if (!saved->slot) {
        struct chunk *chunk = chunk_create_on_heap(session, saved->offset, saved->data.size);
        if (chunk->size)
            memcpy(chunk->memory, saved->data.data, chunk->size);
        upload_add_chunk(transfer, chunk);
        return true;
    }
    if (saved->slot > SLOT_COUNT || saved->size > SLOT_BYTES ||
        session->staging->holders[saved->slot - 1])
        return false;
    chunk_create_at(session, saved->slot, saved->offset, saved->size)->transfer_command =
        &transfer->command;
    transfer->client_slots++;
    if (!session->connection->on_ring) {
        struct error error;
        error_format(&error, CLS_E_CANCELLED, 0, "its client went away before it was complete");
        command_fail(&transfer->command, &error);
    }
    return true;
}

bool transfer_restore(struct transfer *transfer, const struct message *frame) {
    struct session *session = transfer->command.session;
    if (frame->op == OP_saved_chunk)
        return restore_chunk(transfer, &frame->as.saved_chunk);
    if (frame->op == OP_offer) {
        handle_offer(session, frame);
        return true;
    }
    const struct msg_saved_transfer *saved = &frame->as.saved_transfer;
    transfer->issued = saved->issued;
    transfer->received = saved->received;
    transfer->moved = saved->moved;
    session->connection->offers.asked += transfer->asked = saved->asked;
    return true;
}
