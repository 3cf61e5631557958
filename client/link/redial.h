/* Reaches a session again after its link has dropped: how long and how often to try, and what to
 * tell the user. */
#pragma once

#include "channel.h"
#include "common/os/clock.h"

/* How often a thread that waits through an outage looks at its state. */
#define OUTAGE_TICK (100 * MILLISECOND)

struct redial {
    struct settings settings;
    struct attendance attendance;
    struct msg_hello hello; /* its `name` is its own */
    uint64_t patience;      /* how long the daemon keeps the session */
    bool is_forwarded;
    bool restart_only;    /* its link is never lost, and ends in order for a restart */
    atomic_bool is_saved; /* the daemon has said so and stopped, and is not back yet */
    pthread_mutex_t lock; /* held while the user is told something */
};

/* Release it whether or not this succeeds. */
cls_status redial_init(struct redial *redial, const struct settings *settings, const char *name,
                       const struct msg_welcome *welcome, bool on_ring);
void redial_release(struct redial *redial);
/* Closes `old`, unless it is NULL, and tries until `channel` is open, or until that is hopeless.
 * `received` counts the session's bytes that have come so far. */
cls_status redial_run(struct redial *redial, struct transport *old, uint64_t received,
                      struct channel *channel);
/* Makes redial_run give up soon. After this, `on_notice` is not called. Safe from any thread. */
void redial_cancel(struct redial *redial);
