/* Moves bytes between host memory and an array. */
#include "transfer.h"

#include "reader.h"

#include <stdlib.h>

#define SOCKET_CHUNK_BYTES MIB
/* On a socket this much may be sent before the worker asks, which saves a round trip. */
#define PUSH_WINDOW_BYTES (MAX_BACKLOG_BYTES / 4)

/* The next chunk of an upload on a socket. False if it could not be sent. */
static bool send_chunk(cls_event *event) {
    uint64_t offset = event->moved;
    size_t size = LESSER(event->host.bytes - offset, SOCKET_CHUNK_BYTES);
    char *whole = host_contiguous(&event->host), *gathered = whole ? NULL : malloc(size);
    if (!whole && !gathered) {
        struct error error;
        (void)error_no_memory(&error);
        session_fail(event->session, &error);
        return false;
    }
    if (gathered)
        host_gather(&event->host, offset, size, gathered);
    event->moved += size; /* before the reply can come */
    bool sent =
        request_send_part(event->session, OP_data, event->tag,
                          &(struct msg_data){.data = {whole ? whole + offset : gathered, size}});
    free(gathered);
    return sent;
}

static cls_status write_inline(struct order *order, struct msg_write *request,
                               const struct host *host, cls_event **out) {
    char *whole = host_contiguous(host), *gathered = whole ? NULL : malloc(host->bytes);
    cls_event *event = out ? event_create(order->session, 0) : NULL;
    if ((!whole && !gathered) || (out && !event)) {
        free(gathered);
        cls_event_destroy(event);
        order_release(order);
        return fail_no_memory();
    }
    if (gathered)
        host_gather(host, 0, host->bytes, gathered);
    if (event)
        event->direct_bytes = host->bytes;
    request->size = 0;
    request->data = (struct bytes){whole ? whole : gathered, host->bytes};
    cls_status status = order_submit(order, OP_write, request, event, false, out);
    free(gathered);
    return status;
}

/* Sends the request, pushes the bytes if they are to go unasked, and waits if `blocking`. */
static cls_status carry_out(struct order *order, enum op op, const void *request, cls_event *event,
                            bool blocking, cls_event **out) {
    cls_session *session = order->session;
    bool pushes = event->pushed;
    /* A pushed write returns with its reply still to come, so someone must read that. */
    cls_status status = order_submit(order, op, request, event, blocking && !pushes, &event);
    while (!status && pushes && event->moved < event->host.bytes && !event->done)
        if (!send_chunk(event))
            status = session_failure(session);
    if (!status && blocking && !pushes)
        status = event_await(event, &event->released);
    if (!status && blocking && !event->done)
        status = session_keep_moving(session, false);
    if (out && !status)
        *out = event;
    else
        cls_event_destroy(event);
    return status;
}

static cls_event *create_event(struct order *order, unsigned roles, const struct host *host,
                               bool shared) {
    cls_event *event = event_create(order->session, roles);
    if (!event)
        order_release(order);
    else if (shared)
        event->direct_bytes = host->bytes;
    else
        event->host = *host;
    return event;
}

cls_status transfer_write(struct order *order, struct msg_write request, const struct host *host,
                          bool blocking, cls_event **out) {
    cls_session *session = order->session;
    if (!host->bytes)
        return order_submit_nothing(order, out);
    request.queue = order->queue_id;
    request.after = order->after;
    /* Earlier work may still change the memory: a read into it, or the caller before a signal. */
    bool settled = !order->waits && !session->counts.open_reads &&
                   (blocking || !session->counts.open_user_events);
    if (settled && host->bytes <= INLINE_BYTES)
        return write_inline(order, &request, host, out);

    request.shared = shared_find(session, host, &request.shared_offset);
    bool pushes =
        settled && !session->memory && session->counts.pushed + host->bytes <= PUSH_WINDOW_BYTES;
    request.pull = !request.shared && !pushes;
    cls_event *event =
        create_event(order, ROLE_UPLOAD | (request.pull ? ROLE_STREAM : 0), host, request.shared);
    if (!event)
        return CLS_E_MEMORY;
    event->pushed = pushes ? host->bytes : 0;
    return carry_out(order, OP_write, &request, event, blocking, out);
}

cls_status transfer_read(struct order *order, struct msg_read request, const struct host *host,
                         bool blocking, cls_event **out) {
    if (!host->bytes)
        return order_submit_nothing(order, out);
    request.queue = order->queue_id;
    request.after = order->after;
    request.shared = shared_find(order->session, host, &request.shared_offset);
    bool streams = !request.shared && host->bytes > INLINE_BYTES;
    unsigned roles = (streams ? ROLE_STREAM : 0) | (host_contiguous(host) ? 0 : ROLE_SCATTER);
    cls_event *event = create_event(order, ROLE_READ | roles, host, request.shared);
    return event ? carry_out(order, OP_read, &request, event, blocking, out) : CLS_E_MEMORY;
}

/* The transfer for which these are the next bytes. The daemon is not trusted with the caller's
 * memory, so anything else gives NULL. */
static cls_event *next_bytes_of(cls_session *session, uint64_t tag, unsigned role, uint64_t offset,
                                uint64_t size, uint64_t slot) {
    cls_event *event = event_find(session, tag);
    bool fits = event && event->roles & role && !event->pushed && offset == event->claimed &&
                size && size <= event->host.bytes - offset &&
                (!slot || (session->memory && slot <= SLOT_COUNT && size <= SLOT_BYTES));
    return fits ? event : NULL;
}

void *transfer_place(struct link *link, const struct message *head, size_t size) {
    cls_session *session = CONTAINER_OF(link, cls_session, channel.link);
    uint64_t offset = head->as.data.offset;
    const cls_event *event = next_bytes_of(session, head->tag, ROLE_READ, offset, size, 0);
    char *whole = event ? host_contiguous(&event->host) : NULL;
    return whole ? whole + offset : NULL;
}

void transfer_receive(cls_session *session, const struct message *message) {
    const struct msg_data *part = &message->as.data;
    uint64_t size = part->slot ? part->size : part->data.size;
    cls_event *event =
        next_bytes_of(session, message->tag, ROLE_READ, part->offset, size, part->slot);
    if (!event) {
        session_reject(session, message);
        return;
    }
    event->claimed += size;
    if (part->slot) {
        copiers_submit(session, (struct copy){event, part->offset, size, part->slot});
        return;
    }
    const char *whole = host_contiguous(&event->host);
    if (!whole || part->data.data != whole + part->offset) /* else it was placed */
        host_scatter(&event->host, part->offset, size, part->data.data);
    event->moved += size;
}

void notice_pull(cls_session *session, const struct message *message) {
    const struct msg_pull *pull = &message->as.pull;
    cls_event *event =
        next_bytes_of(session, message->tag, ROLE_UPLOAD, pull->offset, pull->size, pull->slot);
    if (!event || (!pull->slot && pull->size != event->host.bytes)) {
        session_reject(session, message);
        return;
    }
    (void)atomic_load(&session->sender.signals);
    event->claimed += pull->size;
    if (pull->slot)
        copiers_submit(session, (struct copy){event, pull->offset, pull->size, pull->slot});
    else
        list_append(&session->pulled, &event->in_pulled);
}

bool transfer_send_pulled(cls_session *session) {
    cls_event *event = LIST_FIRST_OF(&session->pulled, cls_event, in_pulled);
    if (!event)
        return false;
    list_remove(&event->in_pulled);
    if (!send_chunk(event))
        return true;
    if (event->moved < event->host.bytes) {
        list_append(&session->pulled, &event->in_pulled);
        return true;
    }
    pthread_mutex_lock(&session->waits.lock);
    event->released = true;
    session_announce(session);
    pthread_mutex_unlock(&session->waits.lock);
    return true;
}
