/* Platforms, devices and contexts. Each driver of each daemon is one platform, with one session.
 * Where several daemons have the same driver, the program sees only the first one's platform, with
 * the devices of them all. */
#pragma once

#include "early.h"

#define MAX_DEVICES 64
#define HOST_QUEUE_FLAGS (CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE)

struct _cl_platform_id { /* NOLINT(bugprone-reserved-identifier,cert-dcl*): OpenCL's name */
    struct object object;
    cl_device_id devices[MAX_DEVICES]; /* the session's default device first */
    cl_uint device_count;
    const struct daemon *daemon;
    cl_platform_id shown;     /* the one that the program sees: itself, or an earlier daemon's */
    cl_platform_id next_part; /* the next daemon's that is shown as the same one */
    pthread_mutex_t lock;
    cls_session *_Atomic session;
    atomic_bool default_queue_taken, complained;
    atomic_size_t queues, busy_queues;
};

struct _cl_device_id { /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
    struct object object;
    cl_platform_id platform;
    const cls_device *about;
    cl_device_type type;
    field_list_fact facts;                /* the lasting ones, with those of its platform */
    struct buffer *_Atomic text_lists[2]; /* see device_query_lists_texts */
};

/* A context's memory objects that use the host's memory in place; see mirror.h. */
struct mirrors {
    pthread_mutex_t lock;
    struct list roots, uses;
    atomic_size_t count; /* of the roots */
};

struct _cl_context { /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
    struct object object;
    cl_platform_id platform;
    cls_session *session;
    cls_context *remote; /* NULL: the session's default one, which contexts can share */
    cl_device_id devices[MAX_DEVICES];
    cl_uint device_count;
    cl_context_properties properties[5];
    size_t properties_size;
    void(CL_CALLBACK *notify)(const char *, const void *, size_t, void *);
    void *notify_data;
    struct destructor *_Atomic destructors;
    _Atomic uint64_t queues_made;
    pthread_mutex_t lock;
    cls_queue *service;                      /* for transfers that must wait for no other queue */
    struct kept_message *_Atomic formats[4]; /* by access */
    struct mirrors mirrors;
    struct early_commands early;
    atomic_bool has_cancelled; /* a user event has been given a failure */
    struct list written;       /* under the lock; see known.h */
};

/* Connects at the first call, and again in the child of a fork. NULL sets the thread's error, and
 * has said why on stderr. */
cls_session *platform_session(cl_platform_id platform);
/* The devices of a type that one context can have: those of the first daemon that has any. `found`
 * has room for MAX_DEVICES. */
cl_int platform_context_devices(cl_platform_id platform, cl_device_type type, cl_device_id *found,
                                cl_uint *count);
/* Whether one context can have both. Says why not on stderr, if the program cannot know. */
bool devices_can_share_context(cl_device_id device, cl_device_id other);
/* NULL if there is none under this key. */
const struct bytes *facts_find(field_list_fact facts, uint64_t key);
/* The OpenCL code for the thread's error. Says on stderr what no code can, such as a lost daemon.
 */
cl_int platform_failure(cl_platform_id platform);

/* A query whose answer is a number; 0 if it fails. */
uint64_t device_number(cl_device_id device, cl_device_info name);
bool device_has_extension(cl_device_id device, const char *name);
/* The position of the device in a list, or -1. */
int device_position(const cl_device_id *devices, cl_uint count, cl_device_id device);

/* CL_SUCCESS for CLS_OK. Else platform_failure, which the context's callback is told of. */
cl_int context_result(cl_context context, cls_status status);
/* The largest of its devices' answers. */
uint64_t context_limit(cl_context context, cl_device_info name);
/* Asks once for the image formats with this access, and keeps them in `slot`. NULL sets the
 * thread's error. */
const struct msg_facts *context_formats(cl_context context, struct kept_message *_Atomic *slot,
                                        cl_mem_flags access);
/* Creates a queue in the worker, without waiting for it. */
cls_status context_open_queue(cl_context context, cl_device_id device,
                              cl_command_queue_properties flags, cls_queue **queue);
void context_close_queue(cl_context context, cls_queue *queue);
/* An event for the end of all that the context's own queue has been given. */
cls_status context_mark(cl_context context, cls_event **event);
/* Starts an order on the context's own queue. */
cls_status context_order(cl_context context, struct order *order);

/* With neither, a failure shows only when the object is used. */
struct creation {
    bool wait;
    cls_event *event; /* for the reply */
};

/* Creates an object in the worker. `id` is the request's field for it, which this fills in. */
cl_int context_create_remote(cl_context context, struct handle **remote, enum op op, void *request,
                             uint64_t *id, struct creation creation);
