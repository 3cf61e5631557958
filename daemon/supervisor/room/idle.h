/* Idle sessions: how long they have been so, and when they sleep, wake and expire. */
#pragma once

#include "daemon/supervisor/sessions/supervisor.h"

/* Returns when the session last had work. Times are from clock_now(). */
uint64_t idle_note_activity(struct session *session, uint64_t now);
/* That for each session with a worker, and the time for which memory has held it up. */
void idle_sample(struct supervisor *supervisor, uint64_t now, uint64_t elapsed);
/* Does what is due. What is slow to check is done only `thoroughly`. */
void idle_proceed(struct supervisor *supervisor, uint64_t now, bool thoroughly);

bool idle_may_sleep(const struct session *session, uint64_t now);
void idle_put_to_sleep(struct session *session, enum suspend_step step);
/* The same, and a kernel that does not end at once is failed. */
void idle_sleep_by_force(struct session *session);
