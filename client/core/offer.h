/* An upload whose pieces are offered by their digests, so that those in the daemon's store need not
 * travel. The caller's thread moves it along until the first answer comes, and then the reader. */
#pragma once

#include "event.h"

/* Makes the event's upload an offered one. With `may_push`, pieces that are probably new are sent
 * unasked. False if memory runs out. */
bool offering_create(cls_event *event, bool may_push);
/* Takes no lock, and accepts NULL. */
void offering_destroy(struct offering *offering);

/* For the caller, once the write has been sent: does all that needs no answer from the daemon.
 * False: the connection has failed. */
bool offering_begin(cls_event *event);
/* For the reader: does a few milliseconds of the work. False if the rest awaits an answer. */
bool offering_advance(cls_event *event);
