/* Paces the work that computes on the device, as opposed to transfers and markers: it is timed for
 * the supervisor, held when the supervisor says so, and only a few milliseconds of it are in the
 * driver at once, so that a hold soon takes effect. */
#pragma once

#include "command.h"

struct pacing {
    size_t stride; /* this many commands take about one slice, and then one gets an event */
    size_t under_way, since_event, retired;
    uint64_t since; /* when this queue last saw work complete, or began to wait for some */
    struct list in_paced;
};

bool pacing_computes(const struct command *command);
/* Whether the command must wait for the queue's earlier work. */
bool pacing_is_full(const struct command *command);
/* Whether the command must wait for the supervisor, which is then told that it does. */
bool pacing_is_held(const struct command *command);
/* Whether any command waits for the supervisor. */
bool pacing_holds_work(const struct session *session);
/* Before each step. Returns whether the command is due an event. */
bool pacing_begin(struct command *command);
/* After a step that has put nothing in the driver, and must wait. */
void pacing_cancel(struct command *command);
/* Before the command finishes. */
void pacing_end(struct command *command);
/* After a run of pacing_end. */
void pacing_learn(struct session *session, struct queue *queue);
