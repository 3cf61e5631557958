/* Named sessions, which outlive their clients. */
#pragma once

#include "sessions.h"

/* Gives the peer the session that it names, once that is free, or refuses it. */
void named_request(struct peer *peer);
/* Keeps a session whose client has gone. */
void named_detach(struct session *session);
/* Lets in the contenders whose session has become free. */
void named_advance(struct supervisor *supervisor);
/* Ends a session with no client that has been idle for too long, or whose user is barred. */
void named_check(struct session *session, bool working);
