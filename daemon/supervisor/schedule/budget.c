/* Grants device memory, and picks those who must give some up. */
#include "budget.h"

#include "common/base/macros.h"

#define MILLISECONDS(count) ((count)*UINT64_C(1000000))
/* A turn is long enough for swapping to take at most about a fifth of the time. */
#define SHORTEST_TURN MILLISECONDS(1000)
#define TURN_PER_COST 4
#define HIGHEST_COST MILLISECONDS(30000)
/* A session that pauses for longer gives up the rest of its turn. */
#define PAUSE MILLISECONDS(250)
/* A session that needs only this part of the device goes ahead of those that need more. */
#define SMALL_PARTS 64
/* A refusal says only that the device was full then. */
#define REFUSAL_HOLDS MILLISECONDS(10000)
#define REFUSAL_BLOCKS MILLISECONDS(1000)

/* What is given up, in the order of its cost to others. */
enum sacrifice { SPARE, IDLE_ARRAYS, IDLE_CONTEXT, BUSY_ARRAYS, OWN_ARRAYS, BUSY_CONTEXT, NOTHING };

struct plan {
    struct budget *budget;
    struct list *holdings;
    uint64_t now;
    int64_t free;   /* now, less what earlier waiters have been promised */
    int64_t coming; /* the same for what is being given up */
    bool has_stalled_waiter;
};

static uint64_t need_of(const struct holding *holding) {
    return holding->wanted - LESSER(holding->wanted, holding_bytes(holding));
}

static bool has_turn(const struct plan *plan, const struct holding *holding) {
    uint64_t cost = holding->turn_cost + (holding->swap_time - holding->swap_time_before);
    cost = LESSER(cost, HIGHEST_COST);
    bool is_working = holding->wanted || plan->now < holding->active_at + PAUSE;
    uint64_t end = holding->turn_began + cost + GREATER(TURN_PER_COST * cost, SHORTEST_TURN);
    bool is_loading = holding->clearing_since || (holding->is_moving && !holding->is_shedding);
    return holding->turn_began && (is_loading || (is_working && plan->now < end));
}

static bool is_small(const struct plan *plan, const struct holding *holding) {
    bool was_displaced = holding->displaced_at && plan->now < holding->displaced_at + SHORTEST_TURN;
    return holding->holder == HOLDER_NEWCOMER ||
           (holding->wanted <= plan->budget->memory / SMALL_PARTS && !was_displaced);
}

/* A newcomer may be a session that has just slept to make room, so it must not take that back. */
static int rank_of(const struct plan *plan, const struct holding *holding) {
    if (holding->holder == HOLDER_NEWCOMER)
        return 2;
    if (is_small(plan, holding))
        return 0;
    return holding->clearing_since || has_turn(plan, holding) ? 1 : 3;
}

static bool goes_before(const struct plan *plan, const struct holding *one,
                        const struct holding *other) {
    if (rank_of(plan, one) != rank_of(plan, other))
        return rank_of(plan, one) < rank_of(plan, other);
    return one->waiting_since < other->waiting_since;
}

static struct holding *next_waiter(const struct plan *plan) {
    struct holding *best = NULL;
    LIST_EACH (struct holding, holding, plan->holdings, node)
        if (holding->waiting_since && !holding->is_planned &&
            (!best || goes_before(plan, holding, best)))
            best = holding;
    return best;
}

static bool is_leaving(const struct holding *holding) {
    return holding->holder == HOLDER_LEAVING || holding->must_leave;
}

/* The bytes of arrays that a holder will still have after it has shed or left, as it was told to.
 */
static uint64_t staying(const struct holding *holding) {
    if (is_leaving(holding))
        return 0;
    bool will_shed = holding->is_shedding && holding->can_shed;
    return will_shed ? LESSER(holding->used, holding->shed_to) : holding_bytes(holding);
}

static bool someone_else_has_turn(const struct plan *plan, const struct holding *waiter) {
    LIST_EACH (struct holding, holding, plan->holdings, node)
        if (holding != waiter && has_turn(plan, holding))
            return true;
    return false;
}

/* What `holding` can give up for the waiter in this way. A session that sleeps gives up its arrays
 * too, but those have been counted by then. */
static uint64_t offer_of(const struct plan *plan, const struct holding *holding,
                         const struct holding *waiter, enum sacrifice sacrifice) {
    if (is_leaving(holding) || holding->holder == HOLDER_NEWCOMER)
        return 0;
    if (holding->holder == HOLDER_SPARE)
        return sacrifice == SPARE ? holding->context : 0;
    uint64_t arrays = holding->can_shed ? LESSER(staying(holding), holding->used) : 0;
    if (holding == waiter) {
        uint64_t in_use = waiter->least - LESSER(waiter->least, need_of(waiter));
        return sacrifice == OWN_ARRAYS ? arrays - LESSER(arrays, in_use) : 0;
    }
    bool is_idle = !holding->wanted && plan->now >= holding->active_at + plan->budget->yield;
    if (has_turn(plan, holding))
        return 0;
    if (sacrifice == (is_idle ? IDLE_ARRAYS : BUSY_ARRAYS))
        return arrays;
    return sacrifice == (is_idle ? IDLE_CONTEXT : BUSY_CONTEXT) && holding->can_sleep
               ? holding->context
               : 0;
}

/* The last two are for when no turn will end. A context is not worth another's. */
static enum sacrifice limit_for(const struct plan *plan, const struct holding *waiter) {
    bool can_wait = waiter->holder == HOLDER_NEWCOMER || someone_else_has_turn(plan, waiter);
    return can_wait ? OWN_ARRAYS : NOTHING;
}

/* `for_user`: the waiter's user is over their limit, so only their own arrays help. */
static bool helps(const struct holding *holding, const struct holding *waiter,
                  enum sacrifice sacrifice, bool for_user) {
    bool is_of_arrays =
        sacrifice == IDLE_ARRAYS || sacrifice == BUSY_ARRAYS || sacrifice == OWN_ARRAYS;
    return !for_user || (holding->user == waiter->user && is_of_arrays);
}

static int64_t all_offers(const struct plan *plan, const struct holding *waiter, bool for_user) {
    uint64_t total = 0;
    for (enum sacrifice sacrifice = SPARE, limit = limit_for(plan, waiter); sacrifice < limit;
         sacrifice++)
        LIST_EACH (struct holding, holding, plan->holdings, node)
            if (helps(holding, waiter, sacrifice, for_user))
                total += offer_of(plan, holding, waiter, sacrifice);
    return (int64_t)total;
}

static struct holding *longest_unused(const struct plan *plan, const struct holding *waiter,
                                      enum sacrifice sacrifice, bool for_user) {
    struct holding *best = NULL;
    LIST_EACH (struct holding, holding, plan->holdings, node)
        if (helps(holding, waiter, sacrifice, for_user) &&
            offer_of(plan, holding, waiter, sacrifice) &&
            (!best || holding->active_at < best->active_at))
            best = holding;
    return best;
}

static int64_t take_from(struct plan *plan, struct holding *victim, const struct holding *waiter,
                         enum sacrifice sacrifice, int64_t missing) {
    uint64_t offer = offer_of(plan, victim, waiter, sacrifice);
    uint64_t arrays = LESSER(staying(victim), victim->used);
    if (victim != waiter) {
        victim->displaced_at = plan->now;
        victim->turn_began = victim->clearing_since = 0;
    }
    if (sacrifice == SPARE || sacrifice == IDLE_CONTEXT || sacrifice == BUSY_CONTEXT) {
        victim->must_leave = true;
        return (int64_t)(offer + arrays);
    }
    offer = LESSER(offer, (uint64_t)missing);
    victim->allowed = victim->shed_to = arrays - offer;
    victim->must_shed = victim->is_shedding = true;
    return (int64_t)offer;
}

static void make_room(struct plan *plan, const struct holding *waiter, int64_t missing,
                      bool for_user) {
    for (enum sacrifice sacrifice = SPARE, limit = limit_for(plan, waiter); sacrifice < limit;
         sacrifice++) {
        for (struct holding *victim;
             missing > 0 && (victim = longest_unused(plan, waiter, sacrifice, for_user));) {
            int64_t freed = take_from(plan, victim, waiter, sacrifice, missing);
            plan->coming += freed;
            missing -= freed;
        }
    }
}

/* What the user may still take: now, or once their sessions have done as they were told. */
static int64_t user_room(const struct plan *plan, const void *user, bool later) {
    int64_t room = (int64_t)plan->budget->per_user;
    LIST_EACH (struct holding, holding, plan->holdings, node)
        if (holding->user == user && holding->holder != HOLDER_NEWCOMER)
            room -= (int64_t)(later ? staying(holding) : holding_bytes(holding));
    return room;
}

/* Its turn begins here, so that it keeps what it has while others make room. But while an older
 * waiter can get nothing, no turn begins, so that all turns run out for that one. */
static void begin_clearing(const struct plan *plan, struct holding *waiter) {
    if (!waiter->turn_began && !is_small(plan, waiter) && !plan->has_stalled_waiter) {
        waiter->turn_began = plan->now;
        waiter->turn_cost = 0;
        waiter->swap_time_before = waiter->swap_time;
    }
    if (!waiter->clearing_since)
        waiter->clearing_since = plan->now;
    waiter->shortage = SHORTAGE_CLEARING;
}

static void grant(struct plan *plan, struct holding *waiter) {
    plan->free -= (int64_t)need_of(waiter);
    if (waiter->clearing_since)
        waiter->turn_cost += plan->now - waiter->clearing_since;
    waiter->was_refused = false;
    waiter->allowed = waiter->wanted;
    waiter->active_at = plan->now;
    waiter->waiting_since = waiter->clearing_since = 0;
}

static void stall(struct plan *plan, struct holding *waiter) {
    waiter->clearing_since = 0;
    if (someone_else_has_turn(plan, waiter))
        waiter->shortage = SHORTAGE_TURN;
    else
        waiter->shortage = plan->budget->foreign ? SHORTAGE_FOREIGN : SHORTAGE_STUCK;
    plan->has_stalled_waiter |= waiter->shortage == SHORTAGE_TURN;
}

/* The driver had less than the waiter needs, and nobody knows how much less. */
static void believe_refusal(struct plan *plan, struct holding *waiter) {
    int64_t need = (int64_t)need_of(waiter);
    int64_t missing = GREATER(LESSER(need / 2, all_offers(plan, waiter, false)), 1);
    int64_t hidden = GREATER(plan->free - (need - missing), 0);
    plan->budget->foreign += (uint64_t)hidden;
    plan->budget->refused_at = plan->now;
    plan->free -= hidden;
    waiter->allowed = 0;
    waiter->was_refused = false;
}

/* Nobody is disturbed for a waiter that could not be served even so. */
static void serve(struct plan *plan, struct holding *waiter) {
    if (waiter->was_refused)
        believe_refusal(plan, waiter);
    int64_t need = (int64_t)need_of(waiter);
    int64_t charged = waiter->holder == HOLDER_NEWCOMER ? INT64_MIN / 2 : need;
    if (waiter->is_shedding && !waiter->clearing_since) { /* for another */
        waiter->shortage = SHORTAGE_TURN;
        return;
    }
    if (need <= plan->free && charged <= user_room(plan, waiter->user, false)) {
        grant(plan, waiter);
        return;
    }
    int64_t over_limit = charged - user_room(plan, waiter->user, true);
    if (over_limit > all_offers(plan, waiter, true) ||
        need - plan->free - plan->coming > all_offers(plan, waiter, false)) {
        stall(plan, waiter);
        return;
    }
    begin_clearing(plan, waiter);
    make_room(plan, waiter, over_limit, true);
    make_room(plan, waiter, need - plan->free - plan->coming, false);
    plan->free -= need;
}

/* Shares out the free memory as allowances, so that allocations need not ask for room. If some
 * sessions have just asked, half of it is for them alone. */
static void hand_out_slack(const struct plan *plan) {
    int64_t sessions = 0, askers = 0;
    LIST_EACH (struct holding, holding, plan->holdings, node) {
        sessions += holding->holder == HOLDER_SESSION;
        askers += holding->holder == HOLDER_SESSION && holding->wanted;
    }
    LIST_EACH (struct holding, holding, plan->holdings, node) {
        if (holding->holder != HOLDER_SESSION || holding->waiting_since || holding->is_shedding)
            continue;
        int64_t room = GREATER(LESSER(plan->free, user_room(plan, holding->user, false)), 0);
        int64_t slack = room / sessions;
        if (askers)
            slack = slack / 2 + (holding->wanted ? room / 2 / askers : 0);
        holding->allowed = holding_bytes(holding) + (uint64_t)slack;
    }
}

static void forget_old_refusal(struct budget *budget, struct list *holdings, uint64_t now) {
    uint64_t holds = REFUSAL_HOLDS;
    LIST_EACH (struct holding, holding, holdings, node)
        if (holding->shortage == SHORTAGE_FOREIGN)
            holds = REFUSAL_BLOCKS;
    bool has_lapsed = !budget->refused_at || now >= budget->refused_at + holds;
    budget->foreign =
        has_lapsed ? budget->measured_foreign : GREATER(budget->foreign, budget->measured_foreign);
}

static void take_stock(struct plan *plan, struct holding *holding) {
    uint64_t bytes = holding_bytes(holding);
    holding->must_shed = holding->must_leave = holding->is_planned = false;
    holding->shortage = SHORTAGE_NONE;
    holding->allowed = holding->is_shedding ? LESSER(bytes, holding->shed_to) : bytes;
    plan->free -= (int64_t)(bytes + holding->context);
    plan->coming +=
        (int64_t)(bytes - staying(holding) + (is_leaving(holding) ? holding->context : 0));
    if (!need_of(holding) || is_leaving(holding))
        holding->waiting_since = holding->clearing_since = 0;
    else if (!holding->waiting_since)
        holding->waiting_since = plan->now;
    if (!has_turn(plan, holding))
        holding->turn_began = 0;
}

void budget_plan(struct budget *budget, struct list *holdings, uint64_t now) {
    forget_old_refusal(budget, holdings, now);
    struct plan plan = {budget, holdings, now,
                        (int64_t)(budget->memory - budget->reserve) - (int64_t)budget->foreign};
    LIST_EACH (struct holding, holding, holdings, node)
        take_stock(&plan, holding);
    budget->has_waiters = false;
    for (struct holding *waiter; (waiter = next_waiter(&plan));) {
        waiter->is_planned = true;
        if (!is_leaving(waiter))
            serve(&plan, waiter);
        budget->has_waiters |= waiter->waiting_since != 0;
    }
    budget->promised = 0;
    LIST_EACH (struct holding, holding, holdings, node)
        if (holding->holder == HOLDER_SESSION &&
            (holding->clearing_since || !holding->waiting_since))
            budget->promised += holding->wanted - LESSER(holding->wanted, holding->used);
    hand_out_slack(&plan);
}
