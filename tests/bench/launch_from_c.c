/* The C side of python_calls.py: prints the device, then the nanoseconds of each launch and wait.
 */
#include <clserve.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void check(cls_status status) {
    if (status) {
        fprintf(stderr, "%s\n", cls_error());
        exit(1);
    }
}

static long long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(int argc, char **argv) {
    size_t count = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
    long long *samples = count ? calloc(count, sizeof *samples) : NULL;
    if (!samples) {
        fprintf(stderr, "usage: %s SOURCE COUNT\n", argv[0]);
        return 2;
    }
    cls_session *session;
    cls_program *program;
    cls_kernel *kernel;
    cls_array *array;
    check(cls_connect(NULL, &session));
    check(cls_program_build(session, argv[1], NULL, &program));
    check(cls_kernel_create(program, "add", &kernel));
    check(cls_array_create(session, CLS_UINT32, CLS_SHAPE(1024), NULL, &array));
    for (size_t i = 0; i < count; i++) {
        long long start = nanoseconds();
        check(cls_kernel_run(kernel, CLS_RANGE(1024),
                             CLS_ARGS(cls_arg_array(array), cls_arg_int(1))));
        samples[i] = nanoseconds() - start;
    }
    puts(cls_session_device(session)->name);
    for (size_t i = 0; i < count; i++)
        printf("%lld\n", samples[i]);
    free(samples);
    cls_disconnect(session);
    return 0;
}
