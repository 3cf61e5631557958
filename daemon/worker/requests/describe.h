/* Describes kernels. These block, and run without the session's lock, on the builder's queue. */
#pragma once

#include "program.h"

/* Makes a kernel's `signature` reply. The types of a `raw` one are not resolved. */
cls_status describe_kernel(struct program *program, cl_kernel kernel, const char *name, bool raw,
                           struct kept_message **signature, struct error *error);
/* Makes a copy of `built` that has the signatures of its kernels, but for those that cannot be
 * described and those that would not fit in a frame. */
struct kept_message *describe_program(struct program *program, struct msg_built built, bool raw);

/* The stamp of a reply that has none yet. */
struct digest describe_stamp(enum op op, const void *reply);
/* Fails if the client expects another stamp. `what` is the thing that has changed. */
cls_status describe_check_stamp(struct bytes stamp, struct bytes expected, const char *what,
                                struct error *error);
