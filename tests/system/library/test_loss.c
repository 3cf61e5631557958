/* The daemon or the link dies in mid-work. Whoever runs this cuts it after the line "working". */
#include "support.h"

#include <stdio.h>

static void every_wait_fails_once_the_daemon_is_lost(void **state) {
    uint32_t *words = make_words(MEDIUM, 0);
    cls_view view = words_view(words, MEDIUM);
    cls_array *array = make_array(MEDIUM, 1);
    cls_event *read;
    OK(cls_enqueue_kernel(kernel_named(program, "spin"), singly(1),
                          CLS_ARGS(cls_arg_array(array), cls_arg_uint(endless_turns(session))),
                          NULL, NULL));
    OK(cls_enqueue_read(array, 0, &view, NULL, &read));
    OK(cls_session_ping(session));
    puts("working");
    fflush(stdout);
    cls_status status = cls_event_wait(read, CLS_FOREVER);
    assert_true(status == CLS_E_DISCONNECTED || status == CLS_E_CRASHED);
    printf("%s: %s\n", cls_status_name(status), cls_error());
    assert_int_equal(cls_array_read(array, &view), status);
    assert_int_equal(cls_array_write(array, &view), status);
    assert_int_equal(cls_finish(session, NULL), status);
    assert_int_equal(cls_event_progress(read), 0);
    free(words);
}

RUN_TESTS(TEST(every_wait_fails_once_the_daemon_is_lost))
