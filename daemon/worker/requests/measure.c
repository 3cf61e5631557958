/* The `measure` request: where a struct's members lie on the device. */
#include "common/base/allocate.h"
#include "daemon/worker/core/session.h"
#include "program.h"
#include "types.h"

#define MAX_MEASURED 8192

struct measurement {
    struct command command;
    struct kernel *kernel;
    struct kept_message *request;
    struct msg_member *members;
    struct dtype_text *dtypes;
};

static enum step step(struct command *command) {
    struct measurement *measurement = (struct measurement *)command;
    const struct msg_measure *request = &measurement->request->message.as.measure;
    const struct kernel *kernel = measurement->kernel;
    struct error error;
    if (!kernel->program || request->index >= kernel->signature.count ||
        request->members.count > MAX_MEASURED) {
        error_format(
            &error, CLS_E_INVALID, 0,
            "measure: it takes a parameter of a kernel that is not raw, and at most %d members",
            MAX_MEASURED);
        return command_fail(command, &error);
    }
    measurement->members = allocate(request->members.count * sizeof *measurement->members);
    measurement->dtypes = allocate(request->members.count * sizeof *measurement->dtypes);
    loop_leave(command->session);
    cls_status status =
        types_measure(kernel->program, &kernel->signature.params[request->index], request->members,
                      measurement->members, measurement->dtypes, &error);
    loop_return(command->session);
    return status ? command_fail(command, &error) : STEP_DONE;
}

static void reply(struct command *command) {
    const struct measurement *measurement = (struct measurement *)command;
    size_t count = measurement->request->message.as.measure.members.count;
    if (command->failure)
        command_reply(command, (struct bytes){0});
    else
        session_send(command->session, OP_measured, command->tag,
                     &(struct msg_measured){{measurement->members, count}});
}

static void release(struct command *command) {
    struct measurement *measurement = (struct measurement *)command;
    message_destroy(measurement->request);
    free(measurement->members);
    free(measurement->dtypes);
}

void handle_measure(struct session *session, const struct message *message) {
    static const struct command_type type = {
        .size = sizeof(struct measurement), .step = step, .reply = reply, .release = release};
    struct measurement *measurement = command_create(session, message, &type, 1, 0);
    measurement->request = allocated(message_keep(message));
    measurement->kernel =
        command_use_id(&measurement->command, message->as.measure.kernel, &kernel_type, 0);
    command_enqueue_on(&measurement->command, session->queues.builder);
}
