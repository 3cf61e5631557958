/* The library's side of the objects that a worker holds. */
#pragma once

#include "answers.h"
#include "fields.h"
#include "protocol/wire/signature.h"
#include "session.h"

struct handle {
    struct list node;
    cls_session *session;
    uint32_t id;
    bool owns_id;                     /* or else it has none, or has handed it on */
    bool exists;                      /* the worker has it, even if as a failure */
    cls_context *context;             /* only to compare; NULL for the default one */
    void (*release)(struct handle *); /* optional: frees what the handle owns */
    struct recipe *recipe;            /* NULL if no answer about it is remembered */
};

struct cls_context {
    struct handle handle;
    size_t first_device;
};

struct cls_queue {
    struct handle handle;
    size_t device;
    bool timed, unordered;
};

struct cls_array {
    struct handle handle;
    struct array_type type;
    size_t shape[CLS_MAX_DIMS];
    ptrdiff_t offset, strides[CLS_MAX_DIMS];
    /* With one, the array is a view of that, and its handle's id means nothing. */
    struct variable *_Atomic variable;
    struct fields fields; /* of its records, if they are described */
};

struct cls_image {
    struct cls_array array; /* as the host sees it */
    struct image_type type;
    unsigned pixels; /* PIXELS_*, as kernels must use it */
};

struct cls_sampler {
    struct handle handle;
};

struct cls_program {
    struct handle handle;
    struct kept_message *built;
    struct buffer log;
    struct program_text *text;
};

struct cls_kernel {
    struct handle handle;
    struct kept_message *described;
    struct signature signature;
    cls_param *params;
    bool drops_const; /* one of them does */
    cls_limits limits;
    struct program_text *text;
    struct kernel_facts *facts;
};

/* A zeroed struct of `size` that starts with a handle, which has an id. NULL sets the thread's
 * error, whose code is then the one to return. */
void *handle_create(cls_session *session, size_t size, cls_context *context);
void *handle_create_without_id(cls_session *session, size_t size, cls_context *context);
/* An id for an object that has no handle. 0 sets the thread's error. */
uint32_t id_take(cls_session *session);
/* `exists`: the worker is told. */
void id_release(cls_session *session, uint32_t id, bool exists);
/* request_call for the request that creates the handle's object. On failure the handle is
 * destroyed. */
cls_status handle_establish(struct handle *handle, enum op op, const void *body, enum op expected,
                            struct kept_message **reply);
/* handle_create for a program. */
cls_program *program_create(cls_session *session, cls_context *context);
/* Keeps the thread's error as it is. Accepts NULL. */
void handle_destroy(struct handle *handle);
/* Checks that the handle can be used on a queue of this session and context. */
cls_status handle_check(const struct handle *handle, const cls_session *session,
                        const cls_context *context, const char *what);

static inline uint64_t context_id(const cls_context *context) {
    return context ? context->handle.id : 0;
}

/* Accepts any handle type, and NULL. */
static inline cls_session *session_of(const void *handle) {
    return handle ? ((const struct handle *)handle)->session : NULL;
}

/* The kinds of a cls_arg. */
enum { ARG_ARRAY = 1, ARG_INT, ARG_UINT, ARG_REAL, ARG_VALUE, ARG_LOCAL, ARG_IMAGE, ARG_SAMPLER };

/* `name` gets the text that the result points to. */
struct msg_arg arg_to_message(const cls_arg *arg, struct dtype_text *name);

void handles_release(cls_session *session);
