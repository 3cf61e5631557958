/* Queues and events, and the steps that every clEnqueue call takes. */
#pragma once

#include "client/icd/base/platform.h"

struct _cl_command_queue { /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
    struct object object;
    cl_context context; /* held */
    cl_device_id device;
    cls_queue *remote; /* NULL: the session's default one */
    cl_command_queue_properties flags;
    struct properties properties;
    uint64_t number;  /* among its context's, from 1 */
    cls_event *gate;  /* held: a user event that its later commands wait for; for the mirrors */
    atomic_bool busy; /* it was given work since the program last waited for it */
    /* QUEUE_FINISHED if a remote one has been given nothing since a clFinish began that has ended.
     * During that call, an address that stands for it; otherwise 0. */
    atomic_uintptr_t finish;
    _Atomic uint64_t last_sent; /* the tag of a remote one's latest command, if that has one */
};

#define QUEUE_FINISHED 1

static inline bool queue_is_in_order(cl_command_queue queue) {
    return !(queue->flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
}

/* What early.h knows the queue by. */
static inline uint64_t queue_place(cl_command_queue queue) {
    return queue_is_in_order(queue) ? queue->number : UNORDERED_QUEUE;
}

struct _cl_event { /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
    struct object object;
    cl_context context;     /* held */
    cl_command_queue queue; /* held; NULL for a user event */
    cl_command_type type;
    cls_event *remote;
    atomic_int user_status; /* CL_SUBMITTED until it is set */
    atomic_bool pulled;     /* the mirrors have what its command wrote */
    bool may_end_early;     /* as for its work */
    atomic_bool ended_early;
};

/* Bytes that a command uses: of a memory object, or else of the host's memory, or else none. */
struct touch {
    cl_mem memory;
    const char *address;
    size_t offset, size; /* a size of 0 is the whole object */
    bool writes;
};

struct touches {
    const struct touch *items;
    size_t count;
};

/* One command on its way to the worker. */
struct work {
    struct order order;
    cl_command_queue queue;
    cl_event event; /* NULL if nobody wants one */
    cl_event *out;
    struct touches touches;
    bool mirrored;
    bool is_idle;       /* it does nothing, and has nothing to wait for */
    bool may_end_early; /* the program needs nothing from the worker for it; see early.h */
    cls_event *gate;    /* a user event that it waits for, or NULL */
    cl_event reached,
        resumed; /* the start and end of a pause before it, for the mirrors; or NULL */
};

/* The last three arguments of a clEnqueue call. */
struct events {
    cl_uint count;
    const cl_event *after;
    cl_event *out;
};

/* Checks the wait list. After success, the order must be submitted and enqueue_end called, with no
 * wait between that a user event could hold up. The touches must last until then. */
cl_int enqueue_begin(struct work *work, cl_command_queue queue, cl_command_type type,
                     struct events events, struct touches touches);
/* Takes over `sent`, which may be NULL if no event is wanted, and with `blocking` waits for it. */
cl_int enqueue_end(struct work *work, cls_status status, cls_event *sent, bool blocking);
/* Submits a request that has the order's fields, and ends the work. */
cl_int enqueue_send(struct work *work, enum op op, const void *request);
/* The same for a command that has nothing to do but take its turn. */
cl_int enqueue_mark(struct work *work, bool barrier, bool blocking);

/* For a transfer that has begun: true if it is only to be marked, because the bytes of a read are
 * known and have been copied to `host`, or because a write would change nothing. */
struct part;
bool enqueue_finds_known(struct work *work, const struct part *part, void *host, bool write);

/* Whether no unfinished work can still use the program's memory, or wait for the program. */
bool context_leaves_host_alone(cl_context context);
/* Completes a command that `may_end_early`, once its bytes have been taken. False: it is to be
 * waited for. */
bool queue_end_early(cl_command_queue queue, cls_event *sent);

void queue_set_busy(cl_command_queue queue, bool busy);

/* An event with no remote yet; NULL if memory runs out. */
cl_event event_make(cl_context context, cl_command_queue queue, cl_command_type type);
/* Checks a list of events that must not be empty, against `context` unless that is NULL. */
cl_int events_check(cl_context context, cl_uint count, const cl_event *events);
