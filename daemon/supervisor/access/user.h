/* Users: an account on a UNIX socket, or the holder of a token. Each lives as long as the daemon.
 *
 * Jobs, sessions and caches belong to a user's id. account_id.h gives an account's. A token's is
 * NAME:NUMBER, which no account can have, unless the administrator has said whose it is. */
#pragma once

#include "common/base/list.h"
#include "daemon/common/report.h"
#include "daemon/supervisor/schedule/fair_share.h"
#include "directory.h"
#include "token.h"

#include <sys/types.h>
#include <uv.h>

struct users {
    uv_loop_t *loop;
    const struct config *config;
    struct list all;
    struct user *own; /* the daemon's account */
    bool has_system_socket;
};

enum standing { STANDING_UNKNOWN, STANDING_ADMITTED, STANDING_BARRED };

/* What access.c has found out about a user who is not connected. Times are on the loop's clock. */
struct standing_cache {
    struct directory_query query;
    enum standing overall, as_account;
    uint64_t overall_until, as_account_until;
};

struct user {
    struct list node;
    struct users *users;
    char id[MAX_USER_ID + 1], name[MAX_USER_NAME + 1];
    struct standing_cache standing;
    size_t connections;
    struct applicant admission;
    struct list accounts;
    uint64_t device_time; /* nanoseconds */
    uint64_t host_bytes, excused_bytes;
    struct ledger *ledger; /* NULL before the first session */
    int ledger_fd;
    size_t used_lines;
    bool line_taken[MAX_SESSIONS_PER_USER];
};

/* NULL when memory runs out. */
struct user *user_by_id(struct users *users, const char *id);
/* The user's name or, where another user has that too, their id. */
const char *user_label(const struct user *user);

void users_release(struct users *users);
