/* One operation while it enqueues its kernels. It runs without the session's lock.
 *
 * The first failure sticks: later calls do nothing, so an operation need not check each one. */
#pragma once

#include "engine.h"
#include "kernels/plan/operation.h"
#include "sources.h"

/* Work-items in every work-group. */
#define GROUP 256

/* Row-major elements. */
struct tensor {
    cl_mem memory;
    struct array_type type;
};

/* Elements anywhere in the memory. The offset and the strides count elements. */
struct strided {
    cl_mem memory;
    struct array_type type;
    int64_t offset, strides[CLS_MAX_DIMS];
};

struct run;

/* All that the operations need of the program that runs them. */
struct run_host {
    /* A buffer of at least `bytes`, which stays in its slot. NULL: the host has stopped the run. */
    cl_mem (*scratch)(struct run *run, size_t slot, uint64_t bytes);
    /* Brackets compiling. */
    void (*set_building)(struct run *run, bool building);
};

struct run {
    const struct run_host *host;
    struct engine *engine;
    cl_command_queue queue;
    const struct plan *plan;
    struct strided views[MAX_OPERANDS]; /* the inputs as they were given */
    struct tensor inputs[MAX_OPERANDS]; /* row-major, for a runner that takes no views */
    struct tensor result;               /* not empty, and with elements of no particular value */
    size_t scratch_used; /* an operation may put back an earlier value, to reuse what came after */
    bool stopped;
    struct error error;
    cl_event *first_event;   /* where the next launch puts its event, or NULL */
    struct buffer *launches; /* gets each launch's event, for the host to check; or NULL */
};

#define DECLARE_RUNNER(name, family, inputs, planner, runner, ...)                                 \
    void run_##runner(struct run *run);
#define OPERATION DECLARE_RUNNER
#include "kernels/plan/operations.def"

/* Enqueues all of the operation. `through_scratch`: its result shares memory with an input. */
void run_perform(struct run *run, bool through_scratch);
/* An elementwise operation reads each element before it writes it, so its result may be an input.
 */
bool run_may_be_in_place(const struct plan *plan);

void run_fail(struct run *run, cls_status code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Fails the run unless `result` is CL_SUCCESS. */
void run_check(struct run *run, const char *call, cl_int result);
/* Whether this type is one that the device lacks. */
bool run_lacks(const struct run *run, cls_dtype dtype);
/* False, with the run failed, if the device cannot compute in this type. */
bool run_supports(struct run *run, cls_dtype dtype);
/* The last argument for a call that launches a kernel. */
cl_event *run_next_event(struct run *run);
/* Call before a library enqueues work, so that a timed queue knows when the operation began. */
void run_mark_start(struct run *run);

/* Elements of no particular value, until the run ends. */
struct tensor run_scratch(struct run *run, cls_dtype dtype, uint64_t count);
struct tensor run_scratch_like(struct run *run, cls_dtype dtype, struct tensor model);
/* Scratch that holds these numbers. It waits for the queue. */
struct tensor run_table(struct run *run, cls_dtype dtype, const double *values, size_t count);

/* A program: one of the .cl files, and the definitions that specialise it. */
struct source {
    const char *file;
    struct buffer definitions;
    unsigned dtypes; /* a bit for each one that gets a copy of element.cl */
    /* Optional: stands for the definitions in the cache, so that a hit need not write them. */
    struct bytes key;
    /* Above 0, the program has Hopper's instructions: see hopper.h. If the driver refuses them,
     * building gives NULL, and the run goes on. */
    unsigned resident_on_hopper;
    bool rounds_each_step; /* no multiplication is fused with an addition */
    bool may_emulate;      /* it uses no operator of C on float64, so emulated.cl can stand in */
};

/* The dtype's suffix in element.cl, such as "f4". */
const char *source_tag(struct source *source, cls_dtype dtype);
void source_dtype(struct source *source, const char *name, cls_dtype dtype);
void source_number(struct source *source, const char *name, uint64_t value);
/* The cached program for a source that has its key, or NULL. */
struct built *run_find_built(struct run *run, const struct source *source);
/* Builds the program unless it is cached, and releases `source`. NULL once the run has stopped.
 * The program lasts until the run ends. */
struct built *run_build(struct run *run, struct source *source);

struct argument {
    size_t size;
    const void *value;
};

struct element {
    size_t size;
    unsigned char bytes[16];
};

/* Rounds to a float dtype, with infinity for what is too large; 0 for any other. */
struct element element_of(cls_dtype dtype, double value);

#define BUFFER(tensor) ((struct argument){sizeof(cl_mem), &(tensor).memory})
#define ULONG(value) ((struct argument){sizeof(cl_ulong), &(cl_ulong){value}})
#define UINT(value) ((struct argument){sizeof(cl_uint), &(cl_uint){value}})
#define ELEMENT(element) ((struct argument){(element).size, (element).bytes})

/* `kernel` is a string constant. */
void run_launch(struct run *run, struct built *program, const char *kernel, uint64_t groups,
                const struct argument *arguments, size_t count);
#define LAUNCH(run, program, kernel, groups, ...)                                                  \
    run_launch(run, program, kernel, groups, (struct argument[]){__VA_ARGS__},                     \
               sizeof((struct argument[]){__VA_ARGS__}) / sizeof(struct argument))

static inline uint64_t divide_up(uint64_t count, uint64_t size) {
    return count / size + (count % size != 0);
}

static inline uint64_t power_of_two_above(uint64_t count) {
    uint64_t power = 1;
    while (power < count)
        power *= 2;
    return power;
}

/* What sums of this dtype are kept in. */
static inline cls_dtype accumulator_of(cls_dtype dtype) {
    return dtype == CLS_FLOAT16 ? CLS_FLOAT32 : dtype;
}

/* A dtype of the same size for moving elements bit for bit, so that fewer programs are built. */
static inline cls_dtype bits_of(cls_dtype dtype) {
    size_t size = dtype_size(dtype);
    return size > 8 ? dtype : CLS_UINT8 + (cls_dtype)__builtin_ctzl(size);
}
