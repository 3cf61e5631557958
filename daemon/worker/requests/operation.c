/* The `operation` request. */
#include "common/base/allocate.h"
#include "daemon/worker/core/context.h"
#include "daemon/worker/core/session.h"
#include "daemon/worker/memory/array.h"
#include "workspace.h"

struct operation_command {
    struct command command;
    struct kept_message *request;
    struct array *inputs[MAX_OPERANDS], *result; /* NULL for a scalar */
    struct workspace *workspace;                 /* once it has started */
    cl_event first_event;
};

static bool make_plan(struct operation_command *work, struct plan *plan) {
    const struct array_type *types[MAX_OPERANDS] = {0};
    struct error error;
    for (size_t i = 0; i < MAX_OPERANDS; i++) {
        if (work->inputs[i] && !context_matches(&work->command, &work->inputs[i]->object))
            return false;
        types[i] = work->inputs[i] ? &work->inputs[i]->type : NULL;
    }
    if (!context_matches(&work->command, &work->result->object))
        return false;
    if (plan_init(plan, &work->request->message.as.operation, types, &work->result->type, &error))
        command_fail(&work->command, &error);
    return !work->command.failure;
}

static bool overwrites_input(const struct operation_command *work, const struct plan *plan) {
    for (size_t i = 0; i < plan->count; i++)
        if (work->inputs[i] && work->inputs[i]->object.storage == work->result->object.storage &&
            (work->inputs[i] != work->result || !run_may_be_in_place(plan)))
            return true;
    return false;
}

static enum step step(struct command *command) {
    struct operation_command *work = (struct operation_command *)command;
    struct session *session = command->session;
    struct plan plan;
    if (!make_plan(work, &plan))
        return STEP_DONE;
    if (!plan.result.count)
        return STEP_SUBMITTED;
    if (!work->workspace) {
        work->workspace = workspace_of(command->queue);
        work->workspace->unfinished++;
        session->report->unfinished_launches++;
    }
    const char *name = operations[plan.id].name;
    snprintf(session->report->kernel, sizeof session->report->kernel, "%s", name);
    bool timed = command->queue->timed && command->tag && !work->first_event;
    struct hosted_run hosted = {.command = command, .workspace = work->workspace};
    struct run *run = &hosted.run;
    run->host = &workspace_host;
    run->engine = &work->workspace->engine;
    run->queue = command->queue->handle;
    run->plan = &plan;
    run->result = (struct tensor){*array_handle(work->result), plan.result};
    run->first_event = timed ? &work->first_event : NULL;
    for (size_t i = 0; i < plan.count; i++)
        run->inputs[i] = (struct tensor){work->inputs[i] ? *array_handle(work->inputs[i]) : NULL,
                                         plan.inputs[i].type};
    bool through_scratch = overwrites_input(work, &plan);

    loop_leave(session);
    run_perform(run, through_scratch);
    if (!run->stopped && command->wants_event)
        run_check(run, "clEnqueueMarkerWithWaitList",
                  clEnqueueMarkerWithWaitList(run->queue, 0, NULL, &command->event));
    loop_return(session);
    if (!run->stopped || hosted.parked)
        return hosted.parked ? STEP_PARKED : STEP_SUBMITTED;
    if (!command->failure) {
        error_prefix(&run->error, "%s", name);
        command_fail(command, &run->error);
    }
    queue_wait(session, command->queue, NULL); /* its first kernels may be running */
    return STEP_DONE;
}

static void reply(struct command *command) {
    const struct operation_command *work = (struct operation_command *)command;
    uint64_t ended = command->times[3];
    if (work->first_event && ended) {
        command->times[3] = 0;
        command_add_times(command, work->first_event);
        command->times[3] = ended;
    }
    command_reply(command, (struct bytes){0});
}

static void release(struct command *command) {
    struct operation_command *work = (struct operation_command *)command;
    message_destroy(work->request);
    if (work->first_event)
        clReleaseEvent(work->first_event);
    if (!work->workspace)
        return;
    command->session->report->unfinished_launches--;
    if (!--work->workspace->unfinished)
        workspace_rest(command->session, work->workspace);
}

void handle_operation(struct session *session, const struct message *message) {
    static const struct command_type type = {
        .size = sizeof(struct operation_command), .step = step, .reply = reply, .release = release};
    const struct msg_operation *request = &message->as.operation;
    size_t count = LESSER(request->inputs.count, MAX_OPERANDS);
    struct operation_command *work = command_create(session, message, &type, count + 1, 0);
    struct command *command = &work->command;
    work->request = allocated(message_keep(message));
    for (size_t i = 0; i < count; i++)
        if (request->inputs.items[i].array)
            work->inputs[i] = command_use_id(command, request->inputs.items[i].array,
                                             &array_object_type, ACCESS_READ);
    work->result =
        command_use_id(command, request->result, &array_object_type, ACCESS_WRITE | ACCESS_WHOLE);
    command_enqueue(command, request->queue, request->after);
}
