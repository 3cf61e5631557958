/* Puts idle sessions to sleep, wakes those with work, and ends those that nobody comes back to. */
#include "idle.h"

#include "common/os/clock.h"
#include "daemon/supervisor/sessions/named.h"
#include "daemon/supervisor/sessions/peer.h"
#include "daemon/supervisor/sessions/resumption.h"
#include "daemon/supervisor/sessions/waiting.h"
#include "daemon/supervisor/sessions/worker.h"
#include "holdings.h"
#include "host.h"

/* Long enough for the work in the driver to end, unless it has a long kernel. */
#define FORCED_SLEEP_GRACE (250 * MILLISECOND)

static uint64_t nanoseconds(double seconds) {
    return milliseconds(seconds) * MILLISECOND;
}

uint64_t idle_note_activity(struct session *session, uint64_t now) {
    const struct report *report = session->worker->report;
    struct rest *rest = &session->rest;
    uint64_t activity = report->activity + report->computed;
    bool is_working = report->stuck_since || report->builds_running || session->usage.is_held_back;
    if (rest->phase == PHASE_AWAKE && (activity != rest->activity_seen || is_working))
        rest->active_at = now;
    rest->activity_seen = activity;
    return rest->active_at;
}

static bool wants_memory(const struct session *session) {
    for (size_t i = 0; i < session->usage.share_count; i++)
        if (session->worker->report->devices[i].wanted)
            return true;
    return false;
}

static bool has_been_idle(const struct session *session, uint64_t now, double seconds) {
    return now >= session->rest.active_at + nanoseconds(seconds) && !wants_memory(session);
}

void idle_sample(struct supervisor *supervisor, uint64_t now, uint64_t elapsed) {
    LIST_EACH (struct session, session, &supervisor->sessions.admitted, node) {
        idle_note_activity(session, now);
        session->user->ledger->lines[session->usage.line].is_idle =
            has_been_idle(session, now, supervisor->config.yield_seconds);
        if (wants_memory(session) || session->worker->report->swap.is_moving)
            session->usage.held_time += elapsed;
    }
}

bool idle_may_sleep(const struct session *session, uint64_t now) {
    return session->rest.phase == PHASE_AWAKE && session->usage.has_limits &&
           !session_is_ending(session) && !session->supervisor->stopping &&
           now >= session->rest.retry_at && session->device->about.index != CHECKER_DEVICE;
}

void idle_put_to_sleep(struct session *session, enum suspend_step step) {
    host_allow(session);
    sleep_order(session, step);
}

void idle_sleep_by_force(struct session *session) {
    idle_put_to_sleep(session, SUSPEND_SLEEP);
    session->rest.cut_at = clock_now() + FORCED_SLEEP_GRACE;
}

/* With `user` NULL, of anyone on the device; else of that user on any. */
static bool competes(const struct session *other, const struct user *user,
                     const struct device *device) {
    if (user)
        return other->user == user;
    SHARES_EACH (share, (struct session *)other)
        if (share->claim.account->device == device->about.index)
            return true;
    return false;
}

/* One that is on its way out already goes first, and then the one that has been idle longest. */
static struct session *choose_sleeper(const struct session *waiter, uint64_t now) {
    struct supervisor *supervisor = waiter->supervisor;
    bool is_user_full =
        waiter->user->admission.sessions >= (size_t)supervisor->config.sessions_per_user;
    struct session *best = NULL;
    LIST_EACH (struct session, other, &supervisor->sessions.admitted, node) {
        if (other->rest.is_claimed ||
            !competes(other, is_user_full ? waiter->user : NULL, waiter->device))
            continue;
        if (other->rest.phase == PHASE_SUSPENDING || session_is_ending(other))
            return other;
        if (idle_may_sleep(other, now) &&
            has_been_idle(other, now, supervisor->config.yield_seconds) &&
            (!best || other->rest.active_at < best->rest.active_at))
            best = other;
    }
    return best;
}

static void free_places(struct supervisor *supervisor, uint64_t now) {
    LIST_EACH (struct session, waiter, &supervisor->sessions.waiting, node) {
        struct session *sleeper = admission_has_place(waiter) ? NULL : choose_sleeper(waiter, now);
        if (!sleeper)
            continue;
        sleeper->rest.is_claimed = true;
        if (idle_may_sleep(sleeper, now))
            idle_put_to_sleep(sleeper, SUSPEND_SLEEP_IF_IDLE);
    }
    LIST_EACH (struct session, session, &supervisor->sessions.admitted, node)
        session->rest.is_claimed = false;
}

/* An unnamed session's work waits for its client, who may have gone for good. */
static bool must_wake(const struct session *session, uint64_t now) {
    const struct rest *rest = &session->rest;
    bool has_new_client = session->peer && session->peer->state != PEER_SERVED;
    bool has_work = rest->has_work && rest->is_whole && (session->peer || *session->name);
    bool stays_for_restart = session->supervisor->stopping && sleep_can_be_saved(session);
    if (rest->phase != PHASE_ASLEEP || now < rest->retry_at || stays_for_restart)
        return false;
    return has_new_client || (has_work && access_standing(session->user) != STANDING_BARRED);
}

static void attend_to(struct session *session, uint64_t now) {
    struct rest *rest = &session->rest;
    double limit = session->supervisor->config.sleep_seconds;
    if (must_wake(session, now)) {
        sleep_wake(session);
    } else if (rest->cut_at && now >= rest->cut_at && rest->phase == PHASE_SUSPENDING) {
        rest->cut_at = 0;
        sleep_order(session, SUSPEND_CUT);
    } else if (session->worker && limit && idle_may_sleep(session, now) &&
               has_been_idle(session, now, limit)) {
        idle_put_to_sleep(session, SUSPEND_SLEEP_IF_IDLE);
    }
}

/* It may end the session. */
static void check_client(struct session *session, bool thoroughly) {
    const struct peer *peer = session->peer;
    if (peer && thoroughly && peer->state == PEER_SERVED && !peer->identity.local &&
        socket_is_silent(peer->socket.stream.fd, SILENCE_SECONDS))
        peer_cut_off(session->peer);
    if (peer || session->supervisor->stopping || (!session->worker && !thoroughly) ||
        session_is_ending(session))
        return;
    if (session->may_resume)
        resumption_check(session);
    else if (*session->name && (session->attachment || session->rest.has_checkpoint))
        named_check(session, session->worker ? usage_is_working(session) || wants_memory(session)
                                             : session->rest.has_work);
}

void idle_proceed(struct supervisor *supervisor, uint64_t now, bool thoroughly) {
    SESSIONS_EACH (session, supervisor)
        attend_to(session, now);
    SESSIONS_EACH (session, supervisor)
        check_client(session, thoroughly);
    free_places(supervisor, now);
    if (!list_empty(&supervisor->sessions.waiting))
        admission_admit(supervisor);
}
