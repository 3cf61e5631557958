/* The one OpenCL platform that this worker's environment selects, and its devices. */
#pragma once

#include "daemon/common/report.h"
#include "protocol/wire/digest.h"
#include "protocol/wire/message.h"

#include <CL/cl.h>

struct device {
    cl_device_id id;
    size_t place;            /* among its platform's */
    struct msg_device about; /* about.index counts across the whole daemon */
    uint64_t max_local_size[3];
    uint64_t max_constant_size;
    bool non_uniform;   /* it can run work-groups that do not divide the global size */
    bool maps_in_place; /* a mapping is the buffer's own memory */
    bool fails_quietly; /* a launch can fail with no sign but its event's status */
};

/* Calls from after OpenCL 1.2, which a driver or a loader may lack. Each is then NULL. */
struct later_calls {
    cl_program (*create_with_il)(cl_context, const void *, size_t, cl_int *);
    cl_int (*specialize)(cl_program, cl_uint, size_t, const void *);
    cl_int (*ask_sub_groups)(cl_kernel, cl_device_id, cl_uint, size_t, const void *, size_t, void *,
                             size_t *);
    cl_int (*read_timers)(cl_device_id, cl_ulong *, cl_ulong *);
};

struct platform {
    cl_platform_id id; /* NULL in a worker without a driver */
    struct device devices[MAX_PLATFORM_DEVICES];
    size_t count;
    struct later_calls calls;
    struct digest compiler; /* of all that is known to change what a build gives */
};

/* Enters the sandbox, unless `policy` is NULL, so that the driver can still be loaded. */
cls_status platform_confine(const struct msg_confinement *policy, struct error *error);
/* Starts the driver. What this allocates lives as long as the process. */
cls_status platform_open(struct platform *platform, const struct msg_setup *setup,
                         struct error *error);
/* In place of that: devices that have only their indexes, and can do no work. */
void platform_open_without_driver(struct platform *platform, const struct msg_setup *setup);
/* The answers to one query of clGetDeviceInfo, or with 0 to all the lasting ones of the device and
 * its platform. The caller frees the list and each value. */
field_list_fact platform_ask(const struct platform *platform, const struct device *device,
                             cl_device_info query);
/* NULL, with `error` set, if that device is not on this platform. */
const struct device *platform_find(const struct platform *platform, uint64_t index,
                                   struct error *error);
