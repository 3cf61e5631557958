/* The worker's end of the client's connection. */
#include "connection.h"
#include "attachment.h"
#include "common/base/allocate.h"
#include "common/os/clock.h"
#include "daemon/common/store.h"
#include "daemon/worker/core/session.h"
#include "protocol/wire/content.h"
#include "transfer.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#define REQUESTS_PER_TURN 32
#define MAX_FEATURES 8
#define STALL_SECONDS 3
/* A full backlog is looked at more often than this, unless the supervisor has stopped the worker.
 */
#define MAX_CHECK_GAP (500 * MILLISECOND)
#define CLOSING_IDLE_SECONDS 10
#define CLOSING_SECONDS 120

static void watch(struct session *session, int how, uint32_t events) {
    struct epoll_event event = {.events = events, .data.u32 = SOURCE_CLIENT};
    epoll_ctl(session->loop.epoll, how, session->connection->socket.stream.fd, &event);
}

static void *place(struct link *link, const struct message *head, size_t size) {
    return transfer_place(CONTAINER_OF(link, struct connection, link)->session, head, size);
}

static cls_status decode(struct link *link, struct bytes frame, struct message *message,
                         struct error *error) {
    struct connection *connection = CONTAINER_OF(link, struct connection, link);
    return repeats_decode(&connection->repeats, frame, &link->zone, message,
                          &connection->session->request_identity, error);
}

/* The first frame on a socket is small, and goes past the link, which may be in mid-frame. */
static void send_first_frame(struct socket_stream *socket, enum op op, const void *body) {
    struct buffer frame = {0};
    message_encode(&frame, op, 0, body, false);
    if (socket->stream.write(&socket->stream, &(struct iovec){frame.data, frame.size}, 1) !=
        (ssize_t)frame.size)
        shutdown(socket->stream.fd, SHUT_RDWR);
    buffer_release(&frame);
}

void connection_take_socket(struct session *session, int fd) {
    struct connection *connection = session->connection;
    socket_stream_init(&connection->socket, fd, connection->may_share);
    watch(session, EPOLL_CTL_ADD, EPOLLONESHOT);
}

/* A client that resumes has the ring already, or never will. */
static void offer_sharing(struct connection *connection, const struct msg_attach *attach) {
    bool outlasts_restart = strs_contain(attach->features, "restart");
    connection->may_share = attach->local && (outlasts_restart || !attach->attachment);
    connection->ring_offered = connection->may_share && strs_contain(attach->features, "ring");
    connection->tells_waiting = strs_contain(attach->features, "waiting");
}

void connection_greet(struct session *session, int fd, const struct msg_attach *attach) {
    struct connection *connection = session->connection;
    if (!attach->resume)
        offer_sharing(connection, attach);
    connection_take_socket(session, fd);
    if (connection->ring_offered && !attach->resume)
        connection->socket.attached = session->staging->fd;
    const char *features[MAX_FEATURES] = {"fused", "packing"};
    size_t count = 2;
    if (store_is_on())
        features[count++] = "store";
    if (connection->may_share)
        features[count++] = "share";
    if (connection->ring_offered)
        features[count++] = "ring";
    send_first_frame(&connection->socket, OP_welcome,
                     &(struct msg_welcome){.version = PROTOCOL_VERSION,
                                           .features = {features, count},
                                           .daemon = CLSERVE_VERSION,
                                           .user = attach->user,
                                           .session = attach->session,
                                           .device = &session->device->about,
                                           .compiler = digest_bytes(&session->platform.compiler),
                                           .spin_us = session->loop.spin / MICROSECOND,
                                           .attachment = attach->attachment,
                                           .received = session->attachment->replay.received,
                                           .resume_ms = attach->resume_ms,
                                           .restart_only = attach->restart_only,
                                           .forwarded = attach->forwarded,
                                           .loss = attach->former && attach->former->lost
                                                       ? attach->former->text
                                                       : NULL});
}

void connection_turn_away(int fd, const struct error *error) {
    struct socket_stream socket;
    struct msg_error fatal = error_to_message(error, true);
    socket_stream_init(&socket, fd, false);
    send_first_frame(&socket, OP_error, &fatal);
    socket_stream_release(&socket);
}

void connection_close_socket(struct session *session) {
    struct connection *connection = session->connection;
    watch(session, EPOLL_CTL_DEL, 0);
    socket_stream_release(&connection->socket);
    connection->on_ring = connection->armed = session->replies_at_once = false;
    connection->link.stream = &session->attachment->stream;
    session->hints = NULL;
}

void connection_hang_up(struct session *session) {
    socket_shut(session->connection->socket.stream.fd, SOCKET_READ | SOCKET_WRITE);
    connection_close_socket(session);
}

void connection_init(struct connection *connection) {
    if (!link_init(&connection->link, &connection->session->attachment->stream, MAX_FRAME_BYTES))
        allocated(NULL);
    connection->link.place = place;
    connection->link.decode = decode;
    packer_init(&connection->packer, false);
}

void connection_restart(struct session *session) {
    struct connection *connection = session->connection;
    link_release(&connection->link);
    repeats_release(&connection->repeats);
    sharing_close_unclaimed(&connection->sharing);
    packer_release(&connection->packer);
    packed_bytes_release(&connection->packed);
    connection_init(connection);
    connection->placed = connection->sending = NULL;
    session->requests = connection->moved_at = 0;
}

void connection_tell_waiting(struct session *session, const char *reason) {
    if (session->attachment->state == ATTACHED && session->connection->tells_waiting)
        session_send(session, OP_waiting, 0, &(struct msg_waiting){.reason = reason});
}

void connection_enter_ring(struct session *session) {
    struct connection *connection = session->connection;
    ring_stream_init(&connection->ring, session->staging->memory, RING_REQUESTS,
                     &connection->socket);
    connection->link.stream = &connection->ring.stream;
    connection->on_ring = session->replies_at_once = true;
    session->hints = &session->staging->memory->hints;
    watch(session, EPOLL_CTL_MOD, EPOLLIN | EPOLLET);
}

void handle_ring(struct session *session, const struct message *message) {
    struct connection *connection = session->connection;
    if (session->attachment->state != ATTACHED)
        return;
    if (!connection->ring_offered || session->requests != 1 ||
        message->as.ring.version != RING_VERSION || link_unsent(&connection->link)) {
        struct error error;
        error_format(&error, CLS_E_PROTOCOL, 0,
                     "\"ring\" with version %d must be the first request after it was offered",
                     RING_VERSION);
        session_end(session, &error);
    }
    connection_enter_ring(session);
    connection->link.in_used = connection->link.in.size; /* doorbells */
    session_confirm(session, message);
}

void handle_ping(struct session *session, const struct message *message) {
    session_confirm(session, message);
}

static void trace(const struct message *message) {
    struct buffer line = {0};
    message_describe(&line, message);
    fprintf(stderr, "%s\n", buffer_text(&line));
    buffer_release(&line);
}

bool connection_is_paused(const struct session *session) {
    const struct connection *connection = session->connection;
    return session->backlog + link_unsent(&connection->link) > MAX_BACKLOG_BYTES &&
           !connection->placed;
}

/* A full backlog is plain back-pressure while the device works it off. If only the client can move
 * it, then to wait would be a deadlock. Replies that a remote client does not take may be held up
 * by its link. */
static void check_stall(struct session *session) {
    struct connection *connection = session->connection;
    uint64_t now = clock_now();
    bool was_stopped = now - connection->checked_at > MAX_CHECK_GAP;
    connection->checked_at = now;
    bool awaits_link = session->attachment->may_resume && link_unsent(&connection->link);
    if (!connection->moved_at || was_stopped || awaits_link || queues_are_working(session))
        connection->moved_at = now;
    if (now - connection->moved_at < STALL_SECONDS * SECOND)
        return;
    struct error error;
    error_format(&error, CLS_E_LIMIT, 0,
                 "the backlog is over its limit of %zu MiB and has not moved for %d s, because %s",
                 MAX_BACKLOG_BYTES / MIB, STALL_SECONDS,
                 link_unsent(&connection->link)
                     ? "the client does not read its replies; read while you write"
                     : "its requests wait for an event or for data that has not been sent");
    session_end(session, &error);
}

/* The loop's lock makes a costly atomic addition needless. */
static void note_activity(struct session *session) {
    _Atomic uint64_t *activity = &session->report->activity;
    atomic_store_explicit(activity, atomic_load_explicit(activity, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

bool connection_receive(struct session *session) {
    struct connection *connection = session->connection;
    struct message message;
    struct error error;
    bool is_attached = session->attachment->state == ATTACHED;
    if (!is_attached && !session->attachment->has_input)
        return false;
    if (connection_is_paused(session)) {
        if (is_attached)
            check_stall(session);
        return false;
    }
    int count = 0;
    do {
        size_t filled = connection->link.placed.filled;
        cls_status status = link_receive(&connection->link, &message, &error);
        if (status == CLS_E_BUSY)
            return count || filled != connection->link.placed.filled;
        if (status == CLS_E_DISCONNECTED) {
            attachment_lose_client(session);
            return true;
        }
        session->requests++;
        note_activity(session);
        connection->moved_at = 0;
        /* Without a tag, nothing would tell the client which of its arrays the request missed. */
        if (status && (status != CLS_E_INVALID || !message.tag || message.op == OP_data))
            session_end(session, &error);
        if (!status && connection->trace)
            trace(&message);
        if (!status && !connection->handlers[message.op])
            status =
                error_set(&error, CLS_E_UNSUPPORTED, "unknown request \"%.80s\"", message.name);
        if (status)
            session_refuse(session, &message, &error);
        else
            connection->handlers[message.op](session, &message);
        /* On a socket, looking for more costs a system call that is better spent later. */
    } while (++count < REQUESTS_PER_TURN && !connection_is_paused(session) &&
             (connection->on_ring || link_has_frame(&connection->link)));
    return true;
}

bool connection_flush(struct session *session) {
    struct connection *connection = session->connection;
    size_t before = link_unsent(&connection->link);
    if (!before && !connection->link.out.failed)
        return false;
    struct error error;
    cls_status status = link_flush(&connection->link, &error);
    if (status == CLS_E_MEMORY)
        allocated(NULL);
    if (status == CLS_E_DISCONNECTED)
        attachment_lose_client(session);
    if (link_unsent(&connection->link) == before)
        return false;
    connection->moved_at = 0;
    if (connection->sending)
        note_activity(session);
    if (connection->sending && !link_is_borrowing(&connection->link)) {
        chunk_destroy(session, connection->sending);
        connection->sending = NULL;
    }
    if (connection->output_awaited && !connection->sending) {
        connection->output_awaited = false;
        queues_schedule_started(session);
    }
    return true;
}

struct ring_stream *connection_quiet_ring(struct session *session) {
    struct connection *connection = session->connection;
    return connection->on_ring && !link_unsent(&connection->link) ? &connection->ring : NULL;
}

int connection_arm(struct session *session) {
    struct connection *connection = session->connection;
    bool paused = connection_is_paused(session);
    bool unsent = link_unsent(&connection->link);
    if (session->attachment->state != ATTACHED)
        return -1;
    bool has_unread = session->attachment->unread_used < session->attachment->unread.size;
    if (!paused && (has_unread || link_has_frame(&connection->link)))
        return 0;
    if (!connection->on_ring) {
        watch(session, EPOLL_CTL_MOD,
              EPOLLONESHOT | (paused ? 0 : EPOLLIN) | (unsent ? EPOLLOUT : 0));
        connection->armed = true;
    } else if (!paused && !ring_arm(&connection->ring)) {
        return 0;
    } else if (unsent) {
        /* Nothing signals room in a ring, so look again: less often, the longer it stays full. */
        if (!connection->moved_at)
            connection->moved_at = clock_now();
        return (int)LESSER(1 + (clock_now() - connection->moved_at) / (8 * MILLISECOND), 100);
    }
    /* A thread that returns from the driver reads on by itself. */
    return paused && !session->loop.blocked ? 100 : -1;
}

void connection_disarm(struct session *session) {
    struct connection *connection = session->connection;
    if (connection->on_ring)
        ring_disarm(&connection->ring);
    else if (connection->armed)
        watch(session, EPOLL_CTL_MOD, EPOLLONESHOT);
    connection->armed = false;
}

void connection_woken(struct session *session, uint32_t events) {
    struct connection *connection = session->connection;
    if (events & (EPOLLHUP | EPOLLERR) && connection_is_paused(session))
        attachment_lose_client(session);
    if (connection->on_ring)
        ring_answer(&connection->ring);
}

int connection_take_descriptor(struct session *session) {
    struct connection *connection = session->connection;
    if (connection->on_ring)
        ring_answer(&connection->ring);
    return socket_stream_take(&connection->socket);
}

/* A client that is still writing reads nothing, so its input is discarded until the error is out.
 */
void connection_send_fatal_error(struct session *session, const struct msg_error *error) {
    struct link *link = session->client;
    struct error ignored;
    if (session->attachment->state != ATTACHED)
        _exit(1);
    print_forward(session, true);
    link_send(link, OP_error, 0, error);
    uint64_t limit = clock_after(CLOSING_SECONDS), idle_limit = clock_after(CLOSING_IDLE_SECONDS);
    while (link_flush(link, &ignored) == CLS_E_BUSY && clock_now() < LESSER(limit, idle_limit)) {
        static char discarded[MIB];
        ssize_t got = link->stream->read(link->stream, discarded, sizeof discarded);
        if (got > 0)
            idle_limit = clock_after(CLOSING_IDLE_SECONDS);
        else if (got == 0 || errno != EAGAIN)
            break;
        else
            poll(NULL, 0, 1);
    }
}
