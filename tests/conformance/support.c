/* What the plain OpenCL tests share. */
#include "support.h"

cl_device_id devices[8];
cl_uint device_count;
cl_context context;
cl_command_queue queue;
cl_int result;

int open_context(void **state) {
    cl_platform_id platform;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 8, devices, &device_count));
    device_count = device_count < 8 ? device_count : 8;
    context = clCreateContext(NULL, device_count, devices, NULL, NULL, &result);
    OK(result);
    queue = make_queue(0);
    return 0;
}

int close_context(void **state) {
    return clReleaseCommandQueue(queue) || clReleaseContext(context);
}

uint64_t device_number(cl_device_info name) {
    uint64_t value = 0;
    OK(clGetDeviceInfo(devices[0], name, sizeof value, &value, NULL));
    return value;
}

cl_command_queue make_queue(cl_command_queue_properties flags) {
    cl_int own;
    cl_command_queue made = clCreateCommandQueue(context, devices[0], flags, &own);
    OK(own);
    return made;
}

cl_mem make_buffer(size_t size, const void *bytes) {
    cl_int own;
    cl_mem buffer =
        clCreateBuffer(context, bytes ? CL_MEM_COPY_HOST_PTR : 0, size, (void *)bytes, &own);
    OK(own);
    return buffer;
}

cl_program make_program(const char *source) {
    cl_int own;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &own);
    OK(own);
    return program;
}

cl_kernel kernel_of(cl_program program) {
    cl_int own;
    cl_kernel kernel = clCreateKernel(program, "k", &own);
    OK(own);
    OK(clReleaseProgram(program));
    return kernel;
}

cl_kernel make_kernel(const char *source, const char *options) {
    char log[4096] = "";
    cl_program program = make_program(source);
    if (clBuildProgram(program, 0, NULL, options, NULL, NULL)) {
        clGetProgramBuildInfo(program, devices[0], CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
        fail_msg("the build failed: %s", log);
    }
    return kernel_of(program);
}

void set_memory(cl_kernel kernel, cl_uint index, cl_mem memory) {
    OK(clSetKernelArg(kernel, index, sizeof(cl_mem), &memory));
}

unsigned char *make_noise(size_t size) {
    unsigned char *bytes = malloc(size);
    uint32_t state = (uint32_t)size;
    for (size_t i = 0; bytes && i < size; i++)
        bytes[i] = (unsigned char)((state = state * 1664525 + 1013904223) >> 24);
    return bytes;
}

cl_int read_int(cl_command_queue from, cl_mem buffer) {
    cl_int value = -1;
    OK(clEnqueueReadBuffer(from, buffer, CL_TRUE, 0, sizeof value, &value, PLAIN));
    return value;
}

cl_int run_once(cl_command_queue on, cl_kernel kernel) {
    cl_mem out = make_buffer(sizeof(cl_int), &(cl_int){0});
    set_memory(kernel, 0, out);
    OK(clEnqueueNDRangeKernel(on, kernel, 1, NULL, SIZES(1), SIZES(1), PLAIN));
    cl_int value = read_int(on, out);
    OK(clReleaseMemObject(out));
    return value;
}

cl_int status_of(cl_event event) {
    cl_int status = CL_QUEUED;
    OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    return status;
}
