/* Watches what sessions use: shares device time among users, and enforces the limits that a worker
 * cannot be trusted with. */
#pragma once

#include "common/base/list.h"
#include "daemon/common/report.h"
#include "daemon/supervisor/config/config.h"
#include "daemon/supervisor/schedule/budget.h"
#include "daemon/supervisor/schedule/fair_share.h"

#include <stdint.h>
#include <uv.h>

struct session;
struct supervisor;
struct user;

/* A session's part of one device. Times are nanoseconds. */
struct share {
    struct claim claim;
    bool touched; /* the session has had memory or work there */
    bool counts;  /* as one of the device's sessions */
    bool held;
    uint64_t busy_seen;
    struct holding holding;
    uint64_t shed_ordered_at, sheds_again_at;
};

struct usage {
    struct share shares[MAX_PLATFORM_DEVICES]; /* by the device's place in the session's platform */
    size_t share_count;
    size_t line; /* in its user's ledger */
    bool has_limits;
    uint64_t cpu_seen;
    uint64_t cpu, busy; /* in the last tick, on all devices */
    uint64_t device_time, host_bytes;
    bool is_stopped;    /* by SIGSTOP */
    bool is_held_back;  /* work of its waited for its turn in the last tick */
    uint64_t held_time; /* in all such ticks */
    bool awaits_grant;  /* its worker has asked for room, and must be told when there is some */
    bool is_gauging;    /* its worker owes the answer to a `gauge` */
    uint64_t told_of_shortage_at;
    uint64_t stuck_seen, stopped_while_stuck;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `share` is declared. */
#define SHARES_EACH(share, session)                                                                \
    for (struct share *share = (session)->usage.shares;                                            \
         share < (session)->usage.shares + (session)->usage.share_count; share++)                  \
        if (share->counts)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Opens the session's accounts and ledger line. False when that fails for lack of memory. */
bool usage_begin(struct session *session);
/* Tells the worker its limits. */
void usage_send_limits(struct session *session);
/* The same after a reload, if the worker has had them. */
void usage_update_limits(struct session *session);
/* Its worker's `room`. */
void usage_hear_room(struct session *session, const struct msg_room *message);
/* Counts the session on the devices that it uses. Until it uses one, that is the one it asked for.
 */
void usage_place(struct session *session);
/* Call once the worker has gone. */
void usage_end(struct session *session);
/* What its worker, which it must have, reports of one device. */
struct device_report *usage_share_report(const struct session *session, const struct share *share);
/* What the session holds of one device, and of all. */
uint64_t usage_share_bytes(const struct session *session, const struct share *share);
uint64_t usage_device_bytes(const struct session *session);
/* Whether the worker shows work under way on a device, or a build. */
bool usage_is_working(const struct session *session);
/* How long the user's session with this id has been held back so far. */
uint64_t usage_held_microseconds(struct supervisor *supervisor, struct user *user, uint64_t id);
