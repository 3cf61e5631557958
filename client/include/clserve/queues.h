/* Queues and events, for work that runs while the caller goes on.
 *
 * Each cls_enqueue_* call checks what it can, sends its request and returns. It takes a cls_order,
 * NULL for the default queue, and gives an event unless `event` is NULL. A later failure is
 * reported by that event and by the queue's next finish, and poisons the arrays that the work could
 * write: they cannot be read or used until they are wholly overwritten. */
#ifndef CLSERVE_QUEUES_H
#define CLSERVE_QUEUES_H

#include <clserve/session.h>

#define CLS_FOREVER (-1.0)

typedef struct cls_order {
    size_t size;
    cls_queue *queue; /* NULL: the default queue */
    /* The work starts after these events, and fails if one of them fails. */
    cls_event *const *after;
    size_t after_count;
} cls_order;

typedef struct cls_queue_options {
    size_t size;
    cls_context *context;     /* NULL: the default context */
    const cls_device *device; /* NULL: the context's first */
    uint64_t flags;           /* CLS_QUEUE_* */
} cls_queue_options;

enum {
    CLS_QUEUE_TIMED = 1,    /* its events have times */
    CLS_QUEUE_UNORDERED = 2 /* work may overtake work that waits for an event */
};

CLS_API cls_status cls_queue_create(cls_session *session, const cls_queue_options *options,
                                    cls_queue **queue);
CLS_API void cls_queue_destroy(cls_queue *queue);
/* Waits for all work on a queue, NULL for the default one. Returns the first failure on it since
 * the last finish. */
CLS_API cls_status cls_finish(cls_session *session, cls_queue *queue);
/* The same without waiting: the event has the result that cls_finish would. */
CLS_API cls_status cls_enqueue_finish(cls_session *session, cls_queue *queue, cls_event **event);

/* Completes after order->after or, if that is empty, after all earlier work on the queue. */
CLS_API cls_status cls_enqueue_marker(cls_session *session, const cls_order *order,
                                      cls_event **event);
/* The same, and all later work on the queue waits for it. */
CLS_API cls_status cls_enqueue_barrier(cls_session *session, const cls_order *order,
                                       cls_event **event);

/* The same again, on any queue: the event's times say when all earlier work had ended, on the clock
 * of the daemon's machine. Two of them time a stretch of work without the link's delay. */
CLS_API cls_status cls_enqueue_timestamp(cls_session *session, const cls_order *order,
                                         cls_event **event);
/* Fails the launches and operations so far that have not begun within `seconds`, with
 * CLS_E_CANCELLED. What they would have written is poisoned, but no queue's finish reports them. It
 * does not wait. */
CLS_API cls_status cls_session_drop_work(cls_session *session, double seconds);

/* An event that the caller completes. Work that waits for it holds up no other queue. */
CLS_API cls_status cls_event_create(cls_session *session, cls_event **event);
/* With a status other than 0 it fails, and that is its OpenCL code. */
CLS_API cls_status cls_event_signal(cls_event *event, int status);

/* The event's result. CLS_E_TIMEOUT after `seconds` leaves the work running; 0 only looks. With
 * CLS_FOREVER, the session's own timeout applies. */
CLS_API cls_status cls_event_wait(cls_event *event, double seconds);
/* The same for a write's event, but on a remote session only until the library has taken its bytes.
 * Their memory may then be reused, and later work on the same queue finds them or names the write's
 * failure. */
CLS_API cls_status cls_event_wait_sent(cls_event *event, double seconds);
/* Whether it has succeeded or failed. Never blocks. */
CLS_API bool cls_event_is_done(cls_event *event);
/* How many bytes of a transfer have left or reached the caller's memory. */
CLS_API uint64_t cls_event_progress(const cls_event *event);
/* Calls back once when the event is done, on a thread of the library's. The callback may use the
 * library, and the event is valid during it even if it has been destroyed. */
CLS_API cls_status cls_event_notify(cls_event *event,
                                    void (*callback)(cls_event *event, cls_status status,
                                                     void *data),
                                    void *data);

/* Nanoseconds on the device's clock. */
typedef struct cls_times {
    uint64_t queued, submitted, started, ended;
} cls_times;

/* For an event that has succeeded on a timed queue. Work that had nothing to do has all zeros. */
CLS_API cls_status cls_event_times(cls_event *event, cls_times *times);
/* The work goes on. */
CLS_API void cls_event_destroy(cls_event *event);

#endif
