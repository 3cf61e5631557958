/* The daemon's orderly end. Sessions whose clients can come back are saved as soon as their running
 * kernels have ended. The others go on until the drain is over. */
#pragma once

#include "daemon/supervisor/sessions/supervisor.h"

void stopping_init(struct supervisor *supervisor);
/* Ends the loop once all that is done. Another call can shorten the drain. */
void supervisor_stop(struct supervisor *supervisor, double drain_seconds);
/* The supervisor's `go_on_stopping` hook. */
void stopping_proceed_soon(struct supervisor *supervisor);
