/* Memory that the supervisor shares with workers. A worker can write anything here, so the
 * supervisor copies before it reads, and believes only what can hurt nobody but that worker's user.
 */
#pragma once

#include "protocol/wire/message.h"

#include <stdatomic.h>
#include <string.h>

#define WORKER_CONTROL_FD 3
#define MAX_SESSIONS_PER_USER 1024
/* Here a device goes by its place among its platform's. */
#define MAX_PLATFORM_DEVICES 64

struct device_report {
    _Atomic uint64_t busy_before; /* nanoseconds with computing under way, before `busy_since` */
    _Atomic uint64_t busy_since;  /* 0 while there is none */
    atomic_bool held;             /* the supervisor's: start no more work until told `resume` */
    atomic_bool wanting;          /* work waits for that */
    /* A worker writes what it is about to hold to the ledger, and then reads `allowed`. The
     * supervisor lowers `allowed`, and then reads the ledger. So one sees the other's change. */
    _Atomic uint64_t allowed; /* the supervisor's: the bytes that it may hold */
    _Atomic uint64_t wanted;  /* what it must hold for its waiting work to start, or 0 */
    _Atomic uint64_t least;   /* the part of that which this work itself uses */
    atomic_bool refused;      /* the driver had less than was allowed; the supervisor clears it */
};

/* Where an array is when it is not on its device. */
enum tier { TIER_HOST, TIER_DISK, TIER_COUNT };
/* What comes with the message `descriptor`. The first two are the tiers' files. The pocket is a
 * socket in which a sleeping session's shared memory waits. */
enum descriptor_role { DESCRIPTOR_POCKET = TIER_COUNT, DESCRIPTOR_CLIENT, DESCRIPTOR_ROLES };

enum suspend_step {
    SUSPEND_NOT,
    SUSPEND_SLEEP_IF_IDLE,
    SUSPEND_SLEEP, /* once its running kernels have ended */
    SUSPEND_PAUSE, /* start no more kernels */
    SUSPEND_SAVE,  /* to disk, once its running kernels have ended */
    SUSPEND_CUT    /* do not wait for those kernels any longer */
};

struct swap_report {
    _Atomic uint64_t allowed[TIER_COUNT]; /* the supervisor's: what each file may hold */
    _Atomic uint64_t away[TIER_COUNT];    /* bytes of arrays that are there, and on no device */
    _Atomic uint64_t time, written, read, compared;
    atomic_bool is_moving;
    atomic_bool lacks_room; /* its last try to take an array off the device found no place for it */
    atomic_bool is_saved;   /* all that the named session keeps is on disk as it is now */
};

/* What one worker is doing. It outlives a crash. Times are from clock_now(). */
struct report {
    _Atomic uint64_t unfinished_launches;
    _Atomic uint64_t builds_running;
    _Atomic uint64_t computed;     /* launches and other work that has been through the device */
    _Atomic uint64_t stuck_since;  /* when its slowest queue last saw work complete, or 0 */
    _Atomic uint64_t activity;     /* it grows with each request and reply */
    atomic_bool crowded_out;       /* it was refused memory that it would get if it were alone */
    atomic_bool found_device_full; /* it could not open its context for lack of memory */
    atomic_bool client_left;       /* a named session's client has sent `leave` */
    char kernel[64];               /* the latest one launched */
    struct swap_report swap;
    struct device_report devices[MAX_PLATFORM_DEVICES];
};

/* What each of one user's sessions holds. A worker writes its own line and then adds all of them
 * up, so two that allocate at once cannot both slip under the limit. */
struct ledger {
    _Atomic uint32_t used_lines;
    struct ledger_line {
        _Atomic uint64_t platform; /* its first device's index */
        atomic_bool is_idle;       /* the supervisor's: its arrays would make way for the others' */
        _Atomic uint64_t shared_bytes, device_bytes[MAX_PLATFORM_DEVICES];
    } lines[MAX_SESSIONS_PER_USER];
};

/* What a GPU's driver takes of it for one process. NVIDIA's took 529 MiB of an H100's memory, which
 * has 132 compute units. */
static inline uint64_t device_context_bytes(const struct msg_device *device) {
    uint64_t bytes = 32 * MIB + 4 * MIB * LESSER(device->compute_units, 1024);
    return strcmp(device->type, "cpu") ? LESSER(bytes, device->memory / 20) : 0;
}

/* What one user may have of a device, by the options device_memory_percent and _per_user. It leaves
 * room for a context, and as much again for what the driver needs later. */
static inline uint64_t device_memory_limit(const struct msg_device *device, uint64_t percent,
                                           uint64_t per_user) {
    uint64_t most = device->memory - 2 * device_context_bytes(device);
    return LESSER(per_user ? per_user : device->memory / 100 * percent, most);
}
