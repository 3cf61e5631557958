/* Shares device time by user. Drivers slice it by process, so a user with eight sessions would take
 * eight shares; here a user who gets ahead of another busy user is held until that one catches up.
 *
 * A short launch also waits for a kernel of each busy process. So on a GPU where someone has lately
 * had light work, each other user's busy sessions take turns.
 *
 * Samples go in and holds come out: it has no clock and does no input or output. Times are
 * nanoseconds. */
#pragma once

#include "admission.h"

/* The current turn among one account's busy sessions. */
struct rotation {
    size_t extra; /* sessions that run beside the first, to fill the gaps that it leaves */
    uint64_t elapsed, busy; /* `busy` is summed over the account's sessions */
    uint64_t advanced_at;
    bool was_ahead; /* the whole account was held in the last tick */
};

/* One user's use of one device, at one priority. */
struct account {
    struct list node; /* in its user */
    size_t device;
    bool low_priority;
    double used;    /* nanoseconds of device time, divided by the weight */
    bool demanding; /* it has had work for the device for most of the last tick */
    struct rotation rotation;
};

/* One session on one device, during one tick. */
struct claim {
    struct list node;
    struct account *account;
    const void *user; /* only compared */
    double weight;
    uint64_t busy; /* it had work on the device for this long */
    bool demands;  /* it was busy for most of the tick, or has work that waits for its turn */
    bool is_on_cpu;
    uint64_t cpu; /* if so: the time that it got, for each of the device's cores */

    /* The tick's results. */
    uint64_t charged;
    bool must_hold;

    /* Kept from tick to tick. */
    uint64_t demand; /* rises while it demands, and falls while it does not */
    uint64_t last_turn;
    bool has_turn;
};

struct light_user {
    const void *user;
    uint64_t until;
};

struct fair_share {
    uint64_t now; /* the sum of all ticks */
    /* The two latest users with light work, so that for anyone, one of them is somebody else. */
    struct light_user light[MAX_SCHEDULED_DEVICES][2];
    uint64_t device_time[MAX_SCHEDULED_DEVICES];
    double pace[MAX_SCHEDULED_DEVICES]; /* what the slowest busy account has used */
    bool contended;                     /* users compete, so the next tick must come soon */
};

/* Charges each claim for a tick of `elapsed`, and decides which to hold. `idle_part` is how much of
 * the machine's CPU time nobody used, from 0 to 1. */
void fair_share_tick(struct fair_share *state, struct list *claims, uint64_t elapsed,
                     double idle_part);
