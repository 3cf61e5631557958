/* The benchmark's work through libclserve. `where` is a URL, or NULL for the default. */
#include "bench.h"

#include <clserve.h>
#include <stdio.h>

static cls_session *session;
static cls_kernel *kernel;
static cls_array *arrays[2];

static void check(cls_status status) {
    if (status)
        give_up("%s", cls_error());
}

static void open_side(const char *where, const struct plan *plan, char *device, size_t room) {
    cls_program *program;
    check(cls_connect(CLS_OPTIONS(cls_connect_options, .url = where), &session));
    snprintf(device, room, "%s", cls_session_device(session)->name);
    check(cls_program_build(session, KERNEL_SOURCE, NULL, &program));
    check(cls_kernel_create(program, "bump", &kernel));
    check(cls_array_create(session, CLS_UINT32, CLS_SHAPE(SMALL_COUNT), NULL, &arrays[0]));
}

static void create_large(size_t bytes) {
    check(cls_array_create(session, CLS_UINT32, CLS_SHAPE(bytes / 4), NULL, &arrays[1]));
}

static void launch(bool wait) {
    cls_arg arg = cls_arg_array(arrays[0]);
    check(wait ? cls_kernel_run(kernel, CLS_RANGE(SMALL_COUNT), &arg, 1)
               : cls_enqueue_kernel(kernel, CLS_RANGE(SMALL_COUNT), &arg, 1, NULL, NULL));
}

static void finish(void) {
    check(cls_finish(session, NULL));
}

static void write_array(bool large, const void *host, size_t bytes) {
    cls_view view = cls_view_of(host, CLS_UINT32, CLS_SHAPE(bytes / 4));
    check(cls_array_write(arrays[large], &view));
}

static void read_array(bool large, void *host, size_t bytes) {
    cls_view view = cls_view_of(host, CLS_UINT32, CLS_SHAPE(bytes / 4));
    check(cls_array_read(arrays[large], &view));
}

static void *create_pinned(size_t bytes) {
    cls_shared *shared;
    check(cls_shared_create(session, bytes, &shared));
    return cls_shared_data(shared);
}

const struct side clserve_side = {open_side,   create_large, launch,       finish,
                                  write_array, read_array,   create_pinned};
