/* Moves bytes between host memory and an array. */
#include "transfer.h"

#include "offer.h"
#include "reader.h"

#include <stdlib.h>

#define SOCKET_CHUNK_BYTES MIB
#define LEAST_PACKED_BYTES (4 * KIB)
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
    struct msg_data part = {.data = {whole ? whole + offset : gathered, size}};
    bool sent = outflow_send(event, part, offset > 0);
    free(gathered);
    if (sent && event->moved == event->host.bytes)
        event_deliver(event);
    return sent;
}

static cls_status push(cls_event *event) {
    while (event->moved < event->host.bytes && !event->done)
        if (!send_chunk(event))
            return session_failure(event->session);
    return CLS_OK;
}

/* It counts as streamed only from here on, since a request may wait for streams to end. */
static cls_status offer(cls_event *event) {
    cls_session *session = event->session;
    if (!offering_begin(event))
        return session_failure(session);
    event_stream(event);
    if (event->delivered || !session_keep_moving(session, true))
        return CLS_OK;
    session_fail(session, thread_error());
    return session_failure(session);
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
    struct msg_data part = {.data = {whole ? whole : gathered, host->bytes}};
    struct packed_bytes packed = {0};
    if (host->bytes >= LEAST_PACKED_BYTES && outflow_is_slow(order->session))
        outflow_pack(order->session, &part, false, &packed);
    request->packing = part.packing;
    request->data = part.data;
    cls_status status = order_submit(order, OP_write, request, event, false, out);
    packed_bytes_release(&packed);
    free(gathered);
    return status;
}

/* Sends the request, starts on the bytes if they are to go unasked, and waits if `blocking`. */
static cls_status carry_out(struct order *order, enum op op, const void *request, cls_event *event,
                            bool blocking, cls_event **out) {
    cls_session *session = order->session;
    bool starts = event->claimed > 0;
    /* Such a write returns with its reply still to come, so someone must read that. */
    cls_status status = order_submit(order, op, request, event, blocking && !starts, &event);
    if (!status && starts)
        status = event->offering ? offer(event) : push(event);
    if (!status && blocking && !(starts && event->released))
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
    request.blocking = blocking && !order->queue_id;
    /* Earlier work may still change the memory: a read into it, or the caller before a signal. */
    bool settled = !order->waits && !session->counts.open_reads &&
                   (blocking || !session->counts.open_user_events);
    if (settled && host->bytes <= INLINE_BYTES)
        return write_inline(order, &request, host, out);

    request.shared = shared_find(session, host, &request.shared_offset);
    bool pushes =
        settled && !session->memory && session->counts.pushed + host->bytes <= PUSH_WINDOW_BYTES;
    request.offered =
        host->bytes > INLINE_BYTES && session->outflow.has_store && outflow_is_slow(session);
    bool starts = pushes || (settled && request.offered);
    request.pull = !request.shared && !starts;
    cls_event *event =
        create_event(order, ROLE_UPLOAD | (request.pull ? ROLE_STREAM : 0), host, request.shared);
    if (!event)
        return CLS_E_MEMORY;
    event->pushed = pushes ? host->bytes : 0;
    event->claimed = starts ? host->bytes : 0;
    bool may_push = request.pull ? host->bytes <= PUSH_WINDOW_BYTES : pushes;
    if (request.offered && !offering_create(event, may_push)) {
        cls_event_destroy(event);
        order_release(order);
        return fail_no_memory();
    }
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
    request.may_pack = streams && outflow_is_slow(order->session);
    unsigned roles = (streams ? ROLE_STREAM : 0) | (host_contiguous(host) ? 0 : ROLE_SCATTER);
    cls_event *event = create_event(order, ROLE_READ | roles, host, request.shared);
    return event ? carry_out(order, OP_read, &request, event, blocking, out) : CLS_E_MEMORY;
}

/* The transfer for which these are the next bytes. The daemon is not trusted with the caller's
 * memory, so anything else gives NULL. */
static cls_event *next_bytes_of(cls_session *session, uint64_t tag, unsigned role, uint64_t offset,
                                uint64_t size, uint64_t slot) {
    cls_event *event = event_find(session, tag);
    bool fits = event && event->roles & role && offset == event->claimed && size &&
                size <= event->host.bytes - offset &&
                (!slot || (session->memory && slot <= SLOT_COUNT && size <= SLOT_BYTES));
    return fits ? event : NULL;
}

void *transfer_place(struct link *link, const struct message *head, size_t size) {
    cls_session *session = CONTAINER_OF(link, cls_session, channel.link);
    uint64_t offset = head->as.data.offset;
    const cls_event *event = next_bytes_of(session, head->tag, ROLE_READ, offset, size, 0);
    char *whole = event && !head->as.data.packing ? host_contiguous(&event->host) : NULL;
    return whole ? whole + offset : NULL;
}

cls_status transfer_unpack(const struct host *to, const struct msg_data *part,
                           struct error *error) {
    char *whole = host_contiguous(to);
    if (!part->packing) {
        bool was_placed = whole && part->data.data == whole + part->offset;
        if (!was_placed)
            host_scatter(to, part->offset, part->data.size, part->data.data);
        return CLS_OK;
    }
    if (whole)
        return unpack(part->packing, part->data, whole + part->offset, error);
    char *plain = malloc(LESSER(part->packing->size, MAX_CHUNK_BYTES));
    cls_status status =
        plain ? unpack(part->packing, part->data, plain, error) : error_no_memory(error);
    if (!status)
        host_scatter(to, part->offset, part->packing->size, plain);
    free(plain);
    return status;
}

void transfer_receive(cls_session *session, const struct message *message) {
    const struct msg_data *part = &message->as.data;
    uint64_t size = part->slot ? part->size : unpacked_size(part->packing, part->data);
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
    struct error error;
    if (transfer_unpack(&event->host, part, &error))
        session_fail(session, &error);
    else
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
    if (event->offering ? offering_advance(event) : send_chunk(event) && !event->delivered)
        list_append(&session->pulled, &event->in_pulled);
    return true;
}
