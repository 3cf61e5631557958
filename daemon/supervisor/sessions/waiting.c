/* Admits the waiting sessions in their turn, and keeps the others informed. */
#include "waiting.h"

#include "peer.h"
#include "spares.h"
#include "worker.h"

#include <inttypes.h>

#define QUEUE_TICK_MS 100
/* An ending session's memory or worker is nearly always free by then. */
#define QUIET_WAIT_MS 1000

static bool has_worker(const struct ticket *ticket) {
    const struct session *session = CONTAINER_OF(ticket, struct session, ticket);
    struct supervisor *supervisor = session->supervisor;
    return spares_find(supervisor, session->user, session->device) ||
           (starts_allow_session(workers_starting(supervisor, session->device, session->user)) &&
            supervisor->hooks->has_room_for_context(supervisor, session->device));
}

static struct admission_limits limits_of(const struct supervisor *supervisor) {
    return (struct admission_limits){(size_t)supervisor->config.sessions_per_user,
                                     (size_t)supervisor->config.sessions_per_device, has_worker};
}

bool admission_has_place(const struct session *session) {
    return admission_has_room(&session->supervisor->sessions.admission, &session->ticket,
                              limits_of(session->supervisor));
}

/* To its client, a wait for the driver's next start is part of the start. */
static bool waits_for_room(const struct session *session) {
    struct supervisor *supervisor = session->supervisor;
    bool has_waited_long = uv_now(supervisor->loop) - session->peer->greeted_at >= QUIET_WAIT_MS;
    bool lacks_memory = session->user->admission.freeing ||
                        !supervisor->hooks->has_room_for_context(supervisor, session->device);
    return !admission_has_place(session) || (has_waited_long && lacks_memory);
}

static void tell_positions(struct sessions *sessions) {
    admission_number(&sessions->admission);
    LIST_EACH (struct session, session, &sessions->waiting, node) {
        if (!session->peer || !waits_for_room(session))
            continue;
        bool awaits_memory = admission_has_place(session) && !session->user->admission.freeing;
        if (session->ticket.position != session->told_position)
            peer_tell_waiting(session->peer, session->ticket.position,
                              awaits_memory ? "the device's memory is full" : NULL);
        session->told_position = session->ticket.position;
    }
}

static void on_tick(uv_timer_t *timer) {
    struct supervisor *supervisor = timer->data;
    tell_positions(&supervisor->sessions);
    LIST_EACH (struct session, session, &supervisor->sessions.waiting, node) {
        uint64_t limit = session->peer ? peer_wait_limit(session->peer) : 0;
        if (!limit || uv_now(supervisor->loop) < limit || !waits_for_room(session))
            continue;
        struct error error;
        error_format(&error, CLS_E_BUSY, 0,
                     "still at position %zu in the queue after %.1f s: device %" PRIu64
                     " has %zu of %lld sessions, and %s has %zu of %lld",
                     session->ticket.position,
                     (double)(uv_now(supervisor->loop) - session->peer->greeted_at) / 1000,
                     session->device->about.index,
                     supervisor->sessions.admission.on_device[session->device->about.index],
                     supervisor->config.sessions_per_device, session->user->name,
                     session->user->admission.sessions, supervisor->config.sessions_per_user);
        peer_dismiss(session->peer, &error);
    }
    if (list_empty(&supervisor->sessions.waiting))
        uv_timer_stop(timer);
}

void admission_admit(struct supervisor *supervisor) {
    struct admission_limits limits = limits_of(supervisor);
    for (struct ticket *next; (next = admission_take(&supervisor->sessions.admission, limits));)
        session_admit(CONTAINER_OF(next, struct session, ticket), false);
}

void admission_run(struct supervisor *supervisor) {
    struct sessions *sessions = &supervisor->sessions;
    admission_admit(supervisor);
    if (!list_empty(&sessions->waiting))
        supervisor->hooks->plan_room(supervisor, false);
    if (!list_empty(&sessions->waiting) && !uv_is_active((uv_handle_t *)&sessions->queue_timer))
        uv_timer_start(&sessions->queue_timer, on_tick, 0, QUEUE_TICK_MS);
}

void admission_refuse(struct supervisor *supervisor, const struct user *user,
                      const struct device *device, const struct error *error) {
    LIST_EACH (struct session, session, &supervisor->sessions.waiting, node)
        if (session->user == user && session->device == device &&
            session->rest.phase == PHASE_AWAKE && !waits_for_room(session))
            peer_dismiss(session->peer, error);
}
