/* One call of the library's on arrays, which may send any number of requests. They run one after
 * another, and the caller's event is the last one's. */
#pragma once

#include "program.h"

struct work {
    cls_session *session;
    cls_context *context;
    cls_order order;
    bool defers;     /* its results may wait until they are needed */
    bool is_awaited; /* the caller is about to wait for its event */
    bool wants_events, has_sent;
    cls_event *last, *next;
    struct program program;
};

/* For work on the default queue that has no event. It does not take the lock. */
void work_init(struct work *work, cls_session *session);
/* Takes the session's deferred.lock. After success, call work_end. */
cls_status work_begin(struct work *work, cls_session *session, const cls_order *order,
                      cls_event **event);
/* Lets go of the lock, and returns `status` unless that is CLS_OK and the event cannot be had. */
cls_status work_end(struct work *work, cls_status status, cls_event **event);
/* The same for a call that has made an array, which is destroyed after a failure. */
cls_status work_end_with(struct work *work, cls_status status, cls_array **array,
                         cls_event **event);

/* Starts the order of the next request. Give what sends it work_event for its event. */
cls_status work_order(struct work *work, struct order *order);
static inline cls_event **work_event(struct work *work) {
    return work->wants_events ? &work->next : NULL;
}
/* Refuses a daemon that would ignore a view, and so take other elements. */
cls_status work_check_daemon(const struct work *work);
/* Sends a QUEUED request, and fills in its order. */
cls_status work_send(struct work *work, enum op op, void *body, uint64_t *queue,
                     struct uints *after);
#define WORK_SEND(work, op, body) work_send(work, op, body, &(body)->queue, &(body)->after)

/* For a call that may wait, such as a transfer. Only held values outlast the gap. */
void work_unlock(struct work *work);
void work_lock(struct work *work);
