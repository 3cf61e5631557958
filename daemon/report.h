/* Memory that the supervisor shares with workers. A worker can write anything here, so the
 * supervisor copies before it reads, and believes only what can hurt nobody but that worker's user.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define WORKER_CONTROL_FD 3
#define MAX_SESSIONS_PER_USER 1024

/* What one worker is doing. It outlives a crash. Times are from clock_now(). */
struct report {
    _Atomic uint64_t unfinished_launches;
    _Atomic uint64_t builds_running;
    _Atomic uint64_t computed;    /* launches and other work that has been through the device */
    _Atomic uint64_t busy_before; /* nanoseconds with such work under way, before `busy_since` */
    _Atomic uint64_t busy_since;  /* 0 while there is none */
    _Atomic uint64_t stuck_since; /* when its slowest queue last saw work complete, or 0 */
    atomic_bool held;             /* the supervisor's: start no more work until told `resume` */
    atomic_bool wanting;          /* work waits for that */
    char kernel[64];              /* the latest one launched */
};

/* What each of one user's sessions holds. A worker writes its own line and then adds all of them
 * up, so two that allocate at once cannot both slip under the limit. */
struct ledger {
    _Atomic uint32_t used_lines;
    struct ledger_line {
        _Atomic uint64_t device, device_bytes, shared_bytes;
    } lines[MAX_SESSIONS_PER_USER];
};
