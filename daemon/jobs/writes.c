/* Puts the bytes that a client uploads into a recorded job, each after the frame of its write. */
#include "writes.h"

#include "daemon/common/offer.h"
#include "daemon/common/store.h"
#include "protocol/wire/packing.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAX_OPEN_WRITES 65536

/* A write whose bytes are still to come. They have their place in the file. */
struct open_write {
    struct list node;
    uint64_t tag, start, size, received;
    bool offered;
};

cls_status writes_confirm_behind(struct writes *writes, uint64_t tag, struct error *error) {
    if (writes->count)
        buffer_append(&writes->held, &tag, sizeof tag);
    else
        client_confirm(writes->recording->helper, tag);
    return writes->held.failed ? error_no_memory(error) : CLS_OK;
}

/* A job is stored with all its bytes as they are, and so needs neither the store nor zstd. */
static cls_status make_plain(struct writes *writes, field_packing *packing, struct bytes *data,
                             struct error *error) {
    if (!*packing)
        return CLS_OK;
    if (unpack(*packing, *data, writes->plain, error))
        return error->code;
    *data = (struct bytes){writes->plain, (*packing)->size};
    *packing = NULL;
    return CLS_OK;
}

cls_status writes_begin(struct writes *writes, struct message *message, struct error *error) {
    bool offered = message->as.write.offered;
    message->as.write.offered = false;
    if (make_plain(writes, &message->as.write.packing, &message->as.write.data, error))
        return error->code;
    struct msg_write request = message->as.write;
    if (request.shared)
        return error_set(error, CLS_E_UNSUPPORTED, "write: a job cannot use shared memory");
    if (request.data.size) {
        if (recording_append(writes->recording, OP_write, &request, 0, error))
            return error->code;
        return writes_confirm_behind(writes, message->tag, error);
    }
    if (!request.size || !message->tag)
        return error_set(error, CLS_E_INVALID,
                         "write: in a job, one without \"data\" needs a \"size\" and a tag");
    if (writes->count == MAX_OPEN_WRITES)
        return error_set(error, CLS_E_LIMIT, "at most %d writes may be waiting for their bytes",
                         MAX_OPEN_WRITES);
    request.pull = true;
    if (recording_append(writes->recording, OP_write, &request, request.size, error))
        return error->code;
    struct open_write *write = malloc(sizeof *write);
    if (!write)
        return error_no_memory(error);
    *write = (struct open_write){.tag = message->tag,
                                 .start = writes->recording->request_bytes - request.size,
                                 .size = request.size,
                                 .offered = offered};
    list_append(&writes->open, &write->node);
    writes->count++;
    if (message->as.write.pull)
        client_reply(writes->recording->helper, OP_pull, message->tag,
                     &(struct msg_pull){.size = request.size});
    return CLS_OK;
}

static struct open_write *find_write(struct writes *writes, uint64_t tag) {
    struct open_write *write = LIST_FIRST_OF(&writes->open, struct open_write, node);
    while (write && write->tag != tag)
        write = LIST_NEXT_OF(&writes->open, write, struct open_write, node);
    return write;
}

static cls_status refuse_bytes(uint64_t tag, struct error *error) {
    return error_set(error, CLS_E_PROTOCOL,
                     "data for tag %" PRIu64 ": no write is waiting for these bytes", tag);
}

static cls_status write_bytes(struct writes *writes, struct open_write *write, uint64_t offset,
                              struct bytes bytes, struct error *error) {
    if (bytes.size > write->size - write->received || offset > write->size - bytes.size)
        return refuse_bytes(write->tag, error);
    if (!spool_write_at(writes->recording->helper->requests, bytes.data, bytes.size,
                        write->start + offset))
        return spool_fail(error, "store the job's inputs");
    write->received += bytes.size;
    return CLS_OK;
}

static void close_if_complete(struct writes *writes, struct open_write *write) {
    /* The library sends a chunk of each in turn, so the next one's write is then the first. */
    list_remove(&write->node);
    if (write->received < write->size) {
        list_append(&writes->open, &write->node);
        return;
    }
    client_confirm(writes->recording->helper, write->tag);
    free(write);
    if (--writes->count)
        return;
    for (size_t at = 0; at < writes->held.size; at += sizeof(uint64_t)) {
        uint64_t tag;
        memcpy(&tag, writes->held.data + at, sizeof tag);
        client_confirm(writes->recording->helper, tag);
    }
    writes->held.size = 0;
}

cls_status writes_take_data(struct writes *writes, const struct message *message,
                            struct error *error) {
    struct msg_data part = message->as.data;
    struct open_write *write = find_write(writes, message->tag);
    if (!write || part.slot)
        return refuse_bytes(message->tag, error);
    /* Bytes that were not offered come in order, and need not give their offset. */
    uint64_t offset = write->offered ? part.offset : write->received;
    if (part.offset && part.offset != offset)
        return refuse_bytes(message->tag, error);
    if (make_plain(writes, &part.packing, &part.data, error) ||
        write_bytes(writes, write, offset, part.data, error))
        return error->code;
    if (write->offered)
        store_put(part.data.data, part.data.size);
    close_if_complete(writes, write);
    return CLS_OK;
}

cls_status writes_take_offer(struct writes *writes, const struct message *message,
                             struct error *error) {
    const struct msg_offer *offer = &message->as.offer;
    struct open_write *write = find_write(writes, message->tag);
    if (!write || !write->offered)
        return refuse_bytes(message->tag, error);
    if (offer_check(offer, error))
        return error->code;
    struct msg_lacks lacks = {.offset = offer->offset, .size = offer->size};
    for (size_t i = 0; i < offer_count(offer); i++) {
        struct bytes piece = {writes->plain, offer_piece_size(offer, i)};
        if (!offer_find_piece(offer, i, writes->plain))
            lacks.pieces |= UINT64_C(1) << i;
        else if (write_bytes(writes, write, offer->offset + i * PIECE_BYTES, piece, error))
            return error->code;
    }
    client_reply(writes->recording->helper, OP_lacks, message->tag, &lacks);
    close_if_complete(writes, write);
    return CLS_OK;
}
