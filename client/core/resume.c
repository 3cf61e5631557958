/* A named session's stream, which connects again when its link drops. */
#include "common/os/clock.h"
#include "session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define RESUME_SECONDS 120
#define RETRY_MS 250

static void discard(cls_session *session, struct channel *channel) {
    if (channel && channel != &session->channel) {
        channel_close(channel);
        free(channel);
    }
}

static bool is_out_of_reach(cls_status status) {
    return status == CLS_E_UNREACHABLE || status == CLS_E_ADDRESS;
}

static cls_status dial(cls_session *session, struct channel *channel, uint64_t deadline) {
    const struct msg_welcome *first = &session->channel.welcome->message.as.welcome;
    struct msg_hello hello = {.name = session->name,
                              .session = first->session,
                              .attachment = first->attachment,
                              .received = session->resume.replay.received};
    for (;;) {
        cls_status status = channel_open(channel, &session->settings, hello, deadline);
        if (!status)
            return CLS_OK;
        channel_close(channel);
        if (!is_out_of_reach(status))
            return status; /* the daemon's own verdict */
        if (channel->transport.no_daemon || session->failing || clock_now() >= deadline)
            return fail(
                CLS_E_DISCONNECTED,
                "lost the link to the session \"%s\" and could not attach again (%s). Requests "
                "that were not answered may or may not have run; what the session kept is there "
                "for as long as the daemon has it",
                session->name, thread_error()->text);
        clock_sleep_until(clock_now() + RETRY_MS * MILLISECOND);
    }
}

/* A failure in here leaves a broken stream, which the next call resumes in turn. */
static cls_status send_missing(cls_session *session, uint64_t received, uint64_t deadline) {
    struct resume *resume = &session->resume;
    struct stream *inner = resume->current->transport.stream;
    struct buffer missing = {0};
    uint64_t sent = resume->replay.sent;
    if (!replay_rewind(&resume->replay, received, &missing))
        return fail(CLS_E_DISCONNECTED,
                    "%llu bytes of requests were lost with the link, more than the library keeps; "
                    "attach to the session \"%s\" again for what it has kept",
                    (unsigned long long)(sent - received), session->name);
    resume->replay.sent = sent;
    for (size_t at = 0; at < missing.size;) {
        ssize_t wrote =
            inner->write(inner, &(struct iovec){missing.data + at, missing.size - at}, 1);
        if (wrote > 0) {
            at += (size_t)wrote;
        } else if (errno != EAGAIN || clock_now() >= deadline || session->failing) {
            transport_interrupt(&resume->current->transport);
            break;
        } else {
            socket_wait(inner->fd, SOCKET_WRITE, clock_now() + RETRY_MS * MILLISECOND);
        }
    }
    buffer_release(&missing);
    return CLS_OK;
}

static cls_status reconnect(cls_session *session) {
    struct resume *resume = &session->resume;
    uint64_t deadline = LESSER(settings_deadline(&session->settings), clock_after(RESUME_SECONDS));
    transport_interrupt(&resume->current->transport);
    struct channel *channel = aligned_alloc(_Alignof(struct channel), sizeof *channel);
    cls_status status = channel ? dial(session, channel, deadline) : fail_no_memory();
    if (status) {
        free(channel);
        return status;
    }
    discard(session, resume->former);
    pthread_mutex_lock(&session->waits.lock);
    resume->former = resume->current;
    resume->current = channel;
    pthread_mutex_unlock(&session->waits.lock);
    resume->stream.fd = channel->transport.stream->fd;
    return send_missing(session, channel->welcome->message.as.welcome.received, deadline);
}

/* Takes the result of a read or write, and returns it, or EAGAIN if it has reconnected. */
static ssize_t mend(cls_session *session, ssize_t result) {
    if (result > 0 || (result < 0 && (errno == EAGAIN || errno == EINTR)) || session->failing)
        return result;
    struct error saved = *thread_error();
    if (reconnect(session))
        session_fail(session, thread_error());
    *thread_error() = saved;
    errno = session->failing ? ECONNRESET : EAGAIN;
    return -1;
}

static ssize_t resume_read(struct stream *stream, void *bytes, size_t size) {
    cls_session *session = CONTAINER_OF(stream, cls_session, resume.stream);
    struct resume *resume = &session->resume;
    pthread_mutex_lock(&resume->lock);
    /* The greeting's link may have read past the welcome. */
    struct link *greeting = &resume->current->link;
    size_t ahead = resume->current == &session->channel ? 0 : greeting->in.size - greeting->in_used;
    ssize_t got = (ssize_t)LESSER(ahead, size);
    if (got) {
        memcpy(bytes, greeting->in.data + greeting->in_used, (size_t)got);
        greeting->in_used += (size_t)got;
        resume->replay.received += (size_t)got;
    } else {
        got = mend(session,
                   replay_read(&resume->replay, resume->current->transport.stream, bytes, size));
    }
    pthread_mutex_unlock(&resume->lock);
    return got;
}

static ssize_t resume_write(struct stream *stream, const struct iovec *parts, int count) {
    cls_session *session = CONTAINER_OF(stream, cls_session, resume.stream);
    struct resume *resume = &session->resume;
    pthread_mutex_lock(&resume->lock);
    ssize_t sent = mend(
        session, replay_write(&resume->replay, resume->current->transport.stream, parts, count));
    pthread_mutex_unlock(&resume->lock);
    return sent;
}

cls_status resume_init(cls_session *session) {
    struct resume *resume = &session->resume;
    if (!replay_init(&resume->replay))
        return fail_no_memory();
    pthread_mutex_init(&resume->lock, NULL);
    resume->stream =
        (struct stream){resume_read, resume_write, session->channel.transport.stream->fd};
    session->channel.link.stream = &resume->stream;
    return CLS_OK;
}

void resume_release(cls_session *session) {
    discard(session, session->resume.current);
    discard(session, session->resume.former);
    replay_release(&session->resume.replay);
}
