/* Moves bytes between host memory and an array, by the cheapest way that the connection has. */
#pragma once

#include "request.h"

/* `request` names the array and the range; these fill in the order's fields and how the bytes
 * travel. They release the order. With `blocking`, a write returns when `host` may be reused and a
 * read when it is filled, and `out` is NULL. */
cls_status transfer_write(struct order *order, struct msg_write request, const struct host *host,
                          bool blocking, cls_event **out);
cls_status transfer_read(struct order *order, struct msg_read request, const struct host *host,
                         bool blocking, cls_event **out);

/* The id of the shared memory that holds all of `host`, or 0. */
uint64_t shared_find(cls_session *session, const struct host *host, uint64_t *offset);

/* Puts the bytes of a `data` message in their place, which the caller has checked. */
cls_status transfer_unpack(const struct host *to, const struct msg_data *part, struct error *error);

/* For the reader: */
void *transfer_place(struct link *link, const struct message *head, size_t size);
void transfer_receive(cls_session *session, const struct message *message);
/* Moves on one upload that the worker has asked for on a socket. False if there is none. */
bool transfer_send_pulled(cls_session *session);
