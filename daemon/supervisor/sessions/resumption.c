/* Sessions whose link has dropped. */
#include "resumption.h"

#include "causes.h"
#include "common/os/clock.h"
#include "common/os/loopback.h"
#include "endings.h"
#include "named.h"
#include "peer.h"
#include "protocol/wire/bounds.h"
#include "waiting.h"
#include "worker.h"

#include <inttypes.h>
#include <string.h>

/* A named session may be kept for far longer than a program should wait. */
#define NAMED_PATIENCE_SECONDS 3600

uint64_t resumption_first_attachment(void) {
    uint64_t number = 0;
    uv_random(NULL, NULL, &number, sizeof number, 0, NULL);
    return 1 + (number >> 12);
}

bool resumption_is_wanted(const struct peer *peer) {
    return strs_contain(peer->hello->message.as.hello.features, "resume");
}

bool resumption_is_forwarded(const struct peer *peer) {
    return peer->port != peer->hello->message.as.hello.port;
}

bool resumption_has_link_to_lose(const struct peer *peer) {
    bool is_on_loopback = loopback_peer_port(peer->socket.stream.fd) != 0;
    return !is_on_loopback || resumption_is_forwarded(peer);
}

uint64_t resumption_patience_ms(const struct session *session) {
    const struct config *config = &session->supervisor->config;
    double if_named = LESSER(config->session_idle_seconds, NAMED_PATIENCE_SECONDS);
    return milliseconds(GREATER(config->resume_seconds, *session->name ? if_named : 0));
}

/* A relay knows whether its client has closed, and on TCP a proxy may have done so in its place. A
 * client that resumes may also close in order to try again. */
uint64_t resumption_wait_ms(const struct peer *peer) {
    if (peer->link_was_lost)
        return milliseconds(peer->supervisor->config.resume_seconds);
    bool has_surely_gone = peer->identity.local && !peer->hello->message.as.hello.session;
    return has_surely_gone ? 0 : CLOSED_LINK_MS;
}

static cls_status explain_absence(const struct peer *peer, struct error *error) {
    const struct msg_hello *hello = &peer->hello->message.as.hello;
    if (causes_recall(&peer->supervisor->sessions, hello->session, peer->user, error))
        return error->code;
    if (!*hello->name)
        return error_set(error, CLS_E_DISCONNECTED,
                         "lost the daemon's session, with its arrays, programs and unfinished "
                         "work: the daemon no longer has it, as after a crash");
    const struct session *successor = named_find(peer->supervisor, peer->user, hello->name);
    bool has_successor = successor && successor->attachment;
    if (successor && !has_successor)
        return error_set(error, CLS_E_DISCONNECTED,
                         "the session \"%s\" has only what it had saved, so its other arrays, "
                         "programs and unfinished work are lost, as when the daemon crashes",
                         hello->name);
    const struct msg_ending *ending = has_successor ? NULL : endings_find(peer->user, hello->name);
    return error_set(error, CLS_E_DISCONNECTED,
                     "the daemon no longer has the session \"%s\", so its arrays, programs and "
                     "unfinished work are lost: %s",
                     hello->name, ending ? ending->text : "it ended, as when the daemon crashes");
}

static cls_status check_request(const struct peer *peer, const struct session *session,
                                struct error *error) {
    const struct msg_hello *hello = &peer->hello->message.as.hello;
    bool is_same = session && session->user == peer->user && session->attachment &&
                   !strcmp(session->name, hello->name);
    if (is_same && session->attachment != hello->attachment)
        return *hello->name ? named_tell_displaced(hello->name, error)
                            : explain_absence(peer, error);
    /* One that is falling asleep or waking may outlive its worker, so its client waits to see. */
    bool is_lost = is_same && session_is_ending(session) &&
                   (session->rest.phase == PHASE_AWAKE || session->is_discarded);
    if (is_lost && session->worker->cause.code)
        return (*error = session->worker->cause).code;
    bool is_being_saved = is_same && peer->supervisor->stopping && session->restart_only &&
                          session->rest.phase != PHASE_AWAKE;
    if (!is_same || is_lost || !(*session->name || session->may_resume || is_being_saved))
        return explain_absence(peer, error);
    /* A greeting can arrive long after its client has given up on it. */
    if (hello->attempt && hello->attempt <= session->attempt)
        return error_set(error, CLS_E_CANCELLED, "a later connection has resumed the session");
    return CLS_OK;
}

/* Its client may then exit, so it is not told before the disk has the session. */
static void tell_once_saved(struct peer *peer, struct session *session) {
    struct error error;
    if (session->rest.phase != PHASE_ASLEEP || session->rest.has_manifest)
        return;
    error_format(&error, CLS_E_UNREACHABLE, 0, "the daemon has saved the session, and stopped");
    session->rest.must_be_told_by = 0;
    session->rest.was_told = true;
    peer_dismiss_for_now(peer, &error);
}

void resumption_request(struct peer *peer) {
    const struct msg_hello *hello = &peer->hello->message.as.hello;
    struct session *session = session_find(peer->supervisor, hello->session);
    struct error error;
    if (check_request(peer, session, &error)) {
        peer_dismiss(peer, &error);
        return;
    }
    if (peer->supervisor->stopping && sleep_can_be_saved(session)) {
        tell_once_saved(peer, session);
        return;
    }
    if (session->peer)
        session_displace(session);
    if (session->usage.is_stopped)
        peer_tell_waiting(peer, 0, NULL);
    session_set_freeing(session, false);
    session_attach(session, peer);
    admission_run(peer->supervisor);
}

void resumption_tell_outcomes(struct supervisor *supervisor) {
    LIST_EACH (struct peer, peer, &supervisor->peers, node) {
        uint64_t id = peer->hello->message.as.hello.session;
        if (peer->state != PEER_WAITING || peer->session || !id)
            continue;
        const struct session *session = session_find(supervisor, id);
        if (!session || !session->worker)
            resumption_request(peer);
    }
}

void resumption_await(struct session *session, const struct peer *peer) {
    session->idle_since = uv_now(session->supervisor->loop);
    session->link_was_lost = peer->link_was_lost;
    log_line(peer->link_was_lost ? LEVEL_INFO : LEVEL_DEBUG, "session %" PRIu64 ": its link %s",
             session->id, peer->link_was_lost ? "is lost" : "was closed");
    session_set_freeing(session,
                        session->worker && !peer->link_was_lost && session_holds_much(session));
}

/* A forwarder closes the connection both when its client has gone and when its own link has. So
 * such a session is kept, but it leaves the device at once. */
void resumption_check(struct session *session) {
    double limit = session->supervisor->config.resume_seconds;
    uint64_t absence_ms = uv_now(session->supervisor->loop) - session->idle_since;
    bool is_past_closing = !session->link_was_lost && absence_ms >= CLOSED_LINK_MS;
    struct error error;
    if (access_check_standing(session->user, &error)) {
        session_finish(session, &error);
    } else if (is_past_closing && !(session->is_forwarded && sleep_at_once(session))) {
        error_format(&error, CLS_E_DISCONNECTED, 0,
                     "lost the session and its arrays: its connection was closed, as when a client "
                     "exits, so the device was freed. Through a proxy, use a named session");
        causes_record(session, &error);
        session_finish(session, NULL);
    } else if (absence_ms >= milliseconds(limit)) {
        error_format(&error, CLS_E_DISCONNECTED, 0,
                     "lost the session and its arrays, since its link was down for longer than "
                     "resume_seconds, %g s",
                     limit);
        session_finish(session, &error);
    }
}
