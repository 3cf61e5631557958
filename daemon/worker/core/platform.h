/* The one OpenCL platform that this worker's environment selects, and its devices. */
#pragma once

#include "daemon/common/report.h"
#include "protocol/wire/message.h"

#include <CL/cl.h>

struct device {
    cl_device_id id;
    size_t place;            /* among its platform's */
    struct msg_device about; /* about.index counts across the whole daemon */
    uint64_t max_local_size[3];
    uint64_t max_constant_size;
};

struct platform {
    cl_platform_id id;
    struct device devices[MAX_PLATFORM_DEVICES];
    size_t count;
};

/* Starts the driver. What this allocates lives as long as the process. */
cls_status platform_open(struct platform *platform, const struct msg_setup *setup,
                         struct error *error);
/* NULL, with `error` set, if that device is not on this platform. */
const struct device *platform_find(const struct platform *platform, uint64_t index,
                                   struct error *error);
