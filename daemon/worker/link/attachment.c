/* Clients that come and go while the worker stays. */
#include "attachment.h"
#include "common/base/allocate.h"
#include "connection.h"
#include "daemon/worker/core/session.h"
#include "daemon/worker/memory/residence.h"
#include "reset.h"
#include "transfer.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

/* More than a socket holds. */
#define MAX_UNREAD_BYTES (32 * MIB)

static struct session *session_of(struct stream *stream) {
    return CONTAINER_OF(stream, struct attachment, stream)->session;
}

static ssize_t would_block(void) {
    errno = EAGAIN;
    return -1;
}

static ssize_t read_attached(struct stream *stream, void *bytes, size_t size) {
    struct session *session = session_of(stream);
    struct attachment *attachment = session->attachment;
    size_t left = LESSER(size, attachment->unread.size - attachment->unread_used);
    if (left) {
        memcpy(bytes, attachment->unread.data + attachment->unread_used, left);
        attachment->unread_used += left;
        return (ssize_t)left;
    }
    if (attachment->state == ATTACHED)
        return replay_read(&attachment->replay, &session->connection->socket.stream, bytes, size);
    attachment->has_input = false;
    return would_block();
}

/* A client that exits right after a request still wants it done. */
static void keep_unread(struct session *session) {
    struct attachment *attachment = session->attachment;
    struct buffer *unread = &attachment->unread;
    buffer_drop_front(unread, attachment->unread_used);
    attachment->unread_used = 0;
    attachment->has_input = true;
    struct connection *connection = session->connection;
    struct stream *source =
        connection->on_ring ? &connection->ring.stream : &connection->socket.stream;
    while (unread->size < MAX_UNREAD_BYTES) {
        ssize_t got = replay_read(&attachment->replay, source,
                                  allocated(buffer_reserve(unread, 64 * KIB)), 64 * KIB);
        if (got <= 0)
            break;
        unread->size += (size_t)got;
    }
}

static ssize_t write_attached(struct stream *stream, const struct iovec *parts, int count) {
    struct session *session = session_of(stream);
    if (session->attachment->state == ATTACHED)
        return replay_write(&session->attachment->replay, &session->connection->socket.stream,
                            parts, count);
    if (session->attachment->state == DETACHED)
        return would_block();
    size_t discarded = 0;
    for (int i = 0; i < count; i++)
        discarded += parts[i].iov_len;
    return (ssize_t)discarded;
}

void attachment_init(struct attachment *attachment) {
    attachment->stream = (struct stream){read_attached, write_attached, -1};
    attachment->state = VACANT;
    attachment->is_new = true;
}

void attachment_begin(struct session *session, bool named, bool restart_only) {
    struct attachment *attachment = session->attachment;
    replay_release(&attachment->replay);
    attachment->replay = (struct replay){.only_counts = true};
    if (!restart_only && !replay_init(&attachment->replay))
        allocated(NULL);
    attachment->named = named;
    attachment->is_counted = true;
    attachment->may_resume = !restart_only;
    attachment->leaving = false;
    attachment->state = ATTACHED;
    session->connection->link.stream = &attachment->stream;
}

/* Commands that need the departed client can never finish. Its other work runs to the end. */
static void fail_orphans(struct session *session) {
    struct error error;
    error_format(&error, CLS_E_CANCELLED, 0, "its client went away before it was complete");
    commands_fail_user_events(session, &error);
    LIST_EACH (struct queue, queue, &session->queues.active, in_active)
        LIST_EACH (struct command, command, &queue->pending, node)
            if (command->op == OP_read || command->awaits_client || upload_lacks_bytes(command))
                command_fail(command, &error);
    queues_schedule_started(session);
}

static void end_unnamed(struct session *session) {
    struct attachment *attachment = session->attachment;
    if (!attachment->may_be_kept || session->is_guarded)
        _exit(0);
    reset_begin(session);
    connection_hang_up(session);
    replay_release(&attachment->replay);
    attachment->replay = (struct replay){0};
    attachment->unread_used = 0;
    buffer_release(&attachment->unread);
    attachment->may_resume = attachment->has_input = attachment->is_counted = false;
    attachment->state = RESETTING;
}

void attachment_lose_client(struct session *session) {
    if (session->attachment->state != ATTACHED)
        return;
    if (!session->attachment->may_resume) {
        end_unnamed(session);
        return;
    }
    bool had_ring = session->connection->on_ring;
    keep_unread(session);
    connection_close_socket(session);
    session->attachment->state = DETACHED;
    if (had_ring) /* its socket has no link to lose */
        attachment_begin_clearing(session->attachment);
}

void attachment_begin_clearing(struct attachment *attachment) {
    attachment->state = CLEARING;
    attachment->has_orphans = true;
}

void attachment_leave(struct session *session) {
    struct attachment *attachment = session->attachment;
    attachment->leaving = attachment->named;
    if (!attachment->named && attachment->may_resume) {
        attachment->may_resume = false;
        session_tell_supervisor(session, OP_leave, &(struct msg_leave){});
    }
}

static void resume(struct session *session, int fd, const struct msg_attach *attach) {
    struct attachment *attachment = session->attachment;
    struct buffer missing = {0};
    if (!replay_rewind(&attachment->replay, attach->received, &missing)) {
        struct error error;
        error_format(&error, CLS_E_DISCONNECTED, 0,
                     "%" PRIu64
                     " bytes of replies were lost with the link, more than the daemon keeps",
                     attachment->replay.sent - attach->received);
        connection_turn_away(fd, &error);
        return;
    }
    link_send_first(&session->connection->link, &missing);
    attachment->state = ATTACHED;
    connection_greet(session, fd, attach);
}

static void begin(struct session *session, int fd, const struct msg_attach *attach) {
    struct attachment *attachment = session->attachment;
    if (attach->former)
        attachment->former = allocated(strdup(attach->former->text));
    attachment->state = ATTACHED;
    session->connection->link.stream = &session->connection->socket.stream;
    if (attach->attachment)
        attachment_begin(session, attach->named, attach->restart_only);
    connection_greet(session, fd, attach);
}

void attachment_take_client(struct session *session, int fd, const struct msg_attach *attach) {
    attachment_lose_client(session);
    if (!attach->resume) {
        begin(session, fd, attach);
    } else if (session->attachment->state == DETACHED) {
        resume(session, fd, attach);
    } else {
        struct error error;
        error_format(&error, CLS_E_DISCONNECTED, 0, "this client has already left the session");
        connection_turn_away(fd, &error);
    }
}

void attachment_drop_client(struct session *session) {
    attachment_lose_client(session);
    if (session->attachment->named)
        attachment_begin_clearing(session->attachment);
    else if (session->attachment->state == DETACHED)
        end_unnamed(session);
    session->attachment->clear_awaited = true;
}

/* The supervisor may displace a client that has left, so that client must have its answer first. */
static void see_client_off(struct session *session) {
    struct attachment *attachment = session->attachment;
    if (attachment->state == ATTACHED && !link_unsent(&session->connection->link))
        session->report->client_left = true;
    if (attachment->state == DETACHED)
        attachment_begin_clearing(attachment);
}

static void report_cleared(struct session *session) {
    session->attachment->clear_awaited = false;
    connection_restart(session);
    session_tell_supervisor(session, OP_done, &(struct msg_done){0});
}

/* These two return whether anything changed. */
static bool go_on_clearing(struct session *session) {
    struct attachment *attachment = session->attachment;
    bool is_stuck = connection_is_paused(session) && !queues_are_working(session);
    if (attachment->has_orphans && (!attachment->has_input || is_stuck)) {
        attachment->has_orphans = attachment->has_input;
        fail_orphans(session);
        return true;
    }
    if (!attachment->clear_awaited || attachment->has_input || !list_empty(&session->queues.active))
        return false;
    if (session->connection->ring_offered && loop_may_be_spinning(session))
        return false;
    struct error error;
    objects_release_all(session);
    commands_forget_failures(session);
    failure_assign(&session->queues.standard->failure, NULL);
    chunks_destroy_all(session);
    residence_forget_uses(session);
    if (session->connection->ring_offered && staging_reset(session, true, &error))
        session_end(session, &error);
    session->connection->ring_offered = false;
    report_cleared(session);
    return true;
}

static bool go_on_resetting(struct session *session) {
    struct attachment *attachment = session->attachment;
    if (!attachment->clear_awaited || !reset_finish(session, attachment->permanent_objects))
        return queues_have_ready(session);
    attachment->state = VACANT;
    report_cleared(session);
    return true;
}

bool attachment_proceed(struct session *session) {
    struct attachment *attachment = session->attachment;
    if (attachment->leaving)
        see_client_off(session);
    if (attachment->state == RESETTING)
        return go_on_resetting(session);
    return attachment->state == CLEARING && go_on_clearing(session);
}
