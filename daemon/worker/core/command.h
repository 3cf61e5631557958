/* A request that takes time: what it waits for, what it touches, and how it ends. */
#pragma once

#include "common/base/list.h"
#include "object.h"

#include <CL/cl.h>

#define TAG_BUCKETS 65536
#define REMEMBERED_FAILURES 4096

enum step {
    STEP_SUBMITTED, /* it is in the driver's queue */
    STEP_DONE,      /* it has succeeded, or has failed through command_fail */
    STEP_AGAIN,     /* it has moved, and wants another step */
    STEP_PARKED     /* it waits until its queue is scheduled again */
};

struct command;

struct command_type {
    size_t size;
    /* Optional. Runs once nothing that the command uses is pending, before poison is looked at. */
    void (*prepare)(struct command *command);
    /* Not called once the command has failed. */
    enum step (*step)(struct command *command);
    /* Optional. Runs once the command has failed, until it is not parked. */
    enum step (*salvage)(struct command *command);
    /* Optional. Sends the reply in place of `done` or `error`. */
    void (*reply)(struct command *command);
    /* Optional. Frees what the command holds, whether or not it ran. */
    void (*release)(struct command *command);
    /* Optional. Gives its request's frame, which it may write to `room`. Without this, the command
     * keeps a copy. */
    struct bytes (*request)(const struct command *command, struct buffer *room);
};

/* How a command's step treats the work before it in the driver's queue. */
enum pace {
    PACE_ASYNC,    /* it only enqueues */
    PACE_NO_WORK,  /* it completes when the earlier work does */
    PACE_BLOCKING, /* it enqueues and waits; when it is done, so is all before it */
    PACE_ALONE     /* it starts only when all before it is complete */
};

enum access {
    ACCESS_READ = 1,
    ACCESS_WRITE = 2,
    ACCESS_WHOLE = 4,  /* with ACCESS_WRITE: every byte, which ends any poison */
    ACCESS_CREATE = 8, /* the object is pending until this command ends, and fails with it */
    ACCESS_SPARED = 16 /* it has been written, although the command has failed */
};

struct command {
    struct list node; /* in its queue's pending or submitted list */
    const struct command_type *type;
    struct session *session;
    struct queue *queue;
    enum op op;
    enum pace pace;
    uint64_t tag, number;
    uint64_t drop_at; /* it is not to start after this time; or 0 */
    unsigned references;
    uint32_t saved_as; /* its number in the manifest that is being written, or 0 */
    bool started, submitted, finished;
    bool follows;       /* the driver has it wait for another queue; see overlap.h */
    bool awaited;       /* another command waits for it */
    bool fence;         /* even on an unordered queue, it waits for all before it */
    bool barrier;       /* even on an unordered queue, all after it wait */
    bool dropped;       /* the client asked for its failure, so no finish reports that */
    bool awaits_client; /* it cannot go on until the client sends more */
    bool wants_event;
    bool guards;        /* it may be some storage's `guard` */
    bool seen_complete; /* a poll has found its event complete */
    bool paced;         /* see pacing.h */
    bool harmless;      /* it has failed, or would, without poisoning: see `event` in session.def */
    bool rebuilds;      /* it makes an object again, for a session that has been restored */
    bool was_admitted;  /* see session_hooks.admit */
    bool fails_late;    /* its step runs despite spoiled uses, and then calls command_check_uses */
    struct failure *failure;
    struct bytes frame; /* see command_type.request */
    cl_event event;
    uint64_t received, waited; /* on a timed queue: when it came, and how long it stayed pending */
    uint64_t times[4];         /* queued, submitted, started and ended, on the device's clock */
    struct use *uses;
    size_t use_count;
    struct command **after;
    size_t after_count;
    size_t after_finished;  /* so many at the start of `after` are known to have finished */
    struct list waiters;    /* commands to wake when this one is submitted or finishes */
    struct list in_waiters; /* of the command or object that holds this one up */
    size_t charge;          /* to the backlog */
    struct command *next_in_bucket;
    void *extra;
};

struct commands {
    struct command *by_tag[TAG_BUCKETS];
    /* A request can name a failed one before the client has heard of the failure. */
    struct command *failed[REMEMBERED_FAILURES];
    size_t failed_count;
    struct list user_events; /* that are not yet signalled */
    bool has_opencl_events;  /* the client has made one */
    bool has_poisoned;       /* some queued work has failed, and not harmlessly */
    struct command *latest;  /* that was made for a request; it may have been freed */
    size_t charged;          /* bytes of unfinished commands */
    size_t gated;            /* those of them that no longer count as backlog */
};

/* A zeroed command of type->size with room for `uses` calls of command_use, and `extra` bytes at
 * ->extra. A handler that finds a fault calls command_fail and still enqueues the command, so that
 * the failure takes its place in the queue's order. `request` may be NULL. */
void *command_create(struct session *session, const struct message *request,
                     const struct command_type *type, size_t uses, size_t extra);
/* Adds bytes that the command holds to the backlog, until it ends. */
void command_charge(struct command *command, size_t bytes);
/* Holds the object until the command ends. The command waits while the object is pending, and fails
 * if the object has failed or, with ACCESS_READ, is poisoned. */
struct use *command_use(struct command *command, struct object *object, unsigned access);
/* The same for one that the request names by this id, which need not be its only one. */
struct use *command_use_as(struct command *command, struct object *object, unsigned access,
                           uint64_t id);
/* object_find and command_use. NULL: the command has failed. */
void *command_use_id(struct command *command, uint64_t id, const struct object_type *type,
                     unsigned access);
/* Whether an earlier use has the same storage as this one. */
bool command_repeats_storage(const struct command *command, size_t use);
/* Hands the command to the client's queue with this id, to run after those tags. */
void command_enqueue(struct command *command, uint64_t queue, struct uints after);
/* For a command on the standard queue whose client goes on as if it were done: later commands that
 * use its storage wait for it, on whichever queue they are. */
void command_guard_storage(struct command *command);
void command_enqueue_on(struct command *command, struct queue *queue);

/* The first failure counts. Both return STEP_DONE. */
enum step command_fail(struct command *command, const struct error *error);
enum step command_fail_opencl(struct command *command, const char *call, cl_int result);
/* STEP_SUBMITTED if `result` is CL_SUCCESS, else as above. */
enum step command_submitted(struct command *command, const char *call, cl_int result);
/* The last argument for the step's last clEnqueue call. */
static inline cl_event *command_event(struct command *command) {
    return command->wants_event ? &command->event : NULL;
}
/* Widens the command's times to cover a completed event, if its queue is timed. */
void command_add_times(struct command *command, cl_event event);
/* The reply that a command gets by default. */
void command_reply(struct command *command, struct bytes log);

/* Its request's frame, without the length. It may point into `room`. */
struct bytes command_request(const struct command *command, struct buffer *room);
/* For command_type.request: the frame for this body. */
struct bytes command_encode(const struct command *command, const void *body, struct buffer *room);
/* The id by which its request named its queue. */
static inline uint64_t command_queue_id(const struct command *command) {
    return command->uses[command->use_count - 1].id;
}
/* Gives the object that it creates its recipe. */
void command_write_recipe(struct command *command);
/* Has it wait for a command that it did not name. */
void command_add_predecessor(struct command *command, struct command *earlier);
/* Makes a command that has already failed, and enters it under its tag if it `is_remembered`. The
 * caller has a reference. */
struct command *command_create_failed(struct session *session, enum op op, uint64_t tag,
                                      struct failure *failure, bool is_remembered);
void command_drop(struct command *command);

/* The unfinished or recently failed command with this tag, or NULL. */
struct command *command_find(struct session *session, uint64_t tag);

/* For a session whose client is being replaced: */
void commands_fail_user_events(struct session *session, const struct error *error);
void commands_forget_failures(struct session *session);

/* If the backlog is full of work that waits for an OpenCL program, takes that out of the count, so
 * that the program's next requests are read. False if it has not. */
bool commands_make_room(struct session *session);

/* Schedules the queues of these commands, and empties the list. */
void commands_wake(struct list *waiters);

/* For the queue that runs the command: */
/* Has the queue scheduled when `waiters` are woken, in place of any earlier wait. */
void command_wait_in(struct command *command, struct list *waiters);
/* If it is not ready, it is left waiting for the first thing that holds it up. */
bool command_check_ready(struct command *command);
/* The index in `after` of the first that has not finished, or after_count. */
static inline size_t command_skip_finished(struct command *command) {
    while (command->after_finished < command->after_count &&
           command->after[command->after_finished]->finished)
        command->after_finished++;
    return command->after_finished;
}
void command_start(struct command *command);
/* Whether its object has failed, or is read and poisoned. */
bool use_is_spoiled(const struct use *use);
/* Fails it if some use is spoiled, unless it `fails_late`. */
void command_check_uses(struct command *command);
/* Poisons or cures what the command writes. Called as it leaves the pending list. */
void command_take_effect(struct command *command);
/* Replies, and frees the command. */
void command_finish(struct command *command);
