/* Named sessions: who gets one next, keeping one that has no client, and ending one on request. */
#include "named.h"

#include "causes.h"
#include "common/os/clock.h"
#include "endings.h"
#include "peer.h"
#include "resumption.h"
#include "worker.h"

#include <inttypes.h>
#include <string.h>

#define CONTENDER_TICK_MS 100
#define MAX_NAMED_PER_USER 4096
/* Most waits are for a client that is just closing, and not worth a message. */
#define QUIET_WAIT_MS 300
/* How long a client whose link has dropped goes ahead of one that was already waiting. */
#define RESUME_GRACE_MS 10000
/* How long a barred user's worker has to fall asleep, and how long while it moves arrays. */
#define EVICTION (10 * SECOND)
#define EVICTION_WHILE_MOVING (300 * SECOND)

static const struct msg_hello *hello_of(const struct peer *peer) {
    return &peer->hello->message.as.hello;
}

struct session *named_find(struct supervisor *supervisor, const struct user *user,
                           const char *name) {
    SESSIONS_EACH (session, supervisor)
        if (*name && session->user == user && !strcmp(session->name, name))
            return session;
    return NULL;
}

static bool client_has_left(const struct session *session) {
    return session->attachment && session->worker && session->worker->report->client_left;
}

cls_status named_tell_displaced(const char *name, struct error *error) {
    return error_set(error, CLS_E_CANCELLED, "another client has attached to the session \"%s\"",
                     name);
}

static cls_status check_device(struct peer *peer, struct session *session, struct error *error) {
    const struct msg_hello *hello = hello_of(peer);
    if (!sleep_find_device(session, error))
        return error->code;
    if (!*hello->device && !hello->check)
        return CLS_OK;
    const struct device *asked = devices_choose(peer->supervisor, hello, error);
    if (!asked || asked == session->device)
        return asked ? CLS_OK : CLS_E_NO_DEVICE;
    return error_set(error, CLS_E_INVALID, "the session \"%s\" is on %s, not on %s", session->name,
                     session->device->about.name, asked->about.name);
}

/* Takes the session as far towards a new client as it can go. Returns what is in the way, or NULL.
 */
static const char *vacate(struct session *session, bool take_over) {
    if (session_is_ending(session))
        return "the last session of that name is still ending";
    bool may_displace = take_over || client_has_left(session);
    if (session->peer && !may_displace)
        return "another client is working in it; --take-over, or take_over, displaces that client";
    if (session->peer)
        session_displace(session);
    bool awaits_link = session->client_state == CLIENT_ATTACHED && !may_displace &&
                       uv_now(session->supervisor->loop) < session->resumable_until;
    if (awaits_link)
        return "its client has lost its link, and may come back";
    if (session->client_state != CLIENT_NONE && session->rest.phase != PHASE_AWAKE) {
        session->rest.has_work = true;
        session->supervisor->hooks->plan_room(session->supervisor, false);
        return "it is waking";
    }
    if (session->client_state == CLIENT_ATTACHED) {
        session->attachment++;
        session->client_state = CLIENT_CLEARING;
        worker_send(session->worker, OP_clear, &(struct msg_clear){}, -1);
    }
    if (session->client_state == CLIENT_CLEARING && session->worker->report->swap.is_moving)
        return "what it keeps is being saved";
    if (session->client_state == CLIENT_CLEARING)
        return "the work that its last client left is still running; `clserve end` stops it";
    return NULL;
}

static void keep_waiting(struct peer *peer, const char *obstacle) {
    uint64_t now = uv_now(peer->supervisor->loop), limit = peer_wait_limit(peer);
    struct error error;
    error_format(&error, CLS_E_BUSY, 0, "the session \"%s\" is not free: %s", hello_of(peer)->name,
                 obstacle);
    if (limit && now >= limit) {
        peer_dismiss(peer, &error);
    } else if (obstacle != peer->told_reason && now - peer->greeted_at >= QUIET_WAIT_MS) {
        peer->told_reason = obstacle;
        peer_tell_waiting(peer, 1, error.text);
    }
}

static cls_status check_count(const struct peer *peer, struct error *error) {
    size_t count = 0;
    SESSIONS_EACH (session, peer->supervisor)
        count += session->user == peer->user && *session->name;
    if (count < MAX_NAMED_PER_USER)
        return CLS_OK;
    return error_set(error, CLS_E_LIMIT,
                     "a user may have at most %d named sessions; `clserve end` deletes one",
                     MAX_NAMED_PER_USER);
}

static void contend(struct peer *peer) {
    struct session *session = named_find(peer->supervisor, peer->user, hello_of(peer)->name);
    struct error error;
    if (session && !session_is_ending(session) && check_device(peer, session, &error)) {
        peer_dismiss(peer, &error);
        return;
    }
    const char *obstacle = session ? vacate(session, hello_of(peer)->take_over) : NULL;
    if (obstacle) {
        keep_waiting(peer, obstacle);
        return;
    }
    list_remove(&peer->in_contenders);
    if (session)
        session_attach(session, peer);
    else if (check_count(peer, &error))
        peer_dismiss(peer, &error);
    else
        session_create(peer);
}

static void on_tick(uv_timer_t *timer) {
    named_advance(timer->data);
}

void named_advance(struct supervisor *supervisor) {
    struct sessions *sessions = &supervisor->sessions;
    LIST_EACH (struct peer, peer, &sessions->contenders, in_contenders)
        contend(peer);
    if (!list_empty(&sessions->contenders))
        uv_timer_start(&sessions->contender_timer, on_tick, CONTENDER_TICK_MS, 0);
}

void named_request(struct peer *peer) {
    struct list *contenders = &peer->supervisor->sessions.contenders;
    const struct msg_hello *hello = hello_of(peer);
    struct error error;
    if (strlen(hello->name) > MAX_SESSION_NAME) {
        error_format(&error, CLS_E_LIMIT, 0, "a session's name has at most %d bytes",
                     MAX_SESSION_NAME);
        peer_dismiss(peer, &error);
    } else {
        bool goes_first = hello->take_over && !list_empty(contenders);
        list_append(goes_first ? contenders->next : contenders, &peer->in_contenders);
        named_advance(peer->supervisor);
    }
}

static bool asks_for(const struct peer *peer, const struct session *session) {
    return peer->user == session->user && !strcmp(hello_of(peer)->name, session->name);
}

void named_detach(struct session *session, const struct peer *gone) {
    struct supervisor *supervisor = session->supervisor;
    log_line(LEVEL_INFO, "session %" PRIu64 ": \"%s\" is kept with no client", session->id,
             session->name);
    session->idle_since = uv_now(supervisor->loop);
    session->link_was_lost = gone->link_was_lost;
    bool may_come_back = !gone->acts_for; /* a job's helper never resumes */
    LIST_EACH (struct peer, peer, &supervisor->sessions.contenders, in_contenders)
        if (may_come_back && peer->told_reason && asks_for(peer, session))
            session->resumable_until = session->idle_since + RESUME_GRACE_MS;
}

static bool is_awaited(struct session *session) {
    LIST_EACH (struct peer, peer, &session->supervisor->sessions.contenders, in_contenders)
        if (asks_for(peer, session))
            return true;
    return false;
}

/* Its work stops. Its arrays stay, since its user may only be between two tokens. */
static void evict(struct session *session, const struct error *cause) {
    struct rest *rest = &session->rest;
    if (!rest->barred_at)
        rest->barred_at = clock_now();
    uint64_t allowed = session->worker->report->swap.is_moving ? EVICTION_WHILE_MOVING : EVICTION;
    if (clock_now() < rest->barred_at + allowed && sleep_at_once(session))
        return;
    if (rest->has_checkpoint)
        sleep_fall_back(session, cause);
    else
        session_discard(session, cause);
}

void named_check(struct session *session, bool working) {
    double limit = session->supervisor->config.session_idle_seconds;
    bool awaits_link = session->link_was_lost && session->client_state == CLIENT_ATTACHED;
    uint64_t limit_ms =
        GREATER(milliseconds(limit), awaits_link ? resumption_patience_ms(session) : 0);
    uint64_t now = uv_now(session->supervisor->loop);
    struct error error;
    bool is_barred = access_check_standing(session->user, &error);
    if (is_barred && session->worker) {
        evict(session, &error);
        return;
    }
    session->rest.barred_at = 0;
    if ((working && !is_barred) || is_awaited(session))
        session->idle_since = now;
    if (now - session->idle_since >= limit_ms) {
        error_format(&error, CLS_E_TIMEOUT, 0,
                     "the session \"%s\" had no client and no work for session_idle_seconds, %g s, "
                     "so its arrays and programs are gone",
                     session->name, limit);
        session_discard(session, &error);
    }
}

static cls_status find_to_end(struct peer *peer, const struct msg_end *request,
                              struct session **found, struct error *error) {
    struct session *named = named_find(peer->supervisor, peer->user, request->name);
    struct session *session = named && !session_is_ending(named)
                                  ? named
                                  : session_find(peer->supervisor, request->session);
    if (!session || (session->user != peer->user && !peer_is_administrator(peer))) {
        const struct msg_ending *ending = named ? NULL : endings_find(peer->user, request->name);
        return error_set(error, CLS_E_NOT_FOUND, "you have no such session; %s",
                         ending ? ending->text : "`clserve status` lists them");
    }
    *found = session;
    if (request->attachment && request->attachment != session->attachment)
        return named_tell_displaced(session->name, error);
    return CLS_OK;
}

void query_end(struct peer *peer, const struct message *message) {
    struct session *session;
    struct error error;
    if (find_to_end(peer, &message->as.end, &session, &error)) {
        peer_refuse(peer, message->tag, &error);
        return;
    }
    error_format(&error, CLS_E_CANCELLED, 0, "the session was ended by %s", peer->user->name);
    /* With an attachment, this is a client that gives up, as at a timeout. */
    session->ended_by_owner = session->user == peer->user && !message->as.end.attachment;
    bool keeps_checkpoint = message->as.end.attachment && session->rest.has_checkpoint;
    if (!keeps_checkpoint)
        session_discard(session, &error);
    else
        sleep_fall_back(session, &error);
    peer_send(peer, OP_done, message->tag, &(struct msg_done){0});
}
