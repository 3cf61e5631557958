/* Builds, and launches whose arguments and sizes are checked against the kernel. */
#include "support.h"

#include <stdio.h>

/* The device's `particle`: each 3-vector has the room of four floats. */
struct particle {
    float position[4], velocity[4], force[4];
};

enum { OUT, FLAGS, SMALL_NUMBER, WHOLE, VECTOR, ONE, MANY, POINTS, MIXED_ARGS };

static cls_arg upload(const void *data, cls_dtype dtype, size_t ndim, const size_t *shape) {
    cls_view view = cls_view_of(data, dtype, ndim, shape);
    cls_array *array;
    OK(cls_array_upload(session, &view, &array));
    return cls_arg_array(array);
}

static cls_arg zeros(cls_dtype dtype, size_t ndim, const size_t *shape) {
    cls_array *array;
    OK(cls_array_create(session, dtype, ndim, shape, NULL, &array));
    return cls_arg_array(array);
}

/* Runs the kernel `mixed` with good arguments, but for one. */
static cls_status run_mixed(size_t index, cls_arg replacement, float *results) {
    static const struct particle particles[] = {{.force = {0, 5}}, {.velocity = {0, 0, 6}}};
    static const float vector[] = {1, 2, 3, 4}, points[2][4] = {{0}, {7}};
    cls_array *out;
    OK(cls_array_create(session, CLS_FLOAT32, CLS_SHAPE(7), NULL, &out));
    cls_arg args[MIXED_ARGS + 1] = {cls_arg_array(out),
                                    upload((bool[]){false, true}, CLS_BOOL, CLS_SHAPE(2)),
                                    cls_arg_int(255),
                                    cls_arg_real(-3.0),
                                    cls_arg_value(vector, CLS_FLOAT32, 4),
                                    cls_arg_struct(particles, sizeof *particles),
                                    upload(particles, CLS_RECORD(48), CLS_SHAPE(2)),
                                    upload(points, CLS_FLOAT32, CLS_SHAPE(2, 4))};
    args[index] = replacement;
    cls_status status = cls_kernel_run(kernel_named(program, "mixed"), singly(1), args,
                                       MIXED_ARGS + (index == MIXED_ARGS));
    cls_view view = cls_view_of(results, CLS_FLOAT32, CLS_SHAPE(7));
    return status || !results ? status : cls_array_read(out, &view);
}

static void every_kind_of_argument_arrives(void **state) {
    float results[7];
    OK(run_mixed(WHOLE, cls_arg_int(-3), results));
    assert_memory_equal(results, ((float[]){1, 255, -3, 4, 5, 6, 7}), sizeof results);
    OK(run_mixed(FLAGS, cls_arg_array(NULL), results));
    assert_memory_equal(results, ((float[]){-1, 255, -3, 4, 5, 6, 7}), sizeof results);
}

static void a_signature_is_told_through_typedefs(void **state) {
    cls_kernel *scale = kernel_named(program, "scale"), *mixed = kernel_named(program, "mixed");
    assert_int_equal(cls_kernel_param_count(scale), 2);
    assert_null(cls_kernel_param(scale, 2));
    assert_string_equal(cls_kernel_param(scale, 0)->name, "a");
    assert_int_equal(cls_kernel_param(scale, 0)->kind, CLS_PARAM_GLOBAL);
    assert_int_equal(cls_kernel_param(scale, 0)->dtype, CLS_FLOAT32);
    assert_false(cls_kernel_param(scale, 0)->read_only);
    assert_int_equal(cls_kernel_param(scale, 1)->dtype, CLS_FLOAT32);
    assert_true(cls_kernel_param(mixed, FLAGS)->read_only);
    assert_int_equal(cls_kernel_param(mixed, VECTOR)->width, 4);
    assert_int_equal(cls_kernel_param(mixed, ONE)->dtype, CLS_RECORD(48));
    assert_int_equal(cls_kernel_param(mixed, MANY)->kind, CLS_PARAM_CONSTANT);
}

static void a_wrong_dtype_is_refused_by_name(void **state) {
    FAILS(run_mixed(OUT, zeros(CLS_FLOAT64, CLS_SHAPE(7)), NULL), CLS_E_TYPE, "\"out\"", "float32",
          "float64 [7]");
    FAILS(run_mixed(FLAGS, zeros(CLS_INT32, CLS_SHAPE(2)), NULL), CLS_E_TYPE, "\"flags\"", "uint8",
          "int32");
    FAILS(cls_kernel_run(kernel_named(program, "scale"), singly(1),
                         CLS_ARGS(zeros(CLS_FLOAT64, CLS_SHAPE(1)), cls_arg_int(2))),
          CLS_E_TYPE, "\"a\"", "float32", "real", "float64");
    FAILS(run_mixed(OUT, cls_arg_int(4), NULL), CLS_E_TYPE, "\"out\"", "expects an array");
    FAILS(run_mixed(WHOLE, zeros(CLS_INT32, CLS_SHAPE(1)), NULL), CLS_E_TYPE, "got an array");
}

static void vectors_and_structs_of_the_wrong_size_are_refused(void **state) {
    const float packed[9] = {0};
    FAILS(run_mixed(POINTS, zeros(CLS_FLOAT32, CLS_SHAPE(2, 3)), NULL), CLS_E_TYPE, "\"points\"",
          "Nx4", "[2x3]");
    FAILS(run_mixed(ONE, cls_arg_struct(packed, sizeof packed), NULL), CLS_E_TYPE, "\"one\"", "36",
          "48");
    FAILS(run_mixed(MANY, zeros(CLS_RECORD(36), CLS_SHAPE(2)), NULL), CLS_E_TYPE, "\"many\"", "36",
          "48");
    FAILS(run_mixed(VECTOR, cls_arg_value(packed, CLS_FLOAT32, 2), NULL), CLS_E_TYPE,
          "4 components, got 2");
}

static void numbers_are_never_wrapped_or_cut(void **state) {
    FAILS(run_mixed(SMALL_NUMBER, cls_arg_int(300), NULL), CLS_E_TYPE, "argument 3", "300",
          "uint8");
    FAILS(run_mixed(SMALL_NUMBER, cls_arg_int(-1), NULL), CLS_E_TYPE, "argument 3", "-1");
    FAILS(run_mixed(WHOLE, cls_arg_real(1.5), NULL), CLS_E_TYPE, "argument 4", "1.5", "int32");
    FAILS(run_mixed(WHOLE, cls_arg_uint(UINT64_MAX), NULL), CLS_E_TYPE, "18446744073709551615");
}

static void one_argument_too_many_shows_the_signature(void **state) {
    FAILS(run_mixed(MIXED_ARGS, cls_arg_int(9), NULL), CLS_E_TYPE, "takes 8 arguments, got 9",
          "mixed(global float* out, ", "float4 vector");
}

static void sixty_four_arguments_run(void **state) {
    cls_array *out;
    OK(cls_array_create(session, CLS_INT32, CLS_SHAPE(2), NULL, &out));
    cls_arg args[64] = {cls_arg_array(out)};
    for (int i = 1; i < 64; i++)
        args[i] = cls_arg_int(i);
    OK(cls_kernel_run(kernel_named(program, "wide"), singly(1), args, 64));
    int32_t results[2];
    cls_view view = cls_view_of(results, CLS_INT32, CLS_SHAPE(2));
    OK(cls_array_read(out, &view));
    assert_memory_equal(results, ((int32_t[]){63 * 64 / 2, 63}), sizeof results);
}

static void a_launch_has_three_dimensions_and_an_offset(void **state) {
    uint32_t wanted[24];
    for (uint32_t i = 0; i < 24; i++)
        wanted[i] = (i / 12 + 30) * 10000 + (i / 4 % 3 + 20) * 100 + i % 4 + 10;
    cls_kernel *locate = kernel_named(program, "locate");
    cls_array *array = make_array(24, 0);
    cls_range range = {.dims = 3, .global = {4, 3, 2}, .offset = {10, 20, 30}};
    OK(cls_kernel_run(locate, range, CLS_ARGS(cls_arg_array(array))));
    OK(cls_kernel_run(locate, CLS_RANGE(4, 0), CLS_ARGS(cls_arg_array(array))));
    HOLDS(array, wanted);
}

static cls_status run_reverse(cls_array *array, size_t global, size_t local, size_t tile) {
    return cls_kernel_run(kernel_named(program, "reverse"),
                          (cls_range){.dims = 1, .global = {global}, .local = {local}},
                          CLS_ARGS(cls_arg_array(array), cls_arg_local(tile)));
}

static void local_sizes_and_memory_are_held_to_the_limits(void **state) {
    const cls_device *device = cls_session_device(session);
    uint32_t *words = make_words(SMALL, 1), wanted[SMALL];
    for (size_t i = 0; i < SMALL; i++)
        wanted[i] = words[i ^ 3];
    free(words);
    cls_array *array = make_array(SMALL, 1);
    char items[32], bytes[32];
    snprintf(items, sizeof items, "limit of %zu", device->max_group_size);
    snprintf(bytes, sizeof bytes, "limit of %zu", (size_t)device->local_memory);
    FAILS(run_reverse(array, 100, 12, 12), CLS_E_INVALID, "dimension 0", "12", "100");
    FAILS(run_reverse(array, 1 << 20, 1 << 20, 4), CLS_E_LIMIT, "1048576", items);
    FAILS(run_reverse(array, 100, 4, device->local_memory), CLS_E_LIMIT, "local memory", bytes);
    OK(run_reverse(array, 100, 4, 4));
    HOLDS(array, wanted);
}

static void many_launches_in_flight_all_count(void **state) {
    cls_kernel *stir = kernel_named(program, "stir");
    cls_array *sum = make_array(1, 0), *zero = make_array(1, 0);
    uint32_t wanted = 0;
    for (uint32_t i = 0; i < 5000; i++) {
        OK(cls_enqueue_kernel(stir, singly(1),
                              CLS_ARGS(cls_arg_array(sum), cls_arg_array(zero), cls_arg_uint(i)),
                              NULL, NULL));
        wanted = wanted * 3 + i;
    }
    cls_kernel_destroy(stir);
    cls_array_destroy(zero);
    HOLDS(sum, &wanted);
}

static void a_syntax_error_has_its_file_and_line(void **state) {
    cls_program *none;
    FAILS(cls_program_build(session, "\n\n\n\n\nkernel void f(global int *a) {\n a[0] = ;\n}\n",
                            CLS_OPTIONS(cls_build_options, .file = "mine.cl"), &none),
          CLS_E_BUILD, "mine.cl:7:");
    assert_null(none);
    FAILS(cls_program_build(session, "#include <gmp.h>\nkernel void f() {}\n", NULL, &none),
          CLS_E_BUILD, "gmp.h", "Host libraries cannot run on a device");
    FAILS(cls_program_build_file(session, "/nonexistent/a.cl", NULL, &none), CLS_E_NOT_FOUND,
          "/nonexistent/a.cl");
}

static void an_unknown_kernel_lists_the_known_ones(void **state) {
    cls_kernel *none;
    FAILS(cls_kernel_create(program, "scael", &none), CLS_E_NOT_FOUND, "scael", "scale");
    size_t count = 0;
    while (cls_program_kernel_name(program, count))
        count++;
    assert_int_equal(count, 9);
}

static void collect(const char *text, size_t size, void *collected) {
    strncat(collected, text, size < 32 ? size : 32);
}

static void printf_reaches_only_its_own_session(void **state) {
    char theirs[512] = "", ours[64] = "";
    cls_session *other;
    cls_program *built;
    OK(cls_connect(CLS_OPTIONS(cls_connect_options, .on_print = collect, .user_data = theirs),
                   &other));
    OK(build_kernels(other, &built));
    OK(cls_kernel_run(kernel_named(program, "say"), singly(2), CLS_ARGS(cls_arg_int(1))));
    OK(cls_kernel_run(kernel_named(built, "say"), singly(1), CLS_ARGS(cls_arg_int(2))));
    assert_string_equal(theirs, "number 2\n");
    cls_disconnect(other);
    OK(cls_session_ping(session));
    assert_int_equal(cls_take_printed(session, ours, 5), 5);
    assert_int_equal(cls_take_printed(session, ours + 5, 50), 13);
    assert_string_equal(ours, "number 1\nnumber 1\n");
}

static void described_records_are_checked_by_field(void **state) {
    struct right {
        float weight;
        int count;
    };
    struct swapped {
        int count;
        float weight;
    };
    const cls_field right[] = {CLS_FIELD(struct right, weight, CLS_FLOAT32),
                               CLS_FIELD(struct right, count, CLS_INT32)};
    const cls_field swapped[] = {CLS_FIELD(struct swapped, count, CLS_INT32),
                                 CLS_FIELD(struct swapped, weight, CLS_FLOAT32)};
    cls_program *built;
    cls_array *array;
    OK(cls_program_build(session,
                         "typedef struct { float weight; int count; } S;"
                         "kernel void k(global S *s) { s->count = 1; }",
                         NULL, &built));
    cls_kernel *kernel = kernel_named(built, "k");
    OK(cls_kernel_check_fields(kernel, 0, right, LENGTH(right)));
    OK(cls_array_create(session, CLS_RECORD(sizeof(struct swapped)), CLS_SHAPE(1), NULL, &array));
    OK(cls_array_set_fields(array, swapped, LENGTH(swapped)));
    FAILS(cls_kernel_run(kernel, singly(1), CLS_ARGS(cls_arg_array(array))), CLS_E_TYPE,
          "float32 weight at 0", "int32 count at 0");
}

RUN_TESTS(TEST(described_records_are_checked_by_field), TEST(every_kind_of_argument_arrives),
          TEST(a_signature_is_told_through_typedefs), TEST(a_wrong_dtype_is_refused_by_name),
          TEST(vectors_and_structs_of_the_wrong_size_are_refused),
          TEST(numbers_are_never_wrapped_or_cut), TEST(one_argument_too_many_shows_the_signature),
          TEST(sixty_four_arguments_run), TEST(a_launch_has_three_dimensions_and_an_offset),
          TEST(local_sizes_and_memory_are_held_to_the_limits),
          TEST(many_launches_in_flight_all_count), TEST(a_syntax_error_has_its_file_and_line),
          TEST(an_unknown_kernel_lists_the_known_ones), TEST(printf_reaches_only_its_own_session))
