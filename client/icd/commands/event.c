/* Events: their status, waits, callbacks and times. */
#include "known.h"
#include "mirror.h"

typedef void(CL_CALLBACK *event_callback)(cl_event, cl_int, void *);

static void destroy(void *object) {
    cl_event event = object;
    /* Nobody can set this user event any more. Left unset, it and the commands that wait for it
     * would stay in the worker forever. */
    if (!event->queue && event->remote && event->user_status == CL_SUBMITTED) {
        event->context->has_cancelled = true;
        cls_event_signal(event->remote, CL_INVALID_EVENT);
    }
    cls_event_destroy(event->remote);
    object_drop(event->queue);
    object_drop(event->context);
    object_free(event);
}

cl_event event_make(cl_context context, cl_command_queue queue, cl_command_type type) {
    cl_event event = object_create(KIND_EVENT, sizeof *event, destroy);
    if (!event)
        return NULL;
    event->context = object_hold(context);
    event->queue = queue ? object_hold(queue) : NULL;
    event->type = type;
    event->user_status = CL_SUBMITTED;
    return event;
}

cl_int events_check(cl_context context, cl_uint count, const cl_event *events) {
    if (!count || !events)
        return CL_INVALID_VALUE;
    for (cl_uint i = 0; i < count; i++) {
        if (!is_a(events[i], KIND_EVENT))
            return CL_INVALID_EVENT;
        if (events[i]->context != (context ? context : events[0]->context))
            return CL_INVALID_CONTEXT;
    }
    return CL_SUCCESS;
}

/* Waits for the event, and for the program's memory to have what its command wrote. */
static cls_status await(cl_event event) {
    cls_status status = cls_event_wait(event->remote, CLS_FOREVER);
    if (status || event->pulled)
        return status;
    status = mirrors_pull(event->context);
    event->pulled = !status;
    return status;
}

/* The worker tells only of a command's end, so none is ever seen as running. */
static cl_int status_of(cl_event event) {
    if (!event->queue)
        return event->user_status;
    if (!cls_event_is_done(event->remote)) {
        if (event->ended_early)
            return CL_COMPLETE;
        early_await_later(&event->context->early, event->remote);
        if (!event->remote->done)
            return CL_SUBMITTED;
    }
    return await(event) ? platform_failure(event->context->platform) : CL_COMPLETE;
}

static cls_status open_user_event(cl_event event) {
    struct order order;
    cls_status status = order_init(&order, event->context->session, NULL);
    cls_event *remote = status ? NULL : event_create(order.session, ROLE_USER);
    if (!remote)
        return thread_error()->code;
    return order_submit(&order, OP_event, &(struct msg_event){.opencl = true}, remote, false,
                        &event->remote);
}

cl_event icd_CreateUserEvent(cl_context context, cl_int *result_out) {
    if (!is_a(context, KIND_CONTEXT))
        return created(NULL, CL_INVALID_CONTEXT, result_out);
    cl_event event = event_make(context, NULL, CL_COMMAND_USER);
    return created(event,
                   event ? context_result(context, open_user_event(event)) : CL_OUT_OF_HOST_MEMORY,
                   result_out);
}

cl_int icd_SetUserEventStatus(cl_event event, cl_int status) {
    int unset = CL_SUBMITTED;
    if (!is_a(event, KIND_EVENT) || event->queue)
        return CL_INVALID_EVENT;
    if (status > CL_COMPLETE)
        return CL_INVALID_VALUE;
    if (status)
        event->context->has_cancelled = true;
    /* A callback or a waiting thread may release it as soon as it is set. */
    object_hold(event);
    cl_int result =
        atomic_compare_exchange_strong(&event->user_status, &unset, status)
            ? context_result(event->context, mirrors_signal(event->context, event->remote, status))
            : CL_INVALID_OPERATION;
    object_drop(event);
    return result;
}

cl_int icd_RetainEvent(cl_event event) {
    return object_retain(event, KIND_EVENT);
}

cl_int icd_ReleaseEvent(cl_event event) {
    return object_release(event, KIND_EVENT);
}

static cls_status await_remotely(cl_event event) {
    cls_event *remote = event->remote;
    if (event->may_end_early && !event->ended_early && queue_end_early(event->queue, remote))
        event->ended_early = true;
    if (event->ended_early && !remote->done)
        return CLS_OK;
    /* Reads behind later work would make this wait for that too. */
    if (!remote->done && event->queue && event->queue->last_sent == remote->tag) {
        struct reads_ahead reads;
        reads_ahead_begin(&reads, event->queue);
        reads_ahead_end(&reads);
    }
    return await(event);
}

cl_int icd_WaitForEvents(cl_uint count, const cl_event *events) {
    cl_int result = events_check(NULL, count, events);
    if (result)
        return result;
    bool is_remote = events[0]->context->session->avoids_waits;
    for (cl_uint i = 0; i < count; i++)
        if (context_result(events[i]->context,
                           is_remote ? await_remotely(events[i]) : await(events[i])))
            result = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    return result;
}

cl_int icd_GetEventInfo(cl_event event, cl_event_info name, size_t room, void *value,
                        size_t *size) {
    struct query query = {room, value, size};
    if (!is_a(event, KIND_EVENT))
        return CL_INVALID_EVENT;
    switch (name) {
    case CL_EVENT_COMMAND_QUEUE:
        return ANSWER(query, cl_command_queue, event->queue);
    case CL_EVENT_CONTEXT:
        return ANSWER(query, cl_context, event->context);
    case CL_EVENT_COMMAND_TYPE:
        return ANSWER(query, cl_command_type, event->type);
    case CL_EVENT_COMMAND_EXECUTION_STATUS:
        return ANSWER(query, cl_int, status_of(event));
    case CL_EVENT_REFERENCE_COUNT:
        return ANSWER(query, cl_uint, event->object.references);
    default:
        return CL_INVALID_VALUE;
    }
}

cl_int icd_GetEventProfilingInfo(cl_event event, cl_profiling_info name, size_t room, void *value,
                                 size_t *size) {
    cls_times times;
    if (!is_a(event, KIND_EVENT))
        return CL_INVALID_EVENT;
    if (event->ended_early && event->remote->timed)
        (void)cls_event_wait(event->remote, CLS_FOREVER);
    if (status_of(event) != CL_COMPLETE || cls_event_times(event->remote, &times))
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    if (name < CL_PROFILING_COMMAND_QUEUED || name > CL_PROFILING_COMMAND_COMPLETE)
        return CL_INVALID_VALUE;
    const cl_ulong moments[] = {times.queued, times.submitted, times.started, times.ended,
                                times.ended};
    return answer((struct query){room, value, size}, &moments[name - CL_PROFILING_COMMAND_QUEUED],
                  sizeof(cl_ulong));
}

struct watch {
    cl_event event; /* held */
    cl_int status;
    event_callback function;
    void *data;
};

static void call_back(cls_event *remote, cls_status status, void *data) {
    struct watch *watch = data;
    if (!status)
        status = await(watch->event);
    watch->function(watch->event,
                    status ? platform_failure(watch->event->context->platform) : watch->status,
                    watch->data);
    object_drop(watch->event);
    free(watch);
}

cl_int icd_SetEventCallback(cl_event event, cl_int status, event_callback function, void *data) {
    if (!is_a(event, KIND_EVENT))
        return CL_INVALID_EVENT;
    if (!function || status < CL_COMPLETE || status > CL_SUBMITTED)
        return CL_INVALID_VALUE;
    if (status == CL_SUBMITTED) {
        cl_int now = status_of(event);
        function(event, now < 0 ? now : status, data);
        return CL_SUCCESS;
    }
    struct watch *watch = malloc(sizeof *watch);
    if (!watch)
        return CL_OUT_OF_HOST_MEMORY;
    *watch = (struct watch){object_hold(event), status, function, data};
    /* After a failure the library may still call back, so the watch is not freed. */
    cl_context context = object_hold(event->context);
    cl_int result = context_result(context, cls_event_notify(event->remote, call_back, watch));
    object_drop(context);
    return result;
}
