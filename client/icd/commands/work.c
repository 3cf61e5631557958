/* The steps that every clEnqueue call takes. */
#include "contents.h"
#include "known.h"
#include "map.h"
#include "mirror.h"

#define FEW_EVENTS 64

/* The command waits for the program's events, its objects' first bytes, the end of its pause, and
 * commands that have ended early. */
struct wait_list {
    cls_event **items;
    size_t count;
};

static cls_status share_mapped(const struct work *work) {
    cls_status status = CLS_OK;
    for (size_t i = 0; i < work->touches.count && !status; i++) {
        const struct touch *touch = &work->touches.items[i];
        if (touch->memory && touch->memory->root->mapped)
            status = map_share(touch);
    }
    return status;
}

static cls_status await_contents(struct touches touches, struct wait_list *after) {
    cls_status status = CLS_OK;
    for (size_t i = 0; i < touches.count && !status; i++) {
        cl_mem memory = touches.items[i].memory;
        if (memory && !(status = contents_prepare(memory->root, &after->items[after->count])))
            after->count += after->items[after->count] != NULL;
    }
    return status;
}

/* The mirrors are pulled before a callback runs, and pushed before a user event is set. */
static void CL_CALLBACK end_pause(cl_event reached, cl_int status, void *resumed) {
    icd_SetUserEventStatus(resumed, CL_COMPLETE);
    icd_ReleaseEvent(resumed);
}

static cl_int begin_pause(struct work *work, struct events events, struct wait_list *after) {
    cl_int result =
        icd_EnqueueMarkerWithWaitList(work->queue, events.count, events.after, &work->reached);
    if (!result)
        work->resumed = icd_CreateUserEvent(work->queue->context, &result);
    if (!result)
        after->items[after->count++] = work->gate = work->resumed->remote;
    return result;
}

static cl_int begin_order(struct work *work, cl_command_type type, struct events events,
                          struct wait_list *after) {
    cl_context context = work->queue->context;
    bool must_pause = false;
    for (cl_uint i = 0; i < events.count; i++) {
        cls_event *event = after->items[after->count++] = events.after[i]->remote;
        if (!events.after[i]->queue && !event->signalled)
            work->gate = event;
    }
    cls_status status = await_contents(work->touches, after);
    bool maps = type == CL_COMMAND_MAP_BUFFER || type == CL_COMMAND_MAP_IMAGE ||
                type == CL_COMMAND_UNMAP_MEM_OBJECT;
    if (!status && !maps)
        status = share_mapped(work);
    if (!status)
        status = mirrors_begin_work(work, &must_pause);
    cl_int result = context_result(context, status);
    if (!result && must_pause)
        result = begin_pause(work, events, after);
    if (result)
        return result;
    /* A command that uses no memory cannot tell, and a wait list would change a marker's meaning.
     */
    cls_event **early = after->items + after->count;
    size_t early_count = 0;
    if (context->early.count && work->touches.count)
        early_count = early_hold(&context->early, queue_place(work->queue), early);
    status = order_init(&work->order, context->session,
                        CLS_OPTIONS(cls_order, .queue = work->queue->remote, .after = after->items,
                                    .after_count = after->count + early_count));
    if (early_count)
        early_drop(early, early_count);
    return context_result(context, status);
}

static void end_mirroring(struct work *work, bool submitted, cls_event *sent) {
    mirrors_end_work(work, submitted, sent);
    if (work->resumed && icd_SetEventCallback(work->reached, CL_COMPLETE, end_pause, work->resumed))
        icd_SetUserEventStatus(work->resumed, CL_OUT_OF_HOST_MEMORY);
    object_drop(work->reached);
}

cl_int enqueue_begin(struct work *work, cl_command_queue queue, cl_command_type type,
                     struct events events, struct touches touches) {
    if (!is_a(queue, KIND_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
    cl_int result = events.count || events.after
                        ? events_check(queue->context, events.count, events.after)
                        : CL_SUCCESS;
    if (result)
        return result == CL_INVALID_CONTEXT ? result : CL_INVALID_EVENT_WAIT_LIST;
    *work = (struct work){.queue = queue, .out = events.out, .touches = touches};
    size_t room = events.count + touches.count + 1 + MAX_EARLY_COMMANDS;
    cls_event *few[FEW_EVENTS];
    struct wait_list after = {room > FEW_EVENTS ? calloc(room, sizeof(cls_event *)) : few};
    result = after.items ? begin_order(work, type, events, &after) : CL_OUT_OF_HOST_MEMORY;
    if (after.items != few)
        free(after.items);
    if (!result && (events.out || work->mirrored) &&
        !(work->event = event_make(queue->context, queue, type))) {
        order_release(&work->order);
        result = CL_OUT_OF_HOST_MEMORY;
    }
    if (result)
        end_mirroring(work, false, NULL);
    return result;
}

static void note_remote_work(const struct work *work, const cls_event *sent) {
    work->queue->last_sent = sent ? sent->tag : 0;
    if (!work->is_idle)
        work->queue->finish = 0;
    for (size_t i = 0; i < work->touches.count; i++)
        if (work->touches.items[i].memory && work->touches.items[i].writes)
            known_note_write(work->touches.items[i].memory->root);
}

cl_int enqueue_end(struct work *work, cls_status status, cls_event *sent, bool blocking) {
    cl_context context = work->queue->context;
    if (context->session->avoids_waits)
        note_remote_work(work, sent);
    end_mirroring(work, !status, sent);
    bool must_wait = !status && blocking && sent;
    bool ends_early =
        work->is_idle || (must_wait && work->may_end_early && queue_end_early(work->queue, sent));
    if (must_wait && !ends_early)
        status = cls_event_wait(sent, CLS_FOREVER);
    if (!status && blocking)
        status = mirrors_pull(context);
    queue_set_busy(work->queue, !blocking);
    if (status || !work->out) {
        cl_int result = context_result(context, status);
        cls_event_destroy(sent);
        object_drop(work->event);
        return result;
    }
    work->event->remote = sent;
    work->event->may_end_early = work->may_end_early;
    if (ends_early)
        work->event->ended_early = true;
    *work->out = work->event;
    return CL_SUCCESS;
}

static cl_int submit(struct work *work, enum op op, const void *request, bool blocking) {
    cls_event *sent = NULL;
    cls_status status = order_submit(&work->order, op, request, NULL, blocking,
                                     work->event || blocking ? &sent : NULL);
    return enqueue_end(work, status, sent, blocking);
}

cl_int enqueue_send(struct work *work, enum op op, const void *request) {
    return submit(work, op, request, false);
}

cl_int enqueue_mark(struct work *work, bool barrier, bool blocking) {
    static const uint64_t no_such_tag = 0;
    struct order *order = &work->order;
    work->is_idle = work->queue->finish == QUEUE_FINISHED && !order->after.count && !work->mirrored;
    if (work->is_idle && !work->event) {
        order_release(order);
        return enqueue_end(work, CLS_OK, NULL, blocking);
    }
    /* A wait list whose events are all done is not the same as none. */
    struct uints after =
        order->named && !order->after.count ? (struct uints){&no_such_tag, 1} : order->after;
    return submit(work, OP_marker, &(struct msg_marker){order->queue_id, after, barrier}, blocking);
}

bool enqueue_finds_known(struct work *work, const struct part *part, void *host, bool write) {
    cl_context context = work->queue->context;
    /* The times of its event would be a marker's. */
    bool is_timed = work->event && work->queue->flags & CL_QUEUE_PROFILING_ENABLE;
    if (!context->session->avoids_waits || work->mirrored || is_timed || work->order.after.count ||
        !context_leaves_host_alone(context) ||
        !(write ? known_matches(part, host) : known_read(part, host)))
        return false;
    work->touches.count = 0;
    work->may_end_early = true;
    return true;
}
