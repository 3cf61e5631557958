/* Views and deferred work, through every call that takes an array. */
#include "support.h"

/* [[0, 1, 2], [3, 4, 5]] */
static cls_array *make_matrix(void) {
    cls_view values = cls_view_of((uint32_t[]){0, 1, 2, 3, 4, 5}, CLS_UINT32, CLS_SHAPE(2, 3));
    cls_array *matrix;
    OK(cls_array_upload(session, &values, &matrix));
    return matrix;
}

static void holds_flat(cls_array *array, const uint32_t *expected) {
    uint32_t got[16];
    cls_view flat = words_view(got, cls_array_count(array));
    OK(cls_array_read_at(array, 0, &flat));
    assert_memory_equal(got, expected, cls_array_count(array) * sizeof *got);
}
#define HAS(array, ...) holds_flat(array, (uint32_t[]){__VA_ARGS__})

static void views_see_the_same_elements(void **state) {
    cls_array *matrix = make_matrix(), *turned, *backwards, *flat, *spread, *none;
    OK(cls_array_transpose(matrix, NULL, &turned));
    OK(cls_array_slice(matrix, 1, 2, 2, -2, &backwards));
    OK(cls_array_reshape(matrix, CLS_SHAPE(6), &flat));
    OK(cls_array_broadcast(backwards, CLS_SHAPE(2, 2, 2), &spread));
    cls_array_destroy(matrix);
    HAS(turned, 0, 3, 1, 4, 2, 5);
    HAS(backwards, 2, 0, 5, 3);
    HAS(spread, 2, 0, 5, 3, 2, 0, 5, 3);
    assert_int_equal(cls_array_strides(backwards)[1], -8);
    assert_int_equal(cls_array_offset(backwards), 8);
    FAILS(cls_array_reshape(turned, CLS_SHAPE(6), &none), CLS_E_UNSUPPORTED, "only as a copy");
    FAILS(cls_array_slice(flat, 0, 4, 2, 2, &none), CLS_E_INDEX, "not along axis 0");
    FAILS(cls_array_view(flat, CLS_UINT64, CLS_SHAPE(3), NULL, 4, &none), CLS_E_INVALID, "outside");
    FAILS(cls_enqueue_assign(spread, backwards, NULL, NULL), CLS_E_INVALID, "elements repeat");
    FAILS(cls_enqueue_assign(flat, turned, NULL, NULL), CLS_E_TYPE, "cannot assign uint32 [3x2]");
}

static void transfers_fills_and_copies_reach_a_strided_view(void **state) {
    cls_array *matrix = make_matrix(), *turned, *row;
    cls_view two = words_view((uint32_t[]){70, 80}, 2), nine = words_view((uint32_t[]){9}, 1);
    uint64_t before, after;
    OK(cls_array_transpose(matrix, NULL, &turned));
    OK(cls_array_slice(matrix, 0, 1, 1, 1, &row));
    OK(cls_array_version(matrix, &before));
    OK(cls_array_write_at(turned, 1, &two));
    HAS(matrix, 0, 80, 2, 70, 4, 5);
    OK(cls_enqueue_fill(turned, 3, 2, &nine, NULL, NULL));
    HAS(matrix, 0, 80, 9, 70, 9, 5);
    OK(cls_enqueue_copy(turned, 0, row, 1, 2, NULL, NULL));
    HAS(matrix, 9, 80, 9, 5, 9, 5);
    FAILS(cls_enqueue_copy(row, 0, matrix, 2, 2, NULL, NULL), CLS_E_INVALID, "overlap");
    OK(cls_array_version(matrix, &after));
    assert_true(after > before);
}

static void deferred_work_sees_its_inputs_as_they_were(void **state) {
    cls_array *matrix = make_matrix(), *doubled;
    cls_view nine = words_view((uint32_t[]){9}, 1);
    OK(cls_enqueue_op(session, "add", CLS_ARGS(cls_arg_array(matrix), cls_arg_array(matrix)), NULL,
                      &doubled, NULL, NULL));
    OK(cls_enqueue_fill(matrix, 0, 6, &nine, NULL, NULL));
    HAS(doubled, 0, 2, 4, 6, 8, 10);
}

static void indices_read_and_write(void **state) {
    cls_array *matrix = make_matrix(), *indices, *taken, *one;
    OK(cls_enqueue_positions(session, CLS_SHAPE(1, 4), &indices, NULL, NULL));
    OK(cls_enqueue_take(matrix, indices, 1, CLS_INDEX_WRAP, &taken, NULL, NULL));
    OK(cls_enqueue_constant(session, CLS_UINT32, 0, NULL, &(uint32_t){10}, &one, NULL, NULL));
    OK(cls_enqueue_put(matrix, indices, one, 1, CLS_INDEX_CLIP, "add", NULL, NULL));
    HAS(matrix, 10, 11, 22, 13, 14, 25);
    HAS(taken, 0, 1, 2, 0, 3, 4, 5, 3);
    OK(cls_enqueue_put(matrix, indices, taken, 1, CLS_INDEX_DROP, "assign", NULL, NULL));
    HAS(matrix, 0, 1, 2, 3, 4, 5);
    cls_event *event;
    OK(cls_enqueue_take(matrix, indices, 1, CLS_INDEX_RAISE, &taken, NULL, &event));
    FAILS(cls_event_wait(event, CLS_FOREVER), CLS_E_INDEX, "index 3", "size 3");
}

static void dropping_spares_what_begins_in_time(void **state) {
    for (int grace = 0; grace <= 1000; grace += 1000) {
        cls_array *matrix = make_matrix(), *row;
        cls_event *gate, *assigned;
        OK(cls_array_slice(matrix, 0, 1, 1, 1, &row));
        OK(cls_event_create(session, &gate));
        OK(cls_enqueue_assign(row, make_array(3, 0), ORDER(NULL, gate), &assigned));
        OK(cls_session_drop_work(session, grace));
        OK(cls_event_signal(gate, 0));
        OK(cls_finish(session, NULL));
        if (grace)
            HAS(matrix, 0, 1, 2, 0, 0, 0);
        else
            FAILS(cls_event_wait(assigned, 0), CLS_E_CANCELLED, "dropped");
    }
}

/* It makes a queue, after which nothing is deferred, so it comes last. */
static void a_views_requests_keep_their_order_behind_an_event(void **state) {
    cls_array *matrix = make_matrix(), *turned, *before;
    cls_event *gate, *written;
    OK(cls_enqueue_op(session, "positive", CLS_ARGS(cls_arg_array(matrix)), NULL, &before, NULL,
                      NULL));
    cls_queue *queue = make_queue(CLS_QUEUE_UNORDERED);
    cls_view values = words_view((uint32_t[]){6, 7, 8, 9, 10, 11}, 6);
    OK(cls_array_transpose(matrix, NULL, &turned));
    OK(cls_event_create(session, &gate));
    OK(cls_enqueue_write(turned, 0, &values, ORDER(queue, gate), &written));
    HAS(matrix, 0, 1, 2, 3, 4, 5);
    OK(cls_event_signal(gate, 0));
    OK(cls_event_wait(written, CLS_FOREVER));
    HAS(matrix, 6, 8, 10, 7, 9, 11);
    HAS(before, 0, 1, 2, 3, 4, 5);
}

RUN_TESTS(TEST(views_see_the_same_elements), TEST(transfers_fills_and_copies_reach_a_strided_view),
          TEST(deferred_work_sees_its_inputs_as_they_were), TEST(indices_read_and_write),
          TEST(dropping_spares_what_begins_in_time),
          TEST(a_views_requests_keep_their_order_behind_an_event))
