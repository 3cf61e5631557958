/* Shares device time by user. Drivers slice it by process, so a user with eight sessions would take
 * eight shares; here a user who gets ahead of another busy user is held until that one catches up.
 *
 * Samples go in and holds come out: it has no clock and does no input or output. Times are
 * nanoseconds. */
#pragma once

#include "admission.h"

/* One user's use of one device, at one priority. */
struct account {
    struct list node; /* in its user */
    size_t device;
    bool low_priority;
    double used;    /* nanoseconds of device time, divided by the weight */
    bool demanding; /* it has had work for the device for most of the last tick */
};

/* One session on one device, during one tick. */
struct claim {
    struct list node;
    struct account *account;
    double weight;
    uint64_t busy; /* it had work on the device for this long */
    bool demands;  /* it was busy for most of the tick, or has work that waits for its turn */
    bool is_on_cpu;
    uint64_t cpu; /* if so: the time that it got, for each of the device's cores */

    /* The tick's results. */
    uint64_t charged;
    bool must_hold;
};

struct fair_share {
    uint64_t device_time[MAX_SCHEDULED_DEVICES];
    double pace[MAX_SCHEDULED_DEVICES]; /* what the slowest busy account has used */
    bool contended;                     /* users compete, so the next tick must come soon */
};

/* Charges each claim for a tick of `elapsed`, and decides which to hold. `idle_part` is how much of
 * the machine's CPU time nobody used, from 0 to 1. */
void fair_share_tick(struct fair_share *state, struct list *claims, uint64_t elapsed,
                     double idle_part);
