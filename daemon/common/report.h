/* Memory that the supervisor shares with workers. A worker can write anything here, so the
 * supervisor copies before it reads, and believes only what can hurt nobody but that worker's user.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define WORKER_CONTROL_FD 3
#define MAX_SESSIONS_PER_USER 1024
/* Here a device goes by its place among its platform's. */
#define MAX_PLATFORM_DEVICES 64

struct device_report {
    _Atomic uint64_t busy_before; /* nanoseconds with computing under way, before `busy_since` */
    _Atomic uint64_t busy_since;  /* 0 while there is none */
    atomic_bool held;             /* the supervisor's: start no more work until told `resume` */
    atomic_bool wanting;          /* work waits for that */
};

/* What one worker is doing. It outlives a crash. Times are from clock_now(). */
struct report {
    _Atomic uint64_t unfinished_launches;
    _Atomic uint64_t builds_running;
    _Atomic uint64_t computed;    /* launches and other work that has been through the device */
    _Atomic uint64_t stuck_since; /* when its slowest queue last saw work complete, or 0 */
    atomic_bool crowded_out;      /* it was refused memory that it would get if it were alone */
    atomic_bool client_left;      /* a named session's client has sent `leave` */
    char kernel[64];              /* the latest one launched */
    struct device_report devices[MAX_PLATFORM_DEVICES];
};

/* What each of one user's sessions holds. A worker writes its own line and then adds all of them
 * up, so two that allocate at once cannot both slip under the limit. */
struct ledger {
    _Atomic uint32_t used_lines;
    struct ledger_line {
        _Atomic uint64_t platform; /* its first device's index */
        _Atomic uint64_t shared_bytes, device_bytes[MAX_PLATFORM_DEVICES];
    } lines[MAX_SESSIONS_PER_USER];
};

/* What one user may have of a device, by the options device_memory_percent and _per_user. */
static inline uint64_t device_memory_limit(uint64_t memory, uint64_t percent, uint64_t per_user) {
    if (!per_user)
        return memory / 100 * percent;
    return per_user < memory ? per_user : memory;
}
