/* The supervisor's messages to a worker that has its device open, and the steps that they set
 * going.
 */
#pragma once

#include <stdbool.h>

struct session;

/* The session's `hear_supervisor` and `proceed` hooks. */
void control_hear(struct session *session);
bool control_proceed(struct session *session);
