/* Creates programs and their kernels in the worker. */
#pragma once

#include "client/source/sources.h"
#include "handle.h"

struct source_options build_source_options(const cls_build_options *options);
/* Fills in the request's source, options and headers. They point into `sources` and `headers`. */
cls_status build_describe(struct sources *sources, struct msg_program *request,
                          struct buffer *headers);

struct build_input {
    const struct sources *sources; /* that the request has; may be NULL */
    struct handle *const *linked;  /* one for each of the request's `inputs` */
    bool raw;                      /* its kernels will be */
};

/* Completes the request with the handle's id and context, and waits unless the answer is
 * remembered. `log` gets the compiler's, after a failure too, with the user's names for the files.
 * The handle stays the caller's to destroy. */
cls_status build_send(struct handle *handle, struct msg_program request, struct build_input input,
                      struct buffer *log, struct kept_message **built);
/* Waits for the builds that have not waited, whatever their outcome. */
void builds_await(cls_session *session);
/* Has the queue's next work follow those builds, so that it can be timed without them. `event` may
 * be NULL. */
cls_status builds_mark(cls_session *session, cls_queue *queue, cls_event **event);
/* Creates a kernel of the program that `built` answered, and waits unless its signature is known.
 * The handle stays the caller's to destroy. */
cls_status build_open_kernel(struct handle *kernel, const struct handle *program,
                             const struct msg_built *built, const char *name, bool raw,
                             struct kept_message **signature);
/* The `facts` that have the program's binaries. */
cls_status build_get_binaries(const struct handle *program, struct kept_message **facts);
