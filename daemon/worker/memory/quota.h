/* Counts a session's memory against the device's size and its user's limits. */
#pragma once

#include "daemon/common/report.h"
#include "daemon/worker/core/command.h"
#include "daemon/worker/core/storage.h"

struct quota {
    struct ledger *ledger;
    struct ledger_line *line; /* this session's */
    uint64_t limits[MAX_PLATFORM_DEVICES], used[MAX_PLATFORM_DEVICES];
    uint64_t shared_bytes;
};

/* Takes over `fd`, which is the user's ledger, where this session has that line. */
cls_status quota_init(struct session *session, int fd, size_t line, struct error *error);

void quota_set_limits(struct session *session, const struct msg_limits *limits);

/* For a command's step: counts `bytes` on the storage's behalf, on the first device of its context
 * that has room. STEP_DONE, with the command failed if they do not fit, or STEP_PARKED while memory
 * that the client has released is still in use. */
enum step quota_reserve(struct command *command, struct storage *storage, uint64_t bytes);
/* Charges the storage to another device, to which the driver is about to move it. */
void quota_move(struct session *session, struct storage *storage, const struct device *device);
/* After the driver has refused memory: STEP_PARKED if the session is still freeing some. */
enum step quota_await_disposal(struct command *command);
/* Notes that the command fails only because of what others hold. */
void quota_blame_others(struct command *command);
/* Takes a reservation back, if the allocation then fails. Releasing the storage does it too. */
void quota_unreserve(struct session *session, struct storage *storage);

/* The same for host memory that the client shares, which pinning takes from everyone else. */
cls_status quota_reserve_shared(struct session *session, uint64_t bytes, struct error *error);
void quota_unreserve_shared(struct session *session, uint64_t bytes);
