/* Queues, and the commands that only order others. */
#include "queue.h"

#include "known.h"
#include "mirror.h"

static void destroy(void *object) {
    cl_command_queue queue = object;
    queue_set_busy(queue, false);
    cls_event_destroy(queue->gate);
    context_close_queue(queue->context, queue->remote);
    object_drop(queue->context);
    object_free(queue);
}

void queue_set_busy(cl_command_queue queue, bool busy) {
    if (queue->busy != busy && atomic_exchange(&queue->busy, busy) != busy)
        queue->context->platform->busy_queues += busy ? 1 : (size_t)-1;
}

bool context_leaves_host_alone(cl_context context) {
    return !context->session->counts.open_user_events &&
           !events_use_host_memory(context->session) && mirrors_are_idle(context);
}

bool queue_end_early(cl_command_queue queue, cls_event *sent) {
    cl_context context = queue->context;
    if (sent->done || session_is_inherited(context->session) ||
        (sent->roles & ROLE_UPLOAD && cls_event_wait_sent(sent, CLS_FOREVER)))
        return false;
    /* The program must learn of a write that a user event has cancelled, since that poisons
     * nothing. */
    return context_leaves_host_alone(context) && !context->has_cancelled &&
           early_add(&context->early, sent, queue_place(queue));
}

/* Priority and throttling are hints, which the daemon's own scheduling overrules. */
static bool is_valid_hint(cl_command_queue queue, const cl_ulong *item) {
    bool is_level = item[1] == CL_QUEUE_PRIORITY_HIGH_KHR || item[1] == CL_QUEUE_PRIORITY_MED_KHR ||
                    item[1] == CL_QUEUE_PRIORITY_LOW_KHR;
    if (*item == CL_QUEUE_PRIORITY_KHR)
        return is_level && device_has_extension(queue->device, "cl_khr_priority_hints");
    return *item == CL_QUEUE_THROTTLE_KHR && is_level &&
           device_has_extension(queue->device, "cl_khr_throttle_hints");
}

static cl_int check_properties(cl_command_queue queue) {
    const cl_bitfield device_flags = CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT;
    bool has_size = false;
    for (const cl_ulong *item = queue->properties.items; *item; item += 2) {
        if (*item == CL_QUEUE_PROPERTIES)
            queue->flags = item[1];
        else if (*item == CL_QUEUE_SIZE)
            has_size = true;
        else if (!is_valid_hint(queue, item))
            return CL_INVALID_VALUE;
    }
    bool is_on_device = queue->flags & CL_QUEUE_ON_DEVICE;
    bool needs_device = has_size || queue->flags & CL_QUEUE_ON_DEVICE_DEFAULT;
    bool is_unordered = queue->flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    if (queue->flags & ~(HOST_QUEUE_FLAGS | device_flags) || (needs_device && !is_on_device) ||
        (is_on_device && !is_unordered))
        return CL_INVALID_VALUE;
    /* The worker itself lets commands overtake each other, so that works on any driver. */
    return is_on_device ? CL_INVALID_QUEUE_PROPERTIES : CL_SUCCESS;
}

static cl_int open_remote(cl_command_queue queue) {
    cl_context context = queue->context;
    cls_status status = session_check(context->session);
    if (status)
        return context_result(context, status);
    queue->number = ++context->queues_made;
    if (!queue->flags && !context->remote &&
        !atomic_exchange(&context->platform->default_queue_taken, true))
        return CL_SUCCESS;
    return context_result(context,
                          context_open_queue(context, queue->device, queue->flags, &queue->remote));
}

static cl_command_queue create(cl_context context, cl_device_id device, cl_bitfield flags,
                               const cl_queue_properties *properties, cl_int *result_out) {
    if (!is_a(context, KIND_CONTEXT))
        return created(NULL, CL_INVALID_CONTEXT, result_out);
    if (device_position(context->devices, context->device_count, device) < 0)
        return created(NULL, CL_INVALID_DEVICE, result_out);
    cl_command_queue queue = object_create(KIND_QUEUE, sizeof *queue, destroy);
    if (!queue)
        return created(NULL, CL_OUT_OF_HOST_MEMORY, result_out);
    queue->context = object_hold(context);
    queue->device = device;
    queue->flags = flags;
    cl_int result = properties_keep(&queue->properties, properties) ? check_properties(queue)
                                                                    : CL_INVALID_VALUE;
    return created(queue, result ? result : open_remote(queue), result_out);
}

cl_command_queue icd_CreateCommandQueue(cl_context context, cl_device_id device,
                                        cl_command_queue_properties flags, cl_int *result_out) {
    /* This call does not know the flags for device queues, so they read as any unknown one. */
    const cl_bitfield known = HOST_QUEUE_FLAGS;
    return create(context, device, flags & ~known ? ~(cl_bitfield)0 : flags, NULL, result_out);
}

cl_command_queue icd_CreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                      const cl_queue_properties *properties,
                                                      cl_int *result_out) {
    return create(context, device, 0, properties, result_out);
}

cl_int icd_RetainCommandQueue(cl_command_queue queue) {
    return object_retain(queue, KIND_QUEUE);
}

cl_int icd_ReleaseCommandQueue(cl_command_queue queue) {
    return object_release(queue, KIND_QUEUE);
}

cl_int icd_GetCommandQueueInfo(cl_command_queue queue, cl_command_queue_info name, size_t room,
                               void *value, size_t *size) {
    struct query query = {room, value, size};
    if (!is_a(queue, KIND_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
    switch (name) {
    case CL_QUEUE_CONTEXT:
        return ANSWER(query, cl_context, queue->context);
    case CL_QUEUE_DEVICE:
        return ANSWER(query, cl_device_id, queue->device);
    case CL_QUEUE_REFERENCE_COUNT:
        return ANSWER(query, cl_uint, queue->object.references);
    case CL_QUEUE_PROPERTIES:
        return ANSWER(query, cl_bitfield, queue->flags);
    case CL_QUEUE_PROPERTIES_ARRAY:
        return answer(query, queue->properties.items, queue->properties.size);
    case CL_QUEUE_DEVICE_DEFAULT:
        return ANSWER(query, cl_command_queue, NULL);
    case CL_QUEUE_SIZE:
        return CL_INVALID_COMMAND_QUEUE;
    default:
        return CL_INVALID_VALUE;
    }
}

/* Every command is written to the connection as it is enqueued. */
cl_int icd_Flush(cl_command_queue queue) {
    if (!is_a(queue, KIND_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
    if (!session_is_inherited(queue->context->session))
        session_gather(queue->context->session, false);
    return CL_SUCCESS;
}

static cls_status finish(cl_command_queue queue) {
    cls_session *session = queue->context->session;
    if (!session->avoids_waits)
        return cls_finish(session, queue->remote);
    if (queue->finish == QUEUE_FINISHED)
        return session_check(session);
    struct reads_ahead reads;
    uintptr_t this_call = (uintptr_t)&reads;
    queue->finish = this_call;
    reads_ahead_begin(&reads, queue);
    cls_status status = cls_finish(session, queue->remote);
    atomic_compare_exchange_strong(&queue->finish, &this_call, QUEUE_FINISHED);
    struct error failure;
    if (status)
        failure = *thread_error();
    reads_ahead_end(&reads);
    if (status)
        *thread_error() = failure;
    return status;
}

cl_int icd_Finish(cl_command_queue queue) {
    if (!is_a(queue, KIND_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
    cls_status status = finish(queue);
    queue_set_busy(queue, false);
    /* A command that a failed event ended says so through its own event and its buffers. */
    cl_int result = status == CLS_E_POISONED ? CL_SUCCESS : context_result(queue->context, status);
    status = mirrors_pull(queue->context);
    return result ? result : context_result(queue->context, status);
}

static cl_int mark(cl_command_queue queue, cl_command_type type, struct events events) {
    struct work work;
    cl_int result = enqueue_begin(&work, queue, type, events, (struct touches){0});
    return result ? result : enqueue_mark(&work, type == CL_COMMAND_BARRIER, false);
}

cl_int icd_EnqueueMarkerWithWaitList(cl_command_queue queue, cl_uint count, const cl_event *after,
                                     cl_event *out) {
    return mark(queue, CL_COMMAND_MARKER, (struct events){count, after, out});
}

cl_int icd_EnqueueBarrierWithWaitList(cl_command_queue queue, cl_uint count, const cl_event *after,
                                      cl_event *out) {
    return mark(queue, CL_COMMAND_BARRIER, (struct events){count, after, out});
}

cl_int icd_EnqueueMarker(cl_command_queue queue, cl_event *out) {
    if (!is_a(queue, KIND_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
    return out ? icd_EnqueueMarkerWithWaitList(queue, 0, NULL, out) : CL_INVALID_VALUE;
}

cl_int icd_EnqueueBarrier(cl_command_queue queue) {
    return icd_EnqueueBarrierWithWaitList(queue, 0, NULL, NULL);
}

cl_int icd_EnqueueWaitForEvents(cl_command_queue queue, cl_uint count, const cl_event *after) {
    cl_int result = is_a(queue, KIND_QUEUE) ? events_check(queue->context, count, after)
                                            : CL_INVALID_COMMAND_QUEUE;
    return result ? result : icd_EnqueueBarrierWithWaitList(queue, count, after, NULL);
}
