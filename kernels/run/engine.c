/* Creates and releases what the built-in operations keep for a queue. */
#include "engine.h"

#include "blas.h"
#include "vkfft.h"

#include <CL/cl_ext.h>
#include <stdlib.h>
#include <string.h>

void built_destroy(struct built *built) {
    if (!built)
        return;
    for (size_t i = 0; i < built->kernel_count; i++)
        clReleaseKernel(built->kernels[i].handle);
    free(built->kernels);
    if (built->program)
        clReleaseProgram(built->program);
    free(built->key);
    free(built);
}

void engine_release(struct engine *engine, bool context_may_end) {
    for (size_t i = 0; i < MAX_PROGRAMS; i++)
        built_destroy(engine->programs[i]);
    for (size_t i = 0; i < MAX_FFT_PLANS; i++)
        fft_plan_destroy(engine->fft_plans[i]);
    if (engine->fault)
        clReleaseMemObject(engine->fault);
    if (context_may_end)
        blas_forget_programs();
}

void engine_init(struct engine *engine) {
    cl_device_id id = engine->device;
    cl_device_type kind = 0;
    cl_device_fp_config single = 0;
    clGetDeviceInfo(id, CL_DEVICE_TYPE, sizeof kind, &kind, NULL);
    clGetDeviceInfo(id, CL_DEVICE_SINGLE_FP_CONFIG, sizeof single, &single, NULL);
    const char *extensions = engine->about->extensions;
    if (strstr(extensions, "cl_nv_device_attribute_query"))
        clGetDeviceInfo(id, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, sizeof(cl_uint),
                        &engine->nvidia_generation, NULL);
    engine->takes_hopper = engine->nvidia_generation == 9;
    engine->is_gpu = kind != CL_DEVICE_TYPE_CPU;
    engine->has_float64 = strstr(extensions, "cl_khr_fp64");
    engine->has_wide_atomics = strstr(extensions, "cl_khr_int64_base_atomics");
    engine->divides_exactly = single & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
}
