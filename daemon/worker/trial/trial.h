/* Finds out whether the sandbox is why a driver fails, and which options would let it work. */
#pragma once

#include "protocol/wire/message.h"

/* For a worker that has one thread, and has neither confined itself nor loaded its driver. It
 * leaves both texts empty if the sandbox is not the cause. */
void trial_run(const struct msg_setup *setup, struct buffer *cause, struct buffer *fix);
