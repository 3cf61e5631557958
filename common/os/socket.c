/* A stream on a socket, with descriptor passing. */
#include "stream.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union descriptor_message {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

static void keep_descriptors(struct socket_stream *socket, struct msghdr *message) {
    struct cmsghdr *header = CMSG_FIRSTHDR(message);
    if (!header || header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
        return;
    for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= header->cmsg_len; at += sizeof(int)) {
        int fd;
        memcpy(&fd, CMSG_DATA(header) + at, sizeof fd);
        if (socket->received_count < MAX_WAITING_DESCRIPTORS)
            socket->received[socket->received_count++] = fd;
        else
            close(fd);
    }
}

static ssize_t socket_read(struct stream *stream, void *bytes, size_t size) {
    struct socket_stream *socket = (struct socket_stream *)stream;
    union descriptor_message control;
    struct iovec part = {bytes, size};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    if (socket->accepts_descriptors) {
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    ssize_t got = recvmsg(stream->fd, &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
    if (got > 0)
        keep_descriptors(socket, &message);
    return got;
}

static ssize_t socket_write(struct stream *stream, const struct iovec *parts, int count) {
    struct socket_stream *socket = (struct socket_stream *)stream;
    union descriptor_message control = {0};
    struct msghdr message = {.msg_iov = (struct iovec *)parts, .msg_iovlen = (size_t)count};
    if (socket->attached >= 0) {
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(sizeof(int));
        memcpy(CMSG_DATA(&control.header), &socket->attached, sizeof(int));
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    ssize_t sent = sendmsg(stream->fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent > 0)
        socket->attached = -1;
    return sent;
}

void socket_stream_init(struct socket_stream *socket, int fd, bool accepts_descriptors) {
    *socket = (struct socket_stream){.stream = {socket_read, socket_write, fd},
                                     .attached = -1,
                                     .accepts_descriptors = accepts_descriptors};
    if (fd >= 0)
        fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

int socket_stream_take(struct socket_stream *socket) {
    if (!socket->received_count)
        return -1;
    int fd = socket->received[0];
    socket->received_count--;
    memmove(socket->received, socket->received + 1, socket->received_count * sizeof(int));
    return fd;
}

void socket_stream_release(struct socket_stream *socket) {
    while (socket->received_count)
        close(socket_stream_take(socket));
    if (socket->stream.fd >= 0)
        close(socket->stream.fd);
    socket->stream.fd = -1;
}

static void set_option(int fd, int level, int name, int value) {
    setsockopt(fd, level, name, &value, sizeof value);
}

void socket_tune(int fd) {
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    getsockname(fd, (struct sockaddr *)&address, &size);
    if (address.ss_family == AF_UNIX) {
        set_option(fd, SOL_SOCKET, SO_SNDBUF, (int)MAX_CHUNK_BYTES);
        return;
    }
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, SILENCE_SECONDS / 4);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, SILENCE_SECONDS / 4);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, 3);
}

bool socket_is_distant(int fd) {
    struct tcp_info info;
    return !getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) &&
           info.tcpi_rtt >= 1000;
}

void socket_gather(int fd, bool on) {
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, !on);
}

/* TCP_USER_TIMEOUT would also cut off a live peer that has merely stopped reading. */
bool socket_is_silent(int fd) {
    struct tcp_info info;
    return !getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) &&
           (info.tcpi_unacked || info.tcpi_probes > 1) &&
           info.tcpi_last_ack_recv > SILENCE_SECONDS * 1000;
}
