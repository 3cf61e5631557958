/* The supervisor: one libuv loop that accepts, identifies and admits clients, and hands each to a
 * worker. It never loads OpenCL and never carries array bytes. */
#pragma once

#include "common/base/list.h"
#include "daemon/supervisor/access/user.h"
#include "daemon/supervisor/config/config.h"
#include "devices.h"
#include "sessions.h"

#include <uv.h>

struct peer;

typedef void query_handler(struct peer *peer, const struct message *message);

/* How connections reach the layers above. */
struct supervisor_hooks {
    query_handler *queries[OP_COUNT];
    void (*record_job)(struct peer *peer); /* its hello has `job` */
    void (*peer_lost)(struct peer *peer);
    /* See the folder `room`. */
    void (*plan_room)(struct supervisor *supervisor, bool at_once);
    bool (*has_room_for_context)(struct supervisor *supervisor, const struct device *device);
    void (*note_full)(struct supervisor *supervisor, const struct device *device);
    void (*hear_gauge)(struct session *session, const struct msg_gauge *answer);
    void (*sleep_by_force)(struct session *session);
    /* A worker has gone, and the daemon is stopping. */
    void (*go_on_stopping)(struct supervisor *supervisor);
};

struct supervisor {
    const struct supervisor_hooks *hooks;
    uv_loop_t *loop;
    struct config config;
    bool is_private;   /* it lives as long as one command */
    bool is_on_demand; /* ssh:// has started it for one account */
    struct list listeners;
    struct list greeting; /* peers that have not greeted, oldest first */
    size_t greeting_count;
    struct list peers; /* the others */
    struct users users;
    struct list workers;
    struct devices devices;
    struct sessions sessions;
    bool stopping;
    int exit_status;
};

static inline uint64_t milliseconds(double seconds) {
    return (uint64_t)(seconds * 1000);
}
