/* Saves or ends each session, and then the loop. */
#include "stopping.h"

#include "common/os/clock.h"
#include "daemon/supervisor/room/idle.h"
#include "daemon/supervisor/sessions/peer.h"
#include "daemon/supervisor/sessions/resumption.h"
#include "daemon/supervisor/sessions/worker.h"
#include "listener.h"
#include "service.h"

#define TICK_MS 20
/* After its last kernel, a client may fetch its results, and so perhaps finish. */
#define QUIET (200 * MILLISECOND)
#define FETCHING SECOND
/* Time for a frozen session's short work to end, before what is left is cut. */
#define SETTLING (250 * MILLISECOND)
/* A worker that shows no progress for this long after the drain is ended. One that is writing may
 * be waiting for the disk. */
#define STALL (15 * SECOND)
#define STALL_WHILE_WRITING (300 * SECOND)
#define MAX_SLEEPERS_AT_ONCE 8

static struct {
    uv_timer_t timer;
    uint64_t drained_at, extended_at;
} stopping;

static bool has_stalled(struct session *session, uint64_t now) {
    const struct swap_report *report = &session->worker->report->swap;
    struct saving *saving = &session->rest.saving;
    uint64_t progress = report->written + report->compared + report->is_moving;
    if (progress != saving->progress || !saving->moved_at || now < stopping.drained_at)
        saving->moved_at = now;
    saving->progress = progress;
    return now - saving->moved_at >= (report->is_moving ? STALL_WHILE_WRITING : STALL);
}

static bool has_wound_down(struct session *session, uint64_t now) {
    struct saving *saving = &session->rest.saving;
    const struct report *report = session->worker->report;
    if (report->stuck_since || !saving->computed_at)
        saving->computed_at = now;
    if (report->stuck_since || report->activity != saving->activity)
        session->rest.active_at = now;
    saving->activity = report->activity;
    return now >= session->rest.active_at + QUIET || now >= saving->computed_at + FETCHING;
}

static void save_awake(struct session *session, uint64_t now) {
    struct rest *rest = &session->rest;
    bool is_drained = now >= stopping.drained_at;
    if (rest->phase == PHASE_AWAKE) {
        idle_note_activity(session, now);
        rest->saving.activity = session->worker->report->activity;
        sleep_order(session, SUSPEND_PAUSE);
    }
    if (rest->phase != PHASE_SUSPENDING)
        return;
    if (rest->step == SUSPEND_PAUSE && (has_wound_down(session, now) || is_drained))
        sleep_order(session, SUSPEND_SAVE);
    if (is_drained && !rest->saving.is_cut) {
        rest->saving.is_cut = true;
        rest->cut_at = now + SETTLING;
    }
}

static void stop_admitted(struct session *session, uint64_t now) {
    bool can_be_saved = sleep_can_be_saved(session);
    if (can_be_saved ? has_stalled(session, now) : now >= stopping.drained_at)
        worker_kill(session->worker, &daemon_stopped);
    else if (can_be_saved && session->usage.has_limits && !session_is_ending(session))
        save_awake(session, now);
}

static size_t count_without_driver(struct supervisor *supervisor) {
    size_t count = 0;
    LIST_EACH (struct worker, worker, &supervisor->workers, node)
        count += worker->without_driver;
    return count;
}

/* Returns whether the daemon must stay for it. Its arrays may be in host memory, so a worker
 * without a driver restores it and saves it again. */
static bool stop_sleeper(struct session *session, uint64_t now) {
    struct rest *rest = &session->rest;
    if (!sleep_can_be_saved(session)) {
        if (now < stopping.drained_at && session->peer)
            return true;
        session_discard(session, &daemon_stopped);
        return false;
    }
    if (rest->phase == PHASE_WAKING)
        sleep_again(session);
    if (!rest->has_manifest || rest->saving.was_tried)
        return now < rest->must_be_told_by;
    if (count_without_driver(session->supervisor) < MAX_SLEEPERS_AT_ONCE &&
        session->user->admission.sessions < MAX_SESSIONS_PER_USER) {
        rest->saving.was_tried = true;
        sleep_save(session);
    }
    return true;
}

static void on_tick(uv_timer_t *timer) {
    struct supervisor *supervisor = timer->data;
    uint64_t now = clock_now();
    bool must_stay = false;
    SESSIONS_EACH (session, supervisor) {
        if (session->worker)
            stop_admitted(session, now);
        else
            must_stay |= stop_sleeper(session, now);
    }
    resumption_tell_outcomes(supervisor);
    LIST_EACH (struct worker, worker, &supervisor->workers, node)
        if (!worker->user && now >= stopping.drained_at)
            worker_kill(worker, NULL);
    if (now >= stopping.extended_at + SECOND) {
        stopping.extended_at = now;
        service_notify("EXTEND_TIMEOUT_USEC=30000000");
    }
    if (must_stay || !list_empty(&supervisor->workers))
        return;
    listeners_close(supervisor, true);
    uv_timer_stop(timer);
    uv_stop(supervisor->loop);
}

void stopping_init(struct supervisor *supervisor) {
    uv_timer_init(supervisor->loop, &stopping.timer);
    stopping.timer.data = supervisor;
}

void stopping_proceed_soon(struct supervisor *supervisor) {
    uv_timer_start(&stopping.timer, on_tick, 0, TICK_MS);
}

static bool has_clients_to_tell(struct supervisor *supervisor) {
    SESSIONS_EACH (session, supervisor)
        if (sleep_can_be_saved(session))
            return true;
    return false;
}

void supervisor_stop(struct supervisor *supervisor, double drain_seconds) {
    supervisor->stopping = true;
    stopping.drained_at = clock_after(drain_seconds);
    service_notify("STOPPING=1");
    sessions_stop(supervisor);
    listeners_close(supervisor, !has_clients_to_tell(supervisor));
    stopping_proceed_soon(supervisor);
}
