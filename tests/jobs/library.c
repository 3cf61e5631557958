/* Jobs through the C library. */
#include "tests/system/library/support.h"

#include <stdio.h>

struct recording {
    cls_session *session;
    cls_program *program;
};

static struct recording begin(bool with_kernels) {
    struct recording recording = {0};
    OK(cls_job_begin(CLS_OPTIONS(cls_connect_options, .timeout = 120), &recording.session));
    if (with_kernels)
        OK(build_kernels(recording.session, &recording.program));
    return recording;
}

static cls_array *zeros(struct recording recording, size_t count) {
    cls_array *array;
    OK(cls_array_create(recording.session, CLS_UINT32, 1, &count, NULL, &array));
    return array;
}

static cls_job *submit(struct recording recording, const cls_job_options *options) {
    char id[CLS_JOB_ID_SIZE];
    cls_job *job;
    OK(cls_job_submit(recording.session, options, id));
    FAILS(cls_session_ping(recording.session), CLS_E_INVALID, "submitted job", id);
    cls_disconnect(recording.session);
    OK(cls_job_open(NULL, id, &job));
    return job;
}

static void discard(cls_job *job) {
    OK(cls_job_remove(job));
    cls_job_close(job);
}

static void check_output(cls_job *job, const char *name, const uint32_t *words, size_t count) {
    uint32_t *got = make_words(count, 99);
    cls_view view = words_view(got, count);
    OK(cls_job_read(job, name, &view));
    assert_int_equal(memcmp(got, words, count * sizeof *got), 0);
    free(got);
}

static void test_steps_run_in_order_and_outputs_are_snapshots(void **state) {
    struct recording recording = begin(true);
    uint32_t *from = make_words(SMALL, 1), wanted[3][SMALL] = {{0}}, to[SMALL] = {0};
    cls_array *source = zeros(recording, SMALL), *target = zeros(recording, SMALL);
    cls_view view = words_view(from, SMALL);
    cls_kernel *stir = kernel_named(recording.program, "stir");
    cls_queue *queue;
    OK(cls_queue_create(recording.session, NULL, &queue));
    OK(cls_array_write(source, &view));
    const char *names[] = {"first", "second", "third"};
    for (uint32_t k = 0; k < 1500; k++) {
        OK(cls_enqueue_kernel(
            stir, singly(SMALL),
            CLS_ARGS(cls_arg_array(target), cls_arg_array(source), cls_arg_uint(k)),
            ON(k > 1000 && k % 3 ? queue : NULL), NULL));
        for (size_t i = 0; i < SMALL; i++)
            to[i] = to[i] * 3 + from[i] + k;
        if (k % 500 == 499) {
            OK(cls_job_keep(target, names[k / 500], NULL));
            memcpy(wanted[k / 500], to, sizeof to);
        }
    }
    cls_array_destroy(target);
    cls_job *job = submit(recording, CLS_OPTIONS(cls_job_options, .name = "stirring"));
    OK(cls_job_wait(job, CLS_FOREVER));
    for (size_t i = 0; i < LENGTH(names); i++) {
        assert_string_equal(cls_job_get_output(job, i)->name, names[i]);
        check_output(job, names[i], wanted[i], SMALL);
    }
    assert_string_equal(cls_job_get_output(job, 0)->file, "first.npy");
    assert_null(cls_job_get_output(job, 3));
    assert_string_equal(cls_job_describe(job)->name, "stirring");
    assert_string_equal(cls_job_describe(job)->device, cls_session_device(session)->name);
    discard(job);
    free(from);
}

/* The job is submitted while the writes are still on their way, a chunk of each in turn. */
static void test_transfers_of_every_size_overlap(void **state) {
    const size_t counts[] = {LARGE, 0, SMALL, 5 * MIB, MEDIUM};
    uint32_t *words[LENGTH(counts)];
    char names[LENGTH(counts)][8];
    struct recording recording = begin(false);
    for (size_t i = 0; i < LENGTH(counts); i++)
        words[i] = make_words(counts[i], i + 1);
    cls_array *arrays[LENGTH(counts)];
    for (size_t i = 0; i < LENGTH(counts); i++) {
        cls_view view = words_view(words[i], counts[i]);
        arrays[i] = zeros(recording, counts[i]);
        OK(cls_enqueue_write(arrays[i], 0, &view, NULL, NULL));
        snprintf(names[i], sizeof names[i], "a%zu", i);
        OK(cls_job_keep(arrays[i], names[i], NULL));
    }
    cls_job *job = submit(recording, NULL);
    OK(cls_job_wait(job, CLS_FOREVER));
    for (size_t i = 0; i < LENGTH(counts); i++)
        check_output(job, names[i], words[i], counts[i]);

    uint32_t backwards[3];
    cls_view view = cls_view_strided(backwards + 2, CLS_UINT32, CLS_SHAPE(3), (ptrdiff_t[]){-4});
    OK(cls_job_read_at(job, "a0", LARGE - 3, &view));
    assert_int_equal(backwards[0], words[0][LARGE - 1]);
    assert_int_equal(backwards[2], words[0][LARGE - 3]);
    FAILS(cls_job_read_at(job, "a0", LARGE - 2, &view), CLS_E_INVALID, "");
    FAILS(cls_job_read(job, "a2", &view), CLS_E_TYPE, "uint32 [100]", "uint32 [3]");
    FAILS(cls_job_read(job, "b", &view), CLS_E_NOT_FOUND, "\"a0\", \"a1\"");
    discard(job);
    for (size_t i = 0; i < LENGTH(counts); i++)
        free(words[i]);
}

static void test_finish_frees_the_memory_of_a_write(void **state) {
    const size_t count = 5 * MIB;
    struct recording recording = begin(false);
    uint32_t *words = make_words(count, 7), *same = make_words(count, 7);
    cls_view view = words_view(words, count);
    cls_array *array = zeros(recording, count);
    OK(cls_enqueue_write(array, 0, &view, NULL, NULL));
    OK(cls_finish(recording.session, NULL));
    words[count - 1]++;
    OK(cls_job_keep(array, "a", NULL));
    cls_job *job = submit(recording, NULL);
    OK(cls_job_wait(job, CLS_FOREVER));
    check_output(job, "a", same, count);
    discard(job);
    free(words);
    free(same);
}

static void test_refusals_leave_the_recording_usable(void **state) {
    struct recording recording = begin(false);
    cls_array *array = zeros(recording, 2), *live = make_array(2, 1);
    uint32_t words[] = {5, 6};
    cls_view view = words_view(words, 2);
    cls_program *broken;
    char id[CLS_JOB_ID_SIZE], name[202] = "";
    memset(name, 'n', sizeof name - 1);
    FAILS(cls_program_build(recording.session, "kernel void", NULL, &broken), CLS_E_BUILD, "");
    FAILS(cls_array_read(array, &view), CLS_E_UNSUPPORTED, "keep the array");
    cls_event *event;
    OK(cls_event_create(recording.session, &event));
    FAILS(cls_event_wait(event, CLS_FOREVER), CLS_E_UNSUPPORTED, "job");
    OK(cls_array_write(array, &view));
    OK(cls_job_keep(array, "a", NULL));
    FAILS(cls_job_keep(array, "a", NULL), CLS_E_INVALID, "already");
    FAILS(cls_job_keep(array, "b", CLS_OPTIONS(cls_keep_options, .file = "a.npy")), CLS_E_INVALID,
          "both");
    FAILS(cls_job_keep(array, "b", CLS_OPTIONS(cls_keep_options, .file = "../b.npy")),
          CLS_E_INVALID, "'/'");
    FAILS(cls_job_keep(array, name, NULL), CLS_E_INVALID, "200");
    FAILS(cls_job_keep(array, "", NULL), CLS_E_INVALID, "200");
    FAILS(cls_job_keep(live, "a", NULL), CLS_E_INVALID, "cls_job_begin");
    FAILS(cls_job_submit(session, NULL, id), CLS_E_INVALID, "cls_job_begin");
    FAILS(cls_job_submit(recording.session, CLS_OPTIONS(cls_job_options, .name = name), id),
          CLS_E_INVALID, "200");
    FAILS(cls_job_submit(recording.session, CLS_OPTIONS(cls_job_options, .timeout = -1), id),
          CLS_E_INVALID, "timeout");
    cls_job *job = submit(recording, NULL);
    OK(cls_job_wait(job, CLS_FOREVER));
    check_output(job, "a", words, 2);
    discard(job);
    cls_array_destroy(live);
}

static cls_array *record_spin(struct recording recording) {
    cls_array *array = zeros(recording, 1);
    OK(cls_kernel_run(kernel_named(recording.program, "spin"), singly(1),
                      CLS_ARGS(cls_arg_array(array), cls_arg_uint(endless_turns(session)))));
    return array;
}

static void test_a_failed_job_has_its_text_and_no_outputs(void **state) {
    struct recording recording = begin(true);
    cls_array *early = zeros(recording, 1), *huge;
    OK(cls_kernel_run(kernel_named(recording.program, "say"), singly(1), CLS_ARGS(cls_arg_int(8))));
    OK(cls_job_keep(early, "early", NULL));
    OK(cls_array_create(recording.session, CLS_UINT8, CLS_SHAPE((size_t)1 << 50), NULL, &huge));
    cls_job *job = submit(recording, NULL);
    FAILS(cls_job_wait(job, CLS_FOREVER), CLS_E_MEMORY, "failed");
    assert_int_equal(cls_job_describe(job)->state, CLS_JOB_FAILED);
    const char *text;
    size_t size;
    OK(cls_job_printed(job, &text, &size));
    assert_string_equal(text, "number 8\n");
    uint32_t word;
    cls_view view = words_view(&word, 1);
    FAILS(cls_job_read(job, "early", &view), CLS_E_MEMORY, "failed");
    FAILS(cls_job_cancel(job), CLS_E_INVALID, "too late");
    discard(job);
}

static void test_waiting_listing_and_cancelling(void **state) {
    struct recording recording = begin(true);
    OK(cls_job_keep(record_spin(recording), "a", NULL));
    cls_job *job = submit(recording, NULL), *again;
    uint32_t word;
    cls_view view = words_view(&word, 1);
    FAILS(cls_job_wait(job, 0), CLS_E_BUSY, "still");
    FAILS(cls_job_wait(job, 0.05), CLS_E_BUSY, "still");
    FAILS(cls_job_read(job, "a", &view), CLS_E_BUSY, "still");
    OK(cls_job_cancel(job));
    FAILS(cls_job_wait(job, CLS_FOREVER), CLS_E_CANCELLED, "cancelled");
    cls_jobs *jobs;
    OK(cls_jobs_list(NULL, &jobs));
    const cls_job_info *last = cls_jobs_get(jobs, cls_jobs_count(jobs) - 1);
    assert_string_equal(last->id, cls_job_describe(job)->id);
    assert_string_equal(cls_job_state_name(last->state), "cancelled");
    assert_null(cls_jobs_get(jobs, cls_jobs_count(jobs)));
    discard(job);
    FAILS(cls_job_open(NULL, last->id, &again), CLS_E_NOT_FOUND, last->id);
    cls_jobs_destroy(jobs);
}

static void test_operations_and_images(void **state) {
    static const char source[] =
        "kernel void pick(read_only image2d_t from, sampler_t how, global uint *to) {\n"
        "    to[0] = read_imageui(from, how, (int2)(299, 199)).x;\n"
        "}\n";
    struct recording recording = begin(false);
    uint32_t *pixels = make_words(200 * 300, 3), wanted = pixels[200 * 300 - 1] + 7;
    cls_view view = cls_view_of(pixels, CLS_UINT32, CLS_SHAPE(200, 300));
    cls_image *image;
    cls_sampler *sampler;
    cls_array *picked = zeros(recording, 1), *sum;
    OK(cls_program_build(recording.session, source, NULL, &recording.program));
    OK(cls_image_upload(recording.session, 2, &view, NULL, &image));
    OK(cls_sampler_create(recording.session, NULL, &sampler));
    OK(cls_kernel_run(
        kernel_named(recording.program, "pick"), singly(1),
        CLS_ARGS(cls_arg_image(image), cls_arg_sampler(sampler), cls_arg_array(picked))));
    OK(cls_op_run(recording.session, "add", CLS_ARGS(cls_arg_array(picked), cls_arg_uint(7)), NULL,
                  &sum));
    OK(cls_job_keep(sum, "sum", NULL));
    OK(cls_job_keep_image(image, "image", NULL));
    cls_job *job = submit(recording, NULL);
    OK(cls_job_wait(job, CLS_FOREVER));
    check_output(job, "sum", &wanted, 1);
    uint32_t *back = make_words(200 * 300, 0);
    view.data = back;
    OK(cls_job_read(job, "image", &view));
    assert_memory_equal(back, pixels, sizeof *back * 200 * 300);
    free(back);
    discard(job);
    free(pixels);
}

static void test_a_kept_array_brings_its_fields_and_outlasts_a_recording(void **state) {
    const cls_connect_options *named = CLS_OPTIONS(cls_connect_options, .name = "for a job");
    const cls_field halves[] = {{"low", CLS_UINT16, 0, 2}, {"high", CLS_UINT16, 2, 2}};
    uint32_t *words = make_words(SMALL, 5);
    cls_view view = cls_view_of(words, CLS_RECORD(4), CLS_SHAPE(SMALL));
    struct recording recording = {0};
    cls_session *keeper;
    cls_array *array;
    OK(cls_connect(named, &keeper));
    OK(cls_array_upload(keeper, &view, &array));
    OK(cls_array_set_fields(array, halves, 2));
    OK(cls_array_keep(array, "pairs"));
    cls_disconnect(keeper);

    OK(cls_job_begin(named, &recording.session));
    cls_session_abort(recording.session);
    cls_disconnect(recording.session);

    size_t count;
    OK(cls_job_begin(named, &recording.session));
    OK(cls_array_recall(recording.session, "pairs", &array));
    assert_string_equal(cls_array_fields(array, &count)[1].name, "high");
    OK(cls_job_keep(array, "pairs", NULL));
    cls_job *job = submit(recording, NULL);
    OK(cls_session_end(named));
    OK(cls_job_wait(job, CLS_FOREVER));
    view.data = make_words(SMALL, 0);
    OK(cls_job_read(job, "pairs", &view));
    assert_memory_equal(view.data, words, SMALL * sizeof *words);
    discard(job);
    free(view.data);
    free(words);
}

RUN_TESTS(TEST(test_a_kept_array_brings_its_fields_and_outlasts_a_recording),
          TEST(test_steps_run_in_order_and_outputs_are_snapshots),
          TEST(test_transfers_of_every_size_overlap), TEST(test_finish_frees_the_memory_of_a_write),
          TEST(test_refusals_leave_the_recording_usable),
          TEST(test_a_failed_job_has_its_text_and_no_outputs),
          TEST(test_waiting_listing_and_cancelling), TEST(test_operations_and_images))
