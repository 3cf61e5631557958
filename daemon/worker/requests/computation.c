/* Runs built-in work as a command. */
#include "computation.h"

#include "common/base/allocate.h"
#include "daemon/worker/core/session.h"

void *computation_create(struct session *session, const struct message *request,
                         const struct command_type *type, size_t arrays) {
    struct computation *work = command_create(session, request, type, arrays, 0);
    work->request = allocated(message_keep(request));
    return work;
}

struct array *computation_define(struct computation *work, uint64_t queue_id, uint64_t id,
                                 const char *dtype, struct uints shape) {
    struct command *command = &work->command;
    struct session *session = command->session;
    struct error error;
    struct object *queue = queue_id ? object_find(session, queue_id, &queue_type, &error) : NULL;
    struct context *context = queue ? queue->context : session->context;
    /* Without its tag, a bad id ends the session: the command would be a second reply. */
    struct message request = {.op = command->op, .name = op_name(command->op)};
    struct array *array = object_define(session, &request, id, &array_object_type, context);
    array_own_storage(session, array);
    /* A failure poisons what is written, which keeps unwritten memory out of the pool. */
    command_use(command, &array->object, ACCESS_CREATE | ACCESS_WRITE);
    if (array_type_parse(&array->type, dtype, shape.count, shape.items, &error)) {
        work->has_bad_type = true;
        command_fail(command, &error);
    }
    return array;
}

bool computation_prepare(struct computation *work, enum step *step) {
    struct command *command = &work->command;
    *step = STEP_DONE;
    for (size_t i = 0; i < command->use_count; i++) {
        struct array *array = (struct array *)command->uses[i].object;
        struct storage *storage = array->object.storage;
        if (!storage)
            continue;
        if (!context_matches(command, &array->object))
            return false;
        if (command->uses[i].access & ACCESS_CREATE && !storage->memory)
            *step = storage_allocate_unzeroed(command, storage, array->type.bytes,
                                              command->uses[i].access & ACCESS_WHOLE);
        if (*step == STEP_PARKED || command->failure)
            return false;
    }
    return true;
}

/* Later work may now use the array, and the command is one that writes it. */
static void end_creation(struct use *use) {
    if (!(use->access & ACCESS_CREATE))
        return;
    use->access = ACCESS_WRITE;
    use->object->pending = false;
    commands_wake(&use->object->waiters);
}

void computation_spare(struct use *use) {
    end_creation(use);
    use->access |= ACCESS_WHOLE | ACCESS_SPARED;
}

enum step computation_salvage(struct command *command) {
    struct failure *failure = command->failure;
    if (((struct computation *)command)->has_bad_type || failure->code == CLS_E_MEMORY ||
        command->harmless)
        return STEP_DONE;
    enum step step = STEP_DONE;
    command->failure = NULL; /* an allocation reports to the command */
    for (size_t i = 0; i < command->use_count && step == STEP_DONE && !command->failure; i++) {
        struct array *array = (struct array *)command->uses[i].object;
        if (command->uses[i].access & ACCESS_CREATE && !array->object.storage->device)
            step =
                storage_allocate_unzeroed(command, array->object.storage, array->type.bytes, false);
    }
    bool has_memory = step == STEP_DONE && !command->failure;
    failure_assign(&command->failure, NULL);
    command->failure = failure;
    for (size_t i = 0; has_memory && i < command->use_count; i++)
        end_creation(&command->uses[i]);
    return step;
}

void computation_begin(struct computation *work, struct hosted_run *hosted, const char *name) {
    struct command *command = &work->command;
    struct report *report = command->session->report;
    if (!work->workspace) {
        work->workspace = workspace_of(command->queue);
        work->workspace->unfinished++;
        report->unfinished_launches++;
    }
    *(char *)mempcpy(report->kernel, name, strnlen(name, sizeof report->kernel - 1)) = '\0';
    bool timed = command->queue->timed && command->tag && !work->first_event;
    hosted->command = command;
    hosted->workspace = work->workspace;
    hosted->parked = false;
    struct run *run = &hosted->run;
    run->host = &workspace_host;
    run->engine = &work->workspace->engine;
    run->queue = command->queue->handle;
    run->first_event = timed ? &work->first_event : NULL;
    run->launches = command->queue->device->fails_quietly ? &command->queue->launches : NULL;
    run->scratch_used = 0;
    run->stopped = false;
    loop_leave(command->session);
}

/* The driver runs a queue in order, so later work may use the new arrays as soon as this is in it.
 * On the standard queue, it may likewise take over the memory of those that have been released. */
static void hand_on_arrays(struct computation *work) {
    struct command *command = &work->command;
    struct session *session = command->session;
    bool lets_go = command->queue == session->queues.standard;
    size_t held = 0;
    command_take_effect(command);
    for (size_t i = 0; i < command->use_count; i++) {
        struct use use = command->uses[i];
        end_creation(&use);
        if (lets_go && use.object->storage) {
            use.object->storage->in_flight = command->number;
            if (use.access & ACCESS_WRITE)
                use.object->storage->written_in_flight = command->number;
            object_drop(session, use.object);
        } else {
            command->uses[held++] = use;
        }
    }
    command->use_count = held;
    if (lets_go)
        workspace_rest(session, work->workspace);
}

enum step computation_end(struct computation *work, struct hosted_run *hosted, const char *name) {
    struct command *command = &work->command;
    struct run *run = &hosted->run;
    if (!run->stopped && command->wants_event)
        run_check(run, "clEnqueueMarkerWithWaitList",
                  clEnqueueMarkerWithWaitList(run->queue, 0, NULL, &command->event));
    loop_return(command->session);
    if (!run->stopped) {
        hand_on_arrays(work);
        return STEP_SUBMITTED;
    }
    if (!hosted->parked && !command->failure) {
        if (run->error.code != CLS_E_INDEX)
            error_prefix(&run->error, "%s", name);
        command_fail(command, &run->error);
    }
    queue_wait(command->session, command->queue, NULL); /* its first kernels may be running */
    return hosted->parked ? STEP_PARKED : STEP_DONE;
}

void computation_reply(struct command *command) {
    const struct computation *work = (struct computation *)command;
    uint64_t ended = command->times[3];
    if (work->first_event && ended) {
        command->times[3] = 0;
        command_add_times(command, work->first_event);
        command->times[3] = ended;
    }
    command_reply(command, (struct bytes){0});
}

struct bytes computation_request(const struct command *command, struct buffer *room) {
    return ((const struct computation *)command)->request->message.frame;
}

void computation_release(struct command *command) {
    struct computation *work = (struct computation *)command;
    message_destroy(work->request);
    if (work->first_event)
        clReleaseEvent(work->first_event);
    if (!work->workspace)
        return;
    command->session->report->unfinished_launches--;
    if (!--work->workspace->unfinished)
        workspace_rest(command->session, work->workspace);
}
