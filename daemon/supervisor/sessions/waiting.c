/* Admits the waiting sessions in their turn, and keeps the others informed. */
#include "waiting.h"

#include "peer.h"

#include <inttypes.h>

#define QUEUE_TICK_MS 100

static void tell_positions(struct sessions *sessions) {
    admission_number(&sessions->admission);
    LIST_EACH (struct session, session, &sessions->waiting, node) {
        if (session->ticket.position != session->told_position)
            peer_tell_waiting(session->peer, session->ticket.position, NULL);
        session->told_position = session->ticket.position;
    }
}

static void on_tick(uv_timer_t *timer) {
    struct supervisor *supervisor = timer->data;
    tell_positions(&supervisor->sessions);
    LIST_EACH (struct session, session, &supervisor->sessions.waiting, node) {
        uint64_t limit = peer_wait_limit(session->peer);
        if (!limit || uv_now(supervisor->loop) < limit)
            continue;
        struct error error;
        error_format(&error, CLS_E_BUSY, 0,
                     "still at position %zu in the queue after %.1f s: device %" PRIu64
                     " has %zu of %lld sessions, and %s has %zu of %lld",
                     session->ticket.position,
                     (double)(uv_now(supervisor->loop) - session->since) / 1000,
                     session->device->about.index,
                     supervisor->sessions.admission.on_device[session->device->about.index],
                     supervisor->config.sessions_per_device, session->user->name,
                     session->user->admission.sessions, supervisor->config.sessions_per_user);
        peer_dismiss(session->peer, &error);
    }
    if (list_empty(&supervisor->sessions.waiting))
        uv_timer_stop(timer);
}

void admission_run(struct supervisor *supervisor) {
    struct sessions *sessions = &supervisor->sessions;
    struct admission_limits limits = {(size_t)supervisor->config.sessions_per_user,
                                      (size_t)supervisor->config.sessions_per_device};
    for (struct ticket *next;
         !supervisor->stopping && (next = admission_take(&sessions->admission, limits));)
        session_admit(CONTAINER_OF(next, struct session, ticket));
    if (!list_empty(&sessions->waiting) && !uv_is_active((uv_handle_t *)&sessions->queue_timer))
        uv_timer_start(&sessions->queue_timer, on_tick, 0, QUEUE_TICK_MS);
}
