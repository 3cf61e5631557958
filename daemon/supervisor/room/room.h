/* Makes room for whoever has work: plans each device's memory, has arrays swapped out, and puts
 * idle sessions to sleep. */
#pragma once

#include "daemon/supervisor/sessions/supervisor.h"

void room_init(struct supervisor *supervisor);
/* Call when something has changed. Unless it is done `at_once`, it follows within milliseconds, and
 * then idle and sleeping sessions are seen to as well. */
void room_plan(struct supervisor *supervisor, bool at_once);
