/* Builds, links, binaries, arguments and printf. */
#include "support.h"

#define SUM                                                                                        \
    "typedef struct { int a; char b; } pair;"                                                      \
    "kernel void k(global int *out, constant int *none, local int *room, pair p, long n) {"        \
    "    room[1] = p.a + p.b; out[0] = room[1] + n + (none ? 1000 : 0); }"

static void check_sum(cl_kernel kernel) {
    struct {
        cl_int a;
        cl_char b;
    } pair = {30, 4};
    OK(clSetKernelArg(kernel, 1, sizeof(cl_mem), NULL));
    OK(clSetKernelArg(kernel, 2, 64, NULL));
    OK(clSetKernelArg(kernel, 3, sizeof pair, &pair));
    assert_int_equal(clEnqueueTask(queue, kernel, PLAIN), CL_INVALID_KERNEL_ARGS);
    for (cl_long n = 0; n < 3; n++) {
        OK(clSetKernelArg(kernel, 4, sizeof n, &n));
        assert_int_equal(run_once(queue, kernel), 34 + n);
    }
    OK(clReleaseKernel(kernel));
}

static void arguments_of_every_kind_are_described_and_passed(void **state) {
    char text[16];
    cl_uint space;
    cl_kernel kernel = make_kernel(SUM, "-cl-kernel-arg-info");
    OK(clGetKernelArgInfo(kernel, 3, CL_KERNEL_ARG_TYPE_NAME, sizeof text, text, NULL));
    assert_string_equal(text, "pair");
    OK(clGetKernelArgInfo(kernel, 2, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space, NULL));
    assert_int_equal(space, CL_KERNEL_ARG_ADDRESS_LOCAL);
    assert_int_equal(clSetKernelArg(kernel, 4, 4, text), CL_INVALID_ARG_SIZE);
    assert_int_equal(clSetKernelArg(kernel, 5, 4, text), CL_INVALID_ARG_INDEX);
    check_sum(kernel);
}

static void a_binary_runs_as_its_source_did(void **state) {
    size_t sizes[8];
    unsigned char *binaries[8] = {0};
    cl_program program = make_program(SUM);
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, NULL));
    for (cl_uint i = 0; i < device_count; i++)
        binaries[i] = malloc(sizes[i]);
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binaries, binaries, NULL));
    OK(clReleaseProgram(program));
    program = clCreateProgramWithBinary(context, device_count, devices, sizes,
                                        (const unsigned char **)binaries, NULL, &result);
    OK(result);
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    check_sum(kernel_of(program));
    for (cl_uint i = 0; i < device_count; i++)
        free(binaries[i]);
}

static void parts_compile_with_headers_and_link(void **state) {
    cl_program header = make_program("int twice(int x);\n#define SEED 21\n");
    cl_program parts[] = {
        make_program(
            "#include \"lib/twice.h\"\nkernel void k(global int *a) { a[0] = twice(SEED); }"),
        make_program("int twice(int x) { return FACTOR * x; }")};
    OK(clCompileProgram(parts[0], 0, NULL, NULL, 1, &header, (const char *[]){"lib/twice.h"}, NULL,
                        NULL));
    OK(clCompileProgram(parts[1], 0, NULL, "-DFACTOR=2", 0, NULL, NULL, NULL, NULL));
    cl_program whole = clLinkProgram(context, 0, NULL, NULL, 2, parts, NULL, NULL, &result);
    OK(result);
    OK(clReleaseProgram(header) | clReleaseProgram(parts[0]) | clReleaseProgram(parts[1]));
    cl_kernel kernel = kernel_of(whole);
    assert_int_equal(run_once(queue, kernel), 42);
    OK(clReleaseKernel(kernel));
}

static void a_failed_build_has_a_log_and_can_be_tried_again(void **state) {
    char log[4096];
    cl_program program = make_program("kernel void k(global int *a) {\n\na[0] = MISSING; }");
    assert_int_equal(clBuildProgram(program, 0, NULL, NULL, NULL, NULL), CL_BUILD_PROGRAM_FAILURE);
    OK(clGetProgramBuildInfo(program, devices[0], CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL));
    assert_non_null(strstr(log, ":3:8"));
    OK(clBuildProgram(program, 0, NULL, "-D MISSING=5", NULL, NULL));
    cl_kernel kernel = kernel_of(program);
    assert_int_equal(run_once(queue, kernel), 5);
    OK(clReleaseKernel(kernel));
}

static void kernels_of_one_name_keep_their_own_arguments(void **state) {
    cl_program program = make_program("kernel void k(global int *a, int n) { a[0] = n * FACTOR; }");
    for (int factor = 1; factor <= 2; factor++) {
        cl_kernel kernels[3];
        OK(clBuildProgram(program, 0, NULL, factor == 1 ? "-DFACTOR=1" : "-DFACTOR=2", NULL, NULL));
        for (cl_int n = 0; n < 3; n++) {
            kernels[n] = clCreateKernel(program, "k", &result);
            OK(result);
            assert_int_equal(clEnqueueTask(queue, kernels[n], PLAIN), CL_INVALID_KERNEL_ARGS);
            OK(clSetKernelArg(kernels[n], 1, sizeof n, &n));
        }
        for (cl_int n = 0; n < 3; n++) {
            assert_int_equal(run_once(queue, kernels[n]), n * factor);
            OK(clReleaseKernel(kernels[n]));
        }
    }
    OK(clReleaseProgram(program));
}

/* Whether the driver takes the device's largest group for a hungry kernel is its own affair, but it
 * must say so at once, and a refusal must harm nothing. */
static void the_largest_group_runs_or_is_refused_at_once(void **state) {
    size_t limit;
    OK(clGetDeviceInfo(devices[0], CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof limit, &limit, NULL));
    cl_kernel kernel =
        make_kernel("kernel void k(global int *a, int n) { int v[96];\n"
                    "#pragma unroll\nfor (int i = 0; i < 96; i++) v[i] = a[1 + i];\n"
                    "for (int j = 0; j < n; j++) {\n#pragma unroll\n"
                    "for (int i = 0; i < 96; i++) v[i] = v[i] * v[(i + 7) % 96] ^ j; }\n"
                    "if (v[0] != 12345) atomic_inc(a); }",
                    NULL);
    cl_mem buffer = make_buffer(sizeof(cl_int[97]), (cl_int[97]){0});
    set_memory(kernel, 0, buffer);
    OK(clSetKernelArg(kernel, 1, sizeof(cl_int), &(cl_int){1}));
    cl_int verdict = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &limit, &limit, PLAIN);
    print_message("a group of %zu gives %d\n", limit, verdict);
    OK(clFinish(queue));
    assert_int_equal(read_int(queue, buffer), verdict ? 0 : limit);
    OK(clReleaseKernel(kernel) | clReleaseMemObject(buffer));
}

/* Both upset NVIDIA's driver if the worker is careless. */
static void a_kernel_needs_no_parameter_and_a_program_no_kernel(void **state) {
    cl_uint count = 1;
    cl_program empty = make_program("int unused(void) { return 1; }");
    OK(clBuildProgram(empty, 0, NULL, NULL, NULL, NULL));
    OK(clCreateKernelsInProgram(empty, 0, NULL, &count) | clReleaseProgram(empty));
    assert_int_equal(count, 0);
    check_sum(make_kernel("kernel void idle(void) {}" SUM, NULL));
}

static void a_kernel_prints(void **state) {
    cl_kernel kernel =
        make_kernel("kernel void k(global int *a) { printf(\"printed %d\\n\", a[0] + 7); }", NULL);
    assert_int_equal(run_once(queue, kernel), 0);
    OK(clFinish(queue) | clReleaseKernel(kernel));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_of_every_kind_are_described_and_passed),
        cmocka_unit_test(a_binary_runs_as_its_source_did),
        cmocka_unit_test(parts_compile_with_headers_and_link),
        cmocka_unit_test(a_failed_build_has_a_log_and_can_be_tried_again),
        cmocka_unit_test(kernels_of_one_name_keep_their_own_arguments),
        cmocka_unit_test(the_largest_group_runs_or_is_refused_at_once),
        cmocka_unit_test(a_kernel_needs_no_parameter_and_a_program_no_kernel),
        cmocka_unit_test(a_kernel_prints),
    };
    return cmocka_run_group_tests(tests, open_context, close_context);
}
