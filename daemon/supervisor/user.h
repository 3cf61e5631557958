/* Users: an account on a UNIX socket, or a token's name. A token named after an account is that
 * account's user. Each lives as long as the daemon. */
#pragma once

#include "daemon/report.h"
#include "protocol/list.h"
#include "token.h"

#include <sys/types.h>

struct supervisor;

struct user {
    struct list node;
    char name[MAX_USER_NAME + 1];
    size_t connections, sessions;
    size_t freeing;          /* sessions that are ending and still hold much device memory */
    uint64_t last_turn;      /* when a session of theirs was last admitted */
    size_t waiting, counted; /* for working out positions in the queue */
    struct list accounts;
    uint64_t device_time; /* nanoseconds */
    uint64_t host_bytes, excused_bytes;
    struct ledger *ledger; /* NULL before the first session */
    int ledger_fd;
    size_t used_lines;
    bool line_taken[MAX_SESSIONS_PER_USER];
};

/* These return NULL when memory runs out. */
struct user *user_by_name(struct supervisor *supervisor, const char *name);
/* An account with no name is "#1234". */
struct user *user_by_uid(struct supervisor *supervisor, uid_t uid);

void users_release(struct supervisor *supervisor);
