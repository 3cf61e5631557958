/* Answers `status`: the devices for everyone, and users and sessions for those who may see them. */
#include "common/os/clock.h"
#include "daemon/supervisor/config/confinement.h"
#include "daemon/supervisor/jobs/jobs.h"
#include "daemon/supervisor/room/holdings.h"
#include "daemon/supervisor/room/idle.h"
#include "daemon/supervisor/sessions/fairness.h"
#include "daemon/supervisor/sessions/peer.h"
#include "daemon/supervisor/sessions/worker.h"
#include "linger.h"

#include <stdlib.h>
#include <string.h>

#define MAX_LISTED_SESSIONS 4096

struct listing {
    struct msg_device_status devices[MAX_DEVICES];
    struct msg_session_status sessions[MAX_LISTED_SESSIONS];
    struct kernel_name kernels[MAX_LISTED_SESSIONS];
    size_t session_count;
};

static const char *state_of(const struct session *session) {
    if (session->rest.phase == PHASE_ASLEEP)
        return "asleep";
    if (!session->worker)
        return "waiting";
    if (session->worker->child.killed || session->is_resetting)
        return "ending";
    if (!session->worker->ready || session->rest.phase == PHASE_WAKING)
        return "starting";
    bool awaits_link =
        session->may_resume || (session->link_was_lost && session->client_state == CLIENT_ATTACHED);
    if (!session->peer && awaits_link)
        return "cut-off";
    if (session->worker->report->swap.is_moving)
        return "swapping";
    if (holdings_explain_wait(session))
        return "needs-room";
    if (session->usage.is_held_back)
        return "held";
    if (session->worker->report->stuck_since || session->usage.busy)
        return "running";
    return session->peer ? "idle" : "detached";
}

static const char *note_on(const struct session *session, uint64_t now) {
    const char *wait = holdings_explain_wait(session), *stay = holdings_explain_stay(session, now);
    if (wait || stay)
        return wait ? wait : stay;
    return session->rest.note;
}

/* What its workers have done so far, and where its arrays are when they are on no device. */
static struct msg_session_status count_work(struct session *session, uint64_t now) {
    static const struct report none;
    const struct rest *rest = &session->rest;
    const struct report *report = session->worker ? session->worker->report : &none;
    const struct swap_report *swap = &report->swap;
    bool is_restored = session->worker && rest->phase != PHASE_WAKING;
    if (session->worker)
        idle_note_activity(session, now);
    return (struct msg_session_status){
        .idle_ms = (now - rest->active_at) / MILLISECOND,
        .memory_used = session->worker ? usage_device_bytes(session) : 0,
        .swapped_to_host = is_restored ? swap->away[TIER_HOST] : rest->away[TIER_HOST],
        .swapped_to_disk = is_restored ? swap->away[TIER_DISK] : rest->away[TIER_DISK],
        .launches = rest->past.computed + report->computed,
        .device_us = session->usage.device_time / MICROSECOND,
        .swap_us = (rest->past.swap_time + swap->time) / MICROSECOND,
        .swap_bytes_written = rest->past.written + swap->written,
        .swap_bytes_read = rest->past.read + swap->read,
        .sleeps = rest->past.sleeps,
        .saved = rest->has_checkpoint && (is_restored ? swap->is_saved : rest->is_saved)};
}

/* Adds the session to its devices' totals. Returns the one that it asked for or, if it uses only
 * others, the first of those. */
static size_t count_session(struct listing *listing, struct session *session,
                            const struct msg_session_status *status) {
    struct error ignored;
    if (!sleep_find_device(session, &ignored))
        return session->rest.device_index;
    size_t asked = session->device->about.index, shown = session->worker ? MAX_DEVICES : asked;
    listing->devices[asked].swapped_to_host += status->swapped_to_host;
    listing->devices[asked].swapped_to_disk += status->swapped_to_disk;
    listing->devices[asked].swap_us +=
        session->worker ? session->worker->report->swap.time / MICROSECOND : 0;
    if (!session->worker) {
        listing->devices[asked].sleeping += session->rest.phase == PHASE_ASLEEP;
        listing->devices[asked].waiting += session->rest.phase != PHASE_ASLEEP;
        return asked;
    }
    usage_place(session);
    SHARES_EACH (share, session) {
        size_t index = share->claim.account->device;
        listing->devices[index].sessions++;
        listing->devices[index].memory_used += usage_share_bytes(session, share);
        if (shown == MAX_DEVICES || index == asked)
            shown = index;
    }
    return shown;
}

static void list_session(struct listing *listing, struct session *session, bool visible) {
    uint64_t now = clock_now();
    struct msg_session_status status = count_work(session, now);
    status.device = count_session(listing, session, &status);
    if (!visible || listing->session_count == MAX_LISTED_SESSIONS)
        return;
    struct kernel_name *kernel = &listing->kernels[listing->session_count];
    if (session->worker)
        *kernel = worker_kernel(session->worker);
    status.id = session->id;
    status.user = user_label(session->user);
    status.name = session->name;
    status.client = session->client;
    status.state = state_of(session);
    status.kernel = kernel->text;
    status.low_priority = session->low_priority;
    status.position = list_linked(&session->ticket.node) ? session->ticket.position : 0;
    status.age_ms = uv_now(session->supervisor->loop) - session->since;
    status.note = note_on(session, now);
    listing->sessions[listing->session_count++] = status;
}

static struct msg_device_status describe_device(struct supervisor *supervisor, size_t index) {
    const struct device *device = &supervisor->devices.items[index];
    struct device_totals totals = holdings_total(supervisor, device);
    return (struct msg_device_status){
        .index = index,
        .name = device->about.name,
        .memory = device->about.memory,
        .context_memory = totals.contexts,
        .foreign_memory = totals.foreign,
        .spares = totals.spares,
        .device_us = supervisor->sessions.fair_share.device_time[index] / MICROSECOND,
        .swap_us = supervisor->sessions.swap_time[index] / MICROSECOND};
}

static struct msg_user_status describe_user(struct supervisor *supervisor,
                                            const struct user *user) {
    struct job_counts jobs = jobs_count(user);
    struct msg_user_status status = {.name = user_label(user),
                                     .jobs = jobs.queued + jobs.running,
                                     .weight = number_from_real(fairness_weight(supervisor, user)),
                                     .sessions = user->admission.sessions,
                                     .host_memory_used =
                                         user->admission.sessions ? user->host_bytes : 0,
                                     .device_us = user->device_time / MICROSECOND};
    LIST_EACH (struct session, session, &supervisor->sessions.admitted, node)
        status.memory_used += session->user == user ? usage_device_bytes(session) : 0;
    LIST_EACH (struct session, session, &supervisor->sessions.waiting, node)
        status.waiting += session->user == user;
    return status;
}

static void send_status(struct peer *peer, const struct message *message, struct listing *listing,
                        struct msg_user_status *users) {
    struct supervisor *supervisor = peer->supervisor;
    struct sessions *sessions = &supervisor->sessions;
    bool sees_all = peer_is_administrator(peer);
    for (size_t i = 0; i < supervisor->devices.count; i++)
        listing->devices[i] = describe_device(supervisor, i);
    struct list *lists[] = {&sessions->admitted, &sessions->waiting, &sessions->sleeping};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        LIST_EACH (struct session, session, lists[i], node)
            list_session(listing, session,
                         !message->as.status.brief && (sees_all || session->user == peer->user));
    size_t user_count = 0;
    LIST_EACH (struct user, user, &supervisor->users.all, node)
        if (sees_all || user == peer->user)
            users[user_count++] = describe_user(supervisor, user);
    peer_send(
        peer, OP_daemon_status, message->tag,
        &(struct msg_daemon_status){.version = CLSERVE_VERSION,
                                    .sandbox = confinement_describe(&supervisor->config),
                                    .uptime_ms = uv_now(supervisor->loop) - sessions->started_at,
                                    .unneeded = linger_is_over(supervisor),
                                    .administrator = sees_all,
                                    .sessions_started = sessions->admission.turns,
                                    .sessions_failed = sessions->cause_count,
                                    .devices = {listing->devices, supervisor->devices.count},
                                    .users = {users, user_count},
                                    .sessions = {listing->sessions, listing->session_count}});
}

void query_status(struct peer *peer, const struct message *message) {
    size_t user_count = 1;
    LIST_EACH (struct user, user, &peer->supervisor->users.all, node)
        user_count++;
    struct listing *listing = calloc(1, sizeof *listing);
    struct msg_user_status *users = calloc(user_count, sizeof *users);
    struct error error;
    if (listing && users) {
        send_status(peer, message, listing, users);
    } else {
        (void)error_no_memory(&error);
        peer_refuse(peer, message->tag, &error);
    }
    free(listing);
    free(users);
}
