/* Queues, wait lists, user events, callbacks, and what a failure poisons. */
#include "support.h"

#include <semaphore.h>
#include <unistd.h>

static cls_event *make_gate(void) {
    cls_event *gate;
    OK(cls_event_create(session, &gate));
    return gate;
}

static cls_event *fill(cls_array *array, uint32_t value, const cls_order *order) {
    cls_view pattern = words_view(&value, 1);
    cls_event *event;
    OK(cls_enqueue_fill(array, 0, cls_array_count(array), &pattern, order, &event));
    return event;
}

static cls_status read_first(cls_array *array, uint32_t *word) {
    cls_view view = words_view(word, 1);
    return cls_array_read_at(array, 0, &view);
}

static void a_wait_list_orders_work_across_queues(void **state) {
    cls_queue *first = make_queue(0), *second = make_queue(0);
    cls_array *from = make_array(1, 0), *to = make_array(1, 0);
    cls_event *gate = make_gate(), *filled = fill(from, 7, ORDER(first, gate)), *copied;
    OK(cls_enqueue_copy(to, 0, from, 0, 1, ORDER(second, filled), &copied));
    FAILS(cls_event_wait(copied, 0.05), CLS_E_TIMEOUT, "unfinished");
    assert_false(cls_event_is_done(filled));
    HOLDS(to, (uint32_t[]){0});
    OK(cls_event_signal(gate, 0));
    OK(cls_event_wait(copied, CLS_FOREVER));
    HOLDS(to, (uint32_t[]){7});
    FAILS(cls_event_signal(gate, 0), CLS_E_INVALID, "only once");
    FAILS(cls_event_signal(copied, 0), CLS_E_INVALID, "cls_event_create");
}

/* The write is held up behind a gate, so that the other queue would surely overtake it. */
static void no_queue_overtakes_a_blocking_write(void **state) {
    cls_queue *other = make_queue(0);
    for (ptrdiff_t step = 1; step <= 2; step++) {
        cls_array *array = make_array(4, 0), *unrelated = make_array(1, 0), *part;
        uint32_t written[] = {7, 7}, found = 0;
        cls_view from = words_view(written, 2), to = words_view(&found, 1);
        cls_event *gate = make_gate(), *read;
        OK(cls_array_slice(array, 0, 0, 2, step, &part));
        OK(cls_enqueue_barrier(session, ORDER(NULL, gate), NULL));
        OK(cls_array_write(part, &from));
        OK(cls_event_wait(fill(unrelated, 1, ON(other)), CLS_FOREVER));
        OK(cls_enqueue_read(array, 0, &to, ON(other), &read));
        assert_int_equal(cls_event_wait(read, 0.05), CLS_E_TIMEOUT);
        OK(cls_event_signal(gate, 0));
        OK(cls_event_wait(read, CLS_FOREVER));
        assert_int_equal(found, 7);
    }
}

static void a_long_wait_list_waits_for_its_last_event(void **state) {
    cls_event *gates[100], *marker;
    for (size_t i = 0; i < LENGTH(gates); i++)
        gates[i] = make_gate();
    OK(cls_enqueue_marker(session, CLS_OPTIONS(cls_order, .after = gates, .after_count = 100),
                          &marker));
    for (size_t i = 0; i < LENGTH(gates); i++) {
        OK(cls_session_ping(session));
        assert_false(cls_event_is_done(marker));
        OK(cls_event_signal(gates[i], 0));
    }
    OK(cls_event_wait(marker, CLS_FOREVER));
}

/* The bytes are those that the memory holds at the signal, and other queues flow meanwhile. */
static void a_write_waits_for_an_event_that_is_set_later(void **state) {
    const size_t counts[] = {SMALL, MEDIUM, LARGE};
    uint32_t *late = make_words(LARGE, 1);
    cls_queue *queue = make_queue(0);
    for (size_t i = 0; i < LENGTH(counts); i++) {
        uint32_t *words = make_words(counts[i], 0);
        cls_view view = words_view(words, counts[i]);
        cls_array *array = make_array(counts[i], 0);
        cls_event *gate = make_gate(), *written;
        OK(cls_enqueue_write(array, 0, &view, ORDER(queue, gate), &written));
        cls_array *other = make_array(MEDIUM, 1);
        HOLDS(other, late);
        assert_int_equal(cls_event_progress(written), 0);
        memcpy(words, late, counts[i] * sizeof *words);
        OK(cls_event_signal(gate, 0));
        OK(cls_event_wait(written, CLS_FOREVER));
        assert_int_equal(cls_event_progress(written), counts[i] * sizeof *words);
        HOLDS(array, late);
        cls_array_destroy(array);
        free(words);
    }
    free(late);
}

static void a_write_sees_what_an_earlier_read_put_in_its_memory(void **state) {
    for (size_t count = SMALL; count <= MEDIUM; count += MEDIUM - SMALL) {
        uint32_t *relay = make_words(count, 0), *wanted = make_words(count, 2);
        cls_view view = words_view(relay, count);
        cls_array *from = make_array(count, 2), *to = make_array(count, 0);
        OK(cls_enqueue_read(from, 0, &view, NULL, NULL));
        OK(cls_enqueue_write(to, 0, &view, NULL, NULL));
        HOLDS(to, wanted);
        free(relay);
        free(wanted);
    }
}

/* The library scatters a strided read itself, while the worker reads shared memory directly. */
static void a_write_from_shared_memory_sees_an_earlier_strided_read(void **state) {
    const size_t bytes = 65536;
    cls_shared *shared;
    OK(cls_shared_create(session, 64 * bytes, &shared));
    uint8_t *memory = cls_shared_data(shared), *last = memory + 64 * (bytes - 1), seen;
    cls_view stepped = cls_view_strided(memory, CLS_RAW, 1, &bytes, (ptrdiff_t[]){64}),
             tail = cls_view_of(last, CLS_UINT8, 0, NULL), result = tail;
    result.data = &seen;
    cls_array *from = make_array(bytes / 4, 0), *to;
    OK(cls_array_upload(session, &tail, &to));
    for (uint32_t i = 1; i <= 20; i++) {
        cls_event *gate = make_gate();
        fill(from, i << 24, ORDER(NULL, gate));
        OK(cls_enqueue_read(from, 0, &stepped, NULL, NULL));
        OK(cls_enqueue_write(to, 0, &tail, NULL, NULL));
        OK(cls_event_signal(gate, 0));
        OK(cls_array_read(to, &result));
        assert_int_equal(seen, i);
    }
}

static void transfers_finish_while_the_caller_does_nothing(void **state) {
    uint32_t *words = make_words(MEDIUM, 3), *back = make_words(MEDIUM, 0);
    cls_view from = words_view(words, MEDIUM), to = words_view(back, MEDIUM);
    cls_array *array = make_array(MEDIUM, 0);
    cls_event *read;
    OK(cls_enqueue_write(array, 0, &from, NULL, NULL));
    OK(cls_enqueue_read(array, 0, &to, NULL, &read));
    for (int naps = 0; cls_event_progress(read) < MEDIUM * sizeof *words; naps++) {
        assert_true(naps < 60000);
        usleep(1000);
    }
    OK(cls_event_wait(read, CLS_FOREVER));
    assert_memory_equal(back, words, MEDIUM * sizeof *words);
    free(words);
    free(back);
}

static void more_transfers_at_once_than_slots_all_finish(void **state) {
    enum { QUEUES = 24 };
    uint32_t *words = make_words(4 * MEDIUM + QUEUES, 4), *back[QUEUES];
    cls_event *gate = make_gate(), *reads[QUEUES];
    for (size_t i = 0; i < QUEUES; i++) {
        cls_queue *queue = make_queue(0);
        cls_array *array = make_array(4 * MEDIUM, 0);
        back[i] = make_words(4 * MEDIUM, 0);
        cls_view from = words_view(words + i, 4 * MEDIUM), to = words_view(back[i], 4 * MEDIUM);
        OK(cls_enqueue_write(array, 0, &from, ORDER(queue, gate), NULL));
        OK(cls_enqueue_read(array, 0, &to, ON(queue), &reads[i]));
        cls_array_destroy(array);
        cls_queue_destroy(queue);
    }
    OK(cls_event_signal(gate, 0));
    for (size_t i = 0; i < QUEUES; i++) {
        OK(cls_event_wait(reads[i], CLS_FOREVER));
        assert_true(!memcmp(back[i], words + i, 4 * MEDIUM * sizeof *words));
        free(back[i]);
    }
    free(words);
}

/* Far more requests than the worker's backlog holds follow an upload that it has yet to pull. */
static void a_flood_of_requests_does_not_starve_an_upload(void **state) {
    uint32_t *words = make_words(LARGE, 5);
    cls_view all = words_view(words, LARGE), pattern = words_view(words, 16384);
    cls_array *large = make_array(LARGE, 0), *small = make_array(16384, 0);
    OK(cls_enqueue_write(large, 0, &all, NULL, NULL));
    for (int i = 0; i < 2000; i++)
        OK(cls_enqueue_fill(small, 0, 16384, &pattern, NULL, NULL));
    OK(cls_finish(session, NULL));
    HOLDS(large, words);
    cls_array_destroy(large);
    free(words);
}

static void only_an_unordered_queue_lets_work_overtake(void **state) {
    for (uint64_t flags = 0; flags <= CLS_QUEUE_UNORDERED; flags += CLS_QUEUE_UNORDERED) {
        cls_queue *queue = make_queue(flags);
        cls_array *array = make_array(1, 0);
        cls_event *gate = make_gate();
        fill(array, 1, ORDER(queue, gate));
        cls_event *second = fill(array, 2, ON(queue));
        assert_int_equal(cls_event_wait(second, flags ? CLS_FOREVER : 0.05),
                         flags ? CLS_OK : CLS_E_TIMEOUT);
        OK(cls_event_signal(gate, 0));
        OK(cls_finish(session, queue));
        HOLDS(array, (uint32_t[]){flags ? 1 : 2});
    }
}

static void markers_wait_and_barriers_hold_back(void **state) {
    cls_queue *queue = make_queue(CLS_QUEUE_UNORDERED);
    cls_array *array = make_array(1, 0);
    cls_event *gate = make_gate(), *marker, *early;
    fill(array, 1, ORDER(queue, gate));
    OK(cls_enqueue_marker(session, ON(queue), &marker));
    cls_event *free_to_go = fill(array, 2, ON(queue));
    OK(cls_event_wait(free_to_go, CLS_FOREVER));
    OK(cls_enqueue_marker(session, ORDER(queue, free_to_go), &early));
    OK(cls_event_wait(early, CLS_FOREVER));
    OK(cls_enqueue_barrier(session, ON(queue), NULL));
    cls_event *held = fill(array, 3, ON(queue));
    assert_int_equal(cls_event_wait(held, 0.05), CLS_E_TIMEOUT);
    assert_false(cls_event_is_done(marker));
    OK(cls_event_signal(gate, 0));
    OK(cls_event_wait(marker, CLS_FOREVER));
    OK(cls_event_wait(held, CLS_FOREVER));
    HOLDS(array, (uint32_t[]){3});
}

static cls_event *failed_gate(void) {
    cls_event *gate = make_gate();
    OK(cls_event_signal(gate, -77));
    FAILS(cls_event_wait(gate, CLS_FOREVER), CLS_E_CANCELLED, "-77");
    assert_int_equal(cls_error_opencl(), -77);
    return gate;
}

static void a_failure_belongs_to_its_event_and_its_queue(void **state) {
    cls_queue *queue = make_queue(0);
    cls_event *failed = fill(make_array(1, 0), 1, ORDER(queue, failed_gate()));
    cls_event *later = fill(make_array(1, 0), 1, ON(queue));
    FAILS(cls_event_wait(failed, CLS_FOREVER), CLS_E_POISONED, "(event) failed", "-77");
    OK(cls_event_wait(later, CLS_FOREVER));
    OK(cls_finish(session, NULL));
    FAILS(cls_finish(session, queue), CLS_E_POISONED, "(fill) failed");
    OK(cls_finish(session, queue));
}

static void an_old_failure_is_not_forgotten(void **state) {
    cls_event *old = failed_gate();
    for (int i = 0; i < 5000; i++) {
        cls_event *gate = make_gate();
        OK(cls_event_signal(gate, -1));
        cls_event_destroy(gate);
    }
    FAILS(cls_event_wait(fill(make_array(1, 0), 1, ORDER(NULL, old)), CLS_FOREVER), CLS_E_POISONED,
          "did not complete");
}

static void poison_spreads_and_only_a_whole_overwrite_ends_it(void **state) {
    cls_kernel *stir = kernel_named(program, "stir");
    cls_array *first = make_array(2, 0), *second = make_array(2, 0), *third = make_array(2, 0),
              *input = make_array(2, 0);
    uint32_t word, words[] = {5, 6};
    cls_view one = words_view(words, 1), both = words_view(words, 2);
    OK(cls_enqueue_kernel(stir, singly(2),
                          CLS_ARGS(cls_arg_array(first), cls_arg_array(input), cls_arg_int(1)),
                          ORDER(NULL, failed_gate()), NULL));
    FAILS(read_first(first, &word), CLS_E_POISONED, "wholly overwritten", "-77");
    OK(read_first(input, &word));
    OK(cls_enqueue_copy(second, 0, first, 0, 1, NULL, NULL));
    FAILS(cls_kernel_run(stir, singly(2),
                         CLS_ARGS(cls_arg_array(third), cls_arg_array(second), cls_arg_int(1))),
          CLS_E_POISONED, "-77");
    FAILS(read_first(third, &word), CLS_E_POISONED, "-77");

    OK(cls_array_write_at(first, 0, &one));
    FAILS(read_first(first, &word), CLS_E_POISONED, "-77");
    OK(cls_array_write(first, &both));
    OK(cls_enqueue_copy(second, 0, first, 0, 2, NULL, NULL));
    fill(third, 9, NULL);
    HOLDS(second, words);
    HOLDS(third, ((uint32_t[]){9, 9}));
}

static void a_write_that_never_started_poisons_its_array(void **state) {
    uint32_t *words = make_words(MEDIUM, 6);
    cls_view view = words_view(words, MEDIUM);
    cls_array *array = make_array(MEDIUM, 0);
    cls_event *gate = make_gate(), *written;
    OK(cls_enqueue_write(array, 0, &view, ORDER(NULL, gate), &written));
    OK(cls_event_signal(gate, -5));
    FAILS(cls_event_wait(written, CLS_FOREVER), CLS_E_POISONED, "-5");
    FAILS(cls_array_read(array, &view), CLS_E_POISONED, "-5");
    OK(cls_array_write(array, &view));
    HOLDS(array, words);
    free(words);
}

static void an_allocation_that_fails_late_fails_its_uses(void **state) {
    uint32_t *words = make_words(MEDIUM, 0);
    cls_view view = words_view(words, MEDIUM);
    cls_array *array;
    cls_event *written;
    OK(cls_array_create(session, CLS_UINT32, CLS_SHAPE((size_t)1 << 44),
                        CLS_OPTIONS(cls_array_options, .flags = CLS_ARRAY_NO_WAIT), &array));
    OK(cls_enqueue_write(array, 0, &view, NULL, &written));
    FAILS(cls_event_wait(written, CLS_FOREVER), CLS_E_MEMORY, "(array) failed");
    FAILS(cls_array_read_at(array, 0, &view), CLS_E_MEMORY, "(array) failed");
    cls_array_destroy(array);
    free(words);
}

struct call {
    sem_t made;
    cls_status status, ping;
    int count;
};

static void note_call(cls_event *event, cls_status status, void *data) {
    struct call *call = data;
    call->status = status;
    call->ping = cls_session_ping(session);
    call->count += cls_event_is_done(event);
    sem_post(&call->made);
}

static void callbacks_come_once_and_may_use_the_library(void **state) {
    struct call calls[3] = {0};
    cls_event *gate = make_gate(), *bad = failed_gate();
    cls_event *events[] = {fill(make_array(1, 0), 1, ORDER(NULL, gate)), gate, bad};
    for (size_t i = 0; i < LENGTH(calls); i++) {
        sem_init(&calls[i].made, 0, 0);
        OK(cls_event_notify(events[i], note_call, &calls[i]));
    }
    cls_event_destroy(events[0]);
    sem_wait(&calls[2].made);
    assert_int_equal(sem_trywait(&calls[0].made), -1);
    OK(cls_event_signal(gate, 0));
    sem_wait(&calls[0].made);
    sem_wait(&calls[1].made);
    OK(cls_finish(session, NULL));
    for (size_t i = 0; i < LENGTH(calls); i++) {
        assert_int_equal(calls[i].status, events[i] == bad ? CLS_E_CANCELLED : CLS_OK);
        assert_int_equal(calls[i].ping, CLS_OK);
        assert_int_equal(calls[i].count, 1);
    }
}

static void a_timed_queue_gives_times_in_order(void **state) {
    uint32_t *words = make_words(MEDIUM, 7);
    cls_view view = words_view(words, MEDIUM);
    cls_queue *queue = make_queue(CLS_QUEUE_TIMED);
    cls_array *array = make_array(MEDIUM, 0);
    cls_event *events[3];
    OK(cls_finish(session, NULL));
    OK(cls_enqueue_write(array, 0, &view, ON(queue), &events[0]));
    OK(cls_enqueue_kernel(kernel_named(program, "spin"), singly(1),
                          CLS_ARGS(cls_arg_array(array), cls_arg_int(100000)), ON(queue),
                          &events[1]));
    OK(cls_enqueue_read(array, 0, &view, ON(queue), &events[2]));
    OK(cls_finish(session, queue));
    cls_times times = {0};
    for (size_t i = 0; i < LENGTH(events); i++) {
        uint64_t earlier = times.ended;
        OK(cls_event_times(events[i], &times));
        assert_true(times.queued <= times.started && times.started < times.ended);
        assert_true(earlier <= times.started);
    }
    cls_event *untimed = fill(array, 0, NULL);
    OK(cls_event_wait(untimed, CLS_FOREVER));
    FAILS(cls_event_times(untimed, &times), CLS_E_INVALID, "CLS_QUEUE_TIMED");
    free(words);
}

static void contexts_keep_their_objects_apart(void **state) {
    cls_context *context;
    cls_queue *queue;
    cls_array *array;
    uint32_t word = 0;
    cls_view view = words_view(&word, 1);
    OK(cls_context_create(session, &cls_session_device(session)->index, 1, &context));
    OK(cls_queue_create(session, CLS_OPTIONS(cls_queue_options, .context = context), &queue));
    OK(cls_array_create(session, CLS_UINT32, CLS_SHAPE(1),
                        CLS_OPTIONS(cls_array_options, .context = context), &array));
    FAILS(cls_array_read(array, &view), CLS_E_INVALID, "another context");
    fill(array, 8, ON(queue));
    OK(cls_enqueue_read(array, 0, &view, ON(queue), NULL));
    OK(cls_finish(session, queue));
    assert_int_equal(word, 8);
    cls_context_destroy(context);
    assert_int_not_equal(cls_context_create(session, (size_t[]){999}, 1, &context), CLS_OK);
}

RUN_TESTS(TEST(a_wait_list_orders_work_across_queues), TEST(no_queue_overtakes_a_blocking_write),
          TEST(a_long_wait_list_waits_for_its_last_event),
          TEST(a_write_waits_for_an_event_that_is_set_later),
          TEST(a_write_sees_what_an_earlier_read_put_in_its_memory),
          TEST(a_write_from_shared_memory_sees_an_earlier_strided_read),
          TEST(transfers_finish_while_the_caller_does_nothing),
          TEST(more_transfers_at_once_than_slots_all_finish),
          TEST(a_flood_of_requests_does_not_starve_an_upload),
          TEST(only_an_unordered_queue_lets_work_overtake),
          TEST(markers_wait_and_barriers_hold_back),
          TEST(a_failure_belongs_to_its_event_and_its_queue), TEST(an_old_failure_is_not_forgotten),
          TEST(poison_spreads_and_only_a_whole_overwrite_ends_it),
          TEST(a_write_that_never_started_poisons_its_array),
          TEST(an_allocation_that_fails_late_fails_its_uses),
          TEST(callbacks_come_once_and_may_use_the_library),
          TEST(a_timed_queue_gives_times_in_order), TEST(contexts_keep_their_objects_apart))
