/* Saves and restores the client's connection. */
#include "stream.h"

#include "common/base/allocate.h"
#include "common/os/clock.h"
#include "daemon/worker/link/attachment.h"
#include "daemon/worker/link/connection.h"
#include "daemon/worker/link/staging.h"
#include "failure.h"

#include <errno.h>

#define CLIENT_SECONDS 5
#define SHORT_REPLAY_BYTES (256 * KIB)
#define MAX_PIECE_BYTES (16 * MIB)

static void read_to_end(struct session *session, uint64_t deadline) {
    struct attachment *attachment = session->attachment;
    struct stream *socket = &session->connection->socket.stream;
    struct buffer *unread = &attachment->unread;
    for (;;) {
        ssize_t got =
            replay_read(&attachment->replay, socket, allocated(buffer_reserve(unread, MIB)), MIB);
        unread->size += (size_t)GREATER(got, 0);
        bool is_over = !got || (got < 0 && errno != EAGAIN) || unread->size > MAX_BACKLOG_BYTES;
        if (is_over || (got < 0 && !socket_wait(socket->fd, SOCKET_READ, deadline)))
            return;
    }
}

/* The client closes when it has read the end. One that has been stopped does not, and then a UNIX
 * socket at least takes no more. */
void stream_drain(struct session *session) {
    struct connection *connection = session->connection;
    if (session->attachment->state != ATTACHED || !session->attachment->replay.only_counts ||
        connection->on_ring)
        return;
    socket_shut(connection->socket.stream.fd, SOCKET_WRITE);
    read_to_end(session, clock_after(CLIENT_SECONDS));
    socket_shut(connection->socket.stream.fd, SOCKET_READ);
    read_to_end(session, 0);
}

bool stream_has_work(struct session *session) {
    struct connection *connection = session->connection;
    const struct attachment *attachment = session->attachment;
    if (attachment->state != ATTACHED)
        return attachment->has_input || attachment->has_orphans || attachment->clear_awaited;
    return (connection->on_ring && !ring_arm(&connection->ring)) ||
           attachment->unread_used < attachment->unread.size || link_has_frame(&connection->link) ||
           link_unsent(&connection->link);
}

bool stream_shorten_replay(struct session *session) {
    struct replay *replay = &session->attachment->replay;
    if (replay->sent - replay->kept_from <= SHORT_REPLAY_BYTES)
        return false;
    replay->kept_from = replay->sent - SHORT_REPLAY_BYTES;
    return true;
}

static void put_bytes(struct buffer *frames, struct msg_saved_bytes kind, const char *bytes,
                      size_t size) {
    for (size_t at = 0; at < size; at += MAX_PIECE_BYTES) {
        kind.data = (struct bytes){bytes + at, LESSER(size - at, MAX_PIECE_BYTES)};
        message_encode(frames, OP_saved_bytes, 0, &kind, false);
    }
}

static void put_input(struct session *session, struct buffer *frames) {
    const struct link *link = &session->connection->link;
    const struct attachment *attachment = session->attachment;
    struct msg_saved_bytes kind = {.is_input = true};
    if (link->placed.memory) {
        struct buffer head = {0};
        message_encode(&head, OP_data, link->placed.head.tag, &link->placed.head.as.data, true);
        put_bytes(frames, kind, allocated(head.failed ? NULL : head.data), head.size);
        put_bytes(frames, kind, link->placed.memory, link->placed.filled);
        buffer_release(&head);
    }
    if (link->in.size)
        put_bytes(frames, kind, link->in.data + link->in_used, link->in.size - link->in_used);
    if (attachment->unread.size)
        put_bytes(frames, kind, attachment->unread.data + attachment->unread_used,
                  attachment->unread.size - attachment->unread_used);
}

struct capture {
    struct stream stream;
    struct buffer *frames;
};

static ssize_t capture(struct stream *stream, const struct iovec *parts, int count) {
    size_t total = 0;
    for (int i = 0; i < count; total += parts[i++].iov_len)
        put_bytes(((struct capture *)stream)->frames, (struct msg_saved_bytes){.is_unsent = true},
                  parts[i].iov_base, parts[i].iov_len);
    return (ssize_t)total;
}

static void put_output(struct session *session, struct buffer *frames) {
    const struct replay *replay = &session->attachment->replay;
    for (uint64_t at = replay->kept_from; at < replay->sent;) {
        struct iovec part = replay_peek(replay, at);
        put_bytes(frames, (struct msg_saved_bytes){0}, part.iov_base, part.iov_len);
        at += part.iov_len;
    }
    struct link copy = session->connection->link;
    struct capture sink = {{.write = capture}, frames};
    struct error ignored;
    copy.stream = &sink.stream;
    copy.out = (struct buffer){0};
    buffer_append(&copy.out, session->client->out.data, session->client->out.size);
    if (link_flush(&copy, &ignored))
        allocated(NULL);
    buffer_release(&copy.out);
}

void stream_save(struct session *session, struct buffer *frames) {
    const struct connection *connection = session->connection;
    const struct attachment *attachment = session->attachment;
    struct failure_room room;
    struct msg_saved_stream saved = {
        .state = attachment->state,
        .named = attachment->named,
        .may_resume = attachment->may_resume,
        .is_counted = attachment->is_counted,
        .restart_only = attachment->replay.only_counts,
        .leaving = attachment->leaving,
        .clear_awaited = attachment->clear_awaited,
        .may_share = connection->may_share,
        .ring_offered = connection->ring_offered,
        .on_ring = connection->on_ring,
        .tells_waiting = connection->tells_waiting,
        .received = attachment->replay.received,
        .sent = attachment->replay.kept_from,
        .requests = session->requests,
        .has_opencl_events = session->commands.has_opencl_events,
        .has_poisoned = session->commands.has_poisoned,
        .failure = failure_to_saved(session->queues.standard->failure, &room)};
    print_forward(session, true);
    put_input(session, frames);
    put_output(session, frames);
    message_encode(frames, OP_saved_stream, 0, &saved, false);
}

cls_status stream_fill_pocket(struct session *session, int pocket, struct error *error) {
    const struct connection *connection = session->connection;
    const int *unclaimed = (const void *)connection->sharing.unclaimed.data;
    struct socket_stream socket;
    socket_stream_init(&socket, pocket, false);
    bool fits = !connection->socket.received_count &&
                ring_pass_descriptor(&socket, session->staging->fd, 0);
    LIST_EACH (struct shared, shared, &connection->sharing.all, node)
        fits = fits && ring_pass_descriptor(&socket, shared->fd, 0);
    for (size_t i = 0; i < connection->sharing.unclaimed.size / sizeof *unclaimed; i++)
        fits = fits && ring_pass_descriptor(&socket, unclaimed[i], 0);
    fits = fits && ring_pass_descriptor(&socket, -1, 0);
    socket_stream_release(&socket);
    return fits ? CLS_OK
                : error_set(error, CLS_E_LIMIT, "it has more shared memory than can be set aside");
}

/* The first is that of the ring. */
static cls_status take_descriptors(struct session *session, struct socket_stream *socket,
                                   struct error *error) {
    uint64_t deadline = clock_after(CLIENT_SECONDS);
    for (size_t count = 0;;) {
        char byte;
        ssize_t got = socket->stream.read(&socket->stream, &byte, 1);
        if (got < 0 && errno == EAGAIN && socket_wait(socket->stream.fd, SOCKET_READ, deadline))
            continue;
        int fd = socket_stream_take(socket);
        if (got <= 0 || (fd < 0 && !count))
            return error_set(error, CLS_E_DISCONNECTED, "its client did not pass its ring");
        if (fd < 0)
            return CLS_OK;
        if (count++)
            buffer_append(&session->connection->sharing.unclaimed, &fd, sizeof fd);
        else if (staging_adopt(session, fd, error))
            return error->code;
    }
}

static cls_status empty_pocket(struct session *session, int pocket, struct error *error) {
    struct socket_stream socket;
    socket_stream_init(&socket, pocket, true);
    cls_status status = take_descriptors(session, &socket, error);
    socket_stream_release(&socket);
    return status;
}

void stream_restore_bytes(struct session *session, const struct msg_saved_bytes *saved) {
    struct link *link = session->client;
    struct buffer *target = &session->attachment->unread; /* until it has its replay */
    if (saved->is_input || saved->is_unsent)
        target = saved->is_input ? &link->in : &link->out;
    buffer_append(target, saved->data.data, saved->data.size);
    if (target->failed)
        allocated(NULL);
}

static void restore_counts(struct session *session, const struct msg_saved_stream *saved) {
    struct attachment *attachment = session->attachment;
    attachment_begin(session, saved->named, saved->restart_only);
    attachment->replay.received = saved->received;
    attachment->replay.sent = attachment->replay.kept_from = saved->sent;
    if (attachment->replay.kept)
        replay_keep(&attachment->replay, attachment->unread.data, attachment->unread.size);
    buffer_release(&attachment->unread);
}

static void restore_state(struct session *session, const struct msg_saved_stream *saved) {
    struct attachment *attachment = session->attachment;
    struct connection *connection = session->connection;
    if (saved->is_counted)
        restore_counts(session, saved);
    attachment->state = saved->state == CLEARING ? CLEARING : DETACHED;
    attachment->may_resume = saved->may_resume;
    attachment->leaving = saved->leaving;
    attachment->clear_awaited = saved->clear_awaited;
    attachment->has_input = true;
    attachment->has_orphans = attachment->state == CLEARING;
    connection->may_share = saved->may_share;
    connection->ring_offered = saved->ring_offered;
    connection->tells_waiting = saved->tells_waiting;
    session->requests = saved->requests;
    session->commands.has_opencl_events = saved->has_opencl_events;
    session->commands.has_poisoned = saved->has_poisoned;
    failure_from_saved(&session->queues.standard->failure, saved->failure);
}

static cls_status take_client_back(struct session *session, const struct stream_source *source,
                                   struct error *error) {
    struct connection *connection = session->connection;
    if (source->resume) {
        attachment_take_client(session, source->client, source->resume);
        bool passes_ring =
            connection->ring_offered && strs_contain(source->resume->features, "ring");
        if (session->attachment->state == ATTACHED && passes_ring)
            return take_descriptors(session, &connection->socket, error);
    } else if (source->client >= 0 && session->attachment->state == DETACHED) {
        session->attachment->state = ATTACHED;
        connection_take_socket(session, source->client);
        if (!session->attachment->is_counted)
            connection->link.stream = &connection->socket.stream;
    } else {
        descriptor_close(source->client);
    }
    return CLS_OK;
}

cls_status stream_restore(struct session *session, const struct msg_saved_stream *saved,
                          const struct stream_source *source, struct error *error) {
    struct connection *connection = session->connection;
    bool has_pocket = source->pocket >= 0 && saved->ring_offered;
    restore_state(session, saved);
    if (source->pocket >= 0 && empty_pocket(session, source->pocket, error))
        return error->code;
    if (take_client_back(session, source, error))
        return error->code;
    bool is_attached = session->attachment->state == ATTACHED;
    if (saved->on_ring && (is_attached || has_pocket)) {
        connection_enter_ring(session);
        ring_stream_catch_up(&connection->ring);
    }
    if (saved->on_ring && !is_attached) { /* what its client left in the ring is still served */
        session->attachment->state = ATTACHED;
        attachment_lose_client(session);
        attachment_begin_clearing(session->attachment);
    }
    return CLS_OK;
}
