/* Counts a session's memory against the device's size and its user's limits. */
#pragma once

#include "command.h"
#include "daemon/report.h"

struct quota {
    struct ledger *ledger;
    struct ledger_line *line; /* this session's */
    uint64_t limits[MAX_PLATFORM_DEVICES], used[MAX_PLATFORM_DEVICES];
    uint64_t shared_bytes;
};

/* Reads the supervisor's `limits`. */
cls_status memory_init(struct session *session, struct error *error);

void memory_set_limits(struct session *session, const struct msg_limits *limits);

/* For a command's step: counts `bytes` on the object's behalf, on the first device of its context
 * that has room. STEP_DONE, with the
 * command failed if they do not fit, or STEP_PARKED while memory that the client has released is
 * still in use. */
enum step memory_reserve(struct command *command, struct object *object, uint64_t bytes);
/* Charges the object to another device, to which the driver is about to move it. */
void memory_move(struct session *session, struct object *object, const struct device *device);
/* After the driver has refused memory: STEP_PARKED if the session is still freeing some. */
enum step memory_await_disposal(struct command *command);
/* Notes that the command fails only because of what others hold. */
void memory_blame_others(struct command *command);
/* Takes a reservation back, if the allocation then fails. Disposing of an object does it too. */
void memory_unreserve(struct session *session, struct object *object);

/* The same for host memory that the client shares, which pinning takes from everyone else. */
cls_status memory_reserve_shared(struct session *session, uint64_t bytes, struct error *error);
void memory_unreserve_shared(struct session *session, uint64_t bytes);
