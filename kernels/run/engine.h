/* What the built-in operations keep for one queue: programs and FFT plans. A queue
 * runs in order and on one thread at a time, so none of it needs a lock or a wait. */
#pragma once

#include "protocol/wire/bounds.h"
#include "protocol/wire/message.h"

#include <CL/cl.h>

#define MAX_PROGRAMS 1024
#define MAX_FFT_PLANS 32
#define MAX_SCRATCH 16

struct built_kernel {
    const char *name;
    cl_kernel handle;
};

struct built {
    const char *file;
    char *key; /* or the definitions */
    size_t key_size;
    cl_program program;
    struct built_kernel *kernels; /* those that have been launched */
    size_t kernel_count;
};

struct engine {
    cl_context context;
    cl_device_id device;
    const struct msg_device *about;
    uint64_t max_group_size; /* in one dimension */
    bool is_gpu, has_float64, has_wide_atomics, divides_exactly;
    bool takes_hopper;          /* until the driver refuses a program with Hopper's instructions */
    unsigned nvidia_generation; /* the major compute capability, or 0 */
    cl_mem fault;               /* see fused.c; NULL until it is needed */
    /* In both, the most recently used comes first. */
    struct built *programs[MAX_PROGRAMS];
    struct fft_plan *fft_plans[MAX_FFT_PLANS];
};

/* Completes one that has its first four members. */
void engine_init(struct engine *engine);
/* Blocks. `context_may_end`: no library's cache must keep the context alive. */
void engine_release(struct engine *engine, bool context_may_end);

void built_destroy(struct built *built);
