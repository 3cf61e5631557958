/* What a command waits for, what it touches, and how it ends. */
#include "common/base/allocate.h"
#include "common/os/clock.h"
#include "session.h"
#include "storage.h"

#include <inttypes.h>

static struct command **bucket(struct session *session, uint64_t tag) {
    return &session->commands.by_tag[tag % TAG_BUCKETS];
}

struct command *command_find(struct session *session, uint64_t tag) {
    struct command *command = *bucket(session, tag);
    while (command && command->tag != tag)
        command = command->next_in_bucket;
    return command;
}

static void forget_tag(struct command *command) {
    struct command **at = bucket(command->session, command->tag);
    while (*at && *at != command)
        at = &(*at)->next_in_bucket;
    if (*at)
        *at = command->next_in_bucket;
}

static void record_tag(struct command *command) {
    struct command *earlier = command_find(command->session, command->tag);
    if (earlier && !earlier->finished) {
        struct error error;
        error_format(&error, CLS_E_PROTOCOL, 0, "tag %" PRIu64 " still awaits its reply",
                     command->tag);
        session_end(command->session, &error);
    }
    if (earlier)
        forget_tag(earlier);
    command->next_in_bucket = *bucket(command->session, command->tag);
    *bucket(command->session, command->tag) = command;
}

void command_charge(struct command *command, size_t bytes) {
    command->charge += bytes;
    command->session->backlog += bytes;
    command->session->commands.charged += bytes;
}

void *command_create(struct session *session, const struct message *request,
                     const struct command_type *type, size_t uses, size_t extra) {
    size_t head = type->size + (uses + 1) * sizeof(struct use); /* one more for its queue */
    size_t kept = request && !type->request ? request->frame.size : 0;
    struct command *command = memset(allocated(malloc(head + extra + kept)), 0, type->size);
    command->type = type;
    command->session = session;
    command->references = 1;
    command->uses = (struct use *)(void *)((char *)command + type->size);
    command->extra = (char *)command + head;
    if (request) {
        command->op = request->op;
        command->tag = request->tag;
        command->number = session->requests;
        session->commands.latest = command;
        command_charge(command, GREATER(request->frame.size, extra) + REQUEST_OVERHEAD_BYTES);
    }
    if (kept)
        command->frame =
            (struct bytes){memcpy((char *)command + head + extra, request->frame.data, kept), kept};
    if (command->tag)
        record_tag(command);
    return command;
}

struct bytes command_request(const struct command *command, struct buffer *room) {
    return command->type->request ? command->type->request(command, room) : command->frame;
}

struct bytes command_encode(const struct command *command, const void *body, struct buffer *room) {
    message_encode(room, command->op, command->tag, body, false);
    allocated(room->failed ? NULL : room->data);
    return (struct bytes){room->data + FRAME_HEADER_BYTES, room->size - FRAME_HEADER_BYTES};
}

void command_write_recipe(struct command *command) {
    struct buffer room = {0};
    struct bytes request = command_request(command, &room);
    size_t head = sizeof(struct recipe) + command->use_count * sizeof(struct use);
    struct recipe *recipe = allocate(head + request.size);
    recipe->request =
        (struct bytes){memcpy((char *)recipe + head, request.data, request.size), request.size};
    recipe->id = command->uses[0].id;
    for (size_t i = 1; i < command->use_count; i++) {
        if (command->uses[i].id) {
            object_hold(command->uses[i].object);
            recipe->inputs[recipe->input_count++] = command->uses[i];
        }
    }
    command->uses[0].object->recipe = recipe;
    buffer_release(&room);
}

void command_drop(struct command *command) {
    if (--command->references)
        return;
    failure_assign(&command->failure, NULL);
    free(command);
}

struct use *command_use_as(struct command *command, struct object *object, unsigned access,
                           uint64_t id) {
    struct use *use = &command->uses[command->use_count++];
    *use = (struct use){object_hold(object), access, (uint32_t)id};
    return use;
}

struct use *command_use(struct command *command, struct object *object, unsigned access) {
    return command_use_as(command, object, access, object->id);
}

void *command_use_id(struct command *command, uint64_t id, const struct object_type *type,
                     unsigned access) {
    struct error error;
    struct object *object = object_find(command->session, id, type, &error);
    if (object)
        command_use_as(command, object, access, id);
    else
        command_fail(command, &error);
    return object;
}

bool command_repeats_storage(const struct command *command, size_t use) {
    for (size_t i = 0; i < use; i++)
        if (command->uses[i].object->storage == command->uses[use].object->storage)
            return true;
    return false;
}

void command_enqueue_on(struct command *command, struct queue *queue) {
    command->queue = queue;
    if (queue->timed)
        command->received = clock_now();
    command_use(command, &queue->object, 0);
    queue_add(queue, command);
}

void command_guard_storage(struct command *command) {
    command->guards = command->queue == command->session->queues.standard;
    for (size_t i = 0; command->guards && i < command->use_count; i++)
        if (command->uses[i].object->storage)
            command->uses[i].object->storage->guard = command;
}

static void stop_guarding(const struct command *command) {
    for (size_t i = 0; i < command->use_count; i++) {
        struct storage *storage = command->uses[i].object->storage;
        if (storage && storage->guard == command)
            storage->guard = NULL;
    }
}

static void add_predecessor(struct command *command, struct command *earlier) {
    earlier->awaited = true;
    earlier->references++;
    command->after[command->after_count++] = earlier;
}

void command_add_predecessor(struct command *command, struct command *earlier) {
    command->after =
        allocated(reallocarray(command->after, command->after_count + 1, sizeof(void *)));
    add_predecessor(command, earlier);
}

static void await_guards(struct command *command) {
    for (size_t i = 0; i < command->use_count; i++) {
        const struct storage *storage = command->uses[i].object->storage;
        if (!storage || !storage->guard)
            continue;
        command_add_predecessor(command, storage->guard);
        if (storage->guard->submitted)
            queue_drain(command->session, storage->guard->queue);
    }
}

void command_enqueue(struct command *command, uint64_t queue_id, struct uints after) {
    struct session *session = command->session;
    if (after.count)
        command->after = allocate(after.count * sizeof(void *));
    bool told_of_failure = false, knows_failure = false;
    for (size_t i = 0; i < after.count; i++) {
        struct command *earlier = command_find(session, after.items[i]);
        told_of_failure |= after.items[i] == FAILED_EVENT_TAG;
        if (!earlier || earlier == command)
            continue;
        knows_failure |= earlier->failure != NULL;
        add_predecessor(command, earlier);
    }
    struct error error;
    if (told_of_failure && !knows_failure) {
        error_format(&error, CLS_E_POISONED, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
                     "an event that it waits for did not complete");
        command->harmless = session->commands.has_opencl_events && !session->commands.has_poisoned;
        command_fail(command, &error);
    }
    struct queue *queue = queue_id ? object_find(session, queue_id, &queue_type, &error) : NULL;
    if (queue_id && !queue)
        command_fail(command, &error);
    if (queue)
        await_guards(command);
    command_enqueue_on(command, queue ? queue : session->queues.standard);
}

static enum step fail_from(struct command *command, const struct error *error,
                           struct failure *root) {
    if (command->failure)
        return STEP_DONE;
    char request[sizeof command->failure->request];
    snprintf(request, sizeof request, "request %" PRIu64 " (%s)", command->number,
             op_name(command->op));
    command->failure = failure_create(error, request, root);
    return STEP_DONE;
}

enum step command_fail(struct command *command, const struct error *error) {
    return fail_from(command, error, NULL);
}

enum step command_fail_opencl(struct command *command, const char *call, cl_int result) {
    struct error error;
    error_from_opencl(&error, call, result);
    return command_fail(command, &error);
}

enum step command_submitted(struct command *command, const char *call, cl_int result) {
    return result ? command_fail_opencl(command, call, result) : STEP_SUBMITTED;
}

static void inherit(struct command *command, cls_status code, int opencl, const char *what,
                    uint64_t id, const char *state, struct failure *cause) {
    struct error error;
    /* Programs catch these to try another way, wherever they first read a result. */
    if (cause->root->code == CLS_E_LINALG || cause->root->code == CLS_E_INDEX)
        code = cause->root->code;
    error_format(&error, code, opencl, "%s %" PRIu64 " %s, because %s failed: %s", what, id, state,
                 cause->root->request, cause->root->text);
    fail_from(command, &error, cause->root);
}

void command_wait_in(struct command *command, struct list *waiters) {
    list_remove(&command->in_waiters);
    list_append(waiters, &command->in_waiters);
}

void commands_wake(struct list *waiters) {
    LIST_EACH (struct command, command, waiters, in_waiters) {
        list_remove(&command->in_waiters);
        command->queue->unready = NULL;
        queue_schedule(command->session, command->queue);
    }
}

/* The waiters of the first object or command that keeps it from starting, or NULL. */
static struct list *find_obstacle(struct command *command) {
    for (size_t i = 0; i < command->use_count; i++)
        if (command->uses[i].object->pending && !(command->uses[i].access & ACCESS_CREATE))
            return &command->uses[i].object->waiters;
    for (size_t i = command_skip_finished(command); i < command->after_count; i++) {
        struct command *earlier = command->after[i];
        bool ahead_in_driver = earlier->queue == command->queue && earlier->started;
        if (!earlier->finished && !ahead_in_driver && !overlap_can_follow(command, earlier))
            return &earlier->waiters;
    }
    return NULL;
}

bool command_check_ready(struct command *command) {
    struct list *waiters = find_obstacle(command);
    if (waiters)
        command_wait_in(command, waiters);
    return !waiters;
}

static void drop_if_late(struct command *command) {
    struct error error;
    if (command->failure || clock_now() < command->drop_at)
        return;
    error_format(&error, CLS_E_CANCELLED, 0, "it was dropped before it began, as Ctrl-C does");
    command_fail(command, &error);
    command->dropped = true;
}

bool use_is_spoiled(const struct use *use) {
    const struct object *object = use->object;
    return object->failure ||
           (use->access & ACCESS_READ && object->storage && object->storage->poison);
}

void command_check_uses(struct command *command) {
    for (size_t i = 0; i < command->use_count && !command->fails_late; i++) {
        struct object *object = command->uses[i].object;
        if (object->failure)
            inherit(command, object->failure->code, object->failure->opencl, object->type->name,
                    object->id, "does not exist", object->failure);
        else if (use_is_spoiled(&command->uses[i]))
            inherit(command, CLS_E_POISONED, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
                    object->type->name, object->id,
                    "holds no valid data until it is wholly overwritten", object->storage->poison);
    }
}

void command_start(struct command *command) {
    command->started = true;
    if (command->type->prepare)
        command->type->prepare(command);
    if (command->drop_at)
        drop_if_late(command);
    for (size_t i = 0; i < command->after_count; i++) {
        struct command *earlier = command->after[i];
        if (!earlier->failure)
            continue;
        command->harmless |= earlier->harmless;
        inherit(command, CLS_E_POISONED, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "event",
                earlier->tag, "did not complete", earlier->failure);
    }
    command_check_uses(command);
}

static void affect_storage(struct command *command, const struct use *use) {
    struct storage *storage = use->object->storage;
    const struct queue *queue = command->queue;
    storage->last_command = command->number;
    if (command->failure && !(use->access & ACCESS_SPARED)) {
        if (use->access & ACCESS_WRITE && !command->harmless)
            failure_assign(&storage->poison, command->failure->root);
        return;
    }
    if (storage->poison && use->access & ACCESS_WHOLE && !use->object->is_view)
        failure_assign(&storage->poison, NULL);
    /* In a context of several devices, memory goes where it is used. */
    if (queue->shares_context && storage->device && !storage->is_away &&
        storage->device != queue->device)
        command->session->hooks.move_storage(command->session, storage, queue->device);
}

void command_take_effect(struct command *command) {
    if (command->failure && command->queue->handle && !command->harmless)
        command->session->commands.has_poisoned = true;
    for (size_t i = 0; i < command->use_count; i++)
        if (command->uses[i].object->storage)
            affect_storage(command, &command->uses[i]);
}

void command_add_times(struct command *command, cl_event event) {
    static const cl_profiling_info moments[] = {
        CL_PROFILING_COMMAND_QUEUED, CL_PROFILING_COMMAND_SUBMIT, CL_PROFILING_COMMAND_START,
        CL_PROFILING_COMMAND_END};
    if (!command->queue->timed || !command->tag)
        return;
    bool is_first = !command->times[3];
    for (size_t i = is_first ? 0 : 3; i < 4; i++)
        clGetEventProfilingInfo(event, moments[i], sizeof(cl_ulong), &command->times[i], NULL);
    /* The driver hears of a command only when it can run, but the client queued it before that. */
    if (is_first && command->times[0] > command->waited)
        command->times[0] -= command->waited;
}

void command_reply(struct command *command, struct bytes log) {
    const struct failure *failure = command->failure;
    if (failure)
        session_send(command->session, OP_error, command->tag,
                     &(struct msg_error){.code = status_name(failure->code),
                                         .message = failure->text,
                                         .opencl = failure->opencl,
                                         .log = log});
    else
        session_send(command->session, OP_done, command->tag,
                     &(struct msg_done){{command->times, command->times[3] ? 4 : 0}});
}

static void forget_failure(struct command **slot) {
    if (*slot) {
        forget_tag(*slot);
        command_drop(*slot);
    }
    *slot = NULL;
}

static void remember_failure(struct command *command) {
    struct commands *commands = &command->session->commands;
    struct command **oldest = &commands->failed[commands->failed_count++ % REMEMBERED_FAILURES];
    forget_failure(oldest);
    command->references++;
    *oldest = command;
}

struct command *command_create_failed(struct session *session, enum op op, uint64_t tag,
                                      struct failure *failure, bool is_remembered) {
    static const struct command_type type = {.size = sizeof(struct command)};
    struct command *command = command_create(session, NULL, &type, 0, 0);
    command->op = op;
    command->tag = tag;
    command->started = command->finished = true;
    failure_assign(&command->failure, failure);
    if (is_remembered) {
        record_tag(command);
        remember_failure(command);
    }
    return command;
}

void commands_forget_failures(struct session *session) {
    session->commands.has_opencl_events = session->commands.has_poisoned = false;
    for (size_t i = 0; i < REMEMBERED_FAILURES; i++)
        forget_failure(&session->commands.failed[i]);
}

void commands_fail_user_events(struct session *session, const struct error *error) {
    LIST_EACH (struct command, event, &session->commands.user_events, node) {
        command_fail(event, error);
        command_finish(event);
    }
}

bool commands_make_room(struct session *session) {
    struct commands *commands = &session->commands;
    if (!commands->has_opencl_events || session->backlog <= MAX_BACKLOG_BYTES ||
        commands->gated >= MAX_GATED_BYTES || queues_are_working(session))
        return false;
    /* The rest may be staged bytes, which are counted off where they are freed. */
    size_t share = LESSER(MAX_BACKLOG_BYTES / 2, commands->charged - commands->gated);
    commands->gated += share;
    session->backlog -= share;
    return share > 0;
}

/* Arrays and images are made again from their own description. */
static bool lacks_recipe(const struct command *command) {
    if (!command->use_count || !(command->uses[0].access & ACCESS_CREATE) || command->failure)
        return false;
    return !command->uses[0].object->storage && !command->uses[0].object->recipe;
}

void command_finish(struct command *command) {
    struct session *session = command->session;
    command->finished = true;
    list_remove(&command->node);
    list_remove(&command->in_waiters);
    if (command->event)
        command_add_times(command, command->event);
    if (command->queue && command->queue->unready == command)
        command->queue->unready = NULL;
    if (command->tag && command->type->reply)
        command->type->reply(command);
    else if (command->tag)
        command_reply(command, (struct bytes){0});
    /* The client may be waiting for this; the rest is housekeeping. */
    if (command->tag && session->replies_at_once)
        session->hooks.flush(session);

    if (command->tag && command->failure)
        remember_failure(command);
    else if (command->tag)
        forget_tag(command);
    if (command->event)
        clReleaseEvent(command->event);
    if (lacks_recipe(command))
        command_write_recipe(command);
    if (command->type->release)
        command->type->release(command);
    if (command->guards)
        stop_guarding(command);
    for (size_t i = 0; i < command->use_count; i++) {
        struct object *object = command->uses[i].object;
        if (command->uses[i].access & ACCESS_CREATE) {
            object->pending = false;
            failure_assign(&object->failure, command->failure);
            commands_wake(&object->waiters);
        }
        object_drop(session, object);
    }
    for (size_t i = 0; i < command->after_count; i++)
        command_drop(command->after[i]);
    free(command->after);
    size_t gated = LESSER(command->charge, session->commands.gated);
    session->commands.gated -= gated;
    session->commands.charged -= command->charge;
    session->backlog -= command->charge - gated;
    if (command->awaited)
        commands_wake(&command->waiters);
    command_drop(command);
}
