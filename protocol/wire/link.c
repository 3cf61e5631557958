/* Frames over a stream. */
#include "link.h"

#include "common/os/clock.h"
#include "cursor.h"

#include <errno.h>
#include <string.h>

#define READ_BYTES (16 * KIB)
#define KEPT_CAPACITY (8 * MIB)
#define MAX_HEAD_BYTES 256

bool link_init(struct link *link, struct stream *stream, size_t max_frame) {
    *link = (struct link){.stream = stream, .max_frame = max_frame};
    return msgpack_zone_init(&link->zone, 8 * KIB);
}

void link_release(struct link *link) {
    buffer_release(&link->in);
    buffer_release(&link->out);
    msgpack_zone_destroy(&link->zone);
}

static cls_status stream_problem(ssize_t result, struct error *error) {
    if (result == 0)
        return error_set(error, CLS_E_DISCONNECTED, "the connection was closed");
    if (errno == EAGAIN || errno == EINTR)
        return CLS_E_BUSY;
    return error_set(error, CLS_E_DISCONNECTED, "the connection failed: %s", strerror(errno));
}

/* The size of the next frame with its header, or of the header alone while that is incomplete. */
static size_t next_size(const struct link *link) {
    uint32_t length = 0;
    if (link->in.size - link->in_used >= FRAME_HEADER_BYTES)
        memcpy(&length, link->in.data + link->in_used, sizeof length);
    return FRAME_HEADER_BYTES + (size_t)length;
}

bool link_has_frame(const struct link *link) {
    return link->in.size - link->in_used >= next_size(link);
}

/* If the unfinished frame is a `data` message that ends in its bytes, asks where they should go. */
static void try_placing(struct link *link, size_t size) {
    const unsigned char *frame =
        (unsigned char *)link->in.data + link->in_used + FRAME_HEADER_BYTES;
    size_t have = link->in.size - link->in_used - FRAME_HEADER_BYTES;
    size_t bin = cursor_find_trailing_bin(frame, LESSER(have, MAX_HEAD_BYTES), size);
    link->place_asked = bin || have >= MAX_HEAD_BYTES;
    unsigned char *head = bin ? msgpack_zone_malloc(&link->zone, bin + 3) : NULL;
    if (!head)
        return;
    /* Decode the frame with a one-byte bin in place of the real one. */
    static const unsigned char short_bin[] = {0xc4, 1, 0};
    memcpy(mempcpy(head, frame, bin), short_bin, sizeof short_bin);
    struct message *message = &link->placed.head;
    struct error ignored;
    if (message_decode((struct bytes){head, bin + 3}, &link->zone, message, &ignored) ||
        message->op != OP_data || message->as.data.data.data != head + bin + 2)
        return;
    size_t start = bin + BIN32_HEADER_BYTES;
    char *memory = link->place(link, message, size - start);
    if (!memory)
        return;
    memcpy(memory, frame + start, have - start);
    link->placed.memory = memory;
    link->placed.size = size - start;
    link->placed.filled = have - start;
    message->as.data.data = (struct bytes){memory, size - start};
    link->in_used = link->in.size;
}

static cls_status receive_placed(struct link *link, struct message *message, struct error *error) {
    while (link->placed.filled < link->placed.size) {
        ssize_t got = link->stream->read(link->stream, link->placed.memory + link->placed.filled,
                                         link->placed.size - link->placed.filled);
        if (got <= 0)
            return stream_problem(got, error);
        link->placed.filled += (size_t)got;
    }
    link->placed.memory = NULL;
    link->place_asked = false;
    *message = link->placed.head;
    return CLS_OK;
}

/* The buffer grows with the bytes that arrive, never with the length that a frame claims. */
static cls_status read_more(struct link *link, size_t frame_size, struct error *error) {
    buffer_drop_front(&link->in, link->in_used);
    link->in_used = 0;
    if (!link->in.size && link->in.capacity > KEPT_CAPACITY)
        buffer_release(&link->in);
    size_t wanted = LESSER(frame_size - link->in.size, GREATER(link->in.size, READ_BYTES));
    if (!link->exact)
        wanted = GREATER(wanted, READ_BYTES);
    char *end = buffer_reserve(&link->in, wanted);
    if (!end)
        return error_no_memory(error);
    ssize_t got = link->stream->read(link->stream, end, wanted);
    if (got <= 0)
        return stream_problem(got, error);
    link->in.size += (size_t)got;
    return CLS_OK;
}

cls_status link_receive(struct link *link, struct message *message, struct error *error) {
    for (;;) {
        if (link->placed.memory)
            return receive_placed(link, message, error);
        size_t size = next_size(link);
        size_t length = size - FRAME_HEADER_BYTES;
        if (length > link->max_frame)
            return error_set(error, CLS_E_PROTOCOL, "a frame of %zu bytes is over the limit of %zu",
                             length, link->max_frame);
        if (link_has_frame(link)) {
            struct bytes frame = {link->in.data + link->in_used + FRAME_HEADER_BYTES, length};
            link->in_used += size;
            link->place_asked = false;
            msgpack_zone_clear(&link->zone);
            return link->decode ? link->decode(link, frame, message, error)
                                : message_decode(frame, &link->zone, message, error);
        }
        if (link->place && !link->place_asked && length > INLINE_BYTES) {
            msgpack_zone_clear(&link->zone);
            try_placing(link, length);
        }
        cls_status status = link->placed.memory ? CLS_OK : read_more(link, size, error);
        if (status)
            return status;
    }
}

void link_send(struct link *link, enum op op, uint64_t tag, const void *body) {
    message_encode(&link->out, op, tag, body, false);
}

void link_send_borrowed(struct link *link, uint64_t tag, const struct msg_data *body) {
    message_encode(&link->out, OP_data, tag, body, true);
    link->borrowed.bytes = body->data.data;
    link->borrowed.size = body->data.size;
    link->borrowed.at = link->out.size;
}

void link_send_first(struct link *link, struct buffer *bytes) {
    link->borrowed.at += bytes->size - link->out_sent;
    if (link->out.size > link->out_sent)
        buffer_append(bytes, link->out.data + link->out_sent, link->out.size - link->out_sent);
    buffer_release(&link->out);
    link->out = *bytes;
    link->out_sent = 0;
}

static void advance(struct link *link, size_t sent) {
    if (link->borrowed.size) {
        size_t before = LESSER(sent, link->borrowed.at - link->out_sent);
        size_t borrowed = LESSER(sent - before, link->borrowed.size);
        link->borrowed.bytes += borrowed;
        link->borrowed.size -= borrowed;
        sent -= borrowed;
    }
    link->out_sent += sent;
    if (link->out_sent > link->out.size / 2) {
        buffer_drop_front(&link->out, link->out_sent);
        link->borrowed.at -= LESSER(link->borrowed.at, link->out_sent);
        link->out_sent = 0;
    }
    if (!link_unsent(link) && link->out.capacity > KEPT_CAPACITY)
        buffer_release(&link->out);
}

cls_status link_flush(struct link *link, struct error *error) {
    if (link->out.failed)
        return error_no_memory(error);
    while (link_unsent(link)) {
        size_t split = link->borrowed.size ? link->borrowed.at : link->out.size;
        struct iovec parts[] = {{link->out.data + link->out_sent, split - link->out_sent},
                                {(void *)link->borrowed.bytes, link->borrowed.size},
                                {link->out.data + split, link->out.size - split}};
        ssize_t sent = link->stream->write(link->stream, parts, link->borrowed.size ? 3 : 1);
        if (sent <= 0)
            return stream_problem(sent, error);
        advance(link, (size_t)sent);
    }
    return CLS_OK;
}

static cls_status await(struct link *link, unsigned events, uint64_t deadline,
                        struct error *error) {
    if (socket_wait(link->stream->fd, events, deadline) == 0)
        return error_set(error, CLS_E_TIMEOUT, "no answer came in time");
    return CLS_OK;
}

cls_status link_receive_until(struct link *link, struct message *message, uint64_t deadline,
                              struct error *error) {
    cls_status status;
    while ((status = link_receive(link, message, error)) == CLS_E_BUSY)
        if ((status = await(link, SOCKET_READ, deadline, error)))
            break;
    return status;
}

cls_status link_flush_until(struct link *link, uint64_t deadline, struct error *error) {
    cls_status status;
    while ((status = link_flush(link, error)) == CLS_E_BUSY)
        if ((status = await(link, SOCKET_WRITE, deadline, error)))
            break;
    return status;
}
