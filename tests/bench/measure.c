/* Times the rows of the table on one side, and checks every result. */
#include "bench.h"
#include "common/os/clock.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BULK_REPEATS 7
#define PIPELINE_DEPTH 10 /* times plan->repeats */

_Noreturn void give_up(const char *format, ...) {
    va_list args;
    va_start(args, format);
    fputs("clserve-bench: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    _exit(1);
}

double seconds_now(void) {
    return (double)clock_now() / 1e9;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double quantile(double *samples, size_t count, double fraction) {
    qsort(samples, count, sizeof *samples, compare);
    return samples[(size_t)(fraction * (double)(count - 1))];
}

void *host_memory(size_t bytes) {
    void *memory = malloc(bytes);
    if (!memory)
        give_up("out of memory");
    return memset(memory, 1, bytes);
}

static void expect_all(const uint32_t *values, uint32_t expected) {
    for (size_t i = 0; i < SMALL_COUNT; i++)
        if (values[i] != expected)
            give_up("wrong result: element %zu is %u, not %u", i, values[i], expected);
}

/* The small array holds 1 at the start. */
static void measure_launches(const struct side *side, size_t repeats, double *value) {
    double *samples = host_memory(2 * repeats * sizeof *samples);
    uint32_t in[SMALL_COUNT], out[SMALL_COUNT];
    /* In each loop, the first half warms up. */
    for (size_t i = 0; i < 2 * repeats; i++) {
        double start = seconds_now();
        side->launch(true);
        samples[i] = (seconds_now() - start) * 1e6;
    }
    value[ROW_LAUNCH] = quantile(samples + repeats, repeats, 0.5);
    value[ROW_LAUNCH_P99] = quantile(samples + repeats, repeats, 0.99);

    double begin = seconds_now();
    for (size_t i = 0; i < PIPELINE_DEPTH * repeats; i++)
        side->launch(false);
    side->finish();
    value[ROW_PIPELINED] = (double)(PIPELINE_DEPTH * repeats) / (seconds_now() - begin) / 1e3;
    side->read(false, out, sizeof out);
    expect_all(out, (uint32_t)(1 + (2 + PIPELINE_DEPTH) * repeats));

    for (uint32_t i = 0; i < 2 * repeats; i++) {
        for (size_t j = 0; j < SMALL_COUNT; j++)
            in[j] = i;
        double start = seconds_now();
        side->write(false, in, sizeof in);
        side->launch(false);
        side->read(false, out, sizeof out);
        samples[i] = (seconds_now() - start) * 1e6;
        expect_all(out, i + 1);
    }
    value[ROW_SMALL_JOB] = quantile(samples + repeats, repeats, 0.5);
    free(samples);
}

static void measure_bulk(const struct side *side, uint64_t *from, uint64_t *to, size_t bytes,
                         double *up, double *down) {
    double ups[BULK_REPEATS], downs[BULK_REPEATS];
    for (size_t round = 0; round < BULK_REPEATS; round++) {
        uint64_t seed = clock_now();
        for (size_t i = 0; i < bytes / sizeof *from; i++)
            from[i] = (seed + i) * UINT64_C(0x9e3779b97f4a7c15);
        double start = seconds_now();
        side->write(true, from, bytes);
        side->finish();
        double middle = seconds_now();
        side->read(true, to, bytes);
        downs[round] = (double)bytes / (seconds_now() - middle) / 1e9;
        ups[round] = (double)bytes / (middle - start) / 1e9;
        if (memcmp(from, to, bytes) != 0)
            give_up("wrong result: %zu bytes came back changed", bytes);
    }
    *up = quantile(ups, BULK_REPEATS, 0.5);
    *down = quantile(downs, BULK_REPEATS, 0.5);
}

void measure_side(const struct side *side, const char *where, const struct plan *plan,
                  struct figures *figures) {
    double *value = figures->value;
    uint32_t first[SMALL_COUNT];
    double start = seconds_now();
    side->open(where, plan, figures->device, sizeof figures->device);
    side->launch(false);
    side->read(false, first, sizeof first);
    value[ROW_FIRST_RESULT] = (seconds_now() - start) * 1e3;
    expect_all(first, 1);

    size_t bytes = plan->bulk_bytes;
    side->create_large(bytes);
    measure_bulk(side, host_memory(bytes), host_memory(bytes), bytes, &value[ROW_UPLOAD],
                 &value[ROW_DOWNLOAD]);
    if (!plan->remote)
        measure_bulk(side, side->create_pinned(bytes), side->create_pinned(bytes), bytes,
                     &value[ROW_PINNED_UPLOAD], &value[ROW_PINNED_DOWNLOAD]);
    /* Last, when the daemon has finished starting its next spare. */
    measure_launches(side, plan->repeats, value);
}
