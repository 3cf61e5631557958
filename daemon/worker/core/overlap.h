/* Keeps a GPU fed for a client that goes on sending while it awaits replies.
 *
 * A thread that blocks in the driver sees completion soonest, but its queue takes no more work
 * until then. That suits a client that waits for each reply. For one that does not, each awaited
 * command gets an event, the loop polls those between requests, and a wait for another queue's
 * command is left to the driver. A crowded host gets the same, since a GPU's driver spins while it
 * waits, and the loop can sleep between its polls. */
#pragma once

#include "command.h"

struct overlapping {
    unsigned credit;    /* how many more replies may be waited for before it ends */
    unsigned turns;     /* of other queues, counted while some are polled */
    struct list polled; /* queues */
};

/* Whether the queue is run in this way now. */
bool overlap_applies(const struct session *session, const struct queue *queue);
/* Call just before a command's reply. */
void overlap_learn(struct command *command);

/* Whether to wait now for a submitted command's event. If not, the queue is scheduled when that
 * changes, unless overlap_stop_polling comes first. */
bool overlap_try_event(struct session *session, struct queue *queue, struct command *command);
/* Whether the queue's oldest event has ended, while some command of it awaits a reply. */
bool overlap_has_reply(const struct session *session, const struct queue *queue);
void overlap_stop_polling(struct queue *queue);
bool overlap_is_polling(const struct session *session);
void overlap_poll(struct session *session);

/* Whether the driver can be left to start `command` after `earlier`, which is unfinished. */
bool overlap_can_follow(const struct command *command, const struct command *earlier);
/* Before a command's first step: has the driver wait for what the command follows in that way. */
void overlap_follow(struct command *command);
/* An unfinished command that it follows, or NULL. It must not finish before that one, or its reply
 * would overtake. */
struct command *overlap_leader(struct command *command);
