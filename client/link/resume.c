/* A stream over one connection after another. */
#include "resume.h"

#include "common/base/list.h"
#include "common/os/clock.h"
#include "protocol/transport/replay.h"
#include "protocol/transport/tunnel.h"
#include "redial.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Shorter than the daemon's, since to connect again costs little and may find a better route. */
#define OWN_SILENCE_SECONDS 8
#define WATCH_TICK SECOND
#define LONGEST_FLUSH SECOND
/* What is taken while the link is down, so that calls which do not wait still return. */
#define MAX_HELD_BYTES (REPLAY_BYTES / 4)

struct resume {
    struct stream stream;
    struct redial redial;
    pthread_t keeper;
    pthread_mutex_t lock; /* for all below, and never held over a wait */
    pthread_cond_t changed;
    enum { LINK_UP, LINK_DOWN, LINK_ENDED } state;
    /* Others use it only while the link is up, and count themselves in `users` meanwhile. The one
     * that reads then owns replay.received, and the one that writes the rest of `replay`. */
    struct transport transport;
    unsigned users;
    struct replay replay;
    size_t held;          /* the latest written bytes, which the keeper has yet to pass on */
    struct buffer unread; /* what the last connection still had */
    size_t unread_from;
    struct error verdict;
    bool is_dialling, is_abandoned;
};

static struct resume *resume_of(struct stream *stream) {
    return CONTAINER_OF(stream, struct resume, stream);
}

static ssize_t failing_with(int problem) {
    errno = problem;
    return -1;
}

/* With the lock held, which this gives up if the link is up. */
static bool enter(struct resume *resume) {
    if (resume->state != LINK_UP)
        return false;
    resume->users++;
    pthread_mutex_unlock(&resume->lock);
    return true;
}

static bool lock_and_enter(struct resume *resume) {
    pthread_mutex_lock(&resume->lock);
    if (enter(resume))
        return true;
    pthread_mutex_unlock(&resume->lock);
    return false;
}

/* With the lock held. Shutting down only the reading wakes the others, and sends nothing. */
static void mark_down(struct resume *resume) {
    if (resume->state != LINK_UP)
        return;
    resume->state = LINK_DOWN;
    socket_shut(resume->transport.stream->fd, SOCKET_READ);
}

static void leave(struct resume *resume, bool has_failed) {
    pthread_mutex_lock(&resume->lock);
    if (has_failed)
        mark_down(resume);
    if (!--resume->users && resume->state != LINK_UP)
        pthread_cond_broadcast(&resume->changed);
    pthread_mutex_unlock(&resume->lock);
}

static bool is_failure(ssize_t result) {
    return !result || (result < 0 && errno != EAGAIN && errno != EINTR);
}

static ssize_t leave_with(struct resume *resume, ssize_t result) {
    leave(resume, is_failure(result));
    return result > 0 ? result : failing_with(EAGAIN);
}

static size_t unread_size(const struct resume *resume) {
    return resume->unread.size - resume->unread_from;
}

static ssize_t resume_read(struct stream *stream, void *bytes, size_t size) {
    struct resume *resume = resume_of(stream);
    pthread_mutex_lock(&resume->lock);
    size_t left = LESSER(size, unread_size(resume));
    if (!left && enter(resume))
        return leave_with(resume,
                          replay_read(&resume->replay, resume->transport.stream, bytes, size));
    if (left)
        memcpy(bytes, resume->unread.data + resume->unread_from, left);
    resume->unread_from += left;
    bool has_ended = resume->state == LINK_ENDED;
    pthread_mutex_unlock(&resume->lock);
    return left || has_ended ? (ssize_t)left : failing_with(EAGAIN);
}

static size_t room_to_hold(const struct resume *resume) {
    return MAX_HELD_BYTES - LESSER(resume->held, MAX_HELD_BYTES);
}

static ssize_t resume_write(struct stream *stream, const struct iovec *parts, int count) {
    struct resume *resume = resume_of(stream);
    pthread_mutex_lock(&resume->lock);
    if (!resume->held && enter(resume)) {
        ssize_t sent = replay_write(&resume->replay, resume->transport.stream, parts, count);
        return leave_with(resume, sent);
    }
    size_t taken = 0;
    bool has_ended = resume->state == LINK_ENDED;
    for (int i = 0; i < count && !has_ended; i++) {
        size_t size = LESSER(parts[i].iov_len, room_to_hold(resume));
        replay_keep(&resume->replay, parts[i].iov_base, size);
        resume->held += size;
        taken += size;
    }
    pthread_mutex_unlock(&resume->lock);
    return taken ? (ssize_t)taken : failing_with(has_ended ? EPIPE : EAGAIN);
}

int resume_wait(struct resume *resume, unsigned events, uint64_t deadline, bool is_attended) {
    bool reads = events & SOCKET_READ;
    pthread_mutex_lock(&resume->lock);
    bool is_ready = resume->state == LINK_ENDED ||
                    (reads ? unread_size(resume) > 0 : resume->held && room_to_hold(resume));
    if (!is_ready && (reads || !resume->held) && enter(resume)) {
        int ready = socket_wait(resume->transport.stream->fd, events, deadline);
        leave(resume, false);
        return ready;
    }
    uint64_t now = clock_now();
    if (is_attended)
        resume->redial.attendance.until = now + 5 * OUTAGE_TICK;
    if (!is_ready)
        condition_wait(&resume->changed, &resume->lock, LESSER(deadline, now + OUTAGE_TICK));
    pthread_mutex_unlock(&resume->lock);
    return is_ready;
}

void resume_gather(struct resume *resume, bool on) {
    if (!lock_and_enter(resume))
        return;
    if (resume->transport.distant)
        socket_gather(resume->transport.network, on);
    leave(resume, false);
}

void resume_flush(struct resume *resume) {
    if (!lock_and_enter(resume))
        return;
    if (resume->transport.tunnel)
        tunnel_flush(resume->transport.tunnel, resume->transport.stream->fd,
                     clock_now() + LONGEST_FLUSH);
    leave(resume, false);
}

/* With the lock held. */
static void pass_on_held(struct resume *resume) {
    struct stream *inner = resume->transport.stream;
    struct iovec part = replay_peek(&resume->replay, resume->replay.sent - resume->held);
    ssize_t sent = inner->write(inner, &part, 1);
    if (is_failure(sent))
        mark_down(resume);
    resume->held -= (size_t)GREATER(sent, 0);
    pthread_cond_broadcast(&resume->changed);
}

/* Returns when the link is no longer up. Called and returns with the lock held, as are the next. */
static void watch_link(struct resume *resume) {
    const struct transport *transport = &resume->transport;
    while (resume->state == LINK_UP) {
        unsigned events = SOCKET_END | (resume->held ? SOCKET_WRITE : 0);
        pthread_mutex_unlock(&resume->lock);
        socket_wait(transport->stream->fd, events, clock_now() + WATCH_TICK);
        bool has_ended = socket_wait(transport->stream->fd, SOCKET_END, 0) > 0 ||
                         socket_is_silent(transport->network, OWN_SILENCE_SECONDS);
        pthread_mutex_lock(&resume->lock);
        if (has_ended)
            mark_down(resume);
        else if (resume->held && resume->state == LINK_UP)
            pass_on_held(resume);
    }
    while (resume->users)
        pthread_cond_wait(&resume->changed, &resume->lock);
}

/* The daemon's last words may be among these bytes. */
static void keep_unread(struct resume *resume) {
    struct buffer *unread = &resume->unread;
    buffer_drop_front(unread, resume->unread_from);
    resume->unread_from = 0;
    for (char *room; (room = buffer_reserve(unread, 64 * KIB));) {
        ssize_t got = replay_read(&resume->replay, resume->transport.stream, room, 64 * KIB);
        if (got <= 0)
            break;
        unread->size += (size_t)got;
    }
    pthread_cond_broadcast(&resume->changed);
}

static cls_status adopt(struct resume *resume, struct channel *channel) {
    uint64_t received = channel->welcome->message.as.welcome.received;
    if (!replay_has(&resume->replay, received))
        return fail(CLS_E_DISCONNECTED,
                    "%llu bytes of requests were lost with the link, more than the library keeps",
                    (unsigned long long)(resume->replay.sent - received));
    transport_move(&resume->transport, &channel->transport);
    resume->held = resume->replay.sent - received;
    resume->state = LINK_UP;
    return CLS_OK;
}

static void reconnect(struct resume *resume) {
    struct transport old;
    struct channel channel;
    keep_unread(resume);
    uint64_t received = resume->replay.received;
    transport_move(&old, &resume->transport);
    resume->is_dialling = true;
    pthread_mutex_unlock(&resume->lock);
    cls_status status = redial_run(&resume->redial, &old, received, &channel);
    pthread_mutex_lock(&resume->lock);
    resume->is_dialling = false;
    if (resume->state == LINK_DOWN && (status || adopt(resume, &channel))) {
        resume->verdict = *thread_error();
        resume->verdict.full = NULL;
        resume->state = LINK_ENDED;
    }
    pthread_cond_broadcast(&resume->changed);
    if (!status)
        channel_close(&channel);
}

static void release(struct resume *resume) {
    transport_close(&resume->transport);
    redial_release(&resume->redial);
    replay_release(&resume->replay);
    buffer_release(&resume->unread);
    free(resume);
}

static void *keep_connected(void *argument) {
    struct resume *resume = argument;
    pthread_mutex_lock(&resume->lock);
    for (watch_link(resume); resume->state == LINK_DOWN; watch_link(resume))
        reconnect(resume);
    bool is_abandoned = resume->is_abandoned;
    pthread_mutex_unlock(&resume->lock);
    if (is_abandoned)
        release(resume);
    return NULL;
}

cls_status resume_create(struct channel *first, const struct settings *settings, const char *name,
                         struct resume **out) {
    struct resume *resume = calloc(1, sizeof *resume);
    if (!resume)
        return fail_no_memory();
    resume->stream = (struct stream){resume_read, resume_write, -1};
    pthread_mutex_init(&resume->lock, NULL);
    condition_init(&resume->changed);
    transport_move(&resume->transport, &first->transport);
    cls_status status =
        redial_init(&resume->redial, settings, name, &first->welcome->message.as.welcome, false);
    if (!status && !replay_init(&resume->replay))
        status = fail_no_memory();
    resume->replay.only_counts = resume->redial.restart_only;
    if (status || (status = thread_start(&resume->keeper, keep_connected, resume)))
        release(resume);
    else
        *out = resume;
    return status;
}

struct stream *resume_stream(struct resume *resume) {
    return &resume->stream;
}

bool resume_is_down(struct resume *resume) {
    pthread_mutex_lock(&resume->lock);
    bool is_down = resume->state == LINK_DOWN;
    pthread_mutex_unlock(&resume->lock);
    return is_down;
}

bool resume_is_saved(struct resume *resume) {
    return resume->redial.is_saved;
}

void resume_explain(struct resume *resume, struct error *error) {
    pthread_mutex_lock(&resume->lock);
    if (resume->verdict.code)
        *error = resume->verdict;
    pthread_mutex_unlock(&resume->lock);
}

void resume_interrupt(struct resume *resume) {
    redial_cancel(&resume->redial);
    pthread_mutex_lock(&resume->lock);
    resume->state = LINK_ENDED;
    transport_interrupt(&resume->transport);
    pthread_cond_broadcast(&resume->changed);
    pthread_mutex_unlock(&resume->lock);
}

/* A keeper that is connecting can take seconds to notice, so it is left to clean up by itself. */
void resume_destroy(struct resume *resume) {
    if (!resume)
        return;
    resume_interrupt(resume);
    pthread_t keeper = resume->keeper;
    pthread_mutex_lock(&resume->lock);
    bool is_abandoned = resume->is_abandoned = resume->is_dialling;
    pthread_mutex_unlock(&resume->lock);
    if (is_abandoned) {
        pthread_detach(keeper);
    } else {
        pthread_join(keeper, NULL);
        release(resume);
    }
}

void resume_forget(struct resume *resume) {
    socket_stream_release(&resume->transport.socket);
}
