/* What differs between a device's driver and the checker's simulator. */
#pragma once

#include <CL/cl.h>
#include <stdbool.h>

struct command;
struct kernel;

/* All false and NULL for a driver. */
struct backend {
    /* Its memory starts as zeros, and it watches every byte: so none is padded, reused or pinned.
     */
    bool watches_memory;
    /* It is not thread-safe. The worker then has one thread, and this says whether that must keep
     * the session's lock while it is in the driver. */
    bool (*needs_lock)(void);
    /* Gets the arguments of each clSetKernelArg of a launch. */
    void (*note_argument)(size_t index, size_t size, const void *value);
    /* Stands in for clEnqueueNDRangeKernel. */
    cl_int (*launch)(struct command *command, const struct kernel *kernel, cl_uint dims,
                     const size_t *offset, const size_t *global, const size_t *local);
};
