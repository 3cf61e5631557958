/* Counts a session's memory against its user's limits, and against what the supervisor allows it
 * of each device. */
#pragma once

#include "daemon/common/report.h"
#include "daemon/worker/core/command.h"
#include "daemon/worker/core/storage.h"

struct quota {
    struct ledger *ledger;
    struct ledger_line *line; /* this session's */
    uint64_t limits[MAX_PLATFORM_DEVICES];
    uint64_t used[MAX_PLATFORM_DEVICES], away[MAX_PLATFORM_DEVICES]; /* on the device, and not */
    uint64_t
        needed[MAX_PLATFORM_DEVICES]; /* beyond `used`, by work that waits for the supervisor */
    bool is_asking;
    uint64_t shared_bytes;
};

/* Takes over `fd`, which is the user's ledger, where this session has that line. */
cls_status quota_init(struct session *session, int fd, size_t line, struct error *error);

void quota_set_limits(struct session *session, const struct msg_limits *limits);

/* For a command's step: counts `bytes` on the storage's behalf, on the first device of its context
 * that has room. STEP_DONE, with the command failed if they do not fit, or STEP_PARKED while memory
 * that the client has released is still in use, or until the supervisor has made room. */
enum step quota_reserve(struct command *command, struct storage *storage, uint64_t bytes);
/* Charges the storage to another device, to which the driver is about to move it. */
void quota_move(struct session *session, struct storage *storage, const struct device *device);
/* The same for `bytes` that are away and about to come back. False: the command is to wait. */
bool quota_bring_back(struct command *command, const struct device *device, uint64_t bytes);
/* Counts them as away. */
void quota_send_away(struct session *session, const struct device *device, uint64_t bytes);
/* Counts storage that a restored session has in its swap files. */
void quota_count_away(struct session *session, const struct storage *storage);
/* After the driver has failed to allocate, and the reservation has been taken back: STEP_PARKED if
 * there may be room later. */
enum step quota_outwait_refusal(struct command *command, const struct device *device,
                                uint64_t bytes, const struct error *error);
/* Withdraws the requests for room, if no work waits for them any more. */
void quota_review_requests(struct session *session);
/* Notes that the command fails only because of what others hold. */
void quota_blame_others(struct command *command);
/* Takes a reservation back, if the allocation then fails. Releasing the storage does it too. */
void quota_unreserve(struct session *session, struct storage *storage);

/* The same for host memory that the client shares, which pinning takes from everyone else. */
cls_status quota_reserve_shared(struct session *session, uint64_t bytes, struct error *error);
void quota_unreserve_shared(struct session *session, uint64_t bytes);
