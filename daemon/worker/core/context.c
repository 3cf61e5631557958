/* Contexts, and the creation of their queues. */
#include "context.h"

#include "session.h"

#include <inttypes.h>

static cls_status context_open(struct context *context, struct error *error) {
    cl_int result;
    context->handle =
        clCreateContext(NULL, context->device_count, context->device_ids, NULL, NULL, &result);
    if (result)
        return error_from_opencl(error, "clCreateContext", result);
    context->service = clCreateCommandQueue(context->handle, context->device_ids[0], 0, &result);
    return result ? error_from_opencl(error, "clCreateCommandQueue", result) : CLS_OK;
}

/* `change` is 1 or -1. */
static void count_context(struct session *session, const struct context *context, uint64_t change) {
    for (cl_uint i = 0; context->service && i < context->device_count; i++)
        session->report->devices[context->devices[i]->place].contexts += change;
}

static void context_release(struct session *session, struct object *object) {
    struct context *context = (struct context *)object;
    loop_leave(session);
    if (context->service)
        clReleaseCommandQueue(context->service);
    if (context->handle)
        clReleaseContext(context->handle);
    loop_return(session);
    count_context(session, context, (uint64_t)-1);
}

const struct object_type context_type = {"context", sizeof(struct context), CL_INVALID_CONTEXT,
                                         context_release};

static bool has_device(const struct context *context, const struct device *device) {
    for (cl_uint i = 0; i < context->device_count; i++)
        if (context->devices[i] == device)
            return true;
    return false;
}

static void add_device(struct context *context, const struct device *device) {
    if (has_device(context, device))
        return;
    context->devices[context->device_count] = device;
    context->device_ids[context->device_count++] = device->id;
}

cls_status context_init_default(struct session *session, struct error *error) {
    session->context = object_create(&context_type, NULL);
    add_device(session->context, session->device);
    if (session->platform.id && context_open(session->context, error))
        return error_prefix(error, "cannot open the device %s", session->device->about.name);
    return CLS_OK;
}

void *context_begin_creation(struct session *session, const struct message *request, uint64_t id,
                             uint64_t context_id, const struct object_type *object_type,
                             const struct command_type *command_type, size_t more_uses) {
    struct error error;
    struct context *context =
        context_id ? object_find(session, context_id, &context_type, &error) : session->context;
    struct object *object = object_define(session, request, id, object_type, context);
    if (!object)
        return NULL;
    struct command *command = command_create(session, request, command_type, 2 + more_uses, 0);
    command_use(command, object, ACCESS_CREATE);
    if (context)
        command_use(command, &context->object, 0);
    else
        command_fail(command, &error);
    return command;
}

bool context_matches(struct command *command, const struct object *object) {
    if (object->context == command->queue->object.context)
        return true;
    struct error error;
    error_format(&error, CLS_E_INVALID, CL_INVALID_CONTEXT,
                 "%s %" PRIu64 " and the queue belong to different contexts", object->type->name,
                 object->id);
    command_fail(command, &error);
    return false;
}

static enum step create_context(struct command *command) {
    struct session *session = command->session;
    struct context *context = command_created(command);
    struct error error;
    loop_leave(session);
    cls_status status = context_open(context, &error);
    loop_return(session);
    count_context(session, context, 1);
    if (!status)
        return STEP_DONE;
    const struct device *device = context->devices[0];
    if (!context->handle &&
        session->hooks.outwait_refusal(command, device, device_context_bytes(&device->about),
                                       &error) == STEP_PARKED)
        return STEP_PARKED;
    return command_fail(command, &error);
}

void handle_context(struct session *session, const struct message *message) {
    static const struct command_type type = {.size = sizeof(struct command),
                                             .step = create_context};
    const struct msg_context *request = &message->as.context;
    struct command *command =
        context_begin_creation(session, message, request->id, 0, &context_type, &type, 0);
    if (!command)
        return;
    struct error error;
    for (size_t i = 0; i < request->devices.count; i++) {
        const struct device *device =
            platform_find(&session->platform, request->devices.items[i], &error);
        if (device)
            add_device(command_created(command), device);
        else
            command_fail(command, &error);
    }
    if (!request->devices.count)
        add_device(command_created(command), session->device);
    command_enqueue_on(command, session->queues.allocator);
}

static void queue_release(struct session *session, struct object *object) {
    struct queue *queue = (struct queue *)object;
    session->queues.count--;
    list_remove(&queue->in_started);
    object_drop(session, queue->workspace);
    failure_assign(&queue->failure, NULL);
    if (!queue->handle)
        return;
    loop_leave(session);
    const cl_event *launches = (const void *)queue->launches.data; /* of work that failed */
    for (size_t i = 0; i < queue->launches.size / sizeof(cl_event); i++)
        if (launches[i])
            clReleaseEvent(launches[i]);
    buffer_release(&queue->launches);
    clReleaseCommandQueue(queue->handle);
    loop_return(session);
}

const struct object_type queue_type = {"queue", sizeof(struct queue), CL_INVALID_COMMAND_QUEUE,
                                       queue_release};

static cls_status queue_open(struct queue *queue, struct error *error) {
    cl_int result;
    queue->shares_context = queue->object.context->device_count > 1;
    queue->handle = clCreateCommandQueue(queue->object.context->handle, queue->device->id,
                                         queue->timed ? CL_QUEUE_PROFILING_ENABLE : 0, &result);
    return result ? error_from_opencl(error, "clCreateCommandQueue", result) : CLS_OK;
}

cls_status queues_init(struct session *session, struct error *error) {
    struct queues *queues = &session->queues;
    queues->allocator = object_create(&queue_type, NULL);
    queues->builder = object_create(&queue_type, NULL);
    queues->disposer = object_create(&queue_type, NULL);
    queues->standard = object_create(&queue_type, session->context);
    queues->standard->device = session->device;
    return session->platform.id ? queue_open(queues->standard, error) : CLS_OK;
}

static enum step create_queue(struct command *command) {
    struct error error;
    loop_leave(command->session);
    cls_status status = queue_open(command_created(command), &error);
    loop_return(command->session);
    return status ? command_fail(command, &error) : STEP_DONE;
}

static cls_status choose_device(struct session *session, struct queue *queue, struct uints device,
                                struct error *error) {
    const struct context *context = queue->object.context;
    if (session->queues.count > MAX_QUEUES)
        return error_set(error, CLS_E_LIMIT, "a session may have at most %d queues", MAX_QUEUES);
    queue->device = device.count ? platform_find(&session->platform, device.items[0], error)
                                 : context->devices[0];
    if (!queue->device)
        return CLS_E_NO_DEVICE;
    if (!has_device(context, queue->device))
        return error_set_opencl(error, CLS_E_INVALID, CL_INVALID_DEVICE,
                                "device %" PRIu64 " is not in the queue's context",
                                queue->device->about.index);
    return CLS_OK;
}

void handle_queue(struct session *session, const struct message *message) {
    static const struct command_type type = {.size = sizeof(struct command), .step = create_queue};
    const struct msg_queue *request = &message->as.queue;
    struct command *command = context_begin_creation(session, message, request->id,
                                                     request->context, &queue_type, &type, 0);
    if (!command)
        return;
    struct queue *queue = command_created(command);
    queue->timed = request->timed;
    queue->unordered = request->unordered;
    session->queues.count++;
    struct error error;
    struct uints device = {&request->device.natural, request->device.kind != NUMBER_NONE};
    if (!command->failure && choose_device(session, queue, device, &error))
        command_fail(command, &error);
    command_enqueue_on(command, session->queues.allocator);
}
