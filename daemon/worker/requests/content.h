/* Finds the content of a build that names it by its digest: in the user's store, or else from the
 * client. */
#pragma once

#include "daemon/worker/core/command.h"
#include "protocol/wire/content.h"

struct build {
    struct command command;
    struct kept_message *request; /* it gains its content */
    struct digest digest;
    bool is_in_store;
    struct buffer log;
    struct kept_message *reply;
};

/* For a build that is about to join the builder's queue. Asks at once for what the store lacks, so
 * that any number of builds wait for the client together. */
void content_look_for(struct build *build);
/* True once the request has its content. Otherwise the client has been asked for that. */
bool content_obtain(struct build *build);
/* Blocks, and runs without the session's lock. */
void content_store(const struct msg_program *request);
