/* Shares out the host memory and the disk that swapping takes. */
#pragma once

#include "daemon/supervisor/sessions/supervisor.h"

/* Gives the worker its swap files, and room in them for all that it has on its devices, as far as
 * there is any. */
void host_allow(struct session *session);
/* Measures all swap files, and ends a worker that writes far past its allowance. */
void host_check_files(struct supervisor *supervisor);
