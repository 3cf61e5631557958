/* What the built-in operations keep for one queue: programs, FFT plans and scratch memory. A queue
 * runs in order and on one thread at a time, so none of it needs a lock or a wait. */
#pragma once

#include "daemon/worker/array.h"
#include "daemon/worker/platform.h"
#include "protocol/bounds.h"

#define MAX_PROGRAMS 256
#define MAX_FFT_PLANS 32
#define MAX_SCRATCH 16

struct built_kernel {
    const char *name;
    cl_kernel handle;
};

struct built {
    const char *file;
    char *definitions;
    cl_program program;
    struct built_kernel *kernels; /* those that have been launched */
    size_t kernel_count;
};

struct engine {
    struct object object;
    const struct device *device;
    bool is_gpu, has_float64, divides_exactly;
    unsigned nvidia_generation; /* the major compute capability, or 0 */
    size_t unfinished;          /* commands */
    /* In both, the most recently used comes first. */
    struct built *programs[MAX_PROGRAMS];
    struct fft_plan *fft_plans[MAX_FFT_PLANS];
    struct array *scratch[MAX_SCRATCH];
};

/* These need the session's lock. */
struct engine *engine_of(struct queue *queue);
void engine_drop_scratch(struct session *session, struct engine *engine, size_t slot);
/* Gives up all but a little scratch memory. */
void engine_rest(struct session *session, struct engine *engine);

void built_destroy(struct built *built);
