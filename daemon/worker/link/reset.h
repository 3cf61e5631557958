/* Readies a worker whose unnamed session has ended for its user's next, with the same context.
 * Whatever is in doubt ends the process instead, which costs only time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct session;

/* Releases all that the session had, or exits if it has left work unfinished. */
void reset_begin(struct session *session);
/* Once that is freed, wipes the rest and tries the device. False: it is not yet freed. `permanent`
 * is how many objects the worker had before its first session. */
bool reset_finish(struct session *session, size_t permanent);
