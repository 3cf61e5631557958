/* The supervisor: one libuv loop that accepts, identifies and admits clients, and hands each to a
 * worker. It never loads OpenCL and never carries array bytes. */
#pragma once

#include "config.h"
#include "devices.h"
#include "protocol/list.h"
#include "sessions.h"

#include <uv.h>

struct supervisor {
    uv_loop_t *loop;
    struct config config;
    bool is_private; /* it lives as long as one command */
    struct list listeners;
    bool has_system_socket;
    struct list greeting; /* peers that have not greeted, oldest first */
    size_t greeting_count;
    struct list peers; /* the others */
    struct list users;
    struct user *own_user;
    struct list workers;
    struct devices devices;
    struct sessions sessions;
    bool stopping;
    uv_timer_t drain_timer;
    int exit_status;
};

/* Stops accepting, gives sessions `seconds` to end, then ends the loop. May be called again with
 * less time. */
void supervisor_stop(struct supervisor *supervisor, double seconds);
/* Call when a worker has gone. */
void supervisor_check_stopped(struct supervisor *supervisor);

static inline uint64_t milliseconds(double seconds) {
    return (uint64_t)(seconds * 1000);
}
