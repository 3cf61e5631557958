/* Frames over a stream. Nothing here blocks. One thread may receive while another sends. */
#pragma once

#include "common/os/socket.h"
#include "message.h"

struct link {
    struct stream *stream;
    size_t max_frame;
    /* Read no byte past the current frame, so that another process can carry on. */
    bool exact;
    /* Optional: where the `size` bytes of a large `data` message should go, so that they are read
     * straight there; NULL to have them buffered. */
    void *(*place)(struct link *link, const struct message *head, size_t size);
    /* Optional: stands in for message_decode, with the link's zone. */
    cls_status (*decode)(struct link *link, struct bytes frame, struct message *message,
                         struct error *error);

    struct buffer in;
    size_t in_used;
    msgpack_zone zone;
    bool place_asked;
    struct {
        char *memory;
        size_t size, filled;
        struct message head;
    } placed;

    _Alignas(64) struct buffer out;
    size_t out_sent;
    struct {
        const char *bytes;
        size_t size, at; /* `at` is where in `out` these bytes belong */
    } borrowed;
};

/* False when memory runs out; link_release is then not needed. */
bool link_init(struct link *link, struct stream *stream, size_t max_frame);
void link_release(struct link *link);

/* CLS_OK: `message` is valid until the next call. CLS_E_BUSY: no whole frame has arrived, and
 * `error` is untouched. CLS_E_INVALID: as for message_decode, and the link is still good. After any
 * other code it is not. */
cls_status link_receive(struct link *link, struct message *message, struct error *error);
/* Whether a whole frame is buffered, which polling the stream would not show. */
bool link_has_frame(const struct link *link);

void link_send(struct link *link, enum op op, uint64_t tag, const void *body);
/* Sends without copying body->data, which must stay until link_is_borrowing is false. One at a
 * time.
 */
void link_send_borrowed(struct link *link, uint64_t tag, const struct msg_data *body);
/* Puts `bytes`, which this takes over, ahead of all that is unsent. */
void link_send_first(struct link *link, struct buffer *bytes);
/* CLS_OK: all is sent. CLS_E_BUSY: the stream is full, and `error` is untouched. */
cls_status link_flush(struct link *link, struct error *error);

static inline bool link_is_borrowing(const struct link *link) {
    return link->borrowed.size != 0;
}

static inline size_t link_unsent(const struct link *link) {
    return link->out.size - link->out_sent + link->borrowed.size;
}

/* The blocking forms, for a stream that can be polled. They fail with CLS_E_TIMEOUT. */
cls_status link_receive_until(struct link *link, struct message *message, uint64_t deadline,
                              struct error *error);
cls_status link_flush_until(struct link *link, uint64_t deadline, struct error *error);
