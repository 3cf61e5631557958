/* The machine's OpenCL drivers and their devices. Each driver is probed in a worker of its own, so
 * one that crashes or hangs costs the others nothing. */
#pragma once

#include "protocol/message.h"

#define MAX_DRIVERS 32
#define MAX_DEVICES 256

struct supervisor;

struct driver {
    char *library;
    char *origin; /* the file or setting that named it */
    size_t index, first_index;
    struct kept_message *found; /* its `device_list`, or NULL */
    char *problem;              /* why not */
};

struct device {
    const struct driver *driver;
    struct msg_device about;
};

/* Fixed once `probing` is 0. */
struct devices {
    struct driver drivers[MAX_DRIVERS];
    size_t driver_count;
    struct device items[MAX_DEVICES];
    size_t count;
    size_t probing;
};

/* In drivers.c: fills devices->drivers from the configuration and the environment. */
void drivers_find(struct supervisor *supervisor);

void devices_probe(struct supervisor *supervisor);
/* The device that a greeting asks for; NULL sets `error`. */
const struct device *devices_choose(struct supervisor *supervisor, const struct msg_hello *hello,
                                    struct error *error);
void devices_release(struct devices *devices);
