/* Queues: they hold commands until these can start, submit them, and see them complete.
 *
 * A command waits here on the host for whatever is not yet in the driver, so the driver only ever
 * holds work that will finish by itself. One thread at a time runs a queue. */
#pragma once

#include "command.h"
#include "overlap.h"
#include "pacing.h"
#include "platform.h"

struct queue {
    struct object object;
    const struct device *device; /* NULL for the worker's own queues, which have no driver queue */
    cl_command_queue handle;
    bool timed, unordered;
    bool shares_context;      /* with other devices */
    struct object *workspace; /* held; what the built-in operations keep between runs, or NULL */

    struct list pending;     /* not yet in the driver */
    struct command *current; /* the pending one that has started */
    struct command *unready; /* the last of those at its head that are known not to be ready */
    struct list submitted;   /* in the driver, oldest first */
    size_t submitted_count;
    size_t watched; /* submitted commands that have a tag */
    struct command
        *unmarked;          /* the first of those after which no work follows, if it has no event */
    size_t following;       /* submitted commands that the driver has wait for another queue */
    struct command *polled; /* see overlap.h */
    size_t since_event;     /* commands submitted since the last with an event */
    struct buffer launches; /* the events of those not yet seen to succeed; see fails_quietly */
    struct pacing pacing;
    bool awaits_memory, unflushed, draining, running, again;
    struct list in_ready, in_active, in_started, in_undrained, in_polled;
    struct failure *failure; /* the first since the last finish */
};

struct queues {
    struct list ready;  /* to be run */
    struct list active; /* with any command */
    /* Scans that happen often use these three lists, not `active`, so that queues which only wait
     * for a command or an object cost the others nothing. */
    struct list started;    /* running or with a current command, and some that have been */
    struct list undrained;  /* with submitted commands that queues_drain has not seen */
    struct list paced;      /* with paced work under way, by their pacing.since */
    struct queue *standard; /* id 0 */
    /* The worker's own, for driver calls that block. */
    struct queue *allocator, *builder, *disposer;
    size_t count;
    size_t busy_count; /* of those with submitted commands */
    bool memory_awaited;
    struct overlapping overlap;
    size_t computing[MAX_PLATFORM_DEVICES]; /* queues with paced work under way */
};

extern const struct object_type queue_type;

cls_status queues_init(struct session *session, struct error *error);
/* Gives the next ready queue a turn. False if none is ready. */
bool queues_run_next(struct session *session);
bool queues_have_ready(const struct session *session);
/* Whether work is under way that will end without the client's help. */
bool queues_are_working(struct session *session);
/* Call when something has happened that a command which has started may be waiting for. */
void queues_schedule_started(struct session *session);
/* The queues that are running or have a current command, linked by in_started. */
struct list *queues_started(struct session *session);
/* Has the queue see its submitted work complete, even if no reply waits for that. */
void queue_drain(struct session *session, struct queue *queue);
/* Has every queue see its work complete, even if nobody waits for it. False if there is none. */
bool queues_drain(struct session *session);

void queue_add(struct queue *queue, struct command *command);
void queue_schedule(struct session *session, struct queue *queue);
/* An event's execution status. It is negative if the command, or the query, has failed. */
cl_int event_status(cl_event event);
/* Blocks until an event of this queue, or with NULL all its work, is complete. If that fails, the
 * state of the device is unknown, so the session ends. */
void queue_wait(struct session *session, struct queue *queue, cl_event event);
/* Ends the session over a driver call that failed with work under way. */
_Noreturn void queue_lose_device(struct session *session, const char *call, cl_int result);
