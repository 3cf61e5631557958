/* Counts a session's device memory. */
#include "memory.h"

#include "context.h"
#include "protocol/text.h"
#include "session.h"

enum step memory_reserve(struct command *command, struct object *object, uint64_t bytes) {
    struct session *session = command->session;
    const struct context *context = object->context;
    uint64_t total = 0;
    for (cl_uint i = 0; i < context->device_count; i++)
        total += context->devices[i]->about.memory;
    uint64_t available = total - LESSER(total, session->memory_used);
    if (bytes <= available) {
        object->device_bytes = bytes;
        session->memory_used += bytes;
        return STEP_DONE;
    }
    if (bytes - available <= session->objects.released_bytes && queues_are_working(session))
        return STEP_PARKED;
    struct error error;
    error_format(&error, CLS_E_MEMORY, CL_MEM_OBJECT_ALLOCATION_FAILURE,
                 "%s were asked for, and %s of the device's %s are available",
                 text_size(bytes).text, text_size(available).text, text_size(total).text);
    return command_fail(command, &error);
}

void memory_unreserve(struct session *session, struct object *object) {
    session->memory_used -= object->device_bytes;
    object->device_bytes = 0;
}
