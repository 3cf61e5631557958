/* What a named session keeps, and what the disk knows of it.
 *
 * Once a kept thing is saved, any change to it is marked in the root first. So after a crash it is
 * either as it was, or known to be lost. */
#pragma once

#include "daemon/worker/core/storage.h"

struct kept {
    struct list node;
    struct object *object;
    struct kept_message *request; /* the `keep` */
    size_t mark;                  /* one more than its place among the root's marks, or 0 */
};

/* Takes over `request`. */
struct kept *kept_add(struct session *session, struct object *object, struct kept_message *request);
/* The session's `mark_written` hook. */
void kept_mark_written(struct session *session, struct storage *storage);
/* Marks all that unfinished commands are going to write, since a client that has gone would not
 * hear if they never ran. */
void kept_mark_pending_writes(struct session *session);
