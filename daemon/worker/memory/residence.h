/* Takes storage off its device when the supervisor needs the room, and brings it back when a
 * command names it. Storage leaves only while the session has nothing in the driver, so the session
 * is frozen until then. */
#pragma once

#include "swap.h"

/* The session's `admit` hook. */
bool residence_admit(struct command *command);
/* The supervisor's `shed`. */
void residence_order_shed(struct session *session, const struct msg_shed *order);
/* Sheds what is due, if it can now. Returns whether it did. */
bool residence_proceed(struct session *session);

/* For a frozen session: whether the driver has finished with all its storage. If not, it has the
 * queues see to that. */
bool residence_is_settled(struct session *session);
/* The storage of arrays and images that is on a device, the longest unused first. It holds their
 * owners until residence_release_list. */
struct buffer residence_list(struct session *session);
void residence_release_list(struct session *session, struct buffer *list);
/* Takes one off its device, between swap_begin_moving and swap_end_moving. */
cls_status residence_evict(struct session *session, struct storage *storage, struct error *error);
/* For a session whose requests are counted from the start again. */
void residence_forget_uses(struct session *session);
