/* Runs each device's budget. */
#include "holdings.h"

#include "common/base/text.h"
#include "common/os/clock.h"
#include "daemon/supervisor/config/paths.h"
#include "daemon/supervisor/sessions/spares.h"
#include "daemon/supervisor/sessions/waiting.h"
#include "daemon/supervisor/sessions/worker.h"
#include "foreign.h"
#include "host.h"
#include "idle.h"

/* Arrays leave only between kernels. After this long, others are asked in their place. */
#define SHEDDING_STALLS (200 * MILLISECOND)
#define QUIET_WAIT SECOND
#define TOLD_AGAIN_AFTER (60 * SECOND)

static struct budget budgets[MAX_DEVICES];
static struct holding newcomers[MAX_DEVICES];

/* NULL unless the session has, or wants, something of the device. */
static struct share *share_on(struct session *session, const struct device *device) {
    struct usage *usage = &session->usage;
    for (struct share *share = usage->shares; share < usage->shares + usage->share_count; share++) {
        bool has_part = device == session->device || share->touched ||
                        usage_share_report(session, share)->wanted ||
                        usage_share_bytes(session, share);
        if (share->claim.account->device == device->about.index && has_part &&
            !session->worker->without_driver)
            return share;
    }
    return NULL;
}

static uint64_t contexts_of(const struct session *session, const struct share *share,
                            const struct device *device) {
    uint64_t count = LESSER(usage_share_report(session, share)->contexts, UINT32_MAX) +
                     (device == session->device);
    return count * device_context_bytes(&device->about);
}

struct device_totals holdings_total(struct supervisor *supervisor, const struct device *device) {
    struct device_totals totals = {.foreign = budgets[device->about.index].foreign};
    uint64_t context = device_context_bytes(&device->about);
    LIST_EACH (struct session, session, &supervisor->sessions.admitted, node) {
        const struct share *share = share_on(session, device);
        totals.arrays += share ? usage_share_bytes(session, share) : 0;
        totals.contexts += share ? contexts_of(session, share, device) : 0;
    }
    LIST_EACH (struct worker, worker, &supervisor->workers, node) {
        if (spares_include(worker) && worker->device == device) {
            totals.contexts += context;
            totals.spares += !worker->child.killed;
        }
    }
    return totals;
}

bool holdings_have_room_for_context(struct supervisor *supervisor, const struct device *device) {
    uint64_t context = device_context_bytes(&device->about);
    if (!context)
        return true;
    struct device_totals totals = holdings_total(supervisor, device);
    uint64_t taken = totals.arrays + totals.contexts + totals.foreign;
    return taken + budgets[device->about.index].promised + 2 * context <= device->about.memory;
}

void holdings_note_full(struct supervisor *supervisor, const struct device *device) {
    struct budget *budget = &budgets[device->about.index];
    struct device_totals totals = holdings_total(supervisor, device);
    uint64_t own = totals.arrays + totals.contexts;
    budget->foreign = device->about.memory - LESSER(own, device->about.memory);
    budget->refused_at = clock_now();
}

static bool is_kept_by_kernel(const struct session *session, const struct share *share,
                              uint64_t now) {
    const struct report *report = session->worker->report;
    return share->holding.is_shedding && !report->swap.is_moving &&
           now >= share->shed_ordered_at + SHEDDING_STALLS;
}

static bool is_leaving(const struct session *session, uint64_t now) {
    const struct report *report = session->worker->report;
    bool awaits_kernel = report->stuck_since && now >= report->stuck_since + SHEDDING_STALLS;
    return session->worker->child.killed ||
           (session->rest.phase == PHASE_SUSPENDING && !awaits_kernel);
}

/* It takes back what the worker has not used before it looks, so that nothing is allocated unseen.
 */
static void sample(struct session *session, struct share *share, const struct device *device,
                   uint64_t now) {
    struct holding *holding = &share->holding;
    struct device_report *report = usage_share_report(session, share);
    const struct swap_report *swap = &session->worker->report->swap;
    uint64_t memory = device->about.memory;
    bool is_steady =
        session->rest.phase == PHASE_AWAKE && session->usage.has_limits && !session->is_resetting;
    holding->wanted = LESSER(report->wanted, memory);
    holding->least = LESSER(report->least, memory);
    holding->was_refused = atomic_exchange(&report->refused, false) && holding->wanted;
    holding->used = usage_share_bytes(session, share);
    report->allowed = LESSER(holding_bytes(holding), holding->allowed);
    holding->used = usage_share_bytes(session, share);
    holding->holder = is_leaving(session, now) ? HOLDER_LEAVING : HOLDER_SESSION;
    holding->user = session->user;
    holding->context = contexts_of(session, share, device);
    holding->active_at = GREATER(holding->active_at, idle_note_activity(session, now));
    holding->swap_time = swap->time;
    holding->is_moving = swap->is_moving;
    holding->can_shed =
        is_steady && now >= share->sheds_again_at && !is_kept_by_kernel(session, share, now);
    holding->can_sleep = holding->can_shed && idle_may_sleep(session, now);
}

static bool has_newcomer(struct supervisor *supervisor, const struct device *device) {
    LIST_EACH (struct session, session, &supervisor->sessions.waiting, node)
        if (session->device == device && admission_has_place(session))
            return !holdings_have_room_for_context(supervisor, device);
    return false;
}

static void gather(struct supervisor *supervisor, const struct device *device,
                   struct list *holdings, uint64_t now) {
    uint64_t context = device_context_bytes(&device->about);
    LIST_EACH (struct session, session, &supervisor->sessions.admitted, node) {
        struct share *share = share_on(session, device);
        if (share) {
            sample(session, share, device, now);
            list_append(holdings, &share->holding.node);
        }
    }
    LIST_EACH (struct worker, worker, &supervisor->workers, node) {
        if (spares_include(worker) && worker->device == device) {
            worker->holding = (struct holding){
                .holder = worker->child.killed ? HOLDER_LEAVING : HOLDER_SPARE, .context = context};
            list_append(holdings, &worker->holding.node);
        }
    }
    struct holding *newcomer = &newcomers[device->about.index];
    bool is_waiting = has_newcomer(supervisor, device);
    *newcomer = (struct holding){.holder = HOLDER_NEWCOMER,
                                 .wanted = context,
                                 .shortage = is_waiting ? newcomer->shortage : SHORTAGE_NONE};
    if (is_waiting)
        list_append(holdings, &newcomer->node);
}

static const char *explain(enum shortage shortage) {
    static const char *const reasons[] = {
        [SHORTAGE_CLEARING] = "others' arrays are leaving the device",
        [SHORTAGE_TURN] = "another busy session has its turn on the device",
        [SHORTAGE_FOREIGN] = "other programs hold the device's memory",
        [SHORTAGE_STUCK] = "others' arrays cannot leave the device yet"};
    return reasons[shortage];
}

const char *holdings_explain_wait(const struct session *session) {
    for (size_t i = 0; session->worker && i < session->usage.share_count; i++)
        if (session->usage.shares[i].holding.shortage && session->worker->report->devices[i].wanted)
            return explain(session->usage.shares[i].holding.shortage);
    return NULL;
}

const char *holdings_explain_stay(const struct session *session, uint64_t now) {
    for (size_t i = 0; session->worker && i < session->usage.share_count; i++) {
        const struct share *share = &session->usage.shares[i];
        if (is_kept_by_kernel(session, share, now))
            return "its arrays stay on the device until its running kernel ends";
        if (session->worker->report->swap.lacks_room && usage_share_bytes(session, share))
            return "its arrays stay on the device, since host memory and disk have no room for "
                   "them";
    }
    return NULL;
}

static void tell_of_shortage(struct session *session, const struct holding *holding, uint64_t now) {
    uint64_t *told_at = &session->usage.told_of_shortage_at;
    bool may_end_soon =
        holding->shortage != SHORTAGE_FOREIGN && now < holding->waiting_since + QUIET_WAIT;
    if (may_end_soon || (*told_at && now < *told_at + TOLD_AGAIN_AFTER))
        return;
    *told_at = now;
    struct path reason =
        path_format("waiting for %s of device memory: %s",
                    text_size(holding->wanted - holding->used).text, explain(holding->shortage));
    worker_send(session->worker, OP_waiting, &(struct msg_waiting){.reason = reason.text}, -1);
}

static void give_orders(struct session *session, struct share *share, uint64_t now) {
    const struct holding *holding = &share->holding;
    usage_share_report(session, share)->allowed = holding->allowed;
    if (holding->must_leave) {
        idle_put_to_sleep(session, SUSPEND_SLEEP);
    } else if (holding->must_shed) {
        share->shed_ordered_at = now;
        host_allow(session);
        worker_send(session->worker, OP_shed,
                    &(struct msg_shed){(uint64_t)(share - session->usage.shares), holding->shed_to},
                    -1);
    }
    if (holding->shortage) {
        session->usage.awaits_grant = true;
        tell_of_shortage(session, holding, now);
    } else if (holding->wanted && session->usage.awaits_grant) {
        session->usage.awaits_grant = false;
        worker_send(session->worker, OP_resume, &(struct msg_resume){}, -1);
    }
}

static bool plan_device(struct supervisor *supervisor, const struct device *device, uint64_t now) {
    const struct config *config = &supervisor->config;
    struct budget *budget = &budgets[device->about.index];
    struct list holdings = {0};
    budget->memory = device->about.memory;
    budget->reserve = device_context_bytes(&device->about);
    budget->per_user = device_memory_limit(&device->about, (uint64_t)config->device_memory_percent,
                                           config->device_memory_per_user);
    budget->yield = milliseconds(config->yield_seconds) * MILLISECOND;
    budget->measured_foreign = foreign_bytes(device, now);
    gather(supervisor, device, &holdings, now);
    budget_plan(budget, &holdings, now);
    LIST_EACH (struct session, session, &supervisor->sessions.admitted, node)
        for (size_t i = 0; i < session->usage.share_count; i++)
            if (list_linked(&session->usage.shares[i].holding.node))
                give_orders(session, &session->usage.shares[i], now);
    LIST_EACH (struct worker, worker, &supervisor->workers, node)
        if (list_linked(&worker->holding.node) && worker->holding.must_leave)
            worker_kill(worker, NULL);
    LIST_EACH (struct holding, holding, &holdings, node)
        list_remove(&holding->node);
    return budget->has_waiters;
}

/* The checker's memory is the host's, and its arrays cannot move. */
static void allow_checkers(struct supervisor *supervisor) {
    LIST_EACH (struct session, session, &supervisor->sessions.admitted, node)
        if (session->device->about.index == CHECKER_DEVICE)
            session->worker->report->devices[0].allowed = UINT64_MAX;
}

bool holdings_plan(struct supervisor *supervisor, uint64_t now) {
    bool has_waiters = false;
    allow_checkers(supervisor);
    for (size_t i = 0; i < supervisor->devices.count; i++)
        has_waiters |= plan_device(supervisor, &supervisor->devices.items[i], now);
    return has_waiters;
}

bool holdings_have_waiters(struct supervisor *supervisor) {
    bool any = !list_empty(&supervisor->sessions.waiting);
    for (size_t i = 0; i < supervisor->devices.count; i++)
        any |= budgets[i].has_waiters || budgets[i].foreign || budgets[i].promised;
    return any;
}
