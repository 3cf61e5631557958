/* The client's own shared memory, which the device copies from and to. */
#pragma once

#include "daemon/worker/core/command.h"

struct shared {
    struct object object;
    struct list node; /* in sharing.all, if it has a descriptor */
    int fd;
    char *memory;
    uint64_t size, counted;
    uint64_t released_tag; /* of a `release` that is answered when this is freed */
    cl_mem pin;
};

struct sharing {
    struct list all;
    struct buffer unclaimed; /* descriptors that no `share` has named yet */
};

extern const struct object_type shared_type;

/* For when their client has gone. */
void sharing_close_unclaimed(struct sharing *sharing);
