/* The `operation` and `fused` requests. */
#include "computation.h"
#include "daemon/worker/core/session.h"
#include "kernels/run/steps.h"

struct operation_command {
    struct computation computation;
    struct array *inputs[MAX_OPERANDS], *result; /* NULL for a scalar */
};

static cls_status read_views(const struct operation_command *work, struct layout *layouts,
                             const struct array_type **types, struct error *error) {
    const struct msg_operation *request = &work->computation.request->message.as.operation;
    for (size_t i = 0; i < LESSER(request->inputs.count, MAX_OPERANDS); i++) {
        const struct array *array = work->inputs[i];
        bool has_view = i < request->views.count && *request->views.items[i].dtype;
        types[i] = array ? &layouts[i].type : NULL;
        if (array && !has_view)
            layout_init(&layouts[i], &array->type);
        else if (array && numbers_from_message(&layouts[i], &request->views.items[i],
                                               array->type.bytes, error))
            return error_prefix(error, "%.80s: input %zu", request->name, i + 1);
    }
    return CLS_OK;
}

static struct strided strided_in(const struct array *array, const struct layout *layout) {
    int64_t item = (int64_t)dtype_size(layout->type.dtype);
    struct strided strided = {*array_handle(array), layout->type, layout->offset / item};
    for (size_t axis = 0; axis < layout->type.ndim; axis++)
        strided.strides[axis] = layout->strides[axis] / item;
    return strided;
}

static bool overwrites_input(const struct operation_command *work, const struct plan *plan,
                             const struct layout *layouts) {
    for (size_t i = 0; i < plan->count; i++) {
        const struct array *input = work->inputs[i];
        if (!input || input->object.storage != work->result->object.storage)
            continue;
        if (input != work->result || !layout_is_whole(&layouts[i], &input->type) ||
            !run_may_be_in_place(plan))
            return true;
    }
    return false;
}

static enum step operation_step(struct command *command) {
    struct operation_command *work = (struct operation_command *)command;
    struct layout layouts[MAX_OPERANDS] = {0};
    const struct array_type *types[MAX_OPERANDS] = {0};
    struct plan plan;
    struct error error;
    enum step step;
    if (read_views(work, layouts, types, &error) ||
        plan_init(&plan, &work->computation.request->message.as.operation, types,
                  &work->result->type, &error))
        return command_fail(command, &error);
    command->uses[command->use_count - 2].access |= ACCESS_WHOLE; /* the last is the queue's */
    if (!computation_prepare(&work->computation, &step))
        return step;
    struct hosted_run hosted;
    struct run *run = &hosted.run;
    run->plan = &plan;
    run->result = (struct tensor){*array_handle(work->result), plan.result};
    for (size_t i = 0; i < plan.count; i++)
        run->views[i] = types[i] ? strided_in(work->inputs[i], &layouts[i]) : (struct strided){0};
    bool through_scratch = overwrites_input(work, &plan, layouts);
    computation_begin(&work->computation, &hosted, operations[plan.id].name);
    if (plan.result.count)
        run_perform(run, through_scratch);
    return computation_end(&work->computation, &hosted, operations[plan.id].name);
}

void handle_operation(struct session *session, const struct message *message) {
    static const struct command_type type = {.size = sizeof(struct operation_command),
                                             .step = operation_step,
                                             .salvage = computation_salvage,
                                             .reply = computation_reply,
                                             .release = computation_release,
                                             .request = computation_request};
    const struct msg_operation *request = &message->as.operation;
    size_t count = LESSER(request->inputs.count, MAX_OPERANDS);
    struct operation_command *work = computation_create(session, message, &type, count + 1);
    struct command *command = &work->computation.command;
    for (size_t i = 0; i < count; i++)
        if (request->inputs.items[i].array)
            work->inputs[i] = command_use_id(command, request->inputs.items[i].array,
                                             &array_object_type, ACCESS_READ);
    if (request->create)
        work->result = computation_define(&work->computation, request->queue, request->result,
                                          request->create->dtype, request->create->shape);
    else
        work->result = command_use_id(command, request->result, &array_object_type, ACCESS_WRITE);
    command_enqueue(command, request->queue, request->after);
}

struct fused_command {
    struct computation computation;
    struct array *arrays[MAX_FUSED_OPERANDS]; /* NULL for positions */
};

/* An output that is written whole loses its poison, and need not be zeroed. */
static void note_whole_writes(struct fused_command *work, const struct fused *fused) {
    struct command *command = &work->computation.command;
    struct use *use = command->uses + command->use_count - 1; /* the last is the queue's */
    for (size_t i = fused->count; i-- > fused->input_count;)
        (--use)->access |= fused->operands[i].is_whole ? ACCESS_WHOLE : 0;
}

/* A bit for each operand. */
static uint64_t spoiled_operands(const struct fused_command *work) {
    const struct use *use = work->computation.command.uses;
    uint64_t spoiled = 0;
    for (size_t i = 0; i < MAX_FUSED_OPERANDS; i++)
        if (work->arrays[i])
            spoiled |= (uint64_t)use_is_spoiled(use++) << i;
    return spoiled;
}

static void fused_prepare(struct command *command) {
    struct fused_command *work = (struct fused_command *)command;
    command->fails_late =
        work->computation.request->message.as.fused.outputs.count > 1 && spoiled_operands(work);
}

static void find_memory(const struct fused_command *work, struct fused *fused, uint64_t spoiled) {
    for (size_t i = 0; i < fused->count; i++) {
        bool has_memory = work->arrays[i] && !(spoiled >> i & 1);
        fused->operands[i].memory = has_memory ? *array_handle(work->arrays[i]) : NULL;
    }
}

/* Fails the command, but first stores the outputs that owe nothing to its spoiled operands. */
static enum step spare_outputs(struct fused_command *work, struct fused *fused,
                               struct expression *expression, uint64_t spoiled, const char *name) {
    struct command *command = &work->computation.command;
    struct use *uses_end = command->uses + command->use_count - 1; /* the last is the queue's */
    size_t count = fused->count;
    uint64_t kept = fused_keep_unspoiled(fused, expression, spoiled);
    command->fails_late = false;
    command_check_uses(command);
    if (!kept)
        return STEP_DONE;
    struct hosted_run hosted;
    computation_begin(&work->computation, &hosted, name);
    fused_run(&hosted.run, fused);
    kept = hosted.run.stopped ? 0 : kept;
    hosted.run.stopped = true;
    enum step step = computation_end(&work->computation, &hosted, name);
    for (size_t i = fused->input_count; i < count; i++)
        if (kept >> i & 1)
            computation_spare(uses_end - (count - i));
    return step;
}

static enum step fused_step(struct command *command) {
    struct fused_command *work = (struct fused_command *)command;
    const struct msg_fused *request = &work->computation.request->message.as.fused;
    const char *name = *request->reduce ? request->reduce : "fused operations";
    uint64_t sizes[MAX_FUSED_OPERANDS];
    struct expression expression;
    struct fused fused;
    struct error error;
    enum step step;
    for (size_t i = 0; i < request->inputs.count + request->outputs.count; i++)
        sizes[i] = work->arrays[i] ? work->arrays[i]->type.bytes : 0;
    if (fused_init(&fused, &expression, request, sizes, &error)) {
        error_prefix(&error, "fused");
        return command_fail(command, &error);
    }
    note_whole_writes(work, &fused);
    if (!computation_prepare(&work->computation, &step))
        return step;
    uint64_t spoiled = command->fails_late ? spoiled_operands(work) : 0;
    find_memory(work, &fused, spoiled);
    if (spoiled)
        return spare_outputs(work, &fused, &expression, spoiled, name);
    struct hosted_run hosted;
    computation_begin(&work->computation, &hosted, name);
    fused_run(&hosted.run, &fused);
    return computation_end(&work->computation, &hosted, name);
}

void handle_fused(struct session *session, const struct message *message) {
    static const struct command_type type = {.size = sizeof(struct fused_command),
                                             .prepare = fused_prepare,
                                             .step = fused_step,
                                             .salvage = computation_salvage,
                                             .reply = computation_reply,
                                             .release = computation_release,
                                             .request = computation_request};
    const struct msg_fused *request = &message->as.fused;
    size_t inputs = LESSER(request->inputs.count, MAX_FUSED_INPUTS);
    size_t outputs = LESSER(request->outputs.count, MAX_FUSED_OUTPUTS);
    struct fused_command *work = computation_create(session, message, &type, inputs + outputs);
    struct command *command = &work->computation.command;
    struct error error;
    if (inputs < request->inputs.count || outputs < request->outputs.count) {
        error_format(&error, CLS_E_LIMIT, 0, "fused: it may have at most %d inputs and %d outputs",
                     MAX_FUSED_INPUTS, MAX_FUSED_OUTPUTS);
        command_fail(command, &error);
    }
    for (size_t i = 0; i < inputs; i++)
        if (request->inputs.items[i].array)
            work->arrays[i] = command_use_id(command, request->inputs.items[i].array,
                                             &array_object_type, ACCESS_READ);
    for (size_t i = 0; i < outputs; i++) {
        const struct msg_operand *out = &request->outputs.items[i];
        bool combines = !i && *request->scatter;
        work->arrays[inputs + i] =
            out->create ? computation_define(&work->computation, request->queue, out->array,
                                             out->dtype, out->shape)
                        : command_use_id(command, out->array, &array_object_type,
                                         combines ? ACCESS_READ | ACCESS_WRITE : ACCESS_WRITE);
    }
    command_enqueue(command, request->queue, request->after);
}
