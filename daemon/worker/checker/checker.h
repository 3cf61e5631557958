/* The checker: a worker whose driver is the Oclgrind simulator. Oclgrind is not thread-safe, so
 * such a worker has one thread, which keeps the session's lock while it is in the driver. */
#pragma once

#include "program.h"

/* Call before the driver starts. Does nothing unless `setup` is for the checker. */
cls_status checker_init(const struct msg_setup *setup, struct error *error);
bool checker_is_on(void);
/* Whether a thread must keep the session's lock while it is in the driver. */
bool checker_needs_lock(void);

/* Call after each clSetKernelArg of a launch, with the same arguments. */
void checker_note_argument(size_t index, size_t size, const void *value);
/* Stands in for clEnqueueNDRangeKernel. Runs the kernel to its end, and sends what was found. */
cl_int checker_launch(struct command *command, const struct kernel *kernel, cl_uint dims,
                      const size_t *offset, const size_t *global, const size_t *local);
