/* Who is at the other end of a connection, and whether a user may have work done. */
#pragma once

#include "user.h"

struct identity {
    struct users *users;
    int fd;
    bool local;
    uid_t uid;                /* if local */
    struct token_proof proof; /* if not */
    struct directory_query query;
    /* Gets the user, or NULL and why not: during the calls below, or later from the loop. */
    void (*decided)(struct identity *identity, struct user *user, const struct error *refusal);
};

/* Finds the daemon's own account. Call it before the loop runs. */
cls_status access_init(struct users *users, struct error *error);
/* Decides from the socket's credentials or, unless it is local, from the token. */
void access_identify(struct identity *identity, const char *token);
/* Decides again about one that was let in. */
void access_recheck(struct identity *identity);
/* Nothing more will be decided. */
void access_forget(struct identity *identity);

/* Whether a user, who need not be connected, still has a token or an admitted account. It is
 * STANDING_UNKNOWN until the directory has answered. */
enum standing access_standing(struct user *user);
/* Fails if it is STANDING_BARRED. */
cls_status access_check_standing(struct user *user, struct error *error);
/* Call when the configuration is new. Logs what would keep out users whom it means to let in. */
void access_configure(struct users *users);
