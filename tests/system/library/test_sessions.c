/* How sessions begin and end: crashes, timeouts, aborts and forks. The shared session is the
 * bystander, whose results must stay right. */
#include "support.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

struct victim {
    cls_session *session;
    cls_program *program;
    cls_kernel *spin;
    cls_array *array;
};

/* Leaves `spin` compiled, so that a later launch of it is running at once. */
static cls_status victim_open(struct victim *victim, double timeout) {
    cls_status status;
    (void)((status = cls_connect(CLS_OPTIONS(cls_connect_options, .timeout = timeout),
                                 &victim->session)) ||
           (status = build_kernels(victim->session, &victim->program)) ||
           (status = cls_kernel_create(victim->program, "spin", &victim->spin)) ||
           (status = cls_array_create(victim->session, CLS_UINT32, CLS_SHAPE(MEDIUM), NULL,
                                      &victim->array)) ||
           (status = cls_kernel_run(victim->spin, singly(1),
                                    CLS_ARGS(cls_arg_array(victim->array), cls_arg_int(1)))));
    return status;
}

static cls_event *start_spinning(struct victim *victim) {
    cls_event *event;
    OK(cls_enqueue_kernel(
        victim->spin, singly(1),
        CLS_ARGS(cls_arg_array(victim->array), cls_arg_uint(endless_turns(victim->session))), NULL,
        &event));
    return event;
}

static void check_bystander(void) {
    uint32_t *wanted = make_words(SMALL, 1);
    cls_array *array = make_array(SMALL, 1);
    for (size_t i = 0; i < SMALL; i++)
        wanted[i] = wanted[i] * 4 + 5;
    OK(cls_kernel_run(kernel_named(program, "stir"), singly(SMALL),
                      CLS_ARGS(cls_arg_array(array), cls_arg_array(array), cls_arg_int(5))));
    HOLDS(array, wanted);
    free(wanted);
}

static void the_session_is_on_the_chosen_device_and_transport(void **state) {
    cls_devices *devices;
    OK(cls_devices_list(NULL, &devices));
    const cls_device *chosen = cls_devices_chosen(devices);
    assert_string_equal(chosen->name, cls_session_device(session)->name);
    assert_ptr_equal(cls_devices_get(devices, chosen->index), chosen);
    assert_null(cls_devices_get(devices, cls_devices_count(devices)));
    cls_devices_destroy(devices);
    const char *transport = getenv("EXPECTED_TRANSPORT");
    if (transport)
        assert_string_equal(cls_session_transport(session), transport);
    cls_session *none;
    FAILS(cls_connect(CLS_OPTIONS(cls_connect_options, .device = "abacus"), &none), CLS_E_NO_DEVICE,
          "abacus");
    assert_null(none);
}

static void a_write_far_out_of_bounds_ends_only_its_session(void **state) {
    struct victim victim;
    OK(victim_open(&victim, 0));
    FAILS(cls_kernel_run(kernel_named(victim.program, "stray"), singly(1),
                         CLS_ARGS(cls_arg_array(victim.array), cls_arg_uint(UINT64_C(1) << 44))),
          CLS_E_CRASHED, "stray", "out of bounds");
    uint32_t word;
    cls_view view = words_view(&word, 1);
    FAILS(cls_array_read_at(victim.array, 0, &view), CLS_E_CRASHED, "stray");
    cls_disconnect(victim.session);
    check_bystander();
}

static void an_endless_kernel_runs_into_the_timeout(void **state) {
    struct victim victim;
    /* The timeout also covers the setting up, which a busy machine can make slow. */
    for (int doublings = 0; victim_open(&victim, 0.5 * (1 << doublings)); doublings++) {
        cls_disconnect(victim.session);
        assert_true(doublings < 5);
    }
    cls_event *event = start_spinning(&victim);
    for (int i = 0; i < 3; i++)
        cls_event_destroy(start_spinning(&victim));
    check_bystander();
    FAILS(cls_finish(victim.session, NULL), CLS_E_TIMEOUT, "spin", "endless loop");
    assert_true(cls_event_is_done(event));
    FAILS(cls_session_ping(victim.session), CLS_E_TIMEOUT, "ended the session");
    cls_disconnect(victim.session);
}

static void control_is_answered_while_a_kernel_and_an_upload_wait(void **state) {
    struct victim victim;
    uint32_t *words = make_words(MEDIUM, 2);
    cls_view view = words_view(words, MEDIUM);
    OK(victim_open(&victim, 0));
    cls_event *spinning = start_spinning(&victim), *written;
    OK(cls_enqueue_write(victim.array, 0, &view, NULL, &written));
    FAILS(cls_event_wait(spinning, 0.1), CLS_E_TIMEOUT, "unfinished");
    for (int i = 0; i < 10; i++)
        OK(cls_session_ping(victim.session));
    assert_false(cls_event_is_done(spinning));
    cls_disconnect(victim.session);
    free(words);
}

static void *wait_for(void *event) {
    return cls_event_wait(event, CLS_FOREVER) == CLS_E_CANCELLED ? event : NULL;
}

static void count_cancelled(cls_event *event, cls_status status, void *count) {
    *(int *)count += status == CLS_E_CANCELLED;
}

static void an_abort_wakes_every_waiter(void **state) {
    struct victim victim;
    pthread_t threads[4];
    int callbacks = 0;
    OK(victim_open(&victim, 0));
    cls_event *event = start_spinning(&victim);
    OK(cls_event_notify(event, count_cancelled, &callbacks));
    for (size_t i = 0; i < LENGTH(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, wait_for, event), 0);
    assert_int_equal(cls_event_wait(event, 0.05), CLS_E_TIMEOUT);
    cls_session_abort(victim.session);
    for (size_t i = 0; i < LENGTH(threads); i++) {
        void *cancelled;
        pthread_join(threads[i], &cancelled);
        assert_non_null(cancelled);
    }
    FAILS(cls_finish(victim.session, NULL), CLS_E_CANCELLED, "its own program");
    cls_disconnect(victim.session);
    assert_int_equal(callbacks, 1);
}

/* Under a sanitizer, any use of the memory after the disconnect is reported. */
static void a_disconnect_in_mid_transfer_lets_go_of_the_memory(void **state) {
    for (int reading = 0; reading < 2; reading++) {
        cls_session *other;
        cls_array *array;
        cls_event *event;
        uint32_t *words = make_words(LARGE, 0);
        cls_view view = words_view(words, LARGE);
        OK(cls_connect(NULL, &other));
        OK(cls_array_create(other, CLS_UINT32, CLS_SHAPE(LARGE), NULL, &array));
        OK((reading ? cls_enqueue_read : cls_enqueue_write)(array, 0, &view, NULL, &event));
        while (!cls_event_progress(event) && !cls_event_is_done(event))
            usleep(100);
        cls_disconnect(other);
        free(words);
    }
    check_bystander();
}

static bool child_behaves(cls_array *array) {
    uint32_t word = 0;
    cls_view view = words_view(&word, 1);
    if (cls_array_read_at(array, 0, &view) != CLS_E_INVALID || !strstr(cls_error(), "fork"))
        return false;
    cls_array_destroy(array);
    cls_disconnect(session);
    return !cls_connect(NULL, &session) && !cls_session_ping(session);
}

static void a_child_is_refused_and_leaves_the_parent_whole(void **state) {
    uint32_t *words = make_words(SMALL, 3);
    cls_array *array = make_array(SMALL, 3);
    pid_t child = fork();
    if (!child)
        _exit(!child_behaves(array));
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    HOLDS(array, words);
    free(words);
}

static void handles_of_another_session_are_refused(void **state) {
    cls_session *other;
    cls_array *array;
    cls_event *event;
    OK(cls_connect(NULL, &other));
    OK(cls_array_create(other, CLS_FLOAT32, CLS_SHAPE(1), NULL, &array));
    OK(cls_event_create(other, &event));
    FAILS(cls_kernel_run(kernel_named(program, "scale"), singly(1),
                         CLS_ARGS(cls_arg_array(array), cls_arg_int(2))),
          CLS_E_INVALID, "another session");
    FAILS(cls_enqueue_marker(session, ORDER(NULL, event), NULL), CLS_E_INVALID, "another session");
    cls_disconnect(other);
}

static void options_of_other_releases_are_honoured_or_refused(void **state) {
    struct {
        cls_queue_options known;
        uint64_t later;
    } newer = {{.size = sizeof newer}};
    cls_queue_options older = {.size = offsetof(cls_queue_options, flags), .flags = UINT64_MAX};
    cls_queue *queue;
    cls_array *array;
    cls_session *other;
    OK(cls_queue_create(session, &older, &queue));
    OK(cls_queue_create(session, &newer.known, &queue));
    newer.later = 1;
    FAILS(cls_queue_create(session, &newer.known, &queue), CLS_E_UNSUPPORTED, "newer");
    FAILS(cls_queue_create(session, CLS_OPTIONS(cls_queue_options, .flags = 5), &queue),
          CLS_E_UNSUPPORTED, "flags 0x4");
    FAILS(cls_array_create(session, CLS_BOOL, 0, NULL, CLS_OPTIONS(cls_array_options, .flags = 4),
                           &array),
          CLS_E_UNSUPPORTED, "flags 0x4");
    FAILS(cls_connect(CLS_OPTIONS(cls_connect_options, .flags = UINT64_C(1) << 63), &other),
          CLS_E_UNSUPPORTED, "flags 0x8000000000000000");
}

RUN_TESTS(TEST(the_session_is_on_the_chosen_device_and_transport),
          TEST(a_write_far_out_of_bounds_ends_only_its_session),
          TEST(an_endless_kernel_runs_into_the_timeout),
          TEST(control_is_answered_while_a_kernel_and_an_upload_wait),
          TEST(an_abort_wakes_every_waiter),
          TEST(a_disconnect_in_mid_transfer_lets_go_of_the_memory),
          TEST(a_child_is_refused_and_leaves_the_parent_whole),
          TEST(handles_of_another_session_are_refused),
          TEST(options_of_other_releases_are_honoured_or_refused))
