/* Has a worker carry on with a session that is asleep or saved. */
#pragma once

#include "daemon/worker/core/session.h"

/* The supervisor's `restore`. `resume` is NULL, or came with the connection `fd`, which this takes
 * over. If it fails, the worker exits. */
void restore(struct session *session, const struct msg_restore *order,
             const struct msg_attach *resume, int fd);
