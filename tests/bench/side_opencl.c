/* The benchmark's work through plain OpenCL. `where` is an ICD's library, or NULL for whatever the
 * loader finds. */
#include "bench.h"

#include <CL/cl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FOUND 16

static cl_context context;
static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem buffers[2];
static cl_int result;

static void check(cl_int code) {
    if (code)
        give_up("OpenCL error %d", code);
}

static cl_device_id find_device(const char *wanted, char *name, size_t room) {
    cl_platform_id platforms[MAX_FOUND];
    cl_uint platform_count = 0;
    check(clGetPlatformIDs(MAX_FOUND, platforms, &platform_count));
    for (cl_uint i = 0; i < platform_count && i < MAX_FOUND; i++) {
        cl_device_id devices[MAX_FOUND];
        cl_uint count = 0;
        clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, MAX_FOUND, devices, &count);
        for (cl_uint j = 0; j < count && j < MAX_FOUND; j++)
            if (!clGetDeviceInfo(devices[j], CL_DEVICE_NAME, room, name, NULL) &&
                strstr(name, wanted))
                return devices[j];
    }
    give_up("OpenCL here has no device named \"%s\"", wanted);
}

static void open_side(const char *where, const struct plan *plan, char *name, size_t room) {
    if (where) {
        setenv("OCL_ICD_VENDORS", where, 1);
        setenv("OCL_ICD_FILENAMES", where, 1);
    }
    cl_device_id device = find_device(plan->device, name, room);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &result);
    check(result);
    queue = clCreateCommandQueue(context, device, 0, &result);
    check(result);
    cl_program program =
        clCreateProgramWithSource(context, 1, (const char *[]){KERNEL_SOURCE}, NULL, &result);
    check(result);
    check(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    kernel = clCreateKernel(program, "bump", &result);
    check(result);
    static uint32_t zeros[SMALL_COUNT];
    buffers[0] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, &result);
    check(result);
    check(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffers[0]));
}

static void create_large(size_t bytes) {
    buffers[1] = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, &result);
    check(result);
}

static void finish(void) {
    check(clFinish(queue));
}

static void launch(bool wait) {
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){SMALL_COUNT}, NULL, 0, NULL,
                                 NULL));
    if (wait)
        finish();
}

static void write_buffer(bool large, const void *host, size_t bytes) {
    check(clEnqueueWriteBuffer(queue, buffers[large], CL_FALSE, 0, bytes, host, 0, NULL, NULL));
}

static void read_buffer(bool large, void *host, size_t bytes) {
    check(clEnqueueReadBuffer(queue, buffers[large], CL_TRUE, 0, bytes, host, 0, NULL, NULL));
}

static void *create_pinned(size_t bytes) {
    cl_mem buffer = clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, bytes, NULL, &result);
    check(result);
    void *host = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0,
                                    NULL, NULL, &result);
    check(result);
    return host;
}

const struct side opencl_side = {open_side,    create_large, launch,       finish,
                                 write_buffer, read_buffer,  create_pinned};
