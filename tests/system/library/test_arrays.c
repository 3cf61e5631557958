/* Arrays of every dtype and layout go to the device and come back. */
#include "support.h"

static void round_trip(const cls_view *from, const cls_view *to) {
    cls_array *array;
    OK(cls_array_upload(session, from, &array));
    assert_int_equal(cls_array_dtype(array), from->dtype);
    assert_int_equal(cls_array_ndim(array), from->ndim);
    assert_memory_equal(cls_array_shape(array), from->shape, from->ndim * sizeof(size_t));
    OK(cls_array_read(array, to));
    cls_array_destroy(array);
}

static void every_dtype_comes_back_bit_for_bit(void **state) {
    /* Extremes, -0 and signalling NaNs with payloads, for every width. */
    const uint64_t bits[] = {0,
                             UINT64_MAX,
                             INT64_MAX,
                             0x8000000000000000,
                             0x7ff0000000001234,
                             0x7f80123480000000,
                             0x7c017fff80000100,
                             0x7fffffff00000001};
    const char *names[] = {"bool",    "int8",    "int16",     "int32",      "int64",   "uint8",
                           "uint16",  "uint32",  "uint64",    "float16",    "float32", "float64",
                           "record8", "record2", "complex64", "complex128", "raw"};
    for (size_t i = 0; i < LENGTH(names); i++) {
        uint64_t back[LENGTH(bits)] = {1};
        cls_dtype dtype = cls_dtype_parse(names[i]);
        assert_string_equal(cls_dtype_name(dtype), names[i]);
        size_t count = sizeof bits / cls_dtype_size(dtype);
        cls_view from = cls_view_of(bits, dtype, 1, &count),
                 to = cls_view_of(back, dtype, 1, &count);
        round_trip(&from, &to);
        assert_memory_equal(back, bits, sizeof bits);
    }
}

static void separate_rows_are_doubled_in_place(void **state) {
    float first[] = {1, 2, 3}, second[] = {4, 5, 6}, third[] = {7, 8, 9};
    float *rows[] = {first, second, third};
    cls_view view = cls_view_rows(rows, CLS_FLOAT32, CLS_SHAPE(3, 3));
    cls_array *array;
    OK(cls_array_upload(session, &view, &array));
    OK(cls_kernel_run(kernel_named(program, "scale"), CLS_RANGE(3, 3),
                      CLS_ARGS(cls_arg_array(array), cls_arg_int(2))));
    OK(cls_array_read(array, &view));
    for (int i = 0; i < 9; i++)
        assert_true(rows[i / 3][i % 3] == 2.0F * (float)(i + 1));
}

static void shapes_of_zero_to_eight_dimensions_are_kept(void **state) {
    const size_t shapes[][1 + CLS_MAX_DIMS] = {
        {0},          {1, 0},          {2, 3, 0},          {2, 5, 4000},
        {3, 2, 3, 4}, {4, 2, 3, 4, 5}, {5, 2, 3, 4, 5, 6}, {8, 2, 1, 2, 3, 2, 1, 2, 3}};
    uint32_t *words = make_words(20001, 1);
    for (size_t i = 0; i < LENGTH(shapes); i++) {
        uint32_t *back = make_words(20001, 0);
        size_t count = 1;
        for (size_t axis = 0; axis < shapes[i][0]; axis++)
            count *= shapes[i][1 + axis];
        cls_view from = cls_view_of(words, CLS_UINT32, shapes[i][0], shapes[i] + 1), to = from;
        to.data = back;
        round_trip(&from, &to);
        assert_memory_equal(back, words, count * sizeof *words);
        assert_int_equal(back[count], 0);
        free(back);
    }
    free(words);
}

/* Element [y, x] of the view is memory[start + y * down + x * across]. */
static void check_strides(size_t height, size_t width, size_t start, ptrdiff_t down,
                          ptrdiff_t across) {
    size_t room = 3 * height * width;
    uint32_t *memory = make_words(room, 2), *dense = make_words(height * width, 0);
    uint32_t *back = make_words(room, 0), *wanted = make_words(room, 0);
    for (size_t y = 0; y < height; y++)
        for (size_t x = 0; x < width; x++) {
            ptrdiff_t at = (ptrdiff_t)start + (ptrdiff_t)y * down + (ptrdiff_t)x * across;
            wanted[at] = dense[y * width + x] = memory[at];
        }
    cls_view view = cls_view_strided(memory + start, CLS_UINT32, CLS_SHAPE(height, width),
                                     (ptrdiff_t[]){4 * down, 4 * across});
    cls_array *array;
    OK(cls_array_upload(session, &view, &array));
    HOLDS(array, dense);
    view.data = back + start;
    OK(cls_array_read(array, &view));
    assert_true(!memcmp(back, wanted, room * sizeof *back));
    cls_array_destroy(array);
    free(memory);
    free(dense);
    free(back);
    free(wanted);
}

static void column_major_reversed_and_stepped_views_keep_their_indices(void **state) {
    const ptrdiff_t sizes[][2] = {{3, 4}, {701, 1003}};
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        ptrdiff_t height = sizes[i][0], width = sizes[i][1];
        check_strides(height, width, 0, 1, height);
        check_strides(height, width, height * width - 1, -width, -1);
        check_strides(height, width, 1, 3 * width, 2);
        check_strides(height, width, (height - 1) * 2 * width, -2 * width, 1);
    }
}

static void records_that_straddle_chunks_stay_whole(void **state) {
    const size_t count = 100003, words = 9;
    uint32_t *memory = make_words(count * words, 3), *back = make_words(count * words, 0);
    cls_view reversed = cls_view_strided(memory + (count - 1) * words, CLS_RECORD(36), 1, &count,
                                         (ptrdiff_t[]){-36}),
             dense = cls_view_of(back, CLS_RECORD(36), 1, &count);
    round_trip(&reversed, &dense);
    for (size_t i = 0; i < count; i++)
        assert_memory_equal(back + i * words, memory + (count - 1 - i) * words, 36);
    free(memory);
    free(back);
}

static void ragged_rows_become_values_and_offsets(void **state) {
    uint32_t *rows[50], *back[50];
    size_t lengths[50];
    for (size_t i = 0; i < 50; i++) {
        rows[i] = make_words(lengths[i] = i, i + 1);
        back[i] = make_words(i, 0);
    }
    cls_array *values, *offsets;
    OK(cls_ragged_upload(session, CLS_UINT32, rows, lengths, 50, &values, &offsets));
    assert_int_equal(cls_array_count(values), 1225);
    int64_t starts[51];
    cls_view view = cls_view_of(starts, CLS_INT64, CLS_SHAPE(51));
    OK(cls_array_read(offsets, &view));
    OK(cls_ragged_read(values, CLS_UINT32, back, lengths, 50));
    assert_int_not_equal(cls_ragged_read(values, CLS_UINT32, back, lengths, 49), CLS_OK);
    for (size_t i = 0; i < 50; i++) {
        assert_int_equal(starts[i + 1], i * (i + 1) / 2);
        assert_memory_equal(back[i], rows[i], (i + 1) * sizeof **rows);
        free(rows[i]);
        free(back[i]);
    }
}

static void sizes_around_every_threshold_come_back(void **state) {
    const size_t edges[] = {65536, 262144, MIB, 2 * MIB, 4 * MIB, 16 * MIB, 32 * MIB};
    uint32_t *words = make_words(9 * MIB, 4);
    for (size_t i = 0; i < 3 * LENGTH(edges); i++) {
        size_t bytes = edges[i / 3] + i % 3 - 1;
        char *back = (char *)make_words(bytes / 4 + 1, 0);
        cls_view from = cls_view_of(words, CLS_UINT8, 1, &bytes),
                 to = cls_view_of(back, CLS_UINT8, 1, &bytes);
        round_trip(&from, &to);
        assert_true(!memcmp(back, words, bytes) && !back[bytes]);
        free(back);
    }
    free(words);
}

static void a_new_array_is_zeros_where_an_old_one_was(void **state) {
    uint32_t *zeros = make_words(MEDIUM, 0);
    for (int i = 0; i < 8; i++) {
        size_t count = i % 2 ? SMALL : MEDIUM;
        cls_array *array;
        cls_array_destroy(make_array(count, 5));
        OK(cls_array_create(session, CLS_UINT32, 1, &count,
                            CLS_OPTIONS(cls_array_options, .flags = i & 2 ? CLS_ARRAY_NO_WAIT : 0),
                            &array));
        HOLDS(array, zeros);
        cls_array_destroy(array);
    }
    free(zeros);
}

static void parts_are_written_and_read_by_element(void **state) {
    uint32_t *wanted = make_words(2 * MEDIUM, 6), *part = make_words(MEDIUM, 7);
    cls_array *array = make_array(2 * MEDIUM, 6);
    const size_t parts[][2] = {{0, 1}, {7, SMALL}, {12345, MEDIUM}, {2 * MEDIUM - 3, 3}, {9, 0}};
    for (size_t i = 0; i < LENGTH(parts); i++) {
        cls_view view = words_view(part, parts[i][1]);
        OK(cls_array_write_at(array, parts[i][0], &view));
        memcpy(wanted + parts[i][0], part, parts[i][1] * sizeof *part);
    }
    HOLDS(array, wanted);
    cls_view view = words_view(part, MEDIUM);
    OK(cls_array_read_at(array, 5, &view));
    assert_memory_equal(part, wanted + 5, MEDIUM * sizeof *part);
    FAILS(cls_array_read_at(array, MEDIUM + 1, &view), CLS_E_INVALID, "300002", "600002");
    FAILS(cls_array_write_at(array, SIZE_MAX / 4 + 1, &view), CLS_E_INVALID, "do not fit");
    HOLDS(array, wanted);
    free(wanted);
    free(part);
}

static void patterns_of_any_length_fill_a_range(void **state) {
    const size_t lengths[] = {1, 2, 3, 32, 33, 16384};
    uint32_t *wanted = make_words(MEDIUM, 8), *pattern = make_words(16385, 9);
    cls_array *array = make_array(MEDIUM, 8);
    for (size_t i = 0; i < LENGTH(lengths); i++) {
        size_t first = 1 + i, count = 13 * lengths[i];
        cls_view view = words_view(pattern, lengths[i]);
        OK(cls_enqueue_fill(array, first, count, &view, NULL, NULL));
        for (size_t at = 0; at < count; at++)
            wanted[first + at] = pattern[at % lengths[i]];
        HOLDS(array, wanted);
    }
    cls_view three = words_view(pattern, 3), huge = words_view(pattern, 16385);
    FAILS(cls_enqueue_fill(array, 0, 4, &three, NULL, NULL), CLS_E_INVALID, "divide");
    FAILS(cls_enqueue_fill(array, 0, 16385, &huge, NULL, NULL), CLS_E_INVALID, "65536");
    free(wanted);
    free(pattern);
}

static void copies_stay_on_the_device(void **state) {
    uint32_t *wanted = make_words(SMALL, 10), *source = make_words(SMALL, 11);
    cls_array *to = make_array(SMALL, 10), *from = make_array(SMALL, 11), *floats;
    OK(cls_enqueue_copy(to, 3, from, 50, 20, NULL, NULL));
    OK(cls_enqueue_copy(to, 20, to, 0, 20, NULL, NULL));
    memcpy(wanted + 3, source + 50, 20 * sizeof *wanted);
    memcpy(wanted + 20, wanted, 20 * sizeof *wanted);
    OK(cls_array_create(session, CLS_FLOAT32, CLS_SHAPE(SMALL), NULL, &floats));
    FAILS(cls_enqueue_copy(to, 19, to, 0, 20, NULL, NULL), CLS_E_INVALID, "overlap");
    FAILS(cls_enqueue_copy(to, 0, from, 90, 20, NULL, NULL), CLS_E_INVALID, "do not fit");
    FAILS(cls_enqueue_copy(to, 0, floats, 0, 1, NULL, NULL), CLS_E_TYPE, "float32", "uint32");
    HOLDS(to, wanted);
    free(wanted);
    free(source);
}

static void shared_memory_moves_from_any_offset(void **state) {
    uint32_t *words = make_words(MEDIUM, 12);
    cls_shared *shared;
    OK(cls_shared_create(session, 3 * MEDIUM * sizeof *words, &shared));
    uint32_t *memory = cls_shared_data(shared);
    assert_int_equal((uintptr_t)memory % 4096, 0);
    assert_int_equal(memory[3 * MEDIUM - 1], 0);
    memcpy(memory + 1, words, MEDIUM * sizeof *words);
    cls_view from = words_view(memory + 1, MEDIUM), to = words_view(memory + 2 * MEDIUM, MEDIUM);
    cls_array *array;
    OK(cls_array_upload(session, &from, &array));
    memset(memory, 0, 2 * MEDIUM * sizeof *words);
    OK(cls_array_read(array, &to));
    assert_memory_equal(to.data, words, MEDIUM * sizeof *words);
    cls_shared_destroy(shared);
    HOLDS(array, words);
    free(words);
}

static void views_and_shapes_that_do_not_fit_are_refused(void **state) {
    float host[12];
    cls_array *array, *none;
    OK(cls_array_create(session, CLS_FLOAT32, CLS_SHAPE(3, 4), NULL, &array));
    cls_view turned = cls_view_of(host, CLS_FLOAT32, CLS_SHAPE(4, 3)),
             whole = cls_view_of(host, CLS_INT32, CLS_SHAPE(3, 4)),
             nowhere = cls_view_of(NULL, CLS_FLOAT32, CLS_SHAPE(3, 4));
    FAILS(cls_array_read(array, &turned), CLS_E_TYPE, "float32 [3x4]", "float32 [4x3]");
    FAILS(cls_array_write(array, &whole), CLS_E_TYPE, "float32 [3x4]", "int32 [3x4]");
    FAILS(cls_array_write(array, &nowhere), CLS_E_INVALID, "no memory");
    cls_view by_element = cls_view_strided(host, CLS_FLOAT32, CLS_SHAPE(3, 4), (ptrdiff_t[]){1, 3});
    FAILS(cls_array_write(array, &by_element), CLS_E_INVALID, "dimension 0 is 1", "in bytes");
    FAILS(cls_ragged_read(array, CLS_FLOAT32, (float *[]){host}, (size_t[]){5}, 1), CLS_E_TYPE,
          "add up to 5", "12 values");
    FAILS(cls_array_write(NULL, &whole), CLS_E_INVALID, "NULL");
    FAILS(cls_array_create(session, CLS_INT8, CLS_SHAPE((size_t)1 << 32, (size_t)1 << 32), NULL,
                           &none),
          CLS_E_INVALID, "overflows");
    FAILS(cls_array_create(session, CLS_INT8, CLS_SHAPE(1, 1, 1, 1, 1, 1, 1, 1, 1), NULL, &none),
          CLS_E_LIMIT, "8 dimensions");
    FAILS(cls_array_create(session, 99, CLS_SHAPE(1), NULL, &none), CLS_E_INVALID, "dtype");
    assert_null(none);
}

static void an_allocation_past_the_device_is_refused_and_harms_nothing(void **state) {
    uint32_t *words = make_words(SMALL, 13);
    cls_array *kept = make_array(SMALL, 13), *none;
    FAILS(cls_array_create(session, CLS_UINT8, CLS_SHAPE((size_t)1 << 46), NULL, &none),
          CLS_E_MEMORY, "70368744177664 bytes");
    HOLDS(kept, words);
    free(words);
}

RUN_TESTS(TEST(every_dtype_comes_back_bit_for_bit), TEST(separate_rows_are_doubled_in_place),
          TEST(shapes_of_zero_to_eight_dimensions_are_kept),
          TEST(column_major_reversed_and_stepped_views_keep_their_indices),
          TEST(records_that_straddle_chunks_stay_whole),
          TEST(ragged_rows_become_values_and_offsets), TEST(sizes_around_every_threshold_come_back),
          TEST(a_new_array_is_zeros_where_an_old_one_was),
          TEST(parts_are_written_and_read_by_element), TEST(patterns_of_any_length_fill_a_range),
          TEST(copies_stay_on_the_device), TEST(shared_memory_moves_from_any_offset),
          TEST(views_and_shapes_that_do_not_fit_are_refused),
          TEST(an_allocation_past_the_device_is_refused_and_harms_nothing))
