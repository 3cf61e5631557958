/* <clserve/check.h>, against the daemon that CLSERVE_URL names. */
#include <clserve.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

/* It needs the headers above. */
#include <cmocka.h>

#define OK(call) assert_string_equal((call) ? cls_error() : "", "")

static const char source[] = "kernel void shift(global int *to, global const int *from, int by) {\n"
                             "    int i = get_global_id(0);\n"
                             "    to[i] = from[i + by];\n"
                             "}\n";

struct bench {
    cls_session *session;
    cls_kernel *kernel;
    cls_array *to, *from;
};

static struct bench open_bench(size_t count) {
    struct bench bench;
    cls_program *program;
    OK(cls_connect(CLS_OPTIONS(cls_connect_options, .flags = CLS_CONNECT_CHECK), &bench.session));
    OK(cls_program_build(bench.session, source, CLS_OPTIONS(cls_build_options, .file = "shift.cl"),
                         &program));
    OK(cls_kernel_create(program, "shift", &bench.kernel));
    OK(cls_array_create(bench.session, CLS_INT32, CLS_SHAPE(count), NULL, &bench.to));
    OK(cls_array_create(bench.session, CLS_INT32, CLS_SHAPE(count), NULL, &bench.from));
    return bench;
}

static void shift(const struct bench *bench, int by) {
    OK(cls_kernel_run(
        bench->kernel, CLS_RANGE(cls_array_count(bench->to)),
        CLS_ARGS(cls_arg_array(bench->to), cls_arg_array(bench->from), cls_arg_int(by))));
}

static void a_finding_has_every_part_and_is_listed_once(void **state) {
    struct bench bench = open_bench(7);
    shift(&bench, 0);
    OK(cls_check_finish(bench.session));
    shift(&bench, 2);
    shift(&bench, 2);
    assert_int_equal(cls_check_finish(bench.session), CLS_E_CHECK);
    assert_non_null(strstr(cls_error(), "shift.cl:3:13: bounds"));
    assert_int_equal(cls_check_count(bench.session), 1);
    assert_null(cls_check_finding(bench.session, 1));
    const cls_finding *finding = cls_check_finding(bench.session, 0);
    assert_string_equal(finding->kind, "bounds");
    assert_string_equal(finding->kernel, "shift");
    assert_string_equal(finding->file, "shift.cl");
    assert_string_equal(finding->argument, "from");
    assert_int_equal(finding->line, 3);
    assert_true(finding->has_item);
    assert_int_equal(finding->item[0], 5);
    assert_int_equal(finding->count, 2);
    cls_disconnect(bench.session);
}

static void a_partial_write_leaves_the_rest_initialised(void **state) {
    struct bench bench = open_bench(8);
    int32_t value = 5, result[8];
    cls_view one = cls_view_of(&value, CLS_INT32, CLS_SHAPE(1)),
             all = cls_view_of(result, CLS_INT32, CLS_SHAPE(8));
    OK(cls_array_write_at(bench.from, 3, &one));
    shift(&bench, 0);
    OK(cls_check_finish(bench.session));
    OK(cls_array_read(bench.to, &all));
    assert_memory_equal(result, ((int32_t[]){0, 0, 0, 5, 0, 0, 0, 0}), sizeof result);
    cls_disconnect(bench.session);
}

static void sampling_is_counted_and_can_be_changed(void **state) {
    struct bench bench = open_bench(1024);
    shift(&bench, 0);
    assert_int_equal(cls_check_sampled(bench.session), 0);
    OK(cls_check_sample_above(bench.session, 1000));
    shift(&bench, 0);
    assert_int_equal(cls_check_sampled(bench.session), 1);
    OK(cls_check_sample_above(bench.session, 0));
    shift(&bench, 0);
    assert_int_equal(cls_check_sampled(bench.session), 1);
    cls_disconnect(bench.session);
}

static void a_device_never_passes_for_the_checker(void **state) {
    cls_session *session;
    OK(cls_connect(NULL, &session));
    assert_int_equal(cls_check_finish(session), CLS_E_INVALID);
    assert_int_equal(cls_check_sample_above(session, 0), CLS_E_INVALID);
    cls_disconnect(session);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_finding_has_every_part_and_is_listed_once),
        cmocka_unit_test(a_partial_write_leaves_the_rest_initialised),
        cmocka_unit_test(sampling_is_counted_and_can_be_changed),
        cmocka_unit_test(a_device_never_passes_for_the_checker),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
