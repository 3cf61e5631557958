/* The requests that only order other work: markers, barriers, finish and user events. */
#include "daemon/worker/core/session.h"
#include "daemon/worker/memory/array.h"

#include <inttypes.h>

static enum step mark(struct command *command) {
    if (!command->wants_event)
        return STEP_SUBMITTED;
    return command_submitted(
        command, "clEnqueueMarkerWithWaitList",
        clEnqueueMarkerWithWaitList(command->queue->handle, 0, NULL, &command->event));
}

void handle_marker(struct session *session, const struct message *message) {
    static const struct command_type type = {.size = sizeof(struct command), .step = mark};
    const struct msg_marker *request = &message->as.marker;
    struct command *command = command_create(session, message, &type, 1, 0);
    command->pace = PACE_NO_WORK;
    command->fence = !request->after.count;
    command->barrier = request->barrier;
    if (request->array)
        command_use_id(command, request->array, &array_object_type, 0);
    command_enqueue(command, request->queue, request->after);
    if (request->array)
        command_guard_storage(command);
}

struct finish {
    struct command command;
    struct failure *earlier;
};

static enum step finish(struct command *command) {
    if (command->tag) {
        ((struct finish *)command)->earlier = command->queue->failure;
        command->queue->failure = NULL;
    }
    return mark(command);
}

static void finish_reply(struct command *command) {
    const struct failure *earlier = ((struct finish *)command)->earlier;
    if (earlier) {
        struct error error;
        error_format(&error, earlier->code, earlier->opencl, "%s failed: %s", earlier->request,
                     earlier->text);
        command_fail(command, &error);
    }
    command_reply(command, (struct bytes){0});
}

static void finish_release(struct command *command) {
    failure_assign(&((struct finish *)command)->earlier, NULL);
}

void handle_finish(struct session *session, const struct message *message) {
    static const struct command_type type = {.size = sizeof(struct finish),
                                             .step = finish,
                                             .reply = finish_reply,
                                             .release = finish_release};
    struct command *command = command_create(session, message, &type, 0, 0);
    command->pace = PACE_NO_WORK;
    command->fence = true;
    command_enqueue(command, message->as.finish.queue, message->as.finish.after);
}

/* A user event is a command on no queue, which `signal` finishes. */
void handle_event(struct session *session, const struct message *message) {
    static const struct command_type type = {.size = sizeof(struct command)};
    struct error error;
    if (message->tag) {
        struct command *event = command_create(session, message, &type, 0, 0);
        event->harmless = message->as.event.opencl;
        session->commands.has_opencl_events |= message->as.event.opencl;
        list_append(&session->commands.user_events, &event->node);
        return;
    }
    error_format(&error, CLS_E_INVALID, 0, "event: it needs a tag, which is its name");
    session_refuse(session, message, &error);
}

void handle_signal(struct session *session, const struct message *message) {
    const struct msg_signal *request = &message->as.signal;
    struct command *event = command_find(session, request->event);
    struct error error;
    if (!event || event->op != OP_event || event->finished) {
        error_format(&error, CLS_E_NOT_FOUND, CL_INVALID_EVENT,
                     "signal: %" PRIu64 " is no user event, or has been signalled", request->event);
        session_refuse(session, message, &error);
        return;
    }
    if (request->status) {
        error_format(&error, CLS_E_CANCELLED, (int)request->status,
                     "the client gave this user event the status %" PRId64, request->status);
        command_fail(event, &error);
    }
    command_finish(event);
    session_confirm(session, message);
}
