/* Arrays that pass 32 bits, and arrays that together pass the device. Each test runs alone. */
#include "support.h"

#include <stdio.h>

/* Row i starts at word i of one random sequence, so no two rows are alike and the upload needs
 * little memory. */
static void five_gibibytes_come_back(void **state) {
    enum { ROWS = 5120, WIDTH = 1 << 18 };
    static const uint32_t *rows[ROWS];
    uint32_t *words = make_words(WIDTH + ROWS, 1), *back = make_words((size_t)ROWS * WIDTH, 0);
    for (size_t i = 0; i < ROWS; i++)
        rows[i] = words + i;
    cls_view from = cls_view_rows(rows, CLS_UINT32, CLS_SHAPE(ROWS, WIDTH)),
             to = cls_view_of(back, CLS_UINT32, CLS_SHAPE(ROWS, WIDTH));
    cls_array *array;
    OK(cls_array_upload(session, &from, &array));
    OK(cls_array_read(array, &to));
    for (size_t i = 0; i < ROWS; i++)
        assert_true(!memcmp(back + i * WIDTH, rows[i], WIDTH * sizeof *back));
    cls_view last = words_view(back, 1);
    OK(cls_array_read_at(array, (size_t)ROWS * WIDTH - 1, &last));
    assert_int_equal(back[0], rows[ROWS - 1][WIDTH - 1]);
    free(words);
    free(back);
}

static void arrays_that_together_pass_the_device_are_refused(void **state) {
    const size_t bytes = cls_session_device(session)->memory / 5 / MIB * MIB + MIB;
    uint32_t *words = make_words(SMALL, 2);
    cls_array *kept = make_array(SMALL, 2), *array, *last = NULL;
    cls_status status;
    bool is_local = strstr("ring unix", cls_session_transport(session));
    cls_array_options *options =
        CLS_OPTIONS(cls_array_options, .flags = is_local ? 0 : CLS_ARRAY_WAIT);
    for (int i = 0; !(status = cls_array_create(session, CLS_RAW, 1, &bytes, options, &array));
         i++) {
        assert_true(i < 4);
        last = array;
    }
    char asked[32];
    snprintf(asked, sizeof asked, "%zu bytes", bytes);
    FAILS(status, CLS_E_MEMORY, asked, "available");
    HOLDS(kept, words);
    cls_array_destroy(last);
    OK(cls_array_create(session, CLS_RAW, 1, &bytes, options, &array));
    free(words);
}

RUN_TESTS(TEST(five_gibibytes_come_back), TEST(arrays_that_together_pass_the_device_are_refused))
