/* Answers `status`: the devices for everyone, and users and sessions for those who may see them. */
#include "common/os/clock.h"
#include "daemon/supervisor/config/confinement.h"
#include "daemon/supervisor/jobs/jobs.h"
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
    if (!session->worker)
        return "waiting";
    if (session->worker->child.killed || session->is_resetting)
        return "ending";
    if (!session->worker->ready)
        return "starting";
    bool awaits_link =
        session->may_resume || (session->link_was_lost && session->client_state == CLIENT_ATTACHED);
    if (!session->peer && awaits_link)
        return "cut-off";
    if (session->usage.is_held_back)
        return "held";
    if (session->worker->report->stuck_since || session->usage.busy)
        return "running";
    return session->peer ? "idle" : "detached";
}

/* Adds the session to its devices' totals. Returns the one that it asked for or, if it uses only
 * others, the first of those. */
static size_t count_session(struct listing *listing, struct session *session) {
    size_t asked = session->device->about.index, shown = MAX_DEVICES;
    if (!session->worker) {
        listing->devices[asked].waiting++;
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
    size_t device = count_session(listing, session);
    if (!visible || listing->session_count == MAX_LISTED_SESSIONS)
        return;
    struct kernel_name *kernel = &listing->kernels[listing->session_count];
    if (session->worker)
        *kernel = worker_kernel(session->worker);
    listing->sessions[listing->session_count++] = (struct msg_session_status){
        .id = session->id,
        .user = user_label(session->user),
        .name = session->name,
        .client = session->client,
        .state = state_of(session),
        .kernel = kernel->text,
        .low_priority = session->low_priority,
        .device = device,
        .position = session->worker ? 0 : session->ticket.position,
        .age_ms = uv_now(session->supervisor->loop) - session->since,
        .memory_used = session->worker ? usage_device_bytes(session) : 0,
        .launches = session->worker ? session->worker->report->computed : 0,
        .device_us = session->usage.device_time / MICROSECOND};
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
        listing->devices[i] = (struct msg_device_status){
            .index = i,
            .name = supervisor->devices.items[i].about.name,
            .memory = supervisor->devices.items[i].about.memory,
            .device_us = sessions->fair_share.device_time[i] / MICROSECOND};
    struct list *lists[] = {&sessions->admitted, &sessions->waiting};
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
