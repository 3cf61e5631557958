/* Looks up accounts and groups. A site's directory service may take minutes to answer, so each
 * look-up has a thread of its own, and those for one account are merged. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/list.h"
#include "daemon/supervisor/config/config.h"
#include "token.h"

#include <uv.h>

/* An account, and what the options allow_user and allow_group say about it. */
struct directory_entry {
    int problem; /* an errno value if the directory could not answer */
    bool found;
    uid_t uid;
    char name[MAX_USER_NAME + 1]; /* "#1234" for an account that has none */
    bool in_allow_user, in_allow_group;
    struct buffer allowed_groups; /* the gid_t of each allow_group */
    struct buffer warnings;       /* a line for each allowed name that the directory lacks */
};

/* Zeroed, it is idle. `done` runs on the loop, and the entry lasts only as long. */
struct directory_query {
    struct list node;
    void (*done)(struct directory_query *query, const struct directory_entry *entry);
};

/* `config` is read again for each look-up. */
void directory_init(uv_loop_t *loop, const struct config *config);
/* Asks for the account with this name or, if that is NULL, with this uid. A query that is pending
 * stays as it is. */
void directory_ask(struct directory_query *query, const char *name, uid_t uid);
void directory_cancel(struct directory_query *query);
/* Has the look-ups that are under way start again, since the options have changed. */
void directory_invalidate(void);
void directory_release(void);

/* Blocks, so it is for the time before the loop runs. Gives the entry's first four members. */
void directory_find_now(uid_t uid, struct directory_entry *entry);
