/* The daemon's devices. */
#pragma once

#include "base.h"

struct cls_devices {
    struct kept_message *list; /* the `device_list` reply */
    size_t count;
    cls_device items[];
};

/* The result points into `about`. */
cls_device device_from_message(const struct msg_device *about);
