/* A connection that has greeted its daemon. */
#pragma once

#include "protocol/wire/link.h"
#include "transport.h"

struct channel {
    struct link link;
    struct transport transport;
    struct kept_message *welcome;
    bool linked;
    bool was_queued;  /* it has been told its place in the queue */
    bool was_refused; /* an `error` came in place of the welcome */
    bool may_retry;   /* it was about this connection, and not about the session */
};

/* Connects, completes and sends `hello`, and waits to be welcomed. Close the channel whether or not
 * this succeeds. */
cls_status channel_open(struct channel *channel, const struct settings *settings,
                        struct msg_hello hello, uint64_t deadline);
void channel_close(struct channel *channel);

/* Opens a channel to the supervisor, with one query right behind the greeting. An `error` reply is
 * a failure, and so is any reply but `expected`. `reply` may be NULL. Close the channel either way.
 */
cls_status channel_ask(struct channel *channel, const struct settings *settings, enum op op,
                       const void *body, enum op expected, uint64_t deadline,
                       struct kept_message **reply);
/* After channel_ask has succeeded: leaves its connection for the next session; see parking.h. */
void channel_park(struct channel *channel, const struct settings *settings, const void *owner);
/* channel_ask, on a channel of its own. */
cls_status supervisor_ask(const struct settings *settings, enum op op, const void *body,
                          enum op expected, uint64_t deadline, struct kept_message **reply);
