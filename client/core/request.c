/* Sends requests. */
#include "request.h"

#include "common/base/opencl_error.h"
#include "common/os/clock.h"
#include "common/os/spin.h"
#include "handle.h"
#include "reader.h"

#include <stdlib.h>

/* A streamed transfer's bytes queue behind requests that are already sent. Keeping those well under
 * the worker's backlog means that it never stops reading before the bytes arrive. */
#define MAX_SENT_BEHIND (MAX_BACKLOG_BYTES / 4)

/* Waits for room. Nothing signals room in a ring, but a full one holds many milliseconds of work.
 */
static bool await_room(cls_session *session, uint64_t *since, struct time_limit *limit) {
    uint64_t now = clock_now();
    if (!*since)
        *since = now;
    if (!session_has_time(session, limit))
        session_time_out(session);
    if (session->memory && now - *since < session->spin && spin_is_welcome(now))
        spin_relax(now - *since, session->spin);
    else if (!session->memory)
        session_poll(session, SOCKET_WRITE, now + 100 * MILLISECOND);
    else if (session_poll(session, 0, now + MILLISECOND) > 0 &&
             session_has_lost_ring(session, NEVER))
        return false;
    return !session->failing;
}

/* With the send lock held. */
static bool flush(cls_session *session) {
    struct link *link = &session->channel.link;
    struct error error;
    uint64_t since = 0;
    struct time_limit limit = {0};
    /* Once bytes have been dropped, nothing may follow them. */
    cls_status status = session->send_failed ? CLS_E_DISCONNECTED : link_flush(link, &error);
    while (status == CLS_E_BUSY && await_room(session, &since, &limit))
        status = link_flush(link, &error);
    if (!status)
        return true;
    if (status == CLS_E_MEMORY)
        session_fail(session, &error);
    session->send_failed = true;
    link->borrowed.size = link->out.size = link->out_sent =
        0; /* it must not keep the caller's memory */
    return false;
}

static bool send_descriptor(cls_session *session, int fd) {
    bool sent = ring_pass_descriptor(&session->channel.transport.socket, fd, NEVER);
    if (!sent)
        session->send_failed = true;
    return sent;
}

static cls_status throttle(cls_session *session) {
    if (session_await_in_time(session, &session->counts.unthrottled))
        return CLS_OK;
    session_time_out(session);
    return session_failure(session);
}

cls_status request_send(cls_session *session, enum op op, const void *body, cls_event *event,
                        int fd) {
    struct link *link = &session->channel.link;
    cls_status status = session_check(session);
    if (status)
        return status;
    pthread_mutex_lock(&session->sender.lock);
    session_gather(session, op == OP_launch);
    if (session->memory)
        atomic_store_explicit(&session->memory->hints.core, (uint32_t)(thread_current_core() + 1),
                              memory_order_relaxed);
    uint64_t tag = event ? ++session->sender.last_tag : 0;
    if (!event)
        atomic_store_explicit(&session->sender.tag_after_untagged, session->sender.last_tag + 1,
                              memory_order_relaxed);
    link_send(link, op, tag, body);
    size_t size = link_unsent(link);
    if (size > FRAME_HEADER_BYTES + MAX_FRAME_BYTES) {
        buffer_release(&link->out);
        pthread_mutex_unlock(&session->sender.lock);
        return fail(CLS_E_LIMIT, "the %s request has %zu bytes, and the limit is %zu MiB",
                    op_name(op), size, MAX_FRAME_BYTES / MIB);
    }
    session->sender.sent_behind = session->counts.unthrottled
                                      ? 0
                                      : session->sender.sent_behind + size + REQUEST_OVERHEAD_BYTES;
    bool too_far_ahead = session->sender.sent_behind > MAX_SENT_BEHIND;
    bool sent = (!event || event_register(event, tag)) &&
                (fd < 0 || send_descriptor(session, fd)) && flush(session);
    pthread_mutex_unlock(&session->sender.lock);
    if (!sent)
        return session_failure(session);
    return too_far_ahead ? throttle(session) : CLS_OK;
}

bool request_send_part(cls_session *session, enum op op, uint64_t tag, const void *body) {
    struct link *link = &session->channel.link;
    pthread_mutex_lock(&session->sender.lock);
    session_gather(session, false);
    if (op == OP_data && ((const struct msg_data *)body)->data.size)
        link_send_borrowed(link, tag, body);
    else
        link_send(link, op, tag, body);
    bool sent = flush(session);
    pthread_mutex_unlock(&session->sender.lock);
    return sent;
}

cls_status request_call(cls_session *session, enum op op, const void *body, enum op expected,
                        struct kept_message **reply) {
    cls_status status = session_check(session);
    if (status)
        return status;
    cls_event *event = event_create(session, 0);
    if (!event)
        return CLS_E_MEMORY;
    event->expected = expected;
    status = request_send(session, op, body, event, -1);
    if (!status)
        status = event_await(event, &event->done);
    if (!status && reply) {
        *reply = event->reply;
        event->reply = NULL;
    }
    cls_event_destroy(event);
    return status;
}

static cls_status name_events(struct order *order, const cls_order *given) {
    uint64_t *tags = given->after_count >= COUNT_OF(order->few)
                         ? reallocarray(NULL, given->after_count + 1, sizeof *tags)
                         : order->few;
    if (!tags)
        return fail_no_memory();
    order->after.items = tags;
    order->named = given->after_count;
    bool failed = false;
    bool may_hold_up = !order->session->avoids_waits || order->session->counts.open_user_events;
    for (size_t i = 0; i < given->after_count; i++) {
        const cls_event *event = given->after ? given->after[i] : NULL;
        if (!event || event->session != order->session) {
            order_release(order);
            return fail_opencl(CLS_E_INVALID, OPENCL_INVALID_EVENT_WAIT_LIST,
                               "event %zu to wait for is NULL or of another session", i);
        }
        bool done = event->done;
        order->waits |= !done && may_hold_up;
        if (!done || event->status)
            tags[order->after.count++] = event->tag;
        failed |= done && event->status;
    }
    if ((order->doomed = failed))
        tags[order->after.count++] = FAILED_EVENT_TAG;
    return CLS_OK;
}

cls_status order_init(struct order *order, cls_session *session, const cls_order *given) {
    cls_order own;
    cls_status status = session_check(session);
    if (status || (status = options_read(&own, sizeof own, given)))
        return status;
    *order =
        (struct order){.session = session, .queue = own.queue, .device = session->device.index};
    if (own.queue) {
        if (own.queue->handle.session != session)
            return fail(CLS_E_INVALID, "the queue is of another session");
        order->queue_id = own.queue->handle.id;
        order->device = own.queue->device;
        order->context = own.queue->handle.context;
    }
    return name_events(order, &own);
}

void order_release(struct order *order) {
    if (order->after.items != order->few)
        free((uint64_t *)order->after.items);
    order->after.items = NULL;
}

cls_status order_submit(struct order *order, enum op op, const void *body, cls_event *event,
                        bool blocking, cls_event **out) {
    cls_session *session = order->session;
    cls_status status = CLS_OK;
    if (!event && out && !(event = event_create(session, 0)))
        status = CLS_E_MEMORY;
    if (event)
        event->timed = op == OP_timestamp || (order->queue && order->queue->timed);
    if (!status)
        status = request_send(session, op, body, event, -1);
    order_release(order);
    /* On a crowded host the caller, which will often wait soon, is the better one to copy. */
    bool urgent = event && event->roles & ROLE_STREAM && spin_is_welcome(clock_now());
    /* Without its thread the work would use the caller's memory after a failed call. */
    if (!status && event && !blocking && session_keep_moving(session, urgent)) {
        session_fail(session, thread_error());
        status = session_failure(session);
    }
    if (out)
        *out = status ? NULL : event;
    if (status || !out)
        cls_event_destroy(event);
    return status;
}

cls_status order_submit_nothing(struct order *order, cls_event **out) {
    if (out || order->after.count)
        return order_submit(order, OP_marker,
                            &(struct msg_marker){.queue = order->queue_id, .after = order->after},
                            NULL, false, out);
    order_release(order);
    return CLS_OK;
}
