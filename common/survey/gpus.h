/* The GPUs that the machine has, by their makers, and which of them OpenCL offers. */
#pragma once

#include "survey.h"

#include <limits.h>

#define MAKER_COUNT 3

struct maker {
    const char *name;
    unsigned long pci_vendor;
    const char *in_device_vendor[2];
    const char *in_library[3];
    const char *how_to_register;
};

struct gpu {
    const struct maker *maker;
    char folder[PATH_MAX / 2]; /* in sysfs; "" if only its nodes show it */
};

/* Whether a driver offers one of this maker's. `maker` may be NULL for any. */
bool gpus_are_offered(const struct survey *survey, const struct maker *maker);
/* Finds one GPU of each maker whose GPUs OpenCL does not offer. Returns their number. */
size_t gpus_find_missed(const struct survey *survey, struct gpu missed[MAKER_COUNT]);
bool gpu_is_nvidia(const struct gpu *gpu);
/* Whether the library is one for its maker. */
bool gpu_suits_driver(const struct gpu *gpu, const struct surveyed_driver *driver);
