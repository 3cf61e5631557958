/* A connection that has greeted its daemon. */
#pragma once

#include "protocol/wire/link.h"
#include "transport.h"

/* Connect options with their defaults filled in. The strings are its own, and never NULL. */
struct settings {
    cls_connect_options options;
};

cls_status settings_init(struct settings *settings, const cls_connect_options *given);
/* Whether CLSERVE_CHECK does. */
bool settings_ask_for_checker(void);
void settings_release(struct settings *settings);
/* When a blocking call that starts now must end. */
uint64_t settings_deadline(const struct settings *settings);

struct channel {
    struct link link;
    struct transport transport;
    struct kept_message *welcome;
    bool linked;
};

/* Connects, completes and sends `hello`, and waits to be welcomed. Close the channel whether or not
 * this succeeds. */
cls_status channel_open(struct channel *channel, const struct settings *settings,
                        struct msg_hello hello, uint64_t deadline);
void channel_close(struct channel *channel);

/* Asks the supervisor one thing on a connection of its own. An `error` reply is a failure, and so
 * is any reply but `expected`. `reply` may be NULL. */
cls_status supervisor_ask(const struct settings *settings, enum op op, const void *body,
                          enum op expected, uint64_t deadline, struct kept_message **reply);
