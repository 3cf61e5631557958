/* Keeps a ring's session across a restart of its daemon. The ring holds the stream, so only the
 * socket beside it is replaced, by a thread of its own, whether or not the program is waiting. The
 * next worker gets the ring and the shared memory from here. */
#pragma once

#include "channel.h"

struct rejoin;

/* Takes over `ring`, the descriptor, even if it fails. The channel must outlast it. `name` may be
 * NULL.
 */
cls_status rejoin_create(struct channel *channel, int ring, const struct settings *settings,
                         const char *name, struct rejoin **rejoin);
/* Passes a descriptor of shared memory to this worker and any later one, and takes it over. */
void rejoin_share(struct rejoin *rejoin, int fd);
/* Closes it, once no worker has a use for it. */
void rejoin_unshare(struct rejoin *rejoin, int fd);
/* Whether the process can spare a descriptor for more shared memory. */
bool rejoin_has_room(void);

/* For whoever has seen the socket end: waits a moment, at most until `deadline`, for the next one.
 * True if there will be none. */
bool rejoin_outwait(struct rejoin *rejoin, uint64_t deadline);
bool rejoin_is_down(struct rejoin *rejoin);
/* Whether it is down because the daemon has saved the session and stopped. */
bool rejoin_is_saved(struct rejoin *rejoin);
/* Why there will be none. */
void rejoin_explain(struct rejoin *rejoin, struct error *error);
/* Ends the connection for good. Safe from any thread. */
void rejoin_interrupt(struct rejoin *rejoin);
/* Accepts NULL. */
void rejoin_destroy(struct rejoin *rejoin);
