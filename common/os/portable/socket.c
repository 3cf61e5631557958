/* Sends, receives and closes, on the table of descriptors. No descriptor passes with the bytes. */
#include "common/os/clock.h"
#include "descriptor.h"
#include "wait.h"

#include <errno.h>
#include <string.h>

static ssize_t failing_with(int problem) {
    errno = problem;
    return -1;
}

/* Gives up the lock, and keeps errno. */
static ssize_t finish(ssize_t result) {
    int problem = errno;
    waiters_wake();
    pthread_mutex_unlock(&descriptor_lock);
    errno = problem;
    return result;
}

static ssize_t receive_from_pair(struct descriptor *end, void *bytes, size_t size) {
    if (!descriptor_unread(end))
        return end->is_read_shut ? 0 : failing_with(EAGAIN);
    size = LESSER(size, descriptor_unread(end));
    memcpy(bytes, end->unread.data + end->unread_from, size);
    end->unread_from += size;
    if (end->unread_from > end->unread.size / 2) {
        buffer_drop_front(&end->unread, end->unread_from);
        end->unread_from = 0;
    }
    return (ssize_t)size;
}

static ssize_t receive_from_system(struct descriptor *entry, void *bytes, size_t size) {
    pthread_mutex_unlock(&descriptor_lock);
    ssize_t got = native_receive(entry->socket, bytes, size, 0);
    int problem = errno;
    pthread_mutex_lock(&descriptor_lock);
    descriptor_note(entry, got, problem);
    if (got >= 0)
        return got;
    if (entry->problem)
        return failing_with(entry->problem);
    return entry->is_read_shut ? 0 : failing_with(problem);
}

ssize_t socket_receive(int fd, void *bytes, size_t size) {
    pthread_mutex_lock(&descriptor_lock);
    struct descriptor *entry = descriptor_find(fd);
    if (!entry || !size)
        return finish(entry ? 0 : -1);
    return finish(entry->socket == NO_SOCKET ? receive_from_pair(entry, bytes, size)
                                             : receive_from_system(entry, bytes, size));
}

static ssize_t send_to_pair(struct descriptor *peer, const struct iovec *parts, int count) {
    size_t before = descriptor_unread(peer);
    if (before == PAIR_BYTES)
        return failing_with(EAGAIN);
    for (int i = 0; i < count; i++)
        buffer_append(&peer->unread, parts[i].iov_base,
                      LESSER(parts[i].iov_len, PAIR_BYTES - descriptor_unread(peer)));
    return peer->unread.failed ? failing_with(ENOMEM) : (ssize_t)(descriptor_unread(peer) - before);
}

static ssize_t send_to_system(struct descriptor *entry, const struct iovec *parts, int count) {
    pthread_mutex_unlock(&descriptor_lock);
    ssize_t sent = native_send(entry->socket, parts, count);
    int problem = errno;
    pthread_mutex_lock(&descriptor_lock);
    if (sent >= 0)
        return sent;
    descriptor_note(entry, sent, problem);
    return failing_with(problem);
}

static ssize_t write_stream(struct stream *stream, const struct iovec *parts, int count) {
    pthread_mutex_lock(&descriptor_lock);
    struct descriptor *entry = descriptor_find(stream->fd);
    if (!entry || entry->is_write_shut)
        return finish(failing_with(entry ? EPIPE : EBADF));
    return finish(entry->socket == NO_SOCKET ? send_to_pair(entry->peer, parts, count)
                                             : send_to_system(entry, parts, count));
}

ssize_t socket_send(int fd, const void *bytes, size_t size) {
    return write_stream(&(struct stream){.fd = fd}, &(struct iovec){(void *)bytes, size}, 1);
}

static ssize_t read_stream(struct stream *stream, void *bytes, size_t size) {
    return socket_receive(stream->fd, bytes, size);
}

void socket_stream_init(struct socket_stream *socket, int fd, bool accepts_descriptors) {
    *socket = (struct socket_stream){.stream = {read_stream, write_stream, fd}, .attached = -1};
}

int socket_stream_take(struct socket_stream *socket) {
    return -1;
}

void socket_stream_release(struct socket_stream *socket) {
    descriptor_close(socket->stream.fd);
    socket->stream.fd = -1;
}

static void mark_shut(struct descriptor *entry, unsigned directions) {
    bool reading = directions & SOCKET_READ, writing = directions & SOCKET_WRITE;
    entry->is_read_shut |= reading;
    entry->is_write_shut |= writing;
    if (entry->peer) {
        entry->peer->is_read_shut |= writing;
        entry->peer->is_write_shut |= reading;
    }
}

/* The system is never told that reading has ended: it would drop what has arrived. */
void socket_shut(int fd, unsigned directions) {
    pthread_mutex_lock(&descriptor_lock);
    struct descriptor *entry = descriptor_find(fd);
    if (entry)
        mark_shut(entry, directions);
    if (entry && entry->socket != NO_SOCKET && directions & SOCKET_WRITE)
        shutdown(entry->socket, SHUT_WR);
    finish(0);
}

int socket_pair(int ends[2]) {
    pthread_mutex_lock(&descriptor_lock);
    int first = descriptor_add(NO_SOCKET), second = first < 0 ? -1 : descriptor_add(NO_SOCKET);
    if (second >= 0) {
        descriptor_find(ends[0] = first)->peer = descriptor_find(second);
        descriptor_find(ends[1] = second)->peer = descriptor_find(first);
    } else if (first >= 0) {
        descriptor_remove(first);
    }
    pthread_mutex_unlock(&descriptor_lock);
    return second < 0 ? ENOMEM : 0;
}

void descriptor_close(int fd) {
    if (fd < 0)
        return;
    pthread_mutex_lock(&descriptor_lock);
    struct descriptor *entry = descriptor_find(fd);
    system_socket socket = entry ? entry->socket : NO_SOCKET;
    if (entry) {
        mark_shut(entry, SOCKET_READ | SOCKET_WRITE);
        if (entry->peer)
            entry->peer->peer = NULL;
        descriptor_remove(fd);
    }
    waiters_close_bells();
    finish(0);
    if (socket != NO_SOCKET)
        native_close(socket);
}

static bool peer_has_unread(int fd) {
    pthread_mutex_lock(&descriptor_lock);
    const struct descriptor *end = descriptor_find(fd);
    bool has_unread = end && end->peer && descriptor_unread(end->peer);
    pthread_mutex_unlock(&descriptor_lock);
    return has_unread;
}

void socket_await_taken(int fd, uint64_t deadline) {
    while (peer_has_unread(fd) && clock_now() < deadline)
        clock_sleep_until(clock_now() + MILLISECOND);
}
