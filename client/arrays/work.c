/* Orders the requests of one call. */
#include "work.h"

#include "evaluate.h"

void work_lock(struct work *work) {
    pthread_mutex_lock(&work->session->deferred.lock);
}

void work_unlock(struct work *work) {
    pthread_mutex_unlock(&work->session->deferred.lock);
}

void work_init(struct work *work, cls_session *session) {
    work->session = session;
    work->context = NULL;
    work->order = (cls_order){.size = sizeof work->order};
    work->defers = work->is_awaited = work->wants_events = work->has_sent = false;
    work->last = work->next = NULL;
}

cls_status work_begin(struct work *work, cls_session *session, const cls_order *given,
                      cls_event **event) {
    cls_order order;
    if (event)
        *event = NULL;
    cls_status status = session_check(session);
    if (status || (status = options_read(&order, sizeof order, given)))
        return status;
    work_init(work, session);
    work_lock(work);
    /* Work that is deferred has no order but the default queue's. */
    bool has_order = order.queue || order.after_count;
    work->defers = !has_order && !event && !session->deferred.has_other_queues;
    if ((status = has_order ? evaluate_deferred(work) : evaluate_due(work))) {
        work_unlock(work);
        return status;
    }
    work->context = order.queue ? order.queue->handle.context : NULL;
    work->has_sent = false;
    work->order = order;
    work->order.size = sizeof order;
    work->wants_events = event || (order.queue && order.queue->unordered);
    return CLS_OK;
}

static void note_last_event(struct work *work) {
    if (!work->next)
        return;
    cls_event_destroy(work->last);
    work->last = work->next;
    work->next = NULL;
}

cls_status work_order(struct work *work, struct order *order) {
    note_last_event(work);
    work->has_sent = true;
    if (!work->last || !work->order.queue || !work->order.queue->unordered)
        return order_init(order, work->session, &work->order);
    return order_init(
        order, work->session,
        CLS_OPTIONS(cls_order, .queue = work->order.queue, .after = &work->last, .after_count = 1));
}

cls_status work_check_daemon(const struct work *work) {
    const struct msg_welcome *welcome = &work->session->channel.welcome->message.as.welcome;
    if (strs_contain(welcome->features, "fused"))
        return CLS_OK;
    return fail(CLS_E_UNSUPPORTED,
                "the daemon, of release %.40s, is too old for this library's operations and views; "
                "upgrade it",
                welcome->daemon);
}

cls_status work_send(struct work *work, enum op op, void *body, uint64_t *queue,
                     struct uints *after) {
    struct order order;
    bool is_recent = op == OP_fused || op == OP_operation || op == OP_timestamp;
    cls_status status = is_recent ? work_check_daemon(work) : CLS_OK;
    if (status || (status = work_order(work, &order)))
        return status;
    *queue = order.queue_id;
    *after = order.after;
    status = order_submit(&order, op, body, NULL, work->is_awaited, work_event(work));
    *after = (struct uints){0};
    return status;
}

cls_status work_end(struct work *work, cls_status status, cls_event **event) {
    struct order order;
    work_unlock(work);
    note_last_event(work);
    bool needs_marker = !work->has_sent && (event || work->order.after_count);
    if (!status && needs_marker && !(status = work_order(work, &order)))
        status = order_submit_nothing(&order, event ? &work->last : NULL);
    if (!status && event)
        *event = work->last;
    else
        cls_event_destroy(work->last);
    return status;
}

cls_status work_end_with(struct work *work, cls_status status, cls_array **array,
                         cls_event **event) {
    if ((status = work_end(work, status, event))) {
        handle_destroy((struct handle *)*array);
        *array = NULL;
    }
    return status;
}
