/* `clserved -- COMMAND`: a daemon that lives as long as one command. */
#pragma once

#include "daemon/supervisor/sessions/supervisor.h"

/* Listens, on a socket in a new folder unless the configuration names one, and starts the command
 * with CLSERVE_URL set. Its end stops the daemon with its status. */
cls_status private_start(struct supervisor *supervisor, char **command, struct error *error);
/* Passes a signal on to the command. False if none is running. */
bool private_forward(int signal);
void private_release(void);
