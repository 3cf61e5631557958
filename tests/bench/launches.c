/* The client that instructions.py measures. Its pings bracket COUNT launches that are each waited
 * for, and then COUNT that are not. */
#include <clserve.h>
#include <stdio.h>
#include <stdlib.h>

static cls_session *session;
static cls_kernel *kernel;
static cls_array *array;

static void check(cls_status status) {
    if (status) {
        fprintf(stderr, "%s\n", cls_error());
        exit(1);
    }
}

static void launch(size_t count, int waits) {
    cls_arg args[] = {cls_arg_array(array), cls_arg_int(1)};
    for (size_t i = 0; i < count; i++)
        check(waits ? cls_kernel_run(kernel, CLS_RANGE(1), args, 2)
                    : cls_enqueue_kernel(kernel, CLS_RANGE(1), args, 2, NULL, NULL));
    check(cls_finish(session, NULL));
    check(cls_session_ping(session));
}

int main(int argc, char **argv) {
    size_t count = argc == 2 ? strtoul(argv[1], NULL, 10) : 1;
    cls_program *program;
    check(cls_connect(NULL, &session));
    check(cls_program_build(session, "kernel void add(global int *a, int k) { *a += k; }", NULL,
                            &program));
    check(cls_kernel_create(program, "add", &kernel));
    check(cls_array_create(session, CLS_INT32, CLS_SHAPE(1), NULL, &array));
    launch(10, 1);
    launch(count, 1);
    launch(count, 0);
    puts(cls_session_device(session)->name);
    cls_disconnect(session);
    return 0;
}
