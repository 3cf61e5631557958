/* Each session's memory and kernel time, against its user's limits. */
#include "common/base/text.h"
#include "common/os/clock.h"
#include "common/os/shared_memory.h"
#include "fairness.h"
#include "peer.h"
#include "waiting.h"
#include "worker.h"

#include <stdlib.h>

#define CONTENDED_TICK_MS 5
#define BUSY_TICK_MS 50
#define IDLE_TICK_MS 250
#define SLOW_CHECKS SECOND
/* When a worker that found no room in its swap files is asked again. */
#define SHEDS_AGAIN_AFTER SECOND

/* On all the devices that the session uses. */
static uint64_t device_limit(struct session *session) {
    const struct config *config = &session->supervisor->config;
    uint64_t total = 0;
    SHARES_EACH (share, session)
        total += device_memory_limit(
            &session->supervisor->devices.items[share->claim.account->device].about,
            (uint64_t)config->device_memory_percent, config->device_memory_per_user);
    return total;
}

static uint64_t host_limit(const struct config *config) {
    return config->host_memory_per_user ? config->host_memory_per_user : uv_get_total_memory() / 2;
}

struct device_report *usage_share_report(const struct session *session, const struct share *share) {
    return &session->worker->report->devices[share - session->usage.shares];
}

uint64_t usage_share_bytes(const struct session *session, const struct share *share) {
    const struct ledger_line *line = &session->user->ledger->lines[session->usage.line];
    uint64_t claimed = line->device_bytes[share - session->usage.shares];
    return LESSER(claimed,
                  session->supervisor->devices.items[share->claim.account->device].about.memory);
}

uint64_t usage_device_bytes(const struct session *session) {
    uint64_t total = 0;
    for (size_t i = 0; i < session->usage.share_count; i++)
        total += usage_share_bytes(session, &session->usage.shares[i]);
    return total;
}

bool usage_is_working(const struct session *session) {
    const struct report *report = session->worker->report;
    return session->usage.busy || session->usage.is_held_back || report->stuck_since ||
           report->builds_running;
}

static void count_share(struct session *session, struct share *share, bool counts) {
    session->supervisor->sessions.admission.on_device[share->claim.account->device] +=
        counts - share->counts;
    share->counts = counts;
}

void usage_place(struct session *session) {
    struct usage *usage = &session->usage;
    bool any = false;
    for (size_t i = 0; i < usage->share_count && session->worker; i++) {
        const struct device_report *report = &session->worker->report->devices[i];
        struct share *share = &usage->shares[i];
        share->touched |= report->busy_before || report->busy_since || report->wanting ||
                          usage_share_bytes(session, share);
        any |= share->touched;
    }
    for (size_t i = 0; i < usage->share_count; i++) {
        struct share *share = &usage->shares[i];
        bool was_asked_for = share->claim.account->device == session->device->about.index;
        count_share(session, share, any ? share->touched : was_asked_for);
    }
}

/* A CPU device's arrays are in host memory too, but have their own limit. */
static void measure_host_memory(struct supervisor *supervisor) {
    LIST_EACH (struct user, user, &supervisor->users.all, node)
        user->host_bytes = user->excused_bytes = 0;
    LIST_EACH (struct session, session, &supervisor->sessions.admitted, node) {
        struct user *user = session->user;
        uint64_t bytes = session->worker->child.killed ? 0 : worker_resident_bytes(session->worker);
        uint64_t room = device_limit(session) - LESSER(device_limit(session), user->excused_bytes);
        uint64_t excused = session_is_on_cpu(session)
                               ? LESSER(LESSER(usage_device_bytes(session), room), bytes)
                               : 0;
        user->excused_bytes += excused;
        user->host_bytes += session->usage.host_bytes = bytes - excused;
    }
}

static void check_host_memory(struct supervisor *supervisor) {
    measure_host_memory(supervisor);
    uint64_t limit = host_limit(&supervisor->config);
    LIST_EACH (struct user, user, &supervisor->users.all, node) {
        struct session *largest = NULL;
        LIST_EACH (struct session, session, &supervisor->sessions.admitted, node)
            if (user->host_bytes > limit && session->user == user &&
                (!largest || session->usage.host_bytes > largest->usage.host_bytes))
                largest = session;
        if (!largest)
            continue;
        struct error error;
        error_format(&error, CLS_E_MEMORY, 0,
                     "your workers used %s of host memory, and host_memory_per_user is %s; this "
                     "session, the largest with %s, was ended",
                     text_size(user->host_bytes).text, text_size(limit).text,
                     text_size(largest->usage.host_bytes).text);
        if (largest->usage.host_bytes <= limit)
            largest->worker->blame = BLAME_OTHERS;
        worker_kill(largest->worker, &error);
    }
}

/* How long the session's oldest kernel has run. A hold does not stop one on a GPU. */
static uint64_t time_in_kernel(struct session *session, uint64_t now) {
    struct usage *usage = &session->usage;
    uint64_t since = session->worker->report->stuck_since;
    if (since != usage->stuck_seen)
        usage->stopped_while_stuck = 0;
    usage->stuck_seen = since;
    uint64_t start = since + usage->stopped_while_stuck;
    return since && start < now ? now - start : 0;
}

static void check_kernel_time(struct session *session, uint64_t now) {
    double limit = session->supervisor->config.kernel_seconds;
    double seconds = (double)time_in_kernel(session, now) / 1e9;
    if (!limit || seconds < limit)
        return;
    struct error error;
    error_format(
        &error, CLS_E_TIMEOUT, 0,
        "kernel %s, or one launched shortly before it, ran for %.1f s, and kernel_seconds is "
        "%g; it may be in an endless loop. The session was ended",
        worker_kernel(session->worker).text, seconds, limit);
    worker_kill(session->worker, &error);
}

static void on_tick(uv_timer_t *timer) {
    struct supervisor *supervisor = timer->data;
    struct sessions *sessions = &supervisor->sessions;
    uint64_t now = clock_now();
    LIST_EACH (struct session, session, &sessions->admitted, node)
        usage_place(session);
    fairness_tick(supervisor, now, now - sessions->last_tick);
    bool busy = false;
    bool slow_checks = now / SLOW_CHECKS != sessions->last_tick / SLOW_CHECKS;
    sessions->last_tick = now;
    if (slow_checks)
        check_host_memory(supervisor);
    LIST_EACH (struct session, session, &sessions->admitted, node) {
        busy |= session->usage.busy > 0;
        check_kernel_time(session, now);
    }
    if (slow_checks)
        admission_run(supervisor); /* a session may have moved to another device */
    uint64_t next_ms = busy ? BUSY_TICK_MS : IDLE_TICK_MS;
    if (sessions->fair_share.contended)
        next_ms = CONTENDED_TICK_MS;
    if (!list_empty(&sessions->admitted))
        uv_timer_start(timer, on_tick, next_ms, 0);
}

static struct account *open_account(struct session *session, size_t device) {
    LIST_EACH (struct account, account, &session->user->accounts, node)
        if (account->device == device && account->low_priority == session->low_priority)
            return account;
    struct account *account = malloc(sizeof *account);
    if (account) {
        *account = (struct account){.device = device, .low_priority = session->low_priority};
        list_append(&session->user->accounts, &account->node);
    }
    return account;
}

bool usage_begin(struct session *session) {
    struct user *user = session->user;
    struct sessions *sessions = &session->supervisor->sessions;
    struct error ignored;
    void *ledger = user->ledger;
    if ((!ledger &&
         memfd_make("clserve-ledger", sizeof *user->ledger, &user->ledger_fd, &ledger, &ignored)))
        return false;
    user->ledger = ledger;
    session->usage = (struct usage){.device_time = session->usage.device_time,
                                    .held_time = session->usage.held_time};
    const struct driver *driver = session->device->driver;
    for (size_t i = 0; i < driver->device_count; i++)
        if (!(session->usage.shares[i].claim.account = open_account(session, driver->indexes[i])))
            return false;
    session->usage.share_count = driver->device_count;
    usage_place(session);
    size_t line = 0;
    while (user->line_taken[line])
        line++;
    user->line_taken[session->usage.line = line] = true;
    user->used_lines = GREATER(user->used_lines, line + 1);
    user->ledger->used_lines = (uint32_t)user->used_lines;
    user->ledger->lines[line].is_idle = false;
    user->ledger->lines[line].platform = driver->first_index;
    if (list_empty(&sessions->admitted)) {
        sessions->last_tick = clock_now();
        uv_timer_start(&sessions->usage_timer, on_tick, BUSY_TICK_MS, 0);
    }
    return true;
}

static void send_limits(struct session *session, int ledger_fd) {
    const struct config *config = &session->supervisor->config;
    worker_send(session->worker, OP_limits,
                &(struct msg_limits){.line = session->usage.line,
                                     .device_percent = (uint64_t)config->device_memory_percent,
                                     .device_bytes = config->device_memory_per_user,
                                     .shared_bytes = host_limit(config),
                                     .keep_free = 2 * config->cache_size,
                                     .swap_always = config->swap_always &&
                                                    session->device->about.index != CHECKER_DEVICE,
                                     .cannot_save = !swap_files_are_durable() &&
                                                    !session->supervisor->is_private,
                                     .trace = config->log_level == LEVEL_TRACE},
                ledger_fd);
}

void usage_send_limits(struct session *session) {
    send_limits(session, session->user->ledger_fd);
    session->usage.has_limits = true;
}

void usage_update_limits(struct session *session) {
    if (!session->usage.has_limits || session->is_resetting)
        return;
    if (session->supervisor->config.swap_always)
        swap_files_send(session);
    send_limits(session, -1);
}

void usage_hear_room(struct session *session, const struct msg_room *message) {
    struct usage *usage = &session->usage;
    usage->awaits_grant |= !message->has_shed;
    for (struct share *share = usage->shares;
         message->has_shed && share < usage->shares + usage->share_count; share++) {
        if (share->holding.is_shedding &&
            usage_share_bytes(session, share) > share->holding.shed_to)
            share->sheds_again_at =
                clock_now() + (session->worker->report->swap.lacks_room ? SHEDS_AGAIN_AFTER
                                                                        : SHEDS_AGAIN_AFTER / 20);
        share->holding.is_shedding = false;
    }
    session->supervisor->hooks->plan_room(session->supervisor, true);
}

void usage_end(struct session *session) {
    struct ledger_line *line = &session->user->ledger->lines[session->usage.line];
    for (size_t i = 0; i < session->usage.share_count; i++) {
        count_share(session, &session->usage.shares[i], false);
        line->device_bytes[i] = 0;
    }
    line->shared_bytes = 0;
    session->usage.has_limits = false;
    session->user->line_taken[session->usage.line] = false;
}

uint64_t usage_held_microseconds(struct supervisor *supervisor, struct user *user, uint64_t id) {
    const struct session *session = session_find(supervisor, id);
    if (!session || session->user != user)
        return 0;
    bool awaits_worker = session->rest.phase == PHASE_WAKING && !session->usage.has_limits;
    return (session->usage.held_time +
            (awaits_worker ? clock_now() - session->rest.active_at : 0)) /
           MICROSECOND;
}

void query_held(struct peer *peer, const struct message *message) {
    uint64_t time = usage_held_microseconds(peer->supervisor, peer->user, message->as.held.session);
    peer_send(peer, OP_held_time, message->tag, &(struct msg_held_time){time});
}
