/* The machine's OpenCL drivers and their devices. Each driver is probed in a worker of its own, so
 * one that crashes or hangs costs the others nothing. */
#pragma once

#include "common/survey/survey.h"
#include "daemon/common/report.h"
#include "protocol/wire/checker.h"

#include <string.h>

#define MAX_DEVICES (CHECKER_DEVICE + 1)

#define CHECKER_ADVICE                                                                             \
    "Install the package oclgrind on the daemon's machine, or set the option `checker`, and "      \
    "restart the daemon. Debian 13 has no such package, but Debian 12's works there: add "         \
    "bookworm to apt's sources, and run `apt install oclgrind`"

struct supervisor;

struct driver {
    const char *library;
    size_t index, device_count;
    uint64_t indexes[MAX_PLATFORM_DEVICES]; /* of its devices, in its own order */
    size_t first_index;                     /* of the first that was found; it names the driver */
    struct kept_message *found;             /* its `device_list`, or NULL */
    struct kept_message *answer;   /* the same from the latest probe, until all have ended */
    const struct msg_trial *trial; /* only in the copy that a trial's worker is given */
    struct surveyed_driver *surveyed;
};

struct device {
    const struct driver *driver;
    struct msg_device about;
};

#define CHECKER_DRIVER MAX_DRIVERS

/* Devices can be added, but none is ever removed or given another index. */
struct devices {
    struct survey survey;
    struct surveyed_driver checker;
    struct driver drivers[MAX_DRIVERS + 1]; /* the survey's, and CHECKER_DRIVER */
    struct device items[MAX_DEVICES];       /* `count` leaves out the one at CHECKER_DEVICE */
    struct verdicts verdicts;               /* as of the latest probes */
    size_t count;
    size_t probes;      /* that are under way */
    bool probing;       /* new connections wait for them */
    uint64_t probed_at; /* by the loop's clock; 0 until the first probes have ended */
    uint64_t machine;   /* machine_state() when the latest began */
};

static inline bool device_is_cpu(const struct device *device) {
    return !strcmp(device->about.type, "cpu");
}

/* The device that a greeting asks for; NULL sets `error`. */
const struct device *devices_choose(struct supervisor *supervisor, const struct msg_hello *hello,
                                    struct error *error);
