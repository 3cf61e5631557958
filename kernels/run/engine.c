/* Creates and releases what the built-in operations keep for a queue. */
#include "engine.h"

#include "blas.h"
#include "daemon/worker/context.h"
#include "daemon/worker/session.h"
#include "vkfft.h"

#include <CL/cl_ext.h>
#include <stdlib.h>
#include <string.h>

/* What an idle queue keeps, so that a small operation allocates nothing. */
#define IDLE_SCRATCH_BYTES (8 * MIB)

void built_destroy(struct built *built) {
    if (!built)
        return;
    for (size_t i = 0; i < built->kernel_count; i++)
        clReleaseKernel(built->kernels[i].handle);
    free(built->kernels);
    if (built->program)
        clReleaseProgram(built->program);
    free(built->definitions);
    free(built);
}

/* The driver keeps the memory until the kernels that use it have ended. */
void engine_drop_scratch(struct session *session, struct engine *engine, size_t slot) {
    struct array *array = engine->scratch[slot];
    if (!array)
        return;
    engine->scratch[slot] = NULL;
    array->object.released_bytes = array->object.device_bytes;
    session->objects.released_bytes += array->object.device_bytes;
    object_drop(session, &array->object);
}

void engine_rest(struct session *session, struct engine *engine) {
    uint64_t kept = 0;
    for (size_t i = 0; i < MAX_SCRATCH; i++) {
        uint64_t bytes = engine->scratch[i] ? engine->scratch[i]->type.bytes : 0;
        if (bytes > IDLE_SCRATCH_BYTES - kept)
            engine_drop_scratch(session, engine, i);
        else
            kept += bytes;
    }
}

static void engine_release(struct session *session, struct object *object) {
    struct engine *engine = (struct engine *)object;
    for (size_t i = 0; i < MAX_SCRATCH; i++)
        engine_drop_scratch(session, engine, i);
    bool context_may_end = object->context != session->context;
    loop_leave(session);
    for (size_t i = 0; i < MAX_PROGRAMS; i++)
        built_destroy(engine->programs[i]);
    for (size_t i = 0; i < MAX_FFT_PLANS; i++)
        fft_plan_destroy(engine->fft_plans[i]);
    if (context_may_end)
        blas_forget_programs();
    loop_return(session);
}

struct engine *engine_of(struct queue *queue) {
    static const struct object_type type = {"engine", sizeof(struct engine), 0, engine_release};
    if (queue->engine)
        return (struct engine *)queue->engine;
    struct engine *engine = object_create(&type, queue->object.context);
    cl_device_id id = queue->device->id;
    cl_device_type kind = 0;
    cl_device_fp_config single = 0;
    clGetDeviceInfo(id, CL_DEVICE_TYPE, sizeof kind, &kind, NULL);
    clGetDeviceInfo(id, CL_DEVICE_SINGLE_FP_CONFIG, sizeof single, &single, NULL);
    const char *extensions = queue->device->about.extensions;
    if (strstr(extensions, "cl_nv_device_attribute_query"))
        clGetDeviceInfo(id, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, sizeof(cl_uint),
                        &engine->nvidia_generation, NULL);
    engine->device = queue->device;
    engine->is_gpu = kind != CL_DEVICE_TYPE_CPU;
    engine->has_float64 = strstr(extensions, "cl_khr_fp64");
    engine->divides_exactly = single & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    queue->engine = &engine->object;
    return engine;
}
