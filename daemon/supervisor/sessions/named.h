/* Named sessions, which outlive their clients. */
#pragma once

#include "sessions.h"

/* NULL if the user has none of that name. */
struct session *named_find(struct supervisor *supervisor, const struct user *user,
                           const char *name);
/* The error for a client whose session another has taken. */
cls_status named_tell_displaced(const char *name, struct error *error);
/* Gives the peer the session that it names, once that is free, or refuses it. */
void named_request(struct peer *peer);
/* Keeps a session whose client has gone. */
void named_detach(struct session *session, const struct peer *gone);
/* Lets in the contenders whose session has become free. */
void named_advance(struct supervisor *supervisor);
/* Ends a session with no client that has been idle for too long, or whose user is barred. */
void named_check(struct session *session, bool working);
