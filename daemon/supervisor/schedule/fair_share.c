/* Charges for device time, and holds the users who are ahead and the sessions that await a turn. */
#include "fair_share.h"

#include "common/base/macros.h"

#include <math.h>

/* How far a user may get ahead. Larger means fewer hand-overs and longer waits. */
#define LEAD 20e6
/* A user who has been away starts this far behind the others, and no further. */
#define CREDIT 50e6
#define LOW_PRIORITY_WEIGHT (1.0 / 16)
/* A held session still has about 8 ms of work in the driver, so a turn is much longer than that. */
#define TURN UINT64_C(100000000)
/* A session that has demanded for this long is busy. Any less is light work. */
#define BUSY_DEMAND UINT64_C(50000000)
/* How long after some light work more of it is expected. */
#define LIGHT_WORK_MEMORY UINT64_C(10000000000)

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

static bool is_busy(const struct claim *claim) {
    return claim->demand >= BUSY_DEMAND;
}

static void note_demand(struct fair_share *state, struct claim *claim, uint64_t elapsed) {
    bool was_busy = is_busy(claim);
    if (claim->demands)
        claim->demand = LESSER(claim->demand + elapsed, 2 * BUSY_DEMAND);
    else
        claim->demand -= LESSER(claim->demand, elapsed);
    if (!claim->busy || was_busy || claim->account->low_priority)
        return;
    struct light_user *latest = state->light[claim->account->device];
    if (latest[0].user != claim->user)
        latest[1] = latest[0];
    latest[0] = (struct light_user){claim->user, state->now + LIGHT_WORK_MEMORY};
}

/* A CPU's scheduler lets a short task in at once by itself. */
static bool is_in_the_way(const struct fair_share *state, const struct claim *claim) {
    const struct light_user *latest = state->light[claim->account->device];
    const struct light_user *other = latest[0].user == claim->user ? &latest[1] : &latest[0];
    return !claim->is_on_cpu && state->now < other->until;
}

/* The sum of busy time, as a part of a turn, at which this many sessions fill the device. Several
 * are also busy while they wait for one another. */
static double full_load(size_t sessions) {
    return sessions == 1 ? 0.85 : 1.5;
}

/* Sessions that pause between kernels would leave the device idle if they ran one at a time. */
static void end_turn(struct rotation *rotation, size_t busy_sessions) {
    size_t running = 1 + rotation->extra;
    double load = (double)rotation->busy / (double)rotation->elapsed;
    double load_with_fewer = load * (double)rotation->extra / (double)running;
    if (load < full_load(running) && running < busy_sessions)
        rotation->extra++;
    else if (rotation->extra && load_with_fewer >= full_load(running - 1))
        rotation->extra--;
    rotation->elapsed = rotation->busy = 0;
}

static bool goes_before(const struct claim *one, const struct claim *other) {
    return one->demands == other->demands ? one->last_turn < other->last_turn : one->demands;
}

/* False if none of the account's sessions waits for a turn. */
static bool give_turn(struct list *claims, const struct account *account) {
    struct claim *next = NULL;
    LIST_EACH (struct claim, claim, claims, node)
        if (claim->account == account && is_busy(claim) && !claim->has_turn &&
            (!next || goes_before(claim, next)))
            next = claim;
    if (next)
        next->has_turn = true;
    return next;
}

static void rotate(struct list *claims, struct account *account, uint64_t elapsed) {
    struct rotation *rotation = &account->rotation;
    size_t busy_sessions = 0, running = 0;
    rotation->elapsed += elapsed;
    bool is_over = rotation->elapsed >= TURN;
    LIST_EACH (struct claim, claim, claims, node) {
        if (claim->account != account)
            continue;
        rotation->busy += LESSER(claim->busy, elapsed);
        claim->has_turn &= is_busy(claim) && claim->demands && !is_over;
        running += claim->has_turn;
        busy_sessions += is_busy(claim);
    }
    if (is_over)
        end_turn(rotation, busy_sessions);
    while (running <= rotation->extra && give_turn(claims, account))
        running++;
}

static void hold_until_its_turn(struct fair_share *state, struct list *claims, struct claim *claim,
                                uint64_t elapsed) {
    struct rotation *rotation = &claim->account->rotation;
    bool is_ahead = claim->must_hold;
    if (!is_in_the_way(state, claim)) {
        *rotation = (struct rotation){0};
        claim->has_turn = false;
        return;
    }
    /* Time for which the whole account is held is no part of a turn. */
    if (rotation->advanced_at != state->now) {
        rotate(claims, claim->account, rotation->was_ahead ? 0 : elapsed);
        rotation->advanced_at = state->now;
        rotation->was_ahead = is_ahead;
    }
    if (claim->has_turn)
        claim->last_turn = state->now;
    claim->must_hold |= is_busy(claim) && !claim->has_turn;
    state->contended |= claim->must_hold;
}

void fair_share_tick(struct fair_share *state, struct list *claims, uint64_t elapsed,
                     double idle_part) {
    struct load loads[MAX_SCHEDULED_DEVICES] = {0};
    state->now += elapsed;
    LIST_EACH (struct claim, claim, claims, node) {
        loads[claim->account->device].least = INFINITY;
        claim->account->demanding = false;
    }
    LIST_EACH (struct claim, claim, claims, node) {
        loads[claim->account->device].busy += claim->busy;
        claim->account->demanding |= claim->demands;
        note_demand(state, claim, elapsed);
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
    LIST_EACH (struct claim, claim, claims, node)
        hold_until_its_turn(state, claims, claim, elapsed);
}
