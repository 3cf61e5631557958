/* Pins host memory, and tries a driver's mappings. */
#include "pin.h"

/* On NVIDIA, host memory in a CL_MEM_USE_HOST_PTR buffer that has been mapped is pinned, and plain
 * reads and writes from that address then run at the speed of the bus. */
cls_status pin_memory(const struct context *context, void *memory, size_t size, cl_mem *buffer,
                      struct error *error) {
    cl_int result;
    *buffer = clCreateBuffer(context->handle, CL_MEM_USE_HOST_PTR, size, memory, &result);
    if (result)
        return error_from_opencl(error, "clCreateBuffer", result);
    void *mapped = clEnqueueMapBuffer(context->service, *buffer, CL_TRUE, CL_MAP_READ, 0, size, 0,
                                      NULL, NULL, &result);
    if (!result)
        result = clEnqueueUnmapMemObject(context->service, *buffer, mapped, 0, NULL, NULL);
    if (!result)
        result = clFinish(context->service);
    return result ? error_from_opencl(error, "clEnqueueMapBuffer", result) : CLS_OK;
}

static bool shows_pattern_early(const struct context *context, cl_mem memory, cl_event gate) {
    static const uint64_t pattern = UINT64_C(0x5eed1e55c0ffee11);
    cl_command_queue queue = context->service;
    cl_int result =
        clEnqueueWriteBuffer(queue, memory, CL_TRUE, 0, sizeof pattern, &pattern, 0, NULL, NULL);
    if (result || clFinish(queue))
        return false;
    uint64_t *mapped = clEnqueueMapBuffer(queue, memory, CL_FALSE, CL_MAP_READ, 0, sizeof pattern,
                                          1, &gate, NULL, &result);
    if (result)
        return false;
    bool shows = *mapped == pattern;
    clEnqueueUnmapMemObject(queue, memory, mapped, 0, NULL, NULL);
    return shows;
}

bool pin_try_mapping(const struct context *context) {
    cl_mem memory =
        clCreateBuffer(context->handle, CL_MEM_READ_WRITE, sizeof(uint64_t), NULL, NULL);
    cl_event gate = memory ? clCreateUserEvent(context->handle, NULL) : NULL;
    bool maps_in_place = gate && shows_pattern_early(context, memory, gate);
    if (gate) {
        clSetUserEventStatus(gate, CL_COMPLETE);
        clFinish(context->service);
        clReleaseEvent(gate);
    }
    if (memory)
        clReleaseMemObject(memory);
    return maps_in_place;
}
