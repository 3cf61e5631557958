/* Decides which waiting session goes next, and keeps the others informed. */
#include "peer.h"

#include <inttypes.h>

#define QUEUE_TICK_MS 100

static bool has_room(const struct session *session) {
    const struct supervisor *supervisor = session->supervisor;
    return !session->user->freeing &&
           session->user->sessions < (size_t)supervisor->config.sessions_per_user &&
           supervisor->sessions.on_device[session->device->about.index] <
               (size_t)supervisor->config.sessions_per_device;
}

/* The user with the fewest sessions goes first; among equals, the one who was served longest ago.
 */
static struct session *next_in_turn(struct supervisor *supervisor) {
    struct session *best = NULL;
    LIST_EACH (struct session, session, &supervisor->sessions.waiting, node) {
        const struct user *user = session->user;
        if (has_room(session) &&
            (!best || user->sessions < best->user->sessions ||
             (user->sessions == best->user->sessions && user->last_turn < best->user->last_turn)))
            best = session;
    }
    return best;
}

/* Users take turns, so a session that is its user's nth waits for up to n of each other user's. */
static void tell_positions(struct supervisor *supervisor) {
    LIST_EACH (struct user, user, &supervisor->users, node)
        user->waiting = user->counted = 0;
    LIST_EACH (struct session, session, &supervisor->sessions.waiting, node)
        session->user->waiting++;
    LIST_EACH (struct session, session, &supervisor->sessions.waiting, node) {
        size_t nth = ++session->user->counted, position = 0;
        LIST_EACH (struct user, user, &supervisor->users, node)
            position += LESSER(user->waiting, nth - (user->counted < nth));
        if (position != session->position)
            peer_tell_waiting(session->peer, position, NULL);
        session->position = position;
    }
}

static void on_tick(uv_timer_t *timer) {
    struct supervisor *supervisor = timer->data;
    tell_positions(supervisor);
    LIST_EACH (struct session, session, &supervisor->sessions.waiting, node) {
        uint64_t limit = peer_wait_limit(session->peer);
        if (!limit || uv_now(supervisor->loop) < limit)
            continue;
        struct error error;
        error_format(&error, CLS_E_BUSY, 0,
                     "still at position %zu in the queue after %.1f s: device %" PRIu64
                     " has %zu of %lld sessions, and %s has %zu of %lld",
                     session->position, (double)(uv_now(supervisor->loop) - session->since) / 1000,
                     session->device->about.index,
                     supervisor->sessions.on_device[session->device->about.index],
                     supervisor->config.sessions_per_device, session->user->name,
                     session->user->sessions, supervisor->config.sessions_per_user);
        peer_dismiss(session->peer, &error);
    }
    if (list_empty(&supervisor->sessions.waiting))
        uv_timer_stop(timer);
}

void admission_run(struct supervisor *supervisor) {
    struct sessions *sessions = &supervisor->sessions;
    for (struct session *session; !supervisor->stopping && (session = next_in_turn(supervisor));) {
        session->user->last_turn = ++sessions->turns;
        session_admit(session);
    }
    if (!list_empty(&sessions->waiting) && !uv_is_active((uv_handle_t *)&sessions->queue_timer))
        uv_timer_start(&sessions->queue_timer, on_tick, 0, QUEUE_TICK_MS);
}
