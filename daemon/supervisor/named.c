/* Named sessions: finding one for a client, keeping one that has none, and ending one on request.
 */
#include "peer.h"
#include "worker.h"

#include <inttypes.h>
#include <string.h>

static struct session *find(struct supervisor *supervisor, const struct user *user,
                            const char *name) {
    struct list *lists[] = {&supervisor->sessions.admitted, &supervisor->sessions.waiting};
    for (size_t i = 0; i < COUNT_OF(lists) && *name; i++)
        LIST_EACH (struct session, session, lists[i], node)
            if (session->user == user && !strcmp(session->name, name) &&
                !(session->worker && (session->worker->killed || session->worker->cause.code)))
                return session;
    return NULL;
}

static cls_status check_resumption(const struct peer *peer, const struct session *session,
                                   const struct msg_hello *hello, struct error *error) {
    if (session && session->id == hello->session && session->attachment == hello->attachment)
        return CLS_OK;
    if (session && session->id == hello->session)
        return error_set(error, CLS_E_CANCELLED,
                         "another client has attached to the session \"%s\"", hello->name);
    const struct msg_error *cause =
        causes_find(&peer->supervisor->sessions, hello->session, peer->user);
    if (cause)
        return error_from_message(error, cause);
    return error_set(
        error, CLS_E_DISCONNECTED,
        "the daemon no longer has the session \"%s\", as after a restart; its arrays, programs "
        "and unfinished work are lost",
        hello->name);
}

static cls_status check_device(struct peer *peer, const struct session *session,
                               const struct msg_hello *hello, struct error *error) {
    const struct device *asked = *hello->device || hello->check
                                     ? devices_choose(peer->supervisor, hello, error)
                                     : session->device;
    if (!asked || asked == session->device)
        return asked ? CLS_OK : CLS_E_NO_DEVICE;
    return error_set(error, CLS_E_INVALID, "the session \"%s\" is on %s, not on %s", session->name,
                     session->device->about.name, asked->about.name);
}

/* The worker reads the old socket until it hears of the new one. To dismiss a peer that it serves
 * would discard input meanwhile, and leave holes in its requests. */
static void displace(struct session *session) {
    struct peer *former = session->peer;
    struct error error;
    error_format(&error, CLS_E_CANCELLED, 0, "another client has attached to the session \"%s\"",
                 session->name);
    former->session = NULL;
    if (former->state == PEER_SERVED)
        peer_close(former);
    else
        peer_dismiss(former, &error);
}

bool named_attach(struct peer *peer) {
    const struct msg_hello *hello = &peer->hello->message.as.hello;
    struct session *session = find(peer->supervisor, peer->user, hello->name);
    struct error error;
    if (strlen(hello->name) > MAX_SESSION_NAME
            ? error_set(&error, CLS_E_LIMIT, "a session's name has at most %d bytes",
                        MAX_SESSION_NAME)
        : hello->session ? check_resumption(peer, session, hello, &error)
                         : session && check_device(peer, session, hello, &error)) {
        peer_dismiss(peer, &error);
        return true;
    }
    if (!session)
        return false;
    if (session->peer)
        displace(session);
    session->peer = peer;
    peer->session = session;
    if (session->worker && session->worker->ready) {
        uv_timer_stop(&session->worker->timer);
        session_hand_over(session);
    }
    return true;
}

static void on_idle(uv_timer_t *timer) {
    struct worker *worker = timer->data;
    const struct session *session = worker->owner;
    struct error error;
    error_format(
        &error, CLS_E_TIMEOUT, 0,
        "the session \"%s\" had no client for session_idle_seconds, %g s, so its arrays, programs "
        "and unfinished work are gone",
        session->name, session->supervisor->config.session_idle_seconds);
    worker_kill(worker, &error);
}

void named_detach(struct session *session) {
    log_line(LEVEL_INFO, "session %" PRIu64 ": \"%s\" is kept with no client", session->id,
             session->name);
    uv_timer_start(&session->worker->timer, on_idle,
                   milliseconds(session->supervisor->config.session_idle_seconds), 0);
}

static struct session *find_by_id(struct peer *peer, uint64_t id) {
    struct list *lists[] = {&peer->supervisor->sessions.admitted,
                            &peer->supervisor->sessions.waiting};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        LIST_EACH (struct session, session, lists[i], node)
            if (session->id == id && (session->user == peer->user || peer_is_administrator(peer)))
                return session;
    return NULL;
}

void query_end(struct peer *peer, const struct message *message) {
    const struct msg_end *request = &message->as.end;
    struct session *session = find(peer->supervisor, peer->user, request->name);
    struct error error;
    if (!session && !(session = find_by_id(peer, request->session))) {
        error_format(&error, CLS_E_NOT_FOUND, 0,
                     "you have no such session; `clserve status` lists them");
        peer_refuse(peer, message->tag, &error);
        return;
    }
    error_format(&error, CLS_E_CANCELLED, 0, "the session was ended by %s", peer->user->name);
    if (session->worker) {
        causes_record(session, &error);
        worker_kill(session->worker, &error);
    } else {
        peer_dismiss(session->peer, &error);
    }
    peer_send(peer, OP_done, message->tag, &(struct msg_done){0});
}
