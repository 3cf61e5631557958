/* What the supervisor asks its children to confine themselves to. */
#pragma once

#include "config.h"
#include "protocol/wire/message.h"

/* Looks up sandbox_user. Call it before the loop runs. */
cls_status confinement_init(const struct config *config, struct error *error);
/* Checks the sandbox's options against this machine. */
cls_status confinement_check(const struct config *config, struct error *error);
/* What is enforced, as a line for people. Valid until the next call. */
const char *confinement_describe(const struct config *config);
/* Why users other than the daemon's own cannot be served safely; NULL if they can, or if the
 * configuration accepts the risk. Valid until the next call. */
const char *confinement_shortfall(const struct config *config);

/* The policy for a worker that loads `library`, or with NULL for a process that opens no file.
 * It is NULL with the sandbox off, and otherwise valid until the next call. */
struct msg_confinement *confinement_policy(const struct config *config, const char *library);
