/* Work on many queues, through the C library; see queues.h. */
#include "common/os/clock.h"
#include "queues.h"

#include <clserve.h>

static void check(cls_status status) {
    if (status) {
        fprintf(stderr, "%s\n", cls_error());
        exit(1);
    }
}

static void work(cls_session *session, cls_kernel *follow, struct pattern pattern,
                 uint32_t *values) {
    size_t count = pattern.queues + 1;
    cls_queue **queues = calloc(count, sizeof(cls_queue *));
    cls_event **events = calloc(count, sizeof(cls_event *)), *end;
    cls_array *array;
    check(cls_array_create(session, CLS_UINT32, 1, &count, NULL, &array));
    check(cls_event_create(session, &events[0]));
    for (uint32_t i = 1; i < count; i++) {
        uint32_t from = pattern_source(pattern, i);
        check(cls_queue_create(session, NULL, &queues[i]));
        check(cls_enqueue_kernel(
            follow, CLS_RANGE(1),
            CLS_ARGS(cls_arg_array(array), cls_arg_uint(i), cls_arg_uint(from)),
            CLS_OPTIONS(cls_order, .queue = queues[i], .after = &events[from], .after_count = 1),
            &events[i]));
    }
    size_t awaited = pattern.is_chain ? 1 : pattern.queues;
    check(cls_enqueue_marker(
        session, CLS_OPTIONS(cls_order, .after = events + count - awaited, .after_count = awaited),
        &end));
    check(cls_event_signal(events[0], 0));
    check(cls_event_wait(end, CLS_FOREVER));
    cls_view view = cls_view_of(values, CLS_UINT32, 1, &count);
    check(cls_array_read(array, &view));
    for (size_t i = 0; i < count; i++) {
        cls_event_destroy(events[i]);
        cls_queue_destroy(queues[i]);
    }
    cls_event_destroy(end);
    cls_array_destroy(array);
    free(queues);
    free(events);
}

int main(int argc, char **argv) {
    struct pattern pattern = pattern_parse(argc, argv);
    cls_session *session;
    cls_program *program;
    cls_kernel *follow;
    check(cls_connect(NULL, &session));
    check(cls_program_build(session, FOLLOW_SOURCE, NULL, &program));
    check(cls_kernel_create(program, "follow", &follow));
    uint32_t *values = calloc(pattern.queues + 1, sizeof *values);
    work(session, follow, (struct pattern){.queues = 1}, values); /* a first launch may compile */
    uint64_t start = clock_now();
    work(session, follow, pattern, values);
    int status = pattern_report(pattern, values, clock_now() - start);
    free(values);
    cls_disconnect(session);
    return status;
}
