/* A page of memory in which a worker shows the supervisor what it is doing. It outlives a crash.
 * The worker can write anything here, so the supervisor copies before it reads. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define WORKER_CONTROL_FD 3

struct report {
    _Atomic uint64_t unfinished_launches;
    _Atomic uint64_t builds_running;
    char kernel[64]; /* the latest one launched */
};
