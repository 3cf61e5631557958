/* What the ICD promises where drivers differ or crash. With an argument, it waits to lose its
 * daemon instead. */
#include "support.h"

#include <stdio.h>

static void what_is_not_offered_is_refused(void **state) {
    cl_device_svm_capabilities svm = 1;
    cl_mem buffer = make_buffer(4, NULL);
    OK(clGetDeviceInfo(devices[0], CL_DEVICE_SVM_CAPABILITIES, sizeof svm, &svm, NULL));
    assert_int_equal(svm, 0);
    assert_null(clSVMAlloc(context, CL_MEM_READ_WRITE, 64, 0));
    assert_null(clCreatePipe(context, 0, 4, 4, NULL, &result));
    assert_int_equal(result, CL_INVALID_OPERATION);
    assert_null(clCreateProgramWithIL(context, "1234", 4, &result));
    assert_int_equal(result, CL_INVALID_OPERATION);
    assert_null(clCreateCommandQueueWithProperties(
        context, devices[0],
        (cl_queue_properties[]){CL_QUEUE_PROPERTIES,
                                CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0},
        &result));
    assert_int_equal(result, CL_INVALID_QUEUE_PROPERTIES);
    assert_int_equal(clEnqueueNativeKernel(queue, free, NULL, 0, 0, NULL, NULL, PLAIN),
                     CL_INVALID_OPERATION);
    assert_int_equal(
        clCreateSubDevices(
            devices[0], (cl_device_partition_property[]){CL_DEVICE_PARTITION_EQUALLY, 1, 0}, PLAIN),
        CL_INVALID_VALUE);
    OK(clReleaseMemObject(buffer));
}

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
    cl_mem missed = make_buffer(4, NULL), other = make_buffer(4, &(cl_int){3});
    cl_event gate = clCreateUserEvent(context, NULL), fill;
    OK(clEnqueueFillBuffer(loose, missed, &(cl_int){1}, 4, 0, 4, 1, &gate, &fill));
    assert_int_equal(read_int(loose, other), 3); /* overtakes the fill */
    OK(clSetUserEventStatus(gate, -7));
    assert_int_equal(clSetUserEventStatus(gate, CL_COMPLETE), CL_INVALID_OPERATION);
    assert_int_equal(clWaitForEvents(1, &fill), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    assert_int_equal(status_of(gate), -7);
    assert_true(status_of(fill) < 0);
    OK(clFinish(loose));
    assert_int_not_equal(clEnqueueReadBuffer(loose, missed, CL_TRUE, 0, 4, &result, PLAIN),
                         CL_SUCCESS);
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

static void a_lost_daemon_fails_every_wait(void **state) {
    cl_mem buffer = make_buffer(4, NULL);
    cl_event gate = clCreateUserEvent(context, NULL), read;
    OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, 4, &result, 1, &gate, &read));
    puts("waiting");
    fflush(stdout);
    assert_int_equal(clWaitForEvents(1, &read), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    assert_true(status_of(read) < 0);
    assert_int_equal(clFinish(queue), CL_OUT_OF_RESOURCES);
    assert_int_equal(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, &result, PLAIN),
                     CL_OUT_OF_RESOURCES);
    OK(clReleaseEvent(gate) | clReleaseEvent(read) | clReleaseMemObject(buffer));
}

int main(int argc, char **argv) {
    const struct CMUnitTest loss[] = {cmocka_unit_test(a_lost_daemon_fails_every_wait)};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_not_offered_is_refused),
        cmocka_unit_test(a_refused_call_harms_no_buffer),
        cmocka_unit_test(a_failed_event_ends_only_what_waits_for_it),
        cmocka_unit_test(each_device_has_its_own_build),
    };
    return argc > 1 ? cmocka_run_group_tests(loss, open_context, close_context)
                    : cmocka_run_group_tests(tests, open_context, close_context);
}
