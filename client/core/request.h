/* Sends requests. */
#pragma once

#include "session.h"

/* Sends a request, with a tag if `event` is not NULL, and a descriptor unless `fd` is -1. */
cls_status request_send(cls_session *session, enum op op, const void *body, cls_event *event,
                        int fd);
/* Sends a request and waits for its reply, which must be `expected`. `reply` may be NULL. */
cls_status request_call(cls_session *session, enum op op, const void *body, enum op expected,
                        struct kept_message **reply);
/* Sends part of a transfer. It never waits for a reply, so the reader and the copiers can use it.
 * False: the connection has failed, which the reader will find. */
bool request_send_part(cls_session *session, enum op op, uint64_t tag, const void *body);

/* A caller's cls_order, as the fields of a queued request. */
struct order {
    cls_session *session;
    cls_queue *queue; /* may be NULL */
    uint64_t queue_id, device;
    cls_context *context; /* only to compare */
    struct uints after;
    bool doomed; /* one of the events has failed */
    bool named;  /* the caller named events */
    bool waits; /* one of them is unfinished, and a write had better wait until its bytes are wanted
                 */
    uint64_t few[8];
};

/* After success, the order must go to order_submit or order_release. */
cls_status order_init(struct order *order, cls_session *session, const cls_order *given);
void order_release(struct order *order);
/* Sends a request that has the order's fields, and releases the order. `event` is NULL for a plain
 * request, or the caller's own, which this takes over. `out` may be NULL. With `blocking`, the
 * caller is about to wait for the event. */
cls_status order_submit(struct order *order, enum op op, const void *body, cls_event *event,
                        bool blocking, cls_event **out);
/* The same for work that is empty. On the wire a size of 0 would mean the whole array. */
cls_status order_submit_nothing(struct order *order, cls_event **out);
