/* Failures, scratch memory and launches for a running operation. */
#include "run.h"

#include "common/base/allocate.h"

#include <stdarg.h>

void run_fail(struct run *run, cls_status code, const char *format, ...) {
    char text[sizeof run->error.text];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (!run->stopped)
        error_format(&run->error, code, 0, "%s", text);
    run->stopped = true;
}

void run_check(struct run *run, const char *call, cl_int result) {
    if (result && !run->stopped) {
        error_from_opencl(&run->error, call, result);
        run->stopped = true;
    }
}

bool run_lacks(const struct run *run, cls_dtype dtype) {
    return dtype_component(dtype) == CLS_FLOAT64 && !run->engine->has_float64;
}

bool run_supports(struct run *run, cls_dtype dtype) {
    if (run_lacks(run, dtype))
        run_fail(run, CLS_E_UNSUPPORTED,
                 "this needs float64, which %s lacks; use float32 arrays or dtype=float32",
                 run->engine->about->name);
    return !run->stopped;
}

static cl_event *take_first_event(struct run *run) {
    cl_event *event = run->first_event;
    run->first_event = NULL;
    return event;
}

cl_event *run_next_event(struct run *run) {
    if (!run->launches)
        return NULL;
    cl_event *event = allocated(buffer_reserve(run->launches, sizeof(cl_event)));
    run->launches->size += sizeof(cl_event);
    *event = NULL;
    return event;
}

void run_mark_start(struct run *run) {
    if (run->first_event)
        run_check(run, "clEnqueueMarkerWithWaitList",
                  clEnqueueMarkerWithWaitList(run->queue, 0, NULL, take_first_event(run)));
}

struct tensor run_scratch(struct run *run, cls_dtype dtype, uint64_t count) {
    struct tensor tensor = {.type = {.dtype = dtype}};
    struct error error;
    size_t slot = run->scratch_used++;
    if (array_type_init(&tensor.type, dtype, 1, &count, &error))
        run_fail(run, error.code, "scratch memory: %s", error.text);
    if (slot >= MAX_SCRATCH)
        run_fail(run, CLS_E_LIMIT, "it needs more than %d scratch arrays", MAX_SCRATCH);
    if (!run->stopped && count)
        tensor.memory = run->host->scratch(run, slot, tensor.type.bytes);
    return tensor;
}

struct tensor run_scratch_like(struct run *run, cls_dtype dtype, struct tensor model) {
    struct tensor tensor = run_scratch(run, dtype, model.type.count);
    tensor.type.ndim = model.type.ndim;
    memcpy(tensor.type.shape, model.type.shape, sizeof model.type.shape);
    return tensor;
}

struct element element_of(cls_dtype dtype, double value) {
    struct element element = {.size = dtype_size(dtype)};
    struct error ignored;
    if (dtype_kind(dtype) == 'f')
        number_store(number_from_real(value), dtype, element.bytes, &ignored);
    return element;
}

struct tensor run_table(struct run *run, cls_dtype dtype, const double *values, size_t count) {
    struct tensor table = run_scratch(run, dtype, count);
    if (run->stopped)
        return table;
    size_t size = dtype_size(dtype);
    char *bytes = allocate(count * size);
    for (size_t i = 0; i < count; i++) {
        struct element element = element_of(dtype, values[i]);
        memcpy(bytes + i * size, element.bytes, size);
    }
    run_check(run, "clEnqueueWriteBuffer",
              clEnqueueWriteBuffer(run->queue, table.memory, CL_TRUE, 0, count * size, bytes, 0,
                                   NULL, NULL));
    free(bytes);
    return table;
}

static cl_kernel find_kernel(struct run *run, struct built *program, const char *name) {
    for (size_t i = 0; i < program->kernel_count; i++)
        if (!strcmp(program->kernels[i].name, name))
            return program->kernels[i].handle;
    cl_int result;
    cl_kernel kernel = clCreateKernel(program->program, name, &result);
    run_check(run, "clCreateKernel", result);
    if (result)
        return NULL;
    program->kernels = allocated(
        reallocarray(program->kernels, program->kernel_count + 1, sizeof *program->kernels));
    program->kernels[program->kernel_count++] = (struct built_kernel){name, kernel};
    return kernel;
}

void run_launch(struct run *run, struct built *program, const char *name, uint64_t groups,
                const struct argument *arguments, size_t count) {
    if (groups > INT32_MAX)
        run_fail(run, CLS_E_LIMIT, "it needs more than 2^31 work-groups");
    if (run->stopped || !groups)
        return;
    cl_kernel kernel = find_kernel(run, program, name);
    for (cl_uint i = 0; i < count && !run->stopped; i++)
        run_check(run, "clSetKernelArg",
                  clSetKernelArg(kernel, i, arguments[i].size, arguments[i].value));
    size_t global = groups * GROUP, local = GROUP;
    if (run->stopped)
        return;
    cl_event *watched = run_next_event(run), *first = take_first_event(run);
    run_check(run, "clEnqueueNDRangeKernel",
              clEnqueueNDRangeKernel(run->queue, kernel, 1, NULL, &global, &local, 0, NULL,
                                     first ? first : watched));
    if (first && watched && !run->stopped && !clRetainEvent(*first))
        *watched = *first;
}
