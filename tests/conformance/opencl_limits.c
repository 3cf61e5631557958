/* What the ICD promises where drivers differ or crash. */
#include "support.h"

#include <stdio.h>
#include <unistd.h>

static void a_refused_call_harms_no_buffer(void **state) {
    cl_kernel kernel = make_kernel("kernel void k(global int *a) { a[0] += 1; }", NULL);
    cl_mem buffer = make_buffer(4, &(cl_int){5}),
           sealed = clCreateBuffer(context, CL_MEM_HOST_NO_ACCESS, 4, NULL, NULL);
    assert_int_equal(clSetKernelArg(kernel, 0, 8, &(cl_long){12345}), CL_INVALID_MEM_OBJECT);
    set_memory(kernel, 0, buffer);
    assert_int_equal(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, SIZES(3), SIZES(2), PLAIN),
                     CL_INVALID_WORK_GROUP_SIZE);
    assert_int_equal(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 1, 4, "abcd", PLAIN),
                     CL_INVALID_VALUE);
    assert_int_equal(clEnqueueWriteBuffer(queue, sealed, CL_TRUE, 0, 4, "abcd", PLAIN),
                     CL_INVALID_OPERATION);
    assert_int_equal(clEnqueueUnmapMemObject(queue, buffer, &result, PLAIN), CL_INVALID_VALUE);
    assert_int_equal(read_int(queue, buffer), 5);

    cl_kernel clone = clCloneKernel(kernel, NULL);
    OK(clEnqueueTask(queue, clone, PLAIN));
    assert_int_equal(read_int(queue, buffer), 6);
    OK(clReleaseMemObject(buffer));
    buffer = make_buffer(4, &(cl_int){9}); /* may have the same address, and the same id */
    assert_int_equal(clEnqueueTask(queue, kernel, PLAIN), CL_INVALID_KERNEL_ARGS);
    assert_int_equal(read_int(queue, buffer), 9);
    OK(clReleaseKernel(kernel) | clReleaseKernel(clone) | clReleaseMemObject(buffer) |
       clReleaseMemObject(sealed));
}

static void a_failed_event_ends_only_what_waits_for_it(void **state) {
    cl_command_queue loose = make_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_mem missed = make_buffer(4, &(cl_int){8}), other = make_buffer(4, &(cl_int){3});
    cl_event gate = clCreateUserEvent(context, NULL), fill;
    OK(clEnqueueFillBuffer(loose, missed, &(cl_int){1}, 4, 0, 4, 1, &gate, &fill));
    assert_int_equal(read_int(loose, other), 3); /* overtakes the fill */
    OK(clSetUserEventStatus(gate, -7));
    assert_int_equal(clSetUserEventStatus(gate, CL_COMPLETE), CL_INVALID_OPERATION);
    assert_int_equal(clWaitForEvents(1, &fill), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    assert_int_equal(status_of(gate), -7);
    assert_true(status_of(fill) < 0);
    OK(clFinish(loose));
    assert_int_equal(read_int(loose, missed), 8);
    /* These are more failures than a worker remembers, and each is cancelled by the one before. */
    cl_event first = fill;
    for (int i = 0; i < 5000; i++) {
        cl_event earlier = fill;
        OK(clEnqueueFillBuffer(loose, missed, &(cl_int){1}, 4, 0, 4, 1, &earlier, &fill));
        OK(i ? clReleaseEvent(earlier) : 0);
    }
    OK(clFinish(loose));
    assert_int_equal(clEnqueueWriteBuffer(loose, missed, CL_TRUE, 0, 4, &result, 1, &first, NULL),
                     CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    assert_int_equal(read_int(loose, missed), 8);
    OK(clReleaseEvent(first));
    OK(clEnqueueWriteBuffer(loose, missed, CL_TRUE, 0, 4, &(cl_int){4}, PLAIN));
    assert_int_equal(read_int(loose, missed), 4);
    OK(clReleaseEvent(gate) | clReleaseEvent(fill) | clReleaseCommandQueue(loose));
    OK(clReleaseMemObject(missed) | clReleaseMemObject(other));
}

static void each_device_has_its_own_build(void **state) {
    cl_program program = make_program("kernel void k(global int *a) { a[0] = N; }");
    for (cl_uint i = 0; i < device_count; i++)
        OK(clBuildProgram(program, 1, &devices[i], (char[]){'-', 'D', 'N', '=', (char)('1' + i), 0},
                          NULL, NULL));
    cl_kernel kernel = kernel_of(program);
    for (cl_uint i = 0; i < device_count; i++) {
        cl_command_queue own = clCreateCommandQueue(context, devices[i], 0, NULL);
        assert_int_equal(run_once(own, kernel), i + 1);
        OK(clReleaseCommandQueue(own));
    }
    OK(clReleaseKernel(kernel));
}

/* Together they pass the worker's usual backlog, whichever way they wait. */
static void any_amount_of_work_waits_for_an_event(void **state) {
    enum { MARKERS = 200000 };
    for (cl_uint unordered = 0; unordered < 2; unordered++) {
        cl_command_queue own = make_queue(unordered ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0);
        cl_mem buffer = make_buffer(4, &(cl_int){0});
        cl_event gate = clCreateUserEvent(context, NULL);
        cl_int value = 0;
        for (int i = 0; i < MARKERS; i++)
            OK(clEnqueueMarkerWithWaitList(own, unordered || !i, unordered || !i ? &gate : NULL,
                                           NULL));
        OK(clEnqueueWriteBuffer(own, buffer, CL_FALSE, 0, 4, &value, 1, &gate, NULL));
        assert_int_equal(read_int(queue, buffer), 0);
        value = 5;
        OK(clSetUserEventStatus(gate, CL_COMPLETE) | clFinish(own));
        assert_int_equal(read_int(own, buffer), 5);
        OK(clReleaseEvent(gate) | clReleaseMemObject(buffer) | clReleaseCommandQueue(own));
    }
}

/* The times are the device's own, so the sleep only sets a floor. */
static void a_command_is_queued_before_its_wait(void **state) {
    cl_command_queue timed = make_queue(CL_QUEUE_PROFILING_ENABLE);
    cl_mem buffer = make_buffer(1 << 20, NULL);
    unsigned char *host = make_noise(1 << 20);
    cl_event gate = clCreateUserEvent(context, NULL), events[2];
    OK(clEnqueueFillBuffer(timed, buffer, "a", 1, 0, 4, 1, &gate, &events[0]));
    OK(clEnqueueWriteBuffer(timed, buffer, CL_FALSE, 0, 1 << 20, host, 0, NULL, &events[1]));
    OK(clFinish(queue)); /* by now the worker has them */
    usleep(100000);
    OK(clSetUserEventStatus(gate, CL_COMPLETE) | clFinish(timed));
    for (size_t i = 0; i < 2; i++) {
        cl_ulong queued, started;
        OK(clGetEventProfilingInfo(events[i], CL_PROFILING_COMMAND_QUEUED, 8, &queued, NULL));
        OK(clGetEventProfilingInfo(events[i], CL_PROFILING_COMMAND_START, 8, &started, NULL));
        assert_true(started > queued + 90000000);
        OK(clReleaseEvent(events[i]));
    }
    OK(clReleaseEvent(gate) | clReleaseMemObject(buffer) | clReleaseCommandQueue(timed));
    free(host);
}

static void a_kernel_has_over_a_thousand_parameters(void **state) {
    enum { BYTES = 1100 };
    static char source[16 * BYTES];
    int size = sprintf(source, "kernel void k(global int *out");
    for (int i = 1; i <= BYTES; i++)
        size += sprintf(source + size, ", uchar a%d", i);
    sprintf(source + size, ") { *out = 1000 * a1 + a%d; }", BYTES);
    cl_kernel kernel = make_kernel(source, NULL);
    for (cl_uint i = 1; i <= BYTES; i++)
        OK(clSetKernelArg(kernel, i, 1, &(cl_uchar){(cl_uchar)i}));
    assert_int_equal(run_once(queue, kernel), 1000 + BYTES % 256);
    OK(clReleaseKernel(kernel));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_refused_call_harms_no_buffer),
        cmocka_unit_test(a_failed_event_ends_only_what_waits_for_it),
        cmocka_unit_test(each_device_has_its_own_build),
        cmocka_unit_test(any_amount_of_work_waits_for_an_event),
        cmocka_unit_test(a_command_is_queued_before_its_wait),
        cmocka_unit_test(a_kernel_has_over_a_thousand_parameters),
    };
    return cmocka_run_group_tests(tests, open_context, close_context);
}
