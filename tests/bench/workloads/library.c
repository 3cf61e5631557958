/* workload-library ARRAYS BYTES LAUNCHES REPEATS: uploads, launches on and downloads each of the
 * arrays. It checks the results, and prints the seconds of the first and the last repeat. */
#include "common/os/clock.h"

#include <clserve.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(cls_status status) {
    if (status) {
        fprintf(stderr, "%s\n", cls_error());
        exit(1);
    }
}

/* Values that do not compress, so that all of them travel. */
static uint32_t value_at(size_t index) {
    uint64_t mixed = (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return (uint32_t)((mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93) >> 32);
}

static void work(cls_session *session, cls_kernel *bump, uint32_t *data, size_t arrays,
                 size_t count, size_t launches) {
    cls_array **made = calloc(arrays, sizeof(cls_array *));
    for (size_t i = 0; i < arrays; i++) {
        cls_view view = cls_view_of(data + i * count, CLS_UINT32, 1, &count);
        check(cls_array_create(session, CLS_UINT32, 1, &count,
                               CLS_OPTIONS(cls_array_options, .flags = CLS_ARRAY_NO_WAIT),
                               &made[i]));
        check(cls_array_write(made[i], &view));
        for (size_t j = 0; j < launches; j++)
            check(cls_enqueue_kernel(bump, CLS_RANGE(1), CLS_ARGS(cls_arg_array(made[i])), NULL,
                                     NULL));
    }
    for (size_t i = 0; i < arrays; i++) {
        cls_view view = cls_view_of(data + i * count, CLS_UINT32, 1, &count);
        check(cls_array_read(made[i], &view));
        cls_array_destroy(made[i]);
    }
    free(made);
}

int main(int argc, char **argv) {
    if (argc != 5)
        return 2;
    size_t arrays = strtoul(argv[1], NULL, 10), count = strtoul(argv[2], NULL, 10) / 4;
    size_t launches = strtoul(argv[3], NULL, 10), repeats = strtoul(argv[4], NULL, 10), wrong = 0;
    cls_session *session;
    cls_program *program;
    cls_kernel *bump;
    check(cls_connect(NULL, &session));
    check(
        cls_program_build(session, "kernel void bump(global uint *a) { a[0]++; }", NULL, &program));
    check(cls_kernel_create(program, "bump", &bump));
    check(cls_finish(session, NULL)); /* a remote build does not wait */
    uint32_t *data = calloc(arrays * count, 4);
    for (size_t i = 0; i < arrays * count; i++)
        data[i] = value_at(i);
    double first = 0, last = 0;
    for (size_t i = 0; i < repeats; i++) {
        uint64_t start = clock_now();
        work(session, bump, data, arrays, count, launches);
        last = (double)(clock_now() - start) / 1e9;
        first = i ? first : last;
    }
    for (size_t i = 0; i < arrays * count; i++)
        wrong += data[i] != (uint32_t)(value_at(i) + (i % count ? 0 : launches * repeats));
    printf("%f %f\n", first, last);
    fflush(stdout);
    getchar(); /* while the caller looks at the worker */
    free(data);
    cls_disconnect(session);
    return wrong != 0;
}
