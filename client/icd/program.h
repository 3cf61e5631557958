/* Programs and kernels. Each device's build has its own options, log and binary, so each is a
 * program of its own in the worker. */
#pragma once

#include "client/icd/commands/queue.h"

/* A kernel function of one build. Launches carry their arguments, so every cl_kernel of that name
 * shares it, and a library that creates its kernels for each call waits for the daemon only once.
 */
struct variant {
    struct variant *next; /* of its build */
    struct handle *remote;
    struct kept_message *described;
    struct signature signature;
    /* What the driver is known to take: the largest work-group, and a size for each value. */
    atomic_size_t proven_group, *proven_sizes;
    atomic_bool proven_non_uniform;
    struct buffer answers; /* of sub-group queries; see kernel_facts.c */
};

struct build {
    struct handle *remote; /* NULL unless it has a binary */
    struct kept_message *built;
    struct variant *variants;      /* those that have been asked for */
    struct kept_message *binaries; /* the `facts` reply, once asked for */
    struct buffer given;           /* the binary that it was created with */
    struct buffer log;
    char *options; /* NULL if none were given */
    cl_build_status status;
    cl_program_binary_type binary_type;
};

struct constant {
    cl_uint id;
    size_t size;
    char value[8];
};

struct _cl_program { /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
    struct object object;
    cl_context context; /* held */
    bool has_source;
    struct buffer source, il;
    struct buffer constants; /* a `struct constant` for each that has been specialised */
    pthread_mutex_t lock;    /* guards the builds */
    atomic_uint kernels;
    cl_uint device_count;
    cl_device_id devices[MAX_DEVICES];
    struct build builds[];
};

struct arg {
    bool set;
    const void *object; /* not held */
    uint64_t serial;
    struct buffer value;
};

struct _cl_kernel { /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
    struct object object;
    cl_program program;          /* held */
    const struct build *build;   /* its program's first that runs */
    const struct variant *first; /* that build's */
    struct arg *args;
    struct msg_arg *wire;       /* the same, for a launch */
    struct touch *touches;      /* the same, as the memory that a launch uses */
    struct variant *variants[]; /* for each device; NULL where the program is not built */
};

/* A program with no builds, for these of the context's devices, or with none for all. */
cl_int program_make(cl_program *out, cl_context context, cl_uint count,
                    const cl_device_id *devices);
/* Forgets what an earlier build made. */
void build_reset(struct build *build);

void variant_destroy(struct variant *variant);

static inline bool build_runs(const struct build *build) {
    return build->status == CL_BUILD_SUCCESS &&
           build->binary_type == CL_PROGRAM_BINARY_TYPE_EXECUTABLE;
}

/* The first build that has kernels, or NULL. With the lock held. */
const struct build *program_executable(cl_program program);
