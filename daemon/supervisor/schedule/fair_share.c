/* Charges for device time, and holds the users who are ahead. */
#include "fair_share.h"

#include "common/base/macros.h"

#include <math.h>

/* How far a user may get ahead. Larger means fewer hand-overs and longer waits. */
#define LEAD 20e6
/* A user who has been away starts this far behind the others, and no further. */
#define CREDIT 50e6
#define LOW_PRIORITY_WEIGHT (1.0 / 16)

/* What one tick finds on one device. */
struct load {
    uint64_t busy;
    double least; /* the least that any demanding account has used */
};

/* Other programs use a CPU too, so a session pays for the time that it got, and for what it left
 * idle of its `share`. The least charge keeps one that only claims to be busy from holding others
 * for good. */
static uint64_t cpu_charge(uint64_t cpu, uint64_t share, double idle_part) {
    if (share <= cpu)
        return cpu;
    uint64_t with_idle = cpu + (uint64_t)((double)share * idle_part);
    return GREATER(LESSER(with_idle, share), share / 8);
}

/* Sessions that are busy at the same time each have a part of the device. */
static void charge(struct fair_share *state, struct claim *claim, uint64_t elapsed,
                   uint64_t all_busy, double idle_part) {
    struct account *account = claim->account;
    double part = all_busy > elapsed ? (double)elapsed / (double)all_busy : 1;
    uint64_t share = (uint64_t)((double)claim->busy * part);
    claim->charged = claim->is_on_cpu ? cpu_charge(claim->cpu, share, idle_part) : share;
    state->device_time[account->device] += claim->charged;
    double weight = claim->weight * (account->low_priority ? LOW_PRIORITY_WEIGHT : 1);
    /* Competition is noticed at the end of a long tick. A small weight would turn that tick into
     * seconds of debt. */
    if (!state->contended)
        weight = fmax(weight, 1);
    account->used = fmax(account->used, state->pace[account->device] - CREDIT);
    account->used += (double)claim->charged / weight;
}

static void hold_if_ahead(struct fair_share *state, struct claim *claim, double least) {
    const struct account *account = claim->account;
    double *pace = &state->pace[account->device];
    /* Device time that nobody else wanted is not counted against an account. */
    *pace = fmax(*pace, isinf(least) ? account->used : least);
    claim->must_hold = account->used > least + LEAD;
    state->contended |= claim->must_hold || (account->demanding && account->used != least);
}

void fair_share_tick(struct fair_share *state, struct list *claims, uint64_t elapsed,
                     double idle_part) {
    struct load loads[MAX_SCHEDULED_DEVICES] = {0};
    LIST_EACH (struct claim, claim, claims, node) {
        loads[claim->account->device].least = INFINITY;
        claim->account->demanding = false;
    }
    LIST_EACH (struct claim, claim, claims, node) {
        loads[claim->account->device].busy += claim->busy;
        claim->account->demanding |= claim->demands;
    }
    LIST_EACH (struct claim, claim, claims, node)
        charge(state, claim, elapsed, loads[claim->account->device].busy, idle_part);
    LIST_EACH (struct claim, claim, claims, node) {
        struct load *load = &loads[claim->account->device];
        if (claim->account->demanding)
            load->least = fmin(load->least, claim->account->used);
    }
    state->contended = false;
    LIST_EACH (struct claim, claim, claims, node)
        hold_if_ahead(state, claim, loads[claim->account->device].least);
}
