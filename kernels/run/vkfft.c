/* The one file that includes VkFFT. */
#include "vkfft.h"

#include "common/base/allocate.h"

/* VkFFT asks for no events, and some drivers report a failed launch nowhere else. */
static _Thread_local struct run *current_run; /* the one that makes or uses a plan */
#define clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, ...)              \
    clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, 0, NULL,              \
                           run_next_event(current_run))

#define VKFFT_BACKEND 3 /* OpenCL */
#include <vkFFT.h>

/* VkFFT keeps pointers to these members. */
struct fft_plan {
    struct fft_shape shape;
    VkFFTApplication application;
    cl_context context;
    cl_device_id device;
    cl_command_queue queue;
    cl_mem in, out;
    uint64_t bytes;
};

int fft_plan_create(struct run *run, cl_context context, cl_device_id device,
                    const struct fft_shape *shape, struct fft_plan **out) {
    current_run = run;
    struct fft_plan *plan = allocate(sizeof *plan);
    plan->shape = *shape;
    plan->context = context;
    plan->device = device;
    plan->bytes = shape->batch * (shape->is_double ? 16 : 8);
    VkFFTConfiguration configuration = {.FFTdim = shape->rank,
                                        .numberBatches = shape->batch,
                                        .omitDimension = {shape->skips_first},
                                        .device = &plan->device,
                                        .context = &plan->context,
                                        .buffer = &plan->out,
                                        .bufferSize = &plan->bytes,
                                        .isInputFormatted = 1,
                                        .inputBuffer = &plan->in,
                                        .inputBufferSize = &plan->bytes,
                                        .doublePrecision = shape->is_double,
                                        .normalize = shape->normalize,
                                        .makeForwardPlanOnly = !shape->inverse,
                                        .makeInversePlanOnly = shape->inverse,
                                        .useLUT = !shape->prefer_speed};
    for (size_t i = 0; i < shape->rank; i++)
        plan->bytes *= configuration.size[i] = shape->lengths[i];
    if (shape->from_real) {
        configuration.performR2C = 1;
        configuration.inputBufferStride[0] = shape->lengths[0];
        /* Two rows in one transform would share their NaNs and their rounding. */
        configuration.disableMergeSequencesR2C = 1;
    }
    VkFFTResult result = initializeVkFFT(&plan->application, configuration);
    *out = result ? NULL : plan;
    if (result) {
        free(plan);
    } else if (fft_plan_scratch_bytes(plan)) {
        /* Only VkFFT knows the size, but the caller's memory is counted, and shared by all plans.
         */
        clReleaseMemObject(*plan->application.configuration.tempBuffer);
        *plan->application.configuration.tempBuffer = NULL;
    }
    return result;
}

bool fft_plan_fits(const struct fft_plan *plan, const struct fft_shape *shape) {
    return !memcmp(&plan->shape, shape, sizeof *shape);
}

uint64_t fft_plan_scratch_bytes(const struct fft_plan *plan) {
    const VkFFTConfiguration *configuration = &plan->application.configuration;
    return configuration->allocateTempBuffer ? *configuration->tempBufferSize : 0;
}

int fft_plan_enqueue(struct fft_plan *plan, struct run *run, cl_mem out, cl_mem in,
                     cl_mem scratch) {
    cl_mem *slot = scratch ? plan->application.configuration.tempBuffer : &scratch;
    current_run = run;
    plan->queue = run->queue;
    plan->in = in;
    plan->out = out;
    *slot = scratch;
    VkFFTResult result = VkFFTAppend(&plan->application, plan->shape.inverse ? 1 : -1,
                                     &(VkFFTLaunchParams){.commandQueue = &plan->queue});
    *slot = NULL;
    return result;
}

void fft_plan_destroy(struct fft_plan *plan) {
    if (plan)
        deleteVkFFT(&plan->application);
    free(plan);
}
