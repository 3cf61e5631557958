/* The queue of sessions that wait for room on a device, or for their worker's turn to start. */
#pragma once

#include "sessions.h"

/* Whether a waiting session's user and device are under their numbers of sessions. */
bool admission_has_place(const struct session *session);
/* Admits the waiting sessions that there is room for, fairly among users. */
void admission_admit(struct supervisor *supervisor);
/* The same, and has room made for the others. */
void admission_run(struct supervisor *supervisor);
/* Sends away those of the user's sessions that wait only for a worker on this device. */
void admission_refuse(struct supervisor *supervisor, const struct user *user,
                      const struct device *device, const struct error *error);
