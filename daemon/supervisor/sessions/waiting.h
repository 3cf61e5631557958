/* The queue of sessions that wait for room on a device. */
#pragma once

#include "sessions.h"

/* Admits the waiting sessions that there is room for, fairly among users. */
void admission_run(struct supervisor *supervisor);
