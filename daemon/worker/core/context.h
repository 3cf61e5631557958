/* Contexts, and the creation of their queues. */
#pragma once

#include "command.h"
#include "platform.h"

struct context {
    struct object object;
    cl_context handle;
    const struct device *devices[MAX_PLATFORM_DEVICES];
    cl_device_id device_ids[MAX_PLATFORM_DEVICES];
    cl_uint device_count;
    cl_command_queue service; /* for the worker's own fills, maps and probes */
};

extern const struct object_type context_type;

/* Opens session->context. */
cls_status context_init_default(struct session *session, struct error *error);

/* For a request that creates an object in the context with id `context`, 0 for the default:
 * defines the object, and returns the command that will create it, for the caller to enqueue.
 * command->uses[0] is the object. NULL: the request has been refused. */
void *context_begin_creation(struct session *session, const struct message *request, uint64_t id,
                             uint64_t context, const struct object_type *object_type,
                             const struct command_type *command_type, size_t more_uses);

static inline void *command_created(const struct command *command) {
    return command->uses[0].object;
}

/* Fails the command unless the object is of its queue's context. */
bool context_matches(struct command *command, const struct object *object);
