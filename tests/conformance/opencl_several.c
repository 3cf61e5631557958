/* A program whose platform has one device from each of two daemons. */
#include "support.h"

#define SOURCE "kernel void k(global int *a, int b) { *a = 6 * b; }"

static struct side {
    cl_context context;
    cl_command_queue queue;
    cl_program program;
    cl_kernel kernel;
    cl_mem buffer;
    cl_sampler sampler;
    cl_event event;
} a, b;
static cl_platform_id platform;
static cl_context_properties properties[3] = {CL_CONTEXT_PLATFORM};

/* Both sides make the same objects in the same order, so their ids in the two workers are equal. */
static void open_side(struct side *side, cl_device_id device, cl_int factor) {
    side->context = context = clCreateContext(properties, 1, &device, NULL, NULL, &result);
    OK(result);
    side->queue = clCreateCommandQueue(context, device, 0, &result);
    OK(result);
    side->program = make_program(SOURCE);
    OK(clBuildProgram(side->program, 0, NULL, NULL, NULL, NULL));
    OK(clRetainProgram(side->program));
    side->kernel = kernel_of(side->program);
    side->buffer = make_buffer(sizeof(cl_int), NULL);
    side->sampler = clCreateSampler(context, CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST, &result);
    OK(result);
    set_memory(side->kernel, 0, side->buffer);
    OK(clSetKernelArg(side->kernel, 1, sizeof factor, &factor));
    OK(clEnqueueTask(side->queue, side->kernel, 0, NULL, &side->event));
}

static int open_both(void **state) {
    OK(clGetPlatformIDs(1, &platform, NULL));
    properties[1] = (cl_context_properties)platform;
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 8, devices, &device_count));
    assert_int_equal(device_count, 2);
    open_side(&a, devices[0], 7);
    open_side(&b, devices[1], 9);
    return 0;
}

static int close_side(const struct side *side) {
    return clReleaseEvent(side->event) || clReleaseSampler(side->sampler) ||
           clReleaseMemObject(side->buffer) || clReleaseKernel(side->kernel) ||
           clReleaseProgram(side->program) || clReleaseCommandQueue(side->queue) ||
           clReleaseContext(side->context);
}

static int close_both(void **state) {
    return close_side(&a) || close_side(&b);
}

static void the_platform_has_both_and_one_default(void **state) {
    cl_platform_id own;
    cl_device_id found[2];
    cl_uint count;
    OK(clGetDeviceInfo(devices[1], CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &own, NULL));
    assert_ptr_equal(own, platform);
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 2, found, &count));
    assert_int_equal(count, 1);
    assert_ptr_equal(found[0], devices[0]);
}

static void a_context_has_one_daemon(void **state) {
    assert_null(clCreateContext(properties, 2, devices, NULL, NULL, &result));
    assert_int_equal(result, CL_INVALID_DEVICE);
    cl_context by_type =
        clCreateContextFromType(properties, CL_DEVICE_TYPE_ALL, NULL, NULL, &result);
    OK(result);
    cl_device_id only;
    OK(clGetContextInfo(by_type, CL_CONTEXT_DEVICES, sizeof(cl_device_id), &only, NULL));
    assert_ptr_equal(only, devices[0]);
    OK(clReleaseContext(by_type));
}

static void the_other_daemons_device_is_refused(void **state) {
    size_t size = 1;
    const unsigned char *binary = (const unsigned char *)"?";
    assert_null(clCreateCommandQueue(a.context, devices[1], 0, &result));
    assert_int_equal(result, CL_INVALID_DEVICE);
    assert_null(
        clCreateProgramWithBinary(a.context, 1, &devices[1], &size, &binary, NULL, &result));
    assert_int_equal(result, CL_INVALID_DEVICE);
    context = a.context;
    cl_program fresh = make_program(SOURCE);
    assert_int_equal(clBuildProgram(fresh, 1, &devices[1], NULL, NULL, NULL), CL_INVALID_DEVICE);
    OK(clReleaseProgram(fresh));
    assert_int_equal(
        clGetProgramBuildInfo(a.program, devices[1], CL_PROGRAM_BUILD_LOG, 0, NULL, &size),
        CL_INVALID_DEVICE);
    assert_int_equal(
        clGetKernelWorkGroupInfo(a.kernel, devices[1], CL_KERNEL_WORK_GROUP_SIZE, 0, NULL, &size),
        CL_INVALID_DEVICE);
}

static void the_other_daemons_objects_are_refused(void **state) {
    cl_int value = 0;
    const size_t size = sizeof value;
    context = a.context;
    cl_kernel sampling = make_kernel("kernel void k(sampler_t s) {}", NULL);
    clEnqueueMapBuffer(a.queue, b.buffer, CL_TRUE, CL_MAP_READ, 0, size, PLAIN, &result);
    const cl_int results[] = {
        result,
        clSetKernelArg(a.kernel, 0, sizeof(cl_mem), &b.buffer),
        clSetKernelArg(sampling, 0, sizeof(cl_sampler), &b.sampler),
        clEnqueueTask(a.queue, b.kernel, PLAIN),
        clEnqueueTask(a.queue, a.kernel, 1, &b.event, NULL),
        clEnqueueReadBuffer(a.queue, b.buffer, CL_TRUE, 0, size, &value, PLAIN),
        clEnqueueWriteBuffer(a.queue, b.buffer, CL_TRUE, 0, size, &value, PLAIN),
        clEnqueueFillBuffer(a.queue, b.buffer, &value, size, 0, size, PLAIN),
        clEnqueueCopyBuffer(a.queue, a.buffer, b.buffer, 0, 0, size, PLAIN),
        clEnqueueCopyBuffer(a.queue, b.buffer, a.buffer, 0, 0, size, PLAIN),
        clEnqueueMigrateMemObjects(a.queue, 1, &b.buffer, 0, PLAIN),
        clEnqueueBarrierWithWaitList(a.queue, 1, &b.event, NULL),
        clWaitForEvents(2, (cl_event[]){a.event, b.event})};
    for (size_t i = 0; i < sizeof results / sizeof *results; i++)
        if (results[i] != CL_INVALID_CONTEXT)
            fail_msg("call %zu gave %d", i, results[i]);
    assert_null(clLinkProgram(a.context, 0, NULL, NULL, 1, &b.program, NULL, NULL, &result));
    assert_int_equal(result, CL_INVALID_PROGRAM);
    OK(clReleaseKernel(sampling));
}

static void each_has_its_own_result(void **state) {
    assert_int_equal(read_int(a.queue, a.buffer), 42);
    assert_int_equal(read_int(b.queue, b.buffer), 54);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_platform_has_both_and_one_default),
                                       cmocka_unit_test(a_context_has_one_daemon),
                                       cmocka_unit_test(the_other_daemons_device_is_refused),
                                       cmocka_unit_test(the_other_daemons_objects_are_refused),
                                       cmocka_unit_test(each_has_its_own_result)};
    return cmocka_run_group_tests(tests, open_both, close_both);
}
