/* Holds a daemon that runs under a prefix such as srun, for all the logins that use it. */
#pragma once

#include "on_demand.h"

/* Runs until the daemon is no longer needed, or has ended. The standard input is the listening
 * socket. Returns an exit status. */
int keeper_run(const struct on_demand *daemon);
