/* The specification's error codes, where drivers differ or crash. */
#include "support.h"

#include <CL/cl_gl.h>

#define GIVES(call, code) assert_int_equal(call, code)
#define CREATION_GIVES(call, code)                                                                 \
    do {                                                                                           \
        assert_null(call);                                                                         \
        assert_int_equal(result, code);                                                            \
    } while (0)

static void CL_CALLBACK ignore(cl_program program, void *data) {}

static void what_is_not_offered_is_refused(void **state) {
    cl_mem buffer = make_buffer(4, NULL);
    cl_program program = make_program("kernel void k(global int *a) {}");
    cl_kernel kernel = make_kernel("kernel void k(global int *a) {}", NULL);
    char room[64];
    GIVES(device_number(CL_DEVICE_SVM_CAPABILITIES), 0);
    assert_null(clSVMAlloc(context, CL_MEM_READ_WRITE, 64, 0));
    clSVMFree(context, room);
    GIVES(clEnqueueSVMFree(queue, 1, (void *[]){room}, NULL, NULL, PLAIN), CL_INVALID_OPERATION);
    GIVES(clEnqueueSVMMemcpy(queue, CL_TRUE, room, "a", 1, PLAIN), CL_INVALID_OPERATION);
    GIVES(clEnqueueSVMMemFill(queue, room, "a", 1, 1, PLAIN), CL_INVALID_OPERATION);
    GIVES(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, room, 1, PLAIN), CL_INVALID_OPERATION);
    GIVES(clEnqueueSVMUnmap(queue, room, PLAIN), CL_INVALID_OPERATION);
    GIVES(clEnqueueSVMUnmap((void *)buffer, room, PLAIN), CL_INVALID_COMMAND_QUEUE);
    GIVES(clSetKernelArgSVMPointer(kernel, 0, room), CL_INVALID_OPERATION);
    GIVES(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, 8, room), CL_INVALID_OPERATION);

    GIVES(device_number(CL_DEVICE_PIPE_SUPPORT), 0);
    CREATION_GIVES(clCreatePipe(context, 0, 4, 4, NULL, &result), CL_INVALID_OPERATION);
    GIVES(clGetPipeInfo(buffer, CL_PIPE_PACKET_SIZE, sizeof room, room, NULL),
          CL_INVALID_MEM_OBJECT);

    GIVES(device_number(CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES), 0);
    GIVES(clSetDefaultDeviceCommandQueue(context, devices[0], queue), CL_INVALID_OPERATION);
    GIVES(clGetCommandQueueInfo(queue, CL_QUEUE_SIZE, sizeof room, room, NULL),
          CL_INVALID_COMMAND_QUEUE);
    GIVES(clSetProgramReleaseCallback(program, ignore, NULL), CL_INVALID_OPERATION);
    GIVES(clEnqueueNativeKernel(queue, free, NULL, 0, 0, NULL, NULL, PLAIN), CL_INVALID_OPERATION);
    GIVES(clCreateSubDevices(devices[0],
                             (cl_device_partition_property[]){CL_DEVICE_PARTITION_EQUALLY, 1, 0},
                             PLAIN),
          CL_INVALID_VALUE);

    CREATION_GIVES(clCreateFromGLBuffer(context, 0, 1, &result), CL_INVALID_CONTEXT);
    GIVES(clEnqueueAcquireGLObjects(queue, 1, &buffer, PLAIN), CL_INVALID_CONTEXT);
    GIVES(clGetGLObjectInfo(buffer, NULL, NULL), CL_INVALID_GL_OBJECT);
    OK(clReleaseMemObject(buffer) | clReleaseProgram(program) | clReleaseKernel(kernel));
}

static void a_queues_properties_are_checked(void **state) {
    const cl_bitfield on_device = CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    const struct {
        cl_queue_properties given[5];
        cl_int code;
    } cases[] = {
        {{CL_QUEUE_PROPERTIES, on_device}, CL_INVALID_QUEUE_PROPERTIES},
        {{CL_QUEUE_PROPERTIES, CL_QUEUE_ON_DEVICE}, CL_INVALID_VALUE},
        {{CL_QUEUE_PROPERTIES, CL_QUEUE_ON_DEVICE_DEFAULT}, CL_INVALID_VALUE},
        {{CL_QUEUE_SIZE, 4096}, CL_INVALID_VALUE},
        {{CL_QUEUE_PROPERTIES, 0, CL_QUEUE_PROPERTIES, 0}, CL_INVALID_VALUE},
        {{CL_QUEUE_PROPERTIES, 1 << 10}, CL_INVALID_VALUE},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        CREATION_GIVES(
            clCreateCommandQueueWithProperties(context, devices[0], cases[i].given, &result),
            cases[i].code);
}

static void objects_of_another_context_are_refused(void **state) {
    cl_context other = clCreateContext(NULL, 1, devices, NULL, NULL, NULL);
    cl_mem foreign = clCreateBuffer(other, 0, 4, NULL, NULL);
    cl_event event = clCreateUserEvent(other, NULL);
    cl_kernel kernel = make_kernel("kernel void k(global int *a) {}", NULL);
    GIVES(clSetKernelArg(kernel, 0, sizeof(cl_mem), &foreign), CL_INVALID_CONTEXT);
    GIVES(clEnqueueFillBuffer(queue, foreign, "a", 1, 0, 4, PLAIN), CL_INVALID_CONTEXT);
    GIVES(clEnqueueWaitForEvents(queue, 1, &event), CL_INVALID_CONTEXT);
    OK(clReleaseKernel(kernel) | clReleaseEvent(event) | clReleaseMemObject(foreign));
    OK(clReleaseContext(other));
}

static void a_creation_that_cannot_work_fails_at_once(void **state) {
    cl_mem buffer = make_buffer(4096, NULL);
    cl_image_desc description = {CL_MEM_OBJECT_IMAGE2D, 8, 8};
    char room[256];
    CREATION_GIVES(clCreateBuffer(context, 0, SIZE_MAX / 2, NULL, &result), CL_INVALID_BUFFER_SIZE);
    CREATION_GIVES(clCreateImage(context, 0, &(cl_image_format){CL_RGB, CL_FLOAT}, &description,
                                 NULL, &result),
                   CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
    assert_null(clCreateImage(context, 0, &(cl_image_format){CL_sBGRA, CL_SIGNED_INT32},
                              &description, NULL, &result));
    description.image_type = CL_MEM_OBJECT_IMAGE1D;
    description.buffer = buffer;
    CREATION_GIVES(clCreateImage(context, 0, &(cl_image_format){CL_RGBA, CL_FLOAT}, &description,
                                 NULL, &result),
                   CL_INVALID_IMAGE_DESCRIPTOR);
    GIVES(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, SIZES(0), SIZES(0), SIZES(4, 2, 2), 0, 0,
                                  8, 20, room, PLAIN),
          CL_INVALID_VALUE);
    OK(clFinish(queue) | clReleaseMemObject(buffer));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_not_offered_is_refused),
        cmocka_unit_test(a_queues_properties_are_checked),
        cmocka_unit_test(objects_of_another_context_are_refused),
        cmocka_unit_test(a_creation_that_cannot_work_fails_at_once),
    };
    return cmocka_run_group_tests(tests, open_context, close_context);
}
