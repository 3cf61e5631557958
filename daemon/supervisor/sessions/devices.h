/* The machine's OpenCL drivers and their devices. Each driver is probed in a worker of its own, so
 * one that crashes or hangs costs the others nothing. */
#pragma once

#include "common/survey/survey.h"
#include "protocol/wire/checker.h"

#include <string.h>

#define MAX_DEVICES (CHECKER_DEVICE + 1)

struct supervisor;

struct driver {
    const char *library;
    size_t index, first_index, device_count;
    struct kept_message *found; /* its `device_list`, or NULL */
    struct surveyed_driver *surveyed;
};

struct device {
    const struct driver *driver;
    struct msg_device about;
};

/* Fixed once `probing` is 0. */
struct devices {
    struct survey survey;
    struct surveyed_driver checker;
    struct driver drivers[MAX_DRIVERS + 1]; /* the survey's, then the checker's */
    struct device items[MAX_DEVICES];       /* `count` leaves out the one at CHECKER_DEVICE */
    struct verdicts verdicts;               /* as they were at the start */
    size_t count;
    size_t probing;
};

static inline bool device_is_cpu(const struct device *device) {
    return !strcmp(device->about.type, "cpu");
}

/* The device that a greeting asks for; NULL sets `error`. */
const struct device *devices_choose(struct supervisor *supervisor, const struct msg_hello *hello,
                                    struct error *error);
