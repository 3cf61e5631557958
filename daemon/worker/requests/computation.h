/* What the `operation` and `fused` requests share: the arrays that they create, and their run. */
#pragma once

#include "daemon/worker/memory/array.h"
#include "workspace.h"

struct computation {
    struct command command;
    struct kept_message *request;
    struct workspace *workspace; /* once it has started */
    cl_event first_event;
    bool has_bad_type; /* of an array that it creates */
};

/* `type` has the four functions after this one, and its struct starts with this one. */
void *computation_create(struct session *session, const struct message *request,
                         const struct command_type *type, size_t arrays);
/* Leaves the arrays that a failed command was to create poisoned, so that they can be overwritten.
 * Where memory is lacking, they do not exist. */
enum step computation_salvage(struct command *command);
void computation_reply(struct command *command);
void computation_release(struct command *command);
struct bytes computation_request(const struct command *command, struct buffer *room);
/* Defines an array that the command creates. */
struct array *computation_define(struct computation *work, uint64_t queue, uint64_t id,
                                 const char *dtype, struct uints shape);

/* For the command's step. Gives the arrays that it creates their memory, and checks the contexts.
 * False: the step is to return `*step`. */
bool computation_prepare(struct computation *work, enum step *step);
/* Readies a run, which `name` stands for in messages, and lets go of the session's lock. */
void computation_begin(struct computation *work, struct hosted_run *hosted, const char *name);
/* Takes the lock back, and gives what the step is to return. */
enum step computation_end(struct computation *work, struct hosted_run *hosted, const char *name);
/* For an array that a failed command has written whole: it exists, and is not poisoned. */
void computation_spare(struct use *use);
