/* Starts a worker's process, in an environment that shows it one driver and one user's cache. */
#pragma once

#include "worker.h"

/* Makes the worker's cache folder. Completes `setup`, whose strings stay valid until the next call.
 */
cls_status worker_prepare(struct worker *worker, struct msg_setup *setup, struct error *error);
/* child_start, with that function's terms. */
cls_status worker_spawn(struct worker *worker, const struct child_events *events,
                        struct error *error);
