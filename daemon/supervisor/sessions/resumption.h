/* Sessions whose link has dropped: letting the same client back in, and how long to wait for it. */
#pragma once

#include "sessions.h"

/* A number that tells a session's first client from all others, also of other daemons. */
uint64_t resumption_first_attachment(void);
/* Whether the peer's greeting asks for a session that it can resume. */
bool resumption_is_wanted(const struct peer *peer);
/* Whether a program on either machine passes the peer's TCP connection on, as `ssh -L` does. */
bool resumption_is_forwarded(const struct peer *peer);
/* False for plain TCP straight from a program on this machine, which is then spared the copies that
 * resuming needs. */
bool resumption_has_link_to_lose(const struct peer *peer);
/* How long a client whose link is lost can count on its session. */
uint64_t resumption_patience_ms(const struct session *session);
/* How long to wait for a peer that has gone without leaving. */
uint64_t resumption_wait_ms(const struct peer *peer);
/* Gives the peer the session that its greeting names, or tells it why not. */
void resumption_request(struct peer *peer);
/* While the daemon stops: tells the clients that wait for it whether their sessions were saved. */
void resumption_tell_outcomes(struct supervisor *supervisor);
/* Keeps an unnamed session for this peer to come back to. */
void resumption_await(struct session *session, const struct peer *peer);
/* Ends such a session if its time is up, its client has gone, or its user is barred. */
void resumption_check(struct session *session);
