/* Shares one device's memory: who may hold how much, and who must make room.
 *
 * Samples go in and orders come out: it has no clock and does no input or output. Times are
 * nanoseconds. */
#pragma once

#include "common/base/list.h"

#include <stdint.h>

enum holder {
    HOLDER_SESSION,
    HOLDER_SPARE,
    HOLDER_LEAVING, /* all that it has is about to be free */
    HOLDER_NEWCOMER /* a session that waits for room for its context; `wanted` is that */
};

/* Why a holding that wants more does not get it yet. */
enum shortage { SHORTAGE_NONE, SHORTAGE_CLEARING, SHORTAGE_TURN, SHORTAGE_FOREIGN, SHORTAGE_STUCK };

/* One worker's part of the device. Start it zeroed, and keep it from one plan to the next. */
struct holding {
    struct list node;

    /* The caller's samples. */
    enum holder holder;
    const void *user;
    uint64_t context, used;
    uint64_t wanted, least; /* as in a worker's report */
    uint64_t active_at;     /* when it last had work */
    uint64_t swap_time;     /* that it has spent moving arrays so far */
    bool is_moving, can_shed, can_sleep;
    bool was_refused; /* by the driver, since the last plan */
    bool is_shedding; /* a plan sets it, and the caller clears it when that is over */

    /* A plan's results. */
    uint64_t allowed, shed_to;
    bool must_shed;  /* down to `shed_to` */
    bool must_leave; /* a session sleeps, and a spare ends */
    enum shortage shortage;
    uint64_t waiting_since; /* 0 while it has what it wants */

    /* The plans' own. */
    uint64_t clearing_since, turn_began, turn_cost, swap_time_before, displaced_at;
    bool is_planned;
};

struct budget {
    /* The caller's. */
    uint64_t memory;
    uint64_t reserve; /* for what the driver needs besides arrays and contexts */
    uint64_t per_user;
    uint64_t yield; /* a session that has been idle for this long may lose its context */
    /* What other programs have taken. A refusal by the driver raises it for a while. */
    uint64_t measured_foreign;

    uint64_t foreign, refused_at;
    uint64_t promised; /* to waiters, who have yet to take it */
    bool has_waiters;  /* so the next plan must come soon */
};

/* What a holding has, or has been promised, in arrays. */
static inline uint64_t holding_bytes(const struct holding *holding) {
    bool is_granted = holding->wanted <= holding->allowed && !holding->was_refused;
    return is_granted && holding->wanted > holding->used ? holding->wanted : holding->used;
}

void budget_plan(struct budget *budget, struct list *holdings, uint64_t now);
