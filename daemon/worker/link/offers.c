/* The `offer` request: pieces of a write that may be in the store. */
#include "common/base/allocate.h"
#include "connection.h"
#include "daemon/common/offer.h"
#include "transfer.h"

/* With the last answer's bytes, and those that a client may send unasked, this stays below
 * MAX_BACKLOG_BYTES. */
#define EARLY_BYTES (20 * MIB)

struct offer {
    struct list in_session, in_transfer;
    struct transfer *transfer;
    struct msg_offer request;
    char digests[];
};

static size_t charge_of(const struct offer *offer) {
    return sizeof *offer + offer->request.digests.size;
}

static void destroy(struct offer *offer) {
    offer->transfer->command.session->backlog -= charge_of(offer);
    list_remove(&offer->in_session);
    list_remove(&offer->in_transfer);
    free(offer);
}

static void answer(struct offer *offer) {
    struct transfer *transfer = offer->transfer;
    struct session *session = transfer->command.session;
    const struct msg_offer *request = &offer->request;
    struct msg_lacks lacks = {.offset = request->offset, .size = request->size};
    for (size_t i = 0; i < offer_count(request); i++) {
        struct chunk *chunk =
            chunk_create(session, request->offset + i * PIECE_BYTES, offer_piece_size(request, i));
        if (offer_find_piece(request, i, chunk->memory)) {
            upload_add_chunk(transfer, chunk);
            continue;
        }
        lacks.pieces |= UINT64_C(1) << i;
        transfer->asked += chunk->size;
        session->connection->offers.asked += chunk->size;
        chunk_destroy(session, chunk);
    }
    session_send(session, OP_lacks, transfer->command.tag, &lacks);
    destroy(offer);
}

void offers_answer_early(struct session *session) {
    struct offers *offers = &session->connection->offers;
    struct offer *offer = LIST_FIRST_OF(&offers->waiting, struct offer, in_session);
    if (offer && offer->transfer->command.failure)
        offers_release(offer->transfer);
    else if (offer && session->backlog + offers->asked < EARLY_BYTES)
        answer(offer);
}

bool offers_answer_for(struct transfer *transfer) {
    struct offer *offer = LIST_FIRST_OF(&transfer->offers, struct offer, in_transfer);
    if (!offer)
        return false;
    answer(offer);
    return true;
}

void offers_note_arrival(struct transfer *transfer, uint64_t size) {
    uint64_t settled = LESSER(size, transfer->asked);
    transfer->asked -= settled;
    transfer->command.session->connection->offers.asked -= settled;
}

void offers_encode(const struct transfer *transfer, struct buffer *frames) {
    LIST_EACH (struct offer, offer, &transfer->offers, in_transfer)
        message_encode(frames, OP_offer, transfer->command.tag, &offer->request, false);
}

void offers_release(struct transfer *transfer) {
    offers_note_arrival(transfer, transfer->asked);
    LIST_EACH (struct offer, offer, &transfer->offers, in_transfer)
        destroy(offer);
}

void handle_offer(struct session *session, const struct message *message) {
    const struct msg_offer *request = &message->as.offer;
    struct transfer *transfer = upload_find(session, message->tag);
    struct error error;
    if (offer_check(request, &error))
        session_end(session, &error);
    /* The client may have sent it before it heard of the failure. */
    if (transfer->command.failure)
        return;
    if (!transfer->offered)
        upload_refuse(session, message->tag, "only a write with \"offered\" takes an offer");
    struct offer *offer = allocate(sizeof *offer + request->digests.size);
    offer->transfer = transfer;
    offer->request = *request;
    offer->request.digests.data =
        memcpy(offer->digests, request->digests.data, request->digests.size);
    session->backlog += charge_of(offer);
    list_append(&session->connection->offers.waiting, &offer->in_session);
    list_append(&transfer->offers, &offer->in_transfer);
    offers_answer_early(session);
    queue_schedule(session, transfer->command.queue);
}
