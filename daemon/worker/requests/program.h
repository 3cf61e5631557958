/* Programs and their kernels. */
#pragma once

#include "daemon/worker/core/context.h"
#include "protocol/wire/signature.h"

/* What the device's compiler says a type is. */
struct known_type {
    char *name;
    cls_dtype dtype;
    unsigned width;
};

struct program {
    struct object object;
    cl_program handle;
    const struct device *device;  /* NULL: all of its context's */
    char *source;                 /* NULL if it came from SPIR-V, a binary or a link */
    char *options;                /* as the driver got them */
    struct kept_message *request; /* the `program` that made it from a source, or NULL */
    struct known_type *types;
    size_t type_count;
    unsigned languages; /* see variables.h */
    bool has_variables; /* at its own scope, whose values no call can read */
};

/* What the driver has for one parameter, so that a launch need not set it again. */
struct set_arg {
    size_t size;     /* 0: not known */
    uint64_t serial; /* of an object */
    bool has_value;
    char value[32];
};

struct kernel {
    struct object object;
    cl_kernel handle;
    struct program *program;        /* held, unless the kernel is raw */
    struct kept_message *described; /* the `signature` reply, which `signature` points into */
    struct signature signature;
    struct set_arg *set;        /* one for each parameter */
    uint64_t set_by;            /* the identity of the launch that set all of those, or 0 */
    struct uints default_local; /* what the kernel requires, if that launch gave no local size */
};

extern const struct object_type program_type, kernel_type;

/* Has `answer` reply to a request about a kernel: at once, or as soon as that exists. */
typedef void kernel_answer(struct session *session, const struct message *message,
                           struct kernel *kernel);
void kernel_ask(struct session *session, const struct message *message, uint64_t id,
                kernel_answer *answer);

/* Answers a `recall` with `built` and the program's source, once that has been built. */
void program_send_recalled(struct session *session, const struct message *recall,
                           struct program *program);
/* How many programs there are that `has_variables`. */
size_t programs_with_variables(void);

/* These block, and run without the session's lock, on the builder's queue. */

/* Builds for all the context's devices. `handle` is set even on failure; `log` gets the log. */
cls_status program_compile(const struct context *context, const char *source, const char *options,
                           cl_program *handle, struct buffer *log, struct error *error);
/* The program's kernels, separated by ';'. The caller frees it. */
char *program_kernel_names(const struct program *program);
