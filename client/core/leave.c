/* Leaves a session: a named one once the daemon has all its work, and any other at once. */
#include "leave.h"

#include "client/link/redial.h"
#include "common/os/clock.h"
#include "reader.h"
#include "request.h"

static pthread_mutex_t remote_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list remote; /* sessions to leave at exit */

static bool is_saved(cls_session *session) {
    return (session->resume && resume_is_saved(session->resume)) ||
           (session->rejoin && rejoin_is_saved(session->rejoin));
}

/* Requests arrive in order, so an answer to one vouches for all before it. */
static bool has_all_before_arrived(const cls_event *event) {
    const cls_session *session = event->session;
    return session->counts.unfinished == 1 && event->tag > session->sender.tag_after_untagged;
}

/* A daemon that has saved all the work and stopped need not come back just to hear a goodbye. */
static cls_status await_arrival(cls_event *event, bool is_goodbye) {
    cls_session *session = event->session;
    atomic_bool *flag = is_goodbye ? &event->done : &event->delivered;
    struct time_limit limit = {settings_deadline(&session->settings)};
    while (!session_await(session, flag, LESSER(limit.deadline, clock_now() + OUTAGE_TICK))) {
        if (is_goodbye && is_saved(session) && has_all_before_arrived(event))
            return CLS_OK;
        if (!session_has_time(session, &limit))
            return fail(
                CLS_E_TIMEOUT,
                "after %g s the daemon had not taken all the work for the session \"%s\", so "
                "the last of it will not run",
                session->settings.options.timeout, session->name);
    }
    return session->ended && event->status ? session_failure(session) : CLS_OK;
}

/* A large write's bytes are sent only when the worker is ready for them. */
static cls_status finish_uploads(cls_session *session) {
    cls_status status = CLS_OK;
    for (cls_event *upload; !status && !session->counts.open_user_events &&
                            (upload = events_hold_open_pull(session));) {
        status = await_arrival(upload, false);
        cls_event_destroy(upload);
    }
    return status;
}

static cls_status send_leave(cls_session *session) {
    cls_event *event = event_create(session, 0);
    if (!event)
        return CLS_E_MEMORY;
    cls_status status = request_send(session, OP_leave, &(struct msg_leave){}, event, -1);
    if (!status)
        status = await_arrival(event, true);
    cls_event_destroy(event);
    return status;
}

cls_status cls_session_leave(cls_session *session) {
    if (!session || !session->name || session_is_inherited(session) || session->failure_told ||
        atomic_exchange(&session->has_left, true))
        return CLS_OK;
    if (finish_uploads(session) || send_leave(session))
        return thread_error()->code;
    if (session->counts.open_pulls)
        return fail(CLS_E_CANCELLED, "a write waits for an event that was never signalled, so it "
                                     "will not run, and its array is poisoned");
    return CLS_OK;
}

void leave_for_good(cls_session *session) {
    struct link *link = &session->channel.link;
    struct error ignored;
    bool would_be_awaited = session->resume && !session->name &&
                            !session->channel.welcome->message.as.welcome.restart_only;
    if (!would_be_awaited || session->failing || pthread_mutex_trylock(&session->sender.lock))
        return;
    session_gather(session, false);
    if (!session->send_failed) {
        link_send(link, OP_leave, 0, &(struct msg_leave){});
        link_flush(link, &ignored);
    }
    pthread_mutex_unlock(&session->sender.lock);
}

/* The sessions stay usable, for destructors that run after this one. */
__attribute__((destructor)) static void leave_all(void) {
    pthread_mutex_lock(&remote_lock);
    LIST_EACH (cls_session, session, &remote, in_remote) {
        leave_for_good(session);
        resume_flush(session->resume);
    }
    pthread_mutex_unlock(&remote_lock);
}

static void begin_child(void) {
    pthread_mutex_init(&remote_lock, NULL);
    remote = (struct list){0};
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, begin_child);
}

void leave_at_exit(cls_session *session) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&remote_lock);
    list_append(&remote, &session->in_remote);
    pthread_mutex_unlock(&remote_lock);
}

void leave_now(cls_session *session) {
    if (!session->resume)
        return;
    pthread_mutex_lock(&remote_lock);
    list_remove(&session->in_remote);
    pthread_mutex_unlock(&remote_lock);
    leave_for_good(session);
}
