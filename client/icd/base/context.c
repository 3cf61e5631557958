/* Contexts. */
#include "platform.h"

#include "common/base/text.h"

typedef void(CL_CALLBACK *context_notify)(const char *, const void *, size_t, void *);
typedef void(CL_CALLBACK *context_destructor)(cl_context, void *);

static void destroy(void *object) {
    cl_context context = object;
    for (struct destructor destructor; destructor_take(&context->destructors, &destructor);)
        ((context_destructor)destructor.function)(context, destructor.data);
    for (size_t i = 0; i < COUNT_OF(context->formats); i++)
        message_destroy(context->formats[i]);
    early_release(&context->early);
    context_close_queue(context, context->service);
    cls_context_destroy(context->remote);
    object_free(context);
}

static cl_int read_properties(cl_context context, const cl_context_properties *given) {
    size_t count = 0;
    for (; given && given[count]; count += 2) {
        cl_context_properties key = given[count];
        if ((key != CL_CONTEXT_PLATFORM && key != CL_CONTEXT_INTEROP_USER_SYNC) || count == 4 ||
            (count && key == given[0]))
            return CL_INVALID_PROPERTY;
        if (key != CL_CONTEXT_PLATFORM)
            continue;
        memcpy(&context->platform, &given[count + 1], sizeof(cl_platform_id));
        if (!is_a(context->platform, KIND_PLATFORM))
            return CL_INVALID_PLATFORM;
    }
    if (given)
        memcpy(context->properties, given, context->properties_size = (count + 1) * sizeof *given);
    return CL_SUCCESS;
}

static cl_int begin(cl_context *out, const cl_context_properties *properties, context_notify notify,
                    void *data) {
    cl_context context = *out = object_create(KIND_CONTEXT, sizeof *context, destroy);
    if (!context)
        return CL_OUT_OF_HOST_MEMORY;
    pthread_mutex_init(&context->lock, NULL);
    pthread_mutex_init(&context->mirrors.lock, NULL);
    pthread_mutex_init(&context->early.lock, NULL);
    context->notify = notify;
    context->notify_data = data;
    return data && !notify ? CL_INVALID_VALUE : read_properties(context, properties);
}

/* A worker has its default context open already, and on a GPU another costs time and memory. */
static cl_int open_remote(cl_context context) {
    size_t indices[MAX_DEVICES];
    context->platform = context->devices[0]->platform;
    if (!(context->session = platform_session(context->platform)))
        return CL_DEVICE_NOT_AVAILABLE;
    if (context->device_count == 1 && context->devices[0] == context->platform->devices[0])
        return context_result(context, session_check(context->session));
    for (cl_uint i = 0; i < context->device_count; i++)
        indices[i] = context->devices[i]->about->index;
    return context_result(context, cls_context_create(context->session, indices,
                                                      context->device_count, &context->remote));
}

cl_context icd_CreateContext(const cl_context_properties *properties, cl_uint count,
                             const cl_device_id *devices, context_notify notify, void *data,
                             cl_int *result_out) {
    cl_context context;
    cl_int result = begin(&context, properties, notify, data);
    if (!result && (!count || !devices))
        result = CL_INVALID_VALUE;
    for (cl_uint i = 0; !result && i < count; i++) {
        if (!is_a(devices[i], KIND_DEVICE) ||
            (context->platform && devices[i]->platform->shown != context->platform) ||
            !devices_can_share_context(devices[0], devices[i]))
            result = CL_INVALID_DEVICE;
        else if (device_position(context->devices, context->device_count, devices[i]) < 0)
            context->devices[context->device_count++] = devices[i];
    }
    return created(context, result ? result : open_remote(context), result_out);
}

cl_context icd_CreateContextFromType(const cl_context_properties *properties, cl_device_type type,
                                     context_notify notify, void *data, cl_int *result_out) {
    cl_context context;
    cl_int result = begin(&context, properties, notify, data);
    if (!result)
        result = platform_context_devices(context->platform, type, context->devices,
                                          &context->device_count);
    return created(context, result ? result : open_remote(context), result_out);
}

cl_int icd_RetainContext(cl_context context) {
    return object_retain(context, KIND_CONTEXT);
}

cl_int icd_ReleaseContext(cl_context context) {
    return object_release(context, KIND_CONTEXT);
}

cl_int icd_GetContextInfo(cl_context context, cl_context_info name, size_t room, void *value,
                          size_t *size) {
    struct query query = {room, value, size};
    if (!is_a(context, KIND_CONTEXT))
        return CL_INVALID_CONTEXT;
    switch (name) {
    case CL_CONTEXT_REFERENCE_COUNT:
        return ANSWER(query, cl_uint, context->object.references);
    case CL_CONTEXT_NUM_DEVICES:
        return ANSWER(query, cl_uint, context->device_count);
    case CL_CONTEXT_DEVICES:
        return answer(query, context->devices, context->device_count * sizeof(cl_device_id));
    case CL_CONTEXT_PROPERTIES:
        return answer(query, context->properties, context->properties_size);
    default:
        return CL_INVALID_VALUE;
    }
}

cl_int icd_SetContextDestructorCallback(cl_context context, context_destructor function,
                                        void *data) {
    return is_a(context, KIND_CONTEXT)
               ? destructor_add(&context->destructors, (void (*)(void))function, data)
               : CL_INVALID_CONTEXT;
}

/* The call that would have returned this failure has already succeeded. */
static void tell_late_failure(cls_session *session) {
    char *text = answers_take_failure(session);
    if (!text)
        return;
    text_clean(text, strlen(text), true);
    fprintf(stderr, "clserve: %s\n", text);
    free(text);
}

cl_int context_result(cl_context context, cls_status status) {
    if (!status)
        return CL_SUCCESS;
    tell_late_failure(context->session);
    cl_int result = platform_failure(context->platform);
    if (context->notify)
        context->notify(cls_error(), NULL, 0, context->notify_data);
    return result;
}

uint64_t context_limit(cl_context context, cl_device_info name) {
    uint64_t limit = 0;
    for (cl_uint i = 0; i < context->device_count; i++) {
        uint64_t own = device_number(context->devices[i], name);
        limit = GREATER(limit, own);
    }
    return limit;
}

const struct msg_facts *context_formats(cl_context context, struct kept_message *_Atomic *slot,
                                        cl_mem_flags access) {
    if (!*slot) {
        struct kept_message *reply, *none = NULL;
        struct question question = {context_recipe(context->session, context->remote),
                                    OP_image_formats,
                                    &(struct msg_image_formats){.access = access}};
        if (question_ask(context->session, question,
                         &(struct msg_image_formats){context_id(context->remote), access}, OP_facts,
                         &reply))
            return NULL;
        if (!atomic_compare_exchange_strong(slot, &none, reply))
            message_destroy(reply);
    }
    return &(*slot)->message.as.facts;
}

cls_status context_open_queue(cl_context context, cl_device_id device,
                              cl_command_queue_properties flags, cls_queue **out) {
    cls_session *session = context->session;
    cls_queue *queue = handle_create(session, sizeof *queue, context->remote);
    if (!queue)
        return thread_error()->code;
    queue->handle.exists = true;
    queue->device = device->about->index;
    queue->timed = flags & CL_QUEUE_PROFILING_ENABLE;
    struct msg_queue request = {.id = queue->handle.id,
                                .context = context_id(context->remote),
                                .device = number_from_int((int64_t)queue->device),
                                .timed = queue->timed,
                                .unordered = flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE};
    /* The worker also counts released queues that still have work. */
    bool may_be_refused = ++context->platform->queues > MAX_QUEUES / 2;
    cls_status status = may_be_refused ? request_call(session, OP_queue, &request, OP_done, NULL)
                                       : request_send(session, OP_queue, &request, NULL, -1);
    if (status)
        context_close_queue(context, queue);
    else
        *out = queue;
    return status;
}

void context_close_queue(cl_context context, cls_queue *queue) {
    if (queue)
        context->platform->queues--;
    cls_queue_destroy(queue);
}

cls_status context_order(cl_context context, struct order *order) {
    cls_status status = CLS_OK;
    pthread_mutex_lock(&context->lock);
    if (!context->service)
        status = context_open_queue(context, context->devices[0], 0, &context->service);
    pthread_mutex_unlock(&context->lock);
    if (status)
        return status;
    cls_event *early[MAX_EARLY_COMMANDS];
    size_t count = early_hold(&context->early, SERVICE_QUEUE, early);
    status = order_init(
        order, context->session,
        CLS_OPTIONS(cls_order, .queue = context->service, .after = early, .after_count = count));
    early_drop(early, count);
    return status;
}

cls_status context_mark(cl_context context, cls_event **event) {
    struct order order;
    cls_status status = context_order(context, &order);
    return status ? status : order_submit_nothing(&order, event);
}

cl_int context_create_remote(cl_context context, struct handle **remote, enum op op, void *request,
                             uint64_t *id, struct creation creation) {
    cls_session *session = context->session;
    if (!(*remote = handle_create(session, sizeof **remote, context->remote)))
        return context_result(context, thread_error()->code);
    *id = (*remote)->id;
    (*remote)->exists = true;
    return context_result(context, creation.wait
                                       ? request_call(session, op, request, OP_done, NULL)
                                       : request_send(session, op, request, creation.event, -1));
}
