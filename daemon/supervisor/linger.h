/* Ends a daemon that was started on demand, once it is no longer needed. */
#pragma once

#include "daemon/supervisor/sessions/supervisor.h"

/* Call it once the daemon listens, on a unix:// socket. One that runs a command ends with that, and
 * so never `leaves` by itself. */
void linger_start(struct supervisor *supervisor, bool leaves);
/* Whether it is on demand, and has had no session or job for linger_seconds. */
bool linger_is_over(const struct supervisor *supervisor);
