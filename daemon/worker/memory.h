/* Counts a session's device memory. */
#pragma once

#include "command.h"

/* For a command's step: counts `bytes` against the device's memory on the object's behalf.
 * STEP_DONE, with the command failed if they do not fit, or STEP_PARKED while memory that the
 * client has released is still in use. */
enum step memory_reserve(struct command *command, struct object *object, uint64_t bytes);
/* Takes that back, if the allocation then fails. Disposing of an object does it too. */
void memory_unreserve(struct session *session, struct object *object);
