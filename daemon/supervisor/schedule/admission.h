/* Decides which waiting session goes next. It has no clock and does no input or output. */
#pragma once

#include "common/base/list.h"

#include <stdint.h>

#define MAX_SCHEDULED_DEVICES 256

/* One user. The caller keeps the first two members up to date. */
struct applicant {
    size_t sessions;
    size_t freeing;          /* sessions that are ending, whose memory or worker is worth a wait */
    uint64_t last_turn;      /* when a session of theirs was last admitted */
    size_t waiting, counted; /* for working out positions */
    struct list node;
};

/* A session's place in the queue. Unlink `node` to leave. */
struct ticket {
    struct list node;
    struct applicant *applicant;
    size_t device;
    size_t position; /* from 1, as of the last admission_number */
};

struct admission {
    struct list tickets;                     /* oldest first */
    size_t on_device[MAX_SCHEDULED_DEVICES]; /* sessions; the caller keeps this up to date */
    uint64_t turns;
};

struct admission_limits {
    size_t per_user, per_device;
    /* Optional. Whether a worker can be had now for a ticket that there is room for. */
    bool (*has_worker)(const struct ticket *ticket);
};

/* Whether its user and its device are under their numbers of sessions. */
bool admission_has_room(const struct admission *admission, const struct ticket *ticket,
                        struct admission_limits limits);
/* Takes the next ticket that there is room for out of the queue, or returns NULL. The user with the
 * fewest sessions goes first; among equals, the one who was served longest ago. */
struct ticket *admission_take(struct admission *admission, struct admission_limits limits);
/* Works out each ticket's position. */
void admission_number(struct admission *admission);
