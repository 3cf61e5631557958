/* Plans for Fourier transforms, through VkFFT. */
#pragma once

#include "run.h"

#include <CL/cl.h>
#include <stdbool.h>
#include <stdint.h>

#define MAX_FFT_RANK 3

/* Compared with memcmp. */
struct fft_shape {
    uint64_t rank, lengths[MAX_FFT_RANK]; /* the contiguous axis first; each is above 1 */
    uint64_t batch;
    uint64_t is_double, inverse;
    uint64_t skips_first;  /* the contiguous axis is not transformed */
    uint64_t from_real;    /* of rank 1 and forward; each row gives half its length + 1 points */
    uint64_t prefer_speed; /* the device may compute its twiddle factors, in place of a table */
    uint64_t normalize;    /* an inverse is divided by its length */
};

struct fft_plan;

/* The two that return an int give VkFFT's status, which is 0 for success. */
int fft_plan_create(struct run *run, cl_context context, cl_device_id device,
                    const struct fft_shape *shape, struct fft_plan **plan);
bool fft_plan_fits(const struct fft_plan *plan, const struct fft_shape *shape);
uint64_t fft_plan_scratch_bytes(const struct fft_plan *plan);
/* The buffers are distinct, and `in` is only read. */
int fft_plan_enqueue(struct fft_plan *plan, struct run *run, cl_mem out, cl_mem in, cl_mem scratch);
/* Accepts NULL. */
void fft_plan_destroy(struct fft_plan *plan);
