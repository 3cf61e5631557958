/* A stream on a socket, with descriptor passing. */
#include "common/os/socket.h"
#include "common/os/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define LOCAL_BUFFER_BYTES (4 << 20)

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

static struct pollfd poll_request(int fd, unsigned events) {
    int wanted = (events & SOCKET_READ ? POLLIN : 0) | (events & SOCKET_WRITE ? POLLOUT : 0) |
                 (events & SOCKET_END ? POLLRDHUP : 0);
    return (struct pollfd){.fd = fd, .events = (short)wanted};
}

int socket_wait(int fd, unsigned events, uint64_t deadline) {
    struct pollfd request = poll_request(fd, events);
    return poll(&request, 1, clock_poll_timeout(deadline));
}

int socket_wait_for_any(struct socket_watch *watches, size_t count, uint64_t deadline) {
    struct pollfd requests[MAX_WATCHES];
    for (size_t i = 0; i < count; i++)
        requests[i] = poll_request(watches[i].fd, watches[i].events);
    int ready = poll(requests, count, clock_poll_timeout(deadline));
    for (size_t i = 0; i < count; i++) {
        watches[i].is_ready = requests[i].revents;
        watches[i].has_hung_up = requests[i].revents & (POLLHUP | POLLERR);
    }
    return ready;
}

void socket_await_taken(int fd, uint64_t deadline) {
    for (int unread = 1; unread && clock_now() < deadline && !ioctl(fd, SIOCOUTQ, &unread);)
        clock_sleep_until(clock_now() + 200 * MICROSECOND);
}

ssize_t socket_receive(int fd, void *bytes, size_t size) {
    return recv(fd, bytes, size, MSG_DONTWAIT);
}

ssize_t socket_send(int fd, const void *bytes, size_t size) {
    return send(fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void socket_shut(int fd, unsigned directions) {
    static const int ways[] = {[SOCKET_READ] = SHUT_RD,
                               [SOCKET_WRITE] = SHUT_WR,
                               [SOCKET_READ | SOCKET_WRITE] = SHUT_RDWR};
    shutdown(fd, ways[directions]);
}

int socket_pair(int ends[2]) {
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return errno;
    socket_tune(ends[0]);
    socket_tune(ends[1]);
    return 0;
}

void descriptor_close(int fd) {
    if (fd >= 0)
        close(fd);
}

static void set_option(int fd, int level, int name, int value) {
    setsockopt(fd, level, name, &value, sizeof value);
}

void socket_tune(int fd) {
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    getsockname(fd, (struct sockaddr *)&address, &size);
    if (address.ss_family == AF_UNIX) {
        set_option(fd, SOL_SOCKET, SO_SNDBUF, LOCAL_BUFFER_BYTES);
        return;
    }
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, SILENCE_SECONDS / 4);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, SILENCE_SECONDS / 4);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, 3);
}

/* False unless it is TCP. */
static bool describe(int fd, struct tcp_info *info) {
    *info = (struct tcp_info){0};
    return !getsockopt(fd, IPPROTO_TCP, TCP_INFO, info, &(socklen_t){sizeof *info});
}

bool socket_is_distant(int fd) {
    struct tcp_info info;
    return describe(fd, &info) && info.tcpi_rtt >= 1000;
}

void socket_gather(int fd, bool on) {
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, !on);
}

/* TCP_USER_TIMEOUT would also cut off a live peer that has merely stopped reading. */
bool socket_is_silent(int fd, unsigned seconds) {
    struct tcp_info info;
    return describe(fd, &info) && (info.tcpi_unacked || info.tcpi_probes > 1) &&
           LESSER(info.tcpi_last_ack_recv, info.tcpi_last_data_recv) > seconds * 1000;
}

/* A reset leaves these counts as they were, so one that only answers a probe shows as a loss. */
bool socket_was_lost(int fd) {
    struct tcp_info info;
    if (describe(fd, &info))
        return info.tcpi_probes || info.tcpi_retransmits;
    return socket_wait(fd, 0, 0) > 0;
}

void socket_abandon(int fd) {
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
}
