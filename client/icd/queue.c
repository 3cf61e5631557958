/* Queues, and the commands that only order others. */
#include "queue.h"

#define FEW_EVENTS 16

static void destroy(void *object) {
    cl_command_queue queue = object;
    cls_queue_destroy(queue->remote);
    object_drop(queue->context);
    object_free(queue);
}

static cl_int open_remote(cl_command_queue queue) {
    const cl_bitfield on_device = CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT;
    cl_context context = queue->context;
    if (queue->flags &
        ~(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE | on_device))
        return CL_INVALID_VALUE;
    if (queue->flags & on_device)
        return CL_INVALID_QUEUE_PROPERTIES;
    context->queues_made++;
    if (!queue->flags && !context->remote &&
        !atomic_exchange(&context->platform->default_queue_taken, true))
        return CL_SUCCESS;
    uint64_t flags =
        (queue->flags & CL_QUEUE_PROFILING_ENABLE ? CLS_QUEUE_TIMED : 0) |
        (queue->flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE ? CLS_QUEUE_UNORDERED : 0);
    return context_result(
        context, cls_queue_create(context->session,
                                  CLS_OPTIONS(cls_queue_options, .context = context->remote,
                                              .device = queue->device->about, .flags = flags),
                                  &queue->remote));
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
    bool valid = properties_keep(&queue->properties, properties);
    for (const cl_ulong *item = queue->properties.items; *item; item += 2) {
        if (*item == CL_QUEUE_PROPERTIES)
            queue->flags = item[1];
        else
            valid &= *item == CL_QUEUE_SIZE;
    }
    return created(queue, valid ? open_remote(queue) : CL_INVALID_VALUE, result_out);
}

cl_command_queue icd_CreateCommandQueue(cl_context context, cl_device_id device,
                                        cl_command_queue_properties flags, cl_int *result_out) {
    /* This call does not know the flags for device queues, so they read as any unknown one. */
    const cl_bitfield known = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;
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

cl_int icd_Finish(cl_command_queue queue) {
    if (!is_a(queue, KIND_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
    cls_status status = cls_finish(queue->context->session, queue->remote);
    atomic_store_explicit(&queue->busy, false, memory_order_relaxed);
    /* A command that a failed event ended says so through its own event and its buffers. */
    return status == CLS_E_POISONED ? CL_SUCCESS : context_result(queue->context, status);
}

static cl_int begin_order(struct work *work, struct events events) {
    cls_event *few[FEW_EVENTS],
        **after = events.count > FEW_EVENTS ? calloc(events.count, sizeof(cls_event *)) : few;
    if (!after)
        return CL_OUT_OF_HOST_MEMORY;
    for (cl_uint i = 0; i < events.count; i++)
        after[i] = events.after[i]->remote;
    cl_context context = work->queue->context;
    cls_status status = order_init(&work->order, context->session,
                                   CLS_OPTIONS(cls_order, .queue = work->queue->remote,
                                               .after = after, .after_count = events.count));
    if (after != few)
        free(after);
    return context_result(context, status);
}

cl_int work_begin(struct work *work, cl_command_queue queue, cl_command_type type,
                  struct events events) {
    if (!is_a(queue, KIND_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
    cl_int result = events.count || events.after
                        ? events_check(queue->context, events.count, events.after)
                        : CL_SUCCESS;
    if (result)
        return result == CL_INVALID_CONTEXT ? result : CL_INVALID_EVENT_WAIT_LIST;
    work->queue = queue;
    work->out = events.out;
    work->event = events.out ? event_make(queue->context, queue, type) : NULL;
    if (events.out && !work->event)
        return CL_OUT_OF_HOST_MEMORY;
    if ((result = begin_order(work, events)))
        object_drop(work->event);
    return result;
}

cl_int work_end(struct work *work, cls_status status, cls_event *sent, bool blocking) {
    if (!status && blocking && sent)
        status = cls_event_wait(sent, CLS_FOREVER);
    atomic_store_explicit(&work->queue->busy, !blocking, memory_order_relaxed);
    if (status || !work->event) {
        cl_int result = context_result(work->queue->context, status);
        cls_event_destroy(sent);
        object_drop(work->event);
        return result;
    }
    work->event->remote = sent;
    *work->out = work->event;
    return CL_SUCCESS;
}

static cl_int submit(struct work *work, enum op op, const void *request, bool blocking) {
    cls_event *sent = NULL;
    cls_status status = order_submit(&work->order, op, request, NULL, blocking,
                                     work->event || blocking ? &sent : NULL);
    return work_end(work, status, sent, blocking);
}

cl_int work_send(struct work *work, enum op op, const void *request) {
    return submit(work, op, request, false);
}

cl_int work_mark(struct work *work, bool barrier, bool blocking) {
    static const uint64_t no_such_tag = 0;
    const struct order *order = &work->order;
    /* A wait list whose events are all done is not the same as none. */
    struct uints after =
        order->named && !order->after.count ? (struct uints){&no_such_tag, 1} : order->after;
    return submit(work, OP_marker, &(struct msg_marker){order->queue_id, after, barrier}, blocking);
}

static cl_int mark(cl_command_queue queue, cl_command_type type, struct events events) {
    struct work work;
    cl_int result = work_begin(&work, queue, type, events);
    return result ? result : work_mark(&work, type == CL_COMMAND_BARRIER, false);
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
    return out ? icd_EnqueueMarkerWithWaitList(queue, 0, NULL, out) : CL_INVALID_VALUE;
}

cl_int icd_EnqueueBarrier(cl_command_queue queue) {
    return icd_EnqueueBarrierWithWaitList(queue, 0, NULL, NULL);
}

cl_int icd_EnqueueWaitForEvents(cl_command_queue queue, cl_uint count, const cl_event *after) {
    cl_int result = events_check(NULL, count, after);
    return result ? result : icd_EnqueueBarrierWithWaitList(queue, count, after, NULL);
}
