/* Contexts, queues, and the calls that only order work. */
#include "client/arrays/evaluate.h"
#include "common/base/opencl_error.h"

#define MAX_CONTEXT_DEVICES 64

cls_status cls_context_create(cls_session *session, const size_t *devices, size_t count,
                              cls_context **out) {
    *out = NULL;
    if (!devices || !count || count > MAX_CONTEXT_DEVICES)
        return fail(CLS_E_INVALID, "a context needs 1 to %d devices", MAX_CONTEXT_DEVICES);
    cls_context *context = handle_create(session, sizeof *context, NULL);
    if (!context)
        return thread_error()->code;
    uint64_t indices[MAX_CONTEXT_DEVICES];
    for (size_t i = 0; i < count; i++)
        indices[i] = devices[i];
    context->first_device = devices[0];
    struct question doubt = {context_recipe(session, NULL), OP_context,
                             &(struct msg_context){.devices = {indices, count}}};
    struct recipe recipe = {0};
    if (answer_key(doubt.about, doubt.op, doubt.body, &recipe.key))
        handle_set_recipe(&context->handle, recipe);
    cls_status status =
        handle_open(&context->handle, OP_context,
                    &(struct msg_context){context->handle.id, {indices, count}}, &doubt);
    *out = status ? NULL : context;
    return status;
}

void cls_context_destroy(cls_context *context) {
    handle_destroy((struct handle *)context);
}

/* Sends all that is deferred. `for_good`: nothing is deferred afterwards. */
static cls_status send_deferred(cls_session *session, bool for_good) {
    struct work work;
    cls_status status = work_begin(&work, session, NULL, NULL);
    if (status)
        return status;
    session->deferred.has_other_queues |= for_good;
    return work_end(&work, evaluate_deferred(&work), NULL);
}

cls_status cls_queue_create(cls_session *session, const cls_queue_options *given, cls_queue **out) {
    cls_queue_options options;
    *out = NULL;
    cls_queue *queue = options_read(&options, sizeof options, given) ||
                               flags_check(options.flags, CLS_QUEUE_UNORDERED) ||
                               send_deferred(session, true)
                           ? NULL
                           : handle_create(session, sizeof *queue, options.context);
    if (!queue)
        return thread_error()->code;
    queue->timed = options.flags & CLS_QUEUE_TIMED;
    queue->unordered = options.flags & CLS_QUEUE_UNORDERED;
    if (options.device)
        queue->device = options.device->index;
    else if (options.context)
        queue->device = options.context->first_device;
    else
        queue->device = session->device.index;
    struct msg_queue request = {.id = queue->handle.id,
                                .context = context_id(options.context),
                                .device = number_from_int((int64_t)queue->device),
                                .timed = queue->timed,
                                .unordered = queue->unordered};
    /* Only the worker knows whether a device that the caller names is in the context. */
    struct question doubt = {context_recipe(session, options.context), OP_queue,
                             &(struct msg_queue){.device = request.device}};
    cls_status status =
        handle_open(&queue->handle, OP_queue, &request, options.device ? &doubt : NULL);
    *out = status ? NULL : queue;
    return status;
}

void cls_queue_destroy(cls_queue *queue) {
    handle_destroy((struct handle *)queue);
}

cls_status cls_finish(cls_session *session, cls_queue *queue) {
    if (queue && queue->handle.session != session)
        return fail(CLS_E_INVALID, "the queue is of another session");
    if (send_deferred(session, false))
        return thread_error()->code;
    return request_call(session, OP_finish,
                        &(struct msg_finish){.queue = queue ? queue->handle.id : 0}, OP_done, NULL);
}

cls_status cls_enqueue_finish(cls_session *session, cls_queue *queue, cls_event **event) {
    struct order order;
    if (!event)
        return fail_null("the place for the event");
    *event = NULL;
    if (send_deferred(session, false) ||
        order_init(&order, session, CLS_OPTIONS(cls_order, .queue = queue)))
        return thread_error()->code;
    return order_submit(&order, OP_finish, &(struct msg_finish){.queue = order.queue_id}, NULL,
                        false, event);
}

static cls_status enqueue_marker(cls_session *session, const cls_order *given, bool barrier,
                                 cls_event **event) {
    static const uint64_t no_such_tag = 0;
    struct order order;
    if (event)
        *event = NULL;
    cls_status status = order_init(&order, session, given);
    if (status)
        return status;
    struct msg_marker request = {order.queue_id, order.after, barrier};
    /* The caller's events are all done, which is not the same as naming none. */
    if (!order.after.count && order.named)
        request.after = (struct uints){&no_such_tag, 1};
    return order_submit(&order, OP_marker, &request, NULL, false, event);
}

cls_status cls_enqueue_marker(cls_session *session, const cls_order *order, cls_event **event) {
    return enqueue_marker(session, order, false, event);
}

cls_status cls_enqueue_barrier(cls_session *session, const cls_order *order, cls_event **event) {
    if (event)
        *event = NULL;
    return send_deferred(session, false) ? thread_error()->code
                                         : enqueue_marker(session, order, true, event);
}

cls_status cls_enqueue_timestamp(cls_session *session, const cls_order *order, cls_event **event) {
    struct work work;
    cls_status status = work_begin(&work, session, order, event);
    if (status)
        return status;
    struct msg_timestamp request = {0};
    if (!(status = evaluate_deferred(&work)) &&
        !(status = builds_mark(session, work.order.queue, NULL)))
        status = WORK_SEND(&work, OP_timestamp, &request);
    return work_end(&work, status, event);
}

cls_status cls_session_drop_work(cls_session *session, double seconds) {
    if (!(seconds >= 0))
        return fail(CLS_E_INVALID, "work can be dropped after 0 or more seconds, not %g", seconds);
    return request_send(session, OP_drop,
                        &(struct msg_drop){(uint64_t)(LESSER(seconds, 1e6) * 1000)}, NULL, -1);
}

cls_status cls_event_create(cls_session *session, cls_event **out) {
    struct order order;
    *out = NULL;
    cls_status status = order_init(&order, session, NULL);
    cls_event *event = status ? NULL : event_create(session, ROLE_USER);
    if (!event)
        return thread_error()->code;
    return order_submit(&order, OP_event, &(struct msg_event){0}, event, false, out);
}

cls_status cls_event_signal(cls_event *event, int status) {
    if (!event)
        return fail_null("the event");
    cls_status checked = session_check(event->session);
    if (checked)
        return checked;
    if (!(event->roles & ROLE_USER) || atomic_exchange(&event->signalled, true))
        return fail_opencl(CLS_E_INVALID, OPENCL_INVALID_OPERATION,
                           "only an event from cls_event_create can be signalled, and only once");
    event->session->sender.signals++;
    return request_send_part(event->session, OP_signal, 0, &(struct msg_signal){event->tag, status})
               ? CLS_OK
               : session_failure(event->session);
}
