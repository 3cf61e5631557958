/* The things that a client names by id, and the failures that they can carry. */
#pragma once

#include "common/base/list.h"
#include "protocol/wire/message.h"

struct session;

/* Shared by everything that one failed request has spoiled. */
struct failure {
    unsigned references;
    cls_status code;
    int opencl;
    struct failure *root; /* the first cause; may be this one */
    char request[128];    /* "request 7 (launch)" */
    char text[];
};

struct failure *failure_create(const struct error *error, const char *request,
                               struct failure *root);
/* Replaces the reference in `slot`; either may be NULL. */
void failure_assign(struct failure **slot, struct failure *failure);

/* An object that a request names. */
struct use {
    struct object *object;
    unsigned access; /* an enum access */
    uint32_t id;     /* by which the request named it */
};

/* The request that made an object, so that another worker can make it again. */
struct recipe {
    struct bytes request;
    uint32_t id; /* that it gave the object */
    size_t input_count;
    struct use inputs[]; /* held */
};

struct object {
    const struct object_type *type;
    unsigned references;
    uint64_t id;
    uint64_t serial;         /* never used for another object */
    unsigned names;          /* the ids and kept names that lead to it */
    bool pending;            /* the command that creates it has not finished */
    struct list waiters;     /* commands to wake when it is no longer pending */
    struct failure *failure; /* why it could not be created */
    struct context *context; /* held; may be NULL */
    struct storage *storage; /* held; the bytes of an array or image, else NULL */
    struct recipe *recipe;   /* NULL for an array or image, and until it has been made */
    uint32_t saved_as;       /* its number in the manifest that is being written, or 0 */
    bool is_view;            /* the storage is first another object's */
};

struct object_type {
    const char *name;
    size_t size;
    int opencl_invalid; /* the OpenCL code for a bad id */
    /* Runs as a command and may block. The object can be only partly created. */
    void (*release)(struct session *session, struct object *object);
    /* Optional. Runs at the last drop, and never blocks. True: it has freed or kept the object, so
     * that nothing is left to dispose of. */
    bool (*reclaim)(struct session *session, struct object *object);
};

struct objects {
    struct object **by_id;
    size_t capacity;
    struct list storages;
    uint64_t released_bytes; /* of storage that the client has released and is not yet free */
};

/* How many objects exist, with or without an id. */
size_t objects_alive(void);
/* A zeroed object with one reference and no id. */
void *object_create(const struct object_type *type, struct context *context);
/* For one whose handle in the driver has changed. */
void object_renew_serial(struct object *object);
/* Creates a pending object under the request's id. NULL: the id is bad and has been refused. */
void *object_define(struct session *session, const struct message *request, uint64_t id,
                    const struct object_type *type, struct context *context);
/* Gives an object that exists a further id. False: the id is bad and has been refused. */
bool object_bind(struct session *session, const struct message *request, uint64_t id,
                 struct object *object);
/* An id or a kept name holds its object through these. */
void object_name(struct object *object);
void object_unname(struct session *session, struct object *object);
/* Frees one id. False if it is not in use. */
bool object_release(struct session *session, uint64_t id);
/* Frees every id. */
void objects_release_all(struct session *session);
/* NULL if the id is free. */
struct object *object_lookup(const struct objects *objects, uint64_t id);
/* Borrows the object, which may be pending or failed. NULL sets `error`. */
void *object_find(struct session *session, uint64_t id, const struct object_type *type,
                  struct error *error);

static inline void *object_hold(struct object *object) {
    object->references++;
    return object;
}
/* Accepts NULL. */
void object_drop(struct session *session, struct object *object);
/* Frees an object that has no reference left. */
void object_dispose(struct session *session, struct object *object);
/* The last step of that, for an object whose type has nothing to release. */
void object_free(struct session *session, struct object *object);
