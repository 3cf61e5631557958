/* A named session's clients, which come and go while the worker stays. */
#include "allocate.h"
#include "session.h"

#include <errno.h>
#include <inttypes.h>

static struct session *session_of(struct stream *stream) {
    return CONTAINER_OF(stream, struct session, attachment.stream);
}

static ssize_t would_block(void) {
    errno = EAGAIN;
    return -1;
}

static ssize_t read_attached(struct stream *stream, void *bytes, size_t size) {
    struct session *session = session_of(stream);
    if (session->attachment.state != ATTACHED)
        return would_block();
    return replay_read(&session->attachment.replay, &session->connection.socket.stream, bytes,
                       size);
}

static ssize_t write_attached(struct stream *stream, const struct iovec *parts, int count) {
    struct session *session = session_of(stream);
    if (session->attachment.state == ATTACHED)
        return replay_write(&session->attachment.replay, &session->connection.socket.stream, parts,
                            count);
    if (session->attachment.state == DETACHED)
        return would_block();
    size_t discarded = 0;
    for (int i = 0; i < count; i++)
        discarded += parts[i].iov_len;
    return (ssize_t)discarded;
}

void attachment_begin(struct session *session) {
    struct attachment *attachment = &session->attachment;
    replay_release(&attachment->replay);
    replay_init(&attachment->replay);
    allocated(attachment->replay.kept);
    attachment->stream = (struct stream){read_attached, write_attached, -1};
    attachment->named = true;
    attachment->state = ATTACHED;
    session->connection.link.stream = &attachment->stream;
}

void attachment_lose_client(struct session *session) {
    if (!session->attachment.named)
        _exit(0);
    connection_close_socket(session);
    if (session->attachment.state == ATTACHED)
        session->attachment.state = DETACHED;
}

static void resume(struct session *session, int fd, const struct msg_attach *attach) {
    struct attachment *attachment = &session->attachment;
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
    link_send_first(&session->connection.link, &missing);
    attachment->state = ATTACHED;
    connection_greet(session, fd, attach);
}

/* What needs the last client can never finish. The rest of its work runs to its end. */
static void abandon_work(struct session *session) {
    struct error error;
    error_format(&error, CLS_E_CANCELLED, 0, "its client went away before it was complete");
    commands_fail_user_events(session, &error);
    LIST_EACH (struct queue, queue, &session->queues.active, in_active)
        LIST_EACH (struct command, command, &queue->pending, node)
            if (command->op == OP_read || (command->op == OP_write && command->pace == PACE_ALONE))
                command_fail(command, &error);
    queues_schedule_all(session);
}

static void take_client(struct session *session, const struct message *message) {
    struct attachment *attachment = &session->attachment;
    int fd = socket_stream_take((struct socket_stream *)session->supervisor->stream);
    attachment_lose_client(session);
    if (attachment->next)
        close(attachment->next_fd);
    message_destroy(attachment->next);
    attachment->next = NULL;
    if (message->as.attach.resume && attachment->state == DETACHED) {
        resume(session, fd, &message->as.attach);
        return;
    }
    attachment->state = CLEARING;
    attachment->next = allocated(message_keep(message));
    attachment->next_fd = fd;
    abandon_work(session);
}

void attachment_hear_supervisor(struct session *session) {
    struct message message;
    struct error error;
    cls_status status;
    while (!(status = link_receive(session->supervisor, &message, &error))) {
        if (message.op == OP_attach)
            take_client(session, &message);
        else if (message.op == OP_resume)
            queues_schedule_all(session);
    }
    if (status != CLS_E_BUSY)
        _exit(1);
}

bool attachment_proceed(struct session *session) {
    struct attachment *attachment = &session->attachment;
    if (!attachment->next || !list_empty(&session->queues.active))
        return false;
    objects_release_all(session);
    commands_forget_failures(session);
    failure_assign(&session->queues.standard->failure, NULL);
    chunks_destroy_all(session);
    connection_restart(session);
    attachment_begin(session);
    connection_greet(session, attachment->next_fd, &attachment->next->message.as.attach);
    message_destroy(attachment->next);
    attachment->next = NULL;
    return true;
}
