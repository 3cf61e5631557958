/* The `operation` request. */
#include "daemon/worker/allocate.h"
#include "daemon/worker/context.h"
#include "daemon/worker/session.h"
#include "steps.h"

static void (*const runners[OPERATION_COUNT])(struct run *) = {
#define FUNCTION(...) run_map,
#define OPERATION(name, family, inputs, planner, runner, ...) run_##runner,
#include "protocol/operations.def"
};

struct operation_command {
    struct command command;
    struct kept_message *request;
    struct array *inputs[MAX_OPERANDS], *result; /* NULL for a scalar */
    struct engine *engine;                       /* once it has started */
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

/* An elementwise operation reads each element before it writes it, so it may run in place. */
static bool overwrites_input(const struct operation_command *work, const struct plan *plan) {
    for (size_t i = 0; i < plan->count; i++)
        if (work->inputs[i] && work->inputs[i]->object.owner == work->result->object.owner &&
            (work->inputs[i] != work->result || runners[plan->id] != run_map))
            return true;
    return false;
}

static void perform(struct run *run, bool through_scratch) {
    struct tensor result = run->result;
    if (through_scratch)
        run->result = run_scratch_like(run, result.type.dtype, result);
    if (!run->stopped)
        runners[run->plan->id](run);
    if (through_scratch)
        copy_into(run, result, run->result);
    if (!run->stopped && run->command->wants_event)
        run_check(run, "clEnqueueMarkerWithWaitList",
                  clEnqueueMarkerWithWaitList(run->queue, 0, NULL, &run->command->event));
}

static enum step step(struct command *command) {
    struct operation_command *work = (struct operation_command *)command;
    struct session *session = command->session;
    struct plan plan;
    if (!make_plan(work, &plan))
        return STEP_DONE;
    if (!plan.result.count)
        return STEP_SUBMITTED;
    if (!work->engine) {
        work->engine = engine_of(command->queue);
        work->engine->unfinished++;
        session->report->unfinished_launches++;
    }
    const char *name = operations[plan.id].name;
    snprintf(session->report->kernel, sizeof session->report->kernel, "%s", name);
    bool timed = command->queue->timed && command->tag && !work->first_event;
    struct run run = {.command = command,
                      .engine = work->engine,
                      .queue = command->queue->handle,
                      .plan = &plan,
                      .result = {work->result->memory, plan.result},
                      .first_event = timed ? &work->first_event : NULL};
    for (size_t i = 0; i < plan.count; i++)
        run.inputs[i] =
            (struct tensor){work->inputs[i] ? work->inputs[i]->memory : NULL, plan.inputs[i].type};
    bool through_scratch = overwrites_input(work, &plan);

    loop_leave(session);
    perform(&run, through_scratch);
    loop_return(session);
    if (!run.stopped || run.parked)
        return run.parked ? STEP_PARKED : STEP_SUBMITTED;
    if (!command->failure) {
        error_prefix(&run.error, "%s", name);
        command_fail(command, &run.error);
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
    if (!work->engine)
        return;
    command->session->report->unfinished_launches--;
    if (!--work->engine->unfinished)
        engine_rest(command->session, work->engine);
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
