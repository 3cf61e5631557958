/* libclserve: typed arrays and OpenCL kernels on a clserve daemon's devices.
 *
 * Errors.    A call that can fail returns CLS_OK, which is zero, or a code. cls_error() then has a
 *            sentence for that thread. Results come through pointers, which are NULL on failure.
 * Threads.   Any call may be made from any thread. A handle must not be used while or after it is
 *            destroyed. A session that a child inherits across fork() fails with an error.
 * Lifetimes. Handles belong to their session, and cls_disconnect frees those that remain. A handle
 *            may be destroyed while work that uses it is queued. Every destructor accepts NULL.
 * Options.   A pointer to options may be NULL for the defaults. Otherwise zero the struct and set
 *            its `size`, which CLS_OPTIONS does, so that later releases can add members. A member
 * or flag that this release does not know is refused with CLS_E_UNSUPPORTED.
 *
 * The library never exits or changes how signals are handled. It prints only what ssh says and,
 * without `on_notice`, that it waits for a link. */
#ifndef CLSERVE_H
#define CLSERVE_H

#include <clserve/arrays.h>
#include <clserve/check.h>
#include <clserve/images.h>
#include <clserve/jobs.h>
#include <clserve/kernels.h>
#include <clserve/ops.h>
#include <clserve/queues.h>
#include <clserve/records.h>
#include <clserve/session.h>
#include <clserve/sharing.h>
#include <clserve/views.h>

#endif
