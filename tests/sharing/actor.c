/* Plays one of the many clients of a shared daemon: sharing-actor ROLE [NUMBER]. It prints "ready"
 * once it is set up, and exits with 1 and a message on any failure or wrong value. SESSION names
 * its session, which it takes over if TAKE_OVER is set. */
#include "common/os/clock.h"

#include <clserve.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT 4096

static const char source[] =
    "kernel void add(global uint *a, uint k) { a[get_global_id(0)] += k; }\n"
    "kernel void work(global uint *a, uint n) {\n"
    "  uint x = a[get_global_id(0) % 4096];\n"
    "  for (uint i = 0; i < n; i++) x = x * x + i;\n"
    "  if (x == 12345) a[0] = x;\n"
    "}\n"
    "kernel void spin(global volatile uint *a, ulong n) { while (n-- && !a[0]); }\n"
    "kernel void crash(global uint *a, ulong n) { a[n] = 1; }\n";

static cls_session *session;
static cls_program *program;
static cls_array *small;

static void check(cls_status status) {
    if (!status)
        return;
    fprintf(stderr, "%s: %s\n", cls_status_name(status), cls_error());
    cls_disconnect(session);
    exit(1);
}

static void expect(const uint32_t *values, size_t count, uint32_t step, uint32_t added) {
    for (size_t i = 0; i < count; i++) {
        if (values[i] != (uint32_t)i * step + added) {
            fprintf(stderr, "wrong value %u at %zu\n", values[i], i);
            exit(1);
        }
    }
}

static cls_kernel *kernel_called(const char *name) {
    cls_kernel *kernel;
    check(cls_kernel_create(program, name, &kernel));
    return kernel;
}

static void say(const char *word) {
    puts(word);
    fflush(stdout);
}

/* The test closes stdin, or writes to it, to say "go on". */
static bool told(int milliseconds) {
    return poll(&(struct pollfd){.events = POLLIN}, 1, milliseconds) > 0;
}

static void add_and_check(cls_kernel *add, uint32_t k) {
    uint32_t values[COUNT] = {0};
    cls_view view = cls_view_of(values, CLS_UINT32, CLS_SHAPE(COUNT));
    for (uint32_t i = 0; i < COUNT; i++)
        values[i] = i;
    check(cls_array_write(small, &view));
    check(cls_kernel_run(add, CLS_RANGE(COUNT), CLS_ARGS(cls_arg_array(small), cls_arg_uint(k))));
    check(cls_array_read(small, &view));
    expect(values, COUNT, 1, k);
}

static void once(size_t k) {
    add_and_check(kernel_called("add"), (uint32_t)k);
    say("right");
}

static void bystander(size_t unused) {
    cls_kernel *add = kernel_called("add");
    uint64_t worst = 0;
    uint32_t checks = 0;
    add_and_check(add, 0);
    for (say("ready"); !told(10); checks++) {
        uint64_t start = clock_now();
        add_and_check(add, checks);
        worst = clock_now() - start > worst ? clock_now() - start : worst;
    }
    printf("%u %.1f\n", checks, (double)worst / 1e6);
}

/* Keeps two equal kernels queued, and prints the time at which each one completes. */
static void load(size_t rounds) {
    cls_kernel *work = kernel_called("work");
    const cls_device *device = cls_session_device(session);
    cls_range range =
        CLS_RANGE(device->compute_units * (strcmp(device->type, "cpu") ? 16384 : 256));
    cls_event *events[2] = {NULL, NULL};
    check(cls_kernel_run(work, range, CLS_ARGS(cls_arg_array(small), cls_arg_uint(1))));
    say("ready");
    getchar();
    for (size_t i = 0; !told(0); i = !i) {
        if (events[i]) {
            check(cls_event_wait(events[i], CLS_FOREVER));
            printf("%.6f\n", (double)clock_now() / 1e9);
        }
        cls_event_destroy(events[i]);
        check(cls_enqueue_kernel(work, range, CLS_ARGS(cls_arg_array(small), cls_arg_uint(rounds)),
                                 NULL, &events[i]));
    }
}

static void hold(size_t mebibytes) {
    cls_array *array;
    check(cls_array_create(session, CLS_UINT8, CLS_SHAPE(mebibytes << 20),
                           CLS_OPTIONS(cls_array_options, .flags = CLS_ARRAY_WAIT), &array));
    say("ready");
    told(-1);
    once(1);
}

static void share(size_t mebibytes) {
    cls_shared *shared;
    check(cls_shared_create(session, mebibytes << 20, &shared));
}

/* A write from shared memory waits, and that memory is destroyed, until it is told to go on. */
static void share_later(size_t unused) {
    const size_t count = 1 << 18;
    cls_shared *source_memory, *target;
    cls_array *array;
    cls_event *gate;
    check(cls_shared_create(session, 4 * count, &source_memory));
    check(cls_shared_create(session, 4 * count, &target));
    check(cls_array_create(session, CLS_UINT32, CLS_SHAPE(count), NULL, &array));
    check(cls_event_create(session, &gate));
    uint32_t *values = cls_shared_data(source_memory);
    for (uint32_t i = 0; i < count; i++)
        values[i] = 5 * i;
    cls_view view = cls_view_of(values, CLS_UINT32, CLS_SHAPE(count));
    check(cls_enqueue_write(array, 0, &view,
                            CLS_OPTIONS(cls_order, .after = &gate, .after_count = 1), NULL));
    cls_shared_destroy(source_memory);
    say("ready");
    told(-1);
    check(cls_event_signal(gate, CLS_OK));
    view = cls_view_of(cls_shared_data(target), CLS_UINT32, CLS_SHAPE(count));
    check(cls_array_read(array, &view));
    expect(cls_shared_data(target), count, 5, 0);
    say("right");
}

/* Ends by itself after tens of seconds. */
static void spin(size_t unused) {
    cls_kernel *kernel = kernel_called("spin");
    uint64_t rounds = strcmp(cls_session_device(session)->type, "cpu") ? 100000000 : 100000000000;
    cls_event *event;
    check(cls_kernel_run(kernel, CLS_RANGE(1), CLS_ARGS(cls_arg_array(small), cls_arg_uint(1))));
    check(cls_enqueue_kernel(kernel, CLS_RANGE(1),
                             CLS_ARGS(cls_arg_array(small), cls_arg_uint(rounds)), NULL, &event));
    check(cls_session_ping(session));
    say("ready");
    check(cls_event_wait(event, CLS_FOREVER));
}

static void crash(size_t unused) {
    check(cls_kernel_run(kernel_called("crash"), CLS_RANGE(1),
                         CLS_ARGS(cls_arg_array(small), cls_arg_uint(UINT64_C(1) << 42))));
}

/* Goes up, through 100 launches and down, until told to stop. A launch that is lost or runs twice
 * changes the result. */
static void pump(size_t mebibytes) {
    size_t count = mebibytes << 18;
    uint32_t *values = calloc(count, 4), round = 0;
    cls_view view = cls_view_of(values, CLS_UINT32, CLS_SHAPE(count));
    cls_kernel *add = kernel_called("add");
    cls_array *array;
    check(cls_array_create(session, CLS_UINT32, CLS_SHAPE(count), NULL, &array));
    say("ready");
    do {
        round++;
        for (size_t i = 0; i < count; i++)
            values[i] = (uint32_t)i * round;
        check(cls_array_write(array, &view));
        for (uint32_t k = 1; k <= 100; k++)
            check(cls_enqueue_kernel(add, CLS_RANGE(COUNT),
                                     CLS_ARGS(cls_arg_array(array), cls_arg_uint(k)), NULL, NULL));
        memset(values, 0, 4 * count);
        check(cls_array_read(array, &view));
        expect(values, COUNT, round, 5050);
        expect(values + COUNT, count - COUNT, round, COUNT * round);
    } while (!told(0));
    free(values);
    say("right");
}

/* Leaves with work queued: some that can finish, and a write that waits for an event of its own. */
static void leave(size_t k) {
    static const uint32_t one = 1;
    cls_view view = cls_view_of(&one, CLS_UINT32, 0, NULL);
    cls_array *half_written;
    cls_event *never;
    check(cls_array_create(session, CLS_UINT32, CLS_SHAPE(2), NULL, &half_written));
    check(cls_array_keep(small, "small"));
    check(cls_array_keep(half_written, "half"));
    check(cls_program_keep(program, "program"));
    check(cls_event_create(session, &never));
    check(cls_enqueue_write(half_written, 0, &view,
                            CLS_OPTIONS(cls_order, .after = &never, .after_count = 1), NULL));
    check(cls_enqueue_kernel(kernel_called("add"), CLS_RANGE(COUNT),
                             CLS_ARGS(cls_arg_array(small), cls_arg_uint(k)), NULL, NULL));
}

static void come_back(size_t k) {
    uint32_t values[COUNT] = {0};
    cls_view view = cls_view_of(values, CLS_UINT32, CLS_SHAPE(COUNT));
    cls_array *half_written;
    check(cls_array_recall(session, "small", &small));
    check(cls_program_recall(session, "program", &program));
    check(cls_kernel_run(kernel_called("add"), CLS_RANGE(COUNT),
                         CLS_ARGS(cls_arg_array(small), cls_arg_uint(1))));
    check(cls_array_read(small, &view));
    expect(values, COUNT, 0, (uint32_t)k + 1);
    check(cls_array_recall(session, "half", &half_written));
    view.shape[0] = 2;
    say(cls_status_name(cls_array_read(half_written, &view)));
    check(cls_forget(session, "half"));
    say(cls_status_name(cls_array_recall(session, "half", &half_written)));
    say(cls_status_name(cls_array_recall(session, "program", &half_written)));
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*play)(size_t number);
    } roles[] = {{"once", once},
                 {"bystander", bystander},
                 {"load", load},
                 {"hold", hold},
                 {"share", share},
                 {"spin", spin},
                 {"crash", crash},
                 {"pump", pump},
                 {"leave", leave},
                 {"come-back", come_back},
                 {"share-later", share_later}};
    for (size_t i = 0; argc > 1 && i < sizeof roles / sizeof *roles; i++) {
        if (strcmp(argv[1], roles[i].name) != 0)
            continue;
        check(cls_connect(CLS_OPTIONS(cls_connect_options, .name = getenv("SESSION"),
                                      .flags = getenv("TAKE_OVER") ? CLS_CONNECT_TAKE_OVER : 0),
                          &session));
        check(cls_program_build(session, source, NULL, &program));
        check(cls_array_create(session, CLS_UINT32, CLS_SHAPE(COUNT), NULL, &small));
        roles[i].play(argc > 2 ? strtoul(argv[2], NULL, 10) : 0);
        cls_disconnect(session);
        return 0;
    }
    return 2;
}
