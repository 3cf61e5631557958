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

/* A mapping that is a copy would not show a write that comes after it. */
static bool shows_later_write(cl_command_queue queue, cl_mem memory) {
    static const uint64_t pattern = UINT64_C(0x5eed1e55c0ffee11);
    uint64_t *mapped = clEnqueueMapBuffer(queue, memory, CL_TRUE, CL_MAP_READ, 0, sizeof pattern, 0,
                                          NULL, NULL, NULL);
    if (!mapped)
        return false;
    bool shows =
        !clEnqueueWriteBuffer(queue, memory, CL_TRUE, 0, sizeof pattern, &pattern, 0, NULL, NULL) &&
        !clFinish(queue) && *mapped == pattern;
    clEnqueueUnmapMemObject(queue, memory, mapped, 0, NULL, NULL);
    return !clFinish(queue) && shows;
}

bool pin_try_mapping(const struct context *context) {
    cl_mem memory =
        clCreateBuffer(context->handle, CL_MEM_READ_WRITE, sizeof(uint64_t), NULL, NULL);
    if (!memory)
        return false;
    bool maps_in_place = shows_later_write(context->service, memory);
    clReleaseMemObject(memory);
    return maps_in_place;
}
