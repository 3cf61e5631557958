/* Judges from signs whether threads outnumber the host's cores. It has no clock and does no input
 * or output. Threads may share one without a lock: a lost update only delays a verdict. */
#pragma once

#include "clock.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* One sign may be a passing task. A second within this time is a crowd. */
#define CROWDING_WINDOW (25 * MILLISECOND)
/* How long a verdict outlasts its latest sign. It doubles each time that the crowd is found to be
 * still there, since finding that out can cost a time slice. */
#define CROWDING_SHORTEST (50 * MILLISECOND)
#define CROWDING_LONGEST (800 * MILLISECOND)
/* Less than a time slice, and more than another thread's answer to a request. */
#define LONG_YIELD (500 * MICROSECOND)

/* Start it zeroed. */
struct crowding {
    _Atomic uint64_t last_sign, until, span;
};

static inline bool crowding_holds(const struct crowding *crowding, uint64_t now) {
    return now < atomic_load_explicit(&crowding->until, memory_order_relaxed);
}

/* The host has this many threads that could run, the caller included. Returns whether that is a
 * sign. */
bool crowding_note_load(struct crowding *crowding, uint64_t now, size_t runnable, size_t cores);
/* The caller has yielded, and waited LONG_YIELD or more for one of the `usable` cores that it may
 * run on. `runnable` is 0 if it is not known. */
void crowding_note_long_yield(struct crowding *crowding, uint64_t now, size_t runnable,
                              size_t usable);
