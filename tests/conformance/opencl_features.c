/* Optional features. Each works if the device claims it, and then prints "has" and its name.
 * Otherwise its calls give the errors that OpenCL 3.0 fixes. */
#include "support.h"

#include <stdio.h>

static bool has(const char *feature, bool claimed) {
    if (claimed)
        printf("has %s\n", feature);
    return claimed;
}

#define OP(code, words) ((words) << 16 | (code))
enum { VOID = 1, INT, POINTER, FUNCTION, CONSTANT, KERNEL, OUT, LABEL, ID_BOUND };
#define SPEC_ID 7

/* kernel void k(global int *out) { *out = N; }, where N is a specialisation constant, at first 11.
 */
/* clang-format off */
static const cl_uint module[] = {
    0x07230203, 0x10000, 0, ID_BOUND, 0,
    OP(17, 2), 4,                        /* Capability Addresses */
    OP(17, 2), 6,                        /* Capability Kernel */
    OP(14, 3), 2, 2,                     /* MemoryModel Physical64 OpenCL */
    OP(15, 4), 6, KERNEL, 'k',           /* EntryPoint Kernel */
    OP(71, 4), CONSTANT, 1, SPEC_ID,     /* Decorate SpecId */
    OP(19, 2), VOID,                     /* TypeVoid */
    OP(21, 4), INT, 32, 0,               /* TypeInt */
    OP(50, 4), INT, CONSTANT, 11,        /* SpecConstant */
    OP(32, 4), POINTER, 5, INT,          /* TypePointer CrossWorkgroup */
    OP(33, 4), FUNCTION, VOID, POINTER,  /* TypeFunction */
    OP(54, 5), VOID, KERNEL, 0, FUNCTION, /* Function */
    OP(55, 3), POINTER, OUT,             /* FunctionParameter */
    OP(248, 2), LABEL,                   /* Label */
    OP(62, 3), OUT, CONSTANT,            /* Store */
    OP(253, 1),                          /* Return */
    OP(56, 1),                           /* FunctionEnd */
};
/* clang-format on */

static cl_int run_program(cl_program program) {
    cl_kernel kernel = clCreateKernel(program, "k", &result);
    OK(result);
    cl_int value = run_once(queue, kernel);
    OK(clReleaseKernel(kernel));
    return value;
}

static void spirv_is_built_specialised_and_linked(void **state) {
    size_t size = 0;
    cl_uint back[sizeof module / sizeof *module];
    cl_program text = make_program("kernel void k(void) {}");
    OK(clGetDeviceInfo(devices[0], CL_DEVICE_IL_VERSION, 0, NULL, &size));
    cl_int for_text = clSetProgramSpecializationConstant(text, SPEC_ID, 4, &result);
    OK(clReleaseProgram(text));
    cl_program program = clCreateProgramWithIL(context, module, sizeof module, &result);
    if (!has("SPIR-V", size > 1)) {
        assert_int_equal(result, CL_INVALID_OPERATION);
        assert_int_equal(for_text, CL_INVALID_OPERATION);
        return;
    }
    OK(result);
    assert_int_equal(for_text, CL_INVALID_PROGRAM);
    OK(clGetProgramInfo(program, CL_PROGRAM_IL, sizeof back, back, NULL));
    assert_memory_equal(back, module, sizeof module);
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    assert_int_equal(run_program(program), 11);

    assert_int_equal(clSetProgramSpecializationConstant(program, 8, 4, back), CL_INVALID_SPEC_ID);
    assert_int_equal(clSetProgramSpecializationConstant(program, SPEC_ID, 8, back),
                     CL_INVALID_VALUE);
    OK(clSetProgramSpecializationConstant(program, SPEC_ID, 4, &(cl_int){5}));
    OK(clSetProgramSpecializationConstant(program, SPEC_ID, 4, &(cl_int){42}));
    OK(clCompileProgram(program, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL));
    cl_program linked = clLinkProgram(context, 0, NULL, NULL, 1, &program, NULL, NULL, &result);
    OK(result);
    assert_int_equal(run_program(linked), 42);
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    assert_int_equal(run_program(program), 42);
    OK(clReleaseProgram(program) | clReleaseProgram(linked));

    assert_null(clCreateProgramWithIL(context, module, sizeof module - 12, &result));
    assert_int_equal(result, CL_INVALID_VALUE);
    assert_null(clCreateProgramWithIL(context, "no module at all, but long enough", 32, &result));
    assert_int_equal(result, CL_INVALID_VALUE);
}

static void lists_of_strings_are_in_the_programs_memory(void **state) {
    const cl_device_info instruction_sets = 0x12b9; /* of cl_khr_spirv_queries */
    const char *names[16];
    size_t size = 0;
    result = clGetDeviceInfo(devices[0], instruction_sets, sizeof names, names, &size);
    if (!has("SPIR-V queries", !result)) {
        assert_int_equal(result, CL_INVALID_VALUE);
        return;
    }
    bool found = false;
    for (size_t i = 0; i < size / sizeof *names; i++)
        found |= !strcmp(names[i], "OpenCL.std");
    assert_true(found);
}

static void sub_groups_are_as_the_kernel_sees_them(void **state) {
    size_t local = 64, most = 0, count = 0;
    bool claimed = has("sub-groups", device_number(CL_DEVICE_MAX_NUM_SUB_GROUPS));
    cl_kernel kernel =
        claimed ? make_kernel("kernel void k(global int *a) {"
                              "    *a = 1000 * get_num_sub_groups() + get_max_sub_group_size(); }",
                              "-cl-std=CL3.0")
                : make_kernel("kernel void k(global int *a) {}", NULL);
    for (int again = 0; again < 2; again++) {
        assert_int_equal(clGetKernelSubGroupInfo(kernel, devices[0],
                                                 CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
                                                 sizeof local, &local, sizeof most, &most, NULL),
                         claimed ? CL_SUCCESS : CL_INVALID_OPERATION);
    }
    if (claimed) {
        OK(clGetKernelSubGroupInfo(kernel, devices[0], CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE,
                                   sizeof local, &local, sizeof count, &count, NULL));
        assert_int_equal(clGetKernelSubGroupInfo(kernel, devices[0],
                                                 CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, 0, NULL,
                                                 sizeof count, &(size_t){0}, NULL),
                         CL_INVALID_VALUE);
        cl_mem out = make_buffer(4, NULL);
        set_memory(kernel, 0, out);
        OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &local, &local, PLAIN));
        assert_int_equal(read_int(queue, out), 1000 * count + most);
        OK(clReleaseMemObject(out));
    }
    OK(clReleaseKernel(kernel));
}

static void the_last_group_may_be_smaller_if_the_build_allows(void **state) {
    static const char source[] = "kernel void k(global int *a) { atomic_inc(a); }";
    bool claimed =
        has("non-uniform groups", device_number(CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT));
    cl_mem count = make_buffer(4, &(cl_int){0});
    for (int allowed = 0; allowed <= claimed; allowed++) {
        cl_kernel kernel = make_kernel(source, allowed ? "-cl-std=CL3.0" : "-cl-std=CL1.2");
        set_memory(kernel, 0, count);
        for (int launch = 1; launch <= 2; launch++) {
            assert_int_equal(
                clEnqueueNDRangeKernel(queue, kernel, 1, NULL, SIZES(10), SIZES(4), PLAIN),
                allowed ? CL_SUCCESS : CL_INVALID_WORK_GROUP_SIZE);
            assert_int_equal(read_int(queue, count), allowed * launch * 10);
        }
        OK(clReleaseKernel(kernel));
    }
    OK(clFinish(queue) | clReleaseMemObject(count));
}

static void an_image_sees_a_buffers_rows(void **state) {
    enum { WIDTH = 100, HEIGHT = 9, PITCH = 4096 };
    unsigned char *bytes = make_noise((size_t)PITCH * HEIGHT), pixel[4];
    cl_mem buffer = make_buffer((size_t)PITCH * HEIGHT, bytes);
    cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
    cl_image_desc description = {CL_MEM_OBJECT_IMAGE2D, WIDTH, HEIGHT, .image_row_pitch = PITCH,
                                 .buffer = buffer};
    cl_mem image = clCreateImage(context, 0, &format, &description, NULL, &result);
    if (has("images from buffers", device_number(CL_DEVICE_IMAGE_PITCH_ALIGNMENT))) {
        OK(result);
        OK(clEnqueueReadImage(queue, image, CL_TRUE, SIZES(3, 5), SIZES(1, 1, 1), 0, 0, pixel,
                              PLAIN));
        assert_memory_equal(pixel, bytes + 5L * PITCH + 12, 4);
        OK(clEnqueueWriteImage(queue, image, CL_TRUE, SIZES(0, 1), SIZES(1, 1, 1), 0, 0, "abcd",
                               PLAIN));
        OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, PITCH, 4, pixel, PLAIN));
        assert_memory_equal(pixel, "abcd", 4);
        OK(clReleaseMemObject(image));
        description.image_row_pitch = WIDTH * 4 + 4;
        assert_null(clCreateImage(context, 0, &format, &description, NULL, &result));
    } else {
        assert_int_equal(result, CL_INVALID_OPERATION);
    }
    OK(clReleaseMemObject(buffer));
    free(bytes);
}

static cl_ulong time_of(cl_event event, cl_profiling_info moment) {
    cl_ulong time = 0;
    OK(clGetEventProfilingInfo(event, moment, sizeof time, &time, NULL));
    return time;
}

static void the_timers_are_those_of_events(void **state) {
    cl_platform_id platform;
    cl_ulong resolution = 0, before, after, host[2];
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetPlatformInfo(platform, CL_PLATFORM_HOST_TIMER_RESOLUTION, 8, &resolution, NULL));
    result = clGetDeviceAndHostTimer(devices[0], &before, &host[0]);
    if (!has("timers", resolution)) {
        assert_int_equal(result, CL_INVALID_OPERATION);
        assert_int_equal(clGetHostTimer(devices[0], host), CL_INVALID_OPERATION);
        return;
    }
    OK(result);
    cl_command_queue timed = make_queue(CL_QUEUE_PROFILING_ENABLE);
    cl_mem buffer = make_buffer(4, NULL);
    cl_event fill;
    OK(clEnqueueFillBuffer(timed, buffer, "a", 1, 0, 4, 0, NULL, &fill) | clFinish(timed));
    OK(clGetDeviceAndHostTimer(devices[0], &after, &host[1]) |
       clGetHostTimer(devices[0], &host[1]));
    assert_in_range(time_of(fill, CL_PROFILING_COMMAND_END), before, after);
    assert_true(host[0] < host[1]);
    assert_int_equal(clGetHostTimer(devices[0], NULL), CL_INVALID_VALUE);
    OK(clReleaseEvent(fill) | clReleaseMemObject(buffer) | clReleaseCommandQueue(timed));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spirv_is_built_specialised_and_linked),
        cmocka_unit_test(lists_of_strings_are_in_the_programs_memory),
        cmocka_unit_test(sub_groups_are_as_the_kernel_sees_them),
        cmocka_unit_test(the_last_group_may_be_smaller_if_the_build_allows),
        cmocka_unit_test(an_image_sees_a_buffers_rows),
        cmocka_unit_test(the_timers_are_those_of_events),
    };
    return cmocka_run_group_tests(tests, open_context, close_context);
}
