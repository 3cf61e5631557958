/* The system's own sockets, in plain POSIX. */
#include "common/os/clock.h"
#include "common/os/portable/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#define PAIR_BUFFER_BYTES (1 << 20) /* macOS's default is 8 KiB */

void network_start(void) {}

/* macOS cannot create one with these flags. */
static void set_flags(int fd, int status) {
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    fcntl(fd, F_SETFL, status);
#ifdef SO_NOSIGPIPE /* older releases ignore MSG_NOSIGNAL */
    setsockopt(fd, SOL_SOCKET, SO_NOSIGPIPE, &(int){1}, sizeof(int));
#endif
}

system_socket native_open(int family, int type) {
    int fd = socket(family, type, 0);
    if (fd >= 0)
        set_flags(fd, O_NONBLOCK);
    return fd;
}

int network_pair_for_child(int *own, int *given) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
        return errno;
    for (int i = 0; i < 2; i++) {
        set_flags(ends[i], i ? 0 : O_NONBLOCK);
        setsockopt(ends[i], SOL_SOCKET, SO_SNDBUF, &(int){PAIR_BUFFER_BYTES}, sizeof(int));
        setsockopt(ends[i], SOL_SOCKET, SO_RCVBUF, &(int){PAIR_BUFFER_BYTES}, sizeof(int));
    }
    *given = ends[1];
    return (*own = descriptor_adopt(ends[0])) < 0 ? errno : 0;
}

int native_connect(system_socket socket, const struct sockaddr *address, socklen_t size) {
    return connect(socket, address, size) ? errno : 0;
}

int native_outcome(system_socket socket) {
    int problem = 0;
    return getsockopt(socket, SOL_SOCKET, SO_ERROR, &problem, &(socklen_t){sizeof problem})
               ? errno
               : problem;
}

ssize_t native_receive(system_socket socket, void *bytes, size_t size, int flags) {
    return recv(socket, bytes, LESSER(size, INT_MAX), flags);
}

ssize_t native_send(system_socket socket, const struct iovec *parts, int count) {
    return sendmsg(socket, &(struct msghdr){.msg_iov = (struct iovec *)parts, .msg_iovlen = count},
                   MSG_NOSIGNAL);
}

void native_close(system_socket socket) {
    close(socket);
}

void native_wait(struct native_watch *watches, size_t count, uint64_t deadline) {
    struct pollfd requests[MAX_NATIVE_WATCHES] = {0};
    for (size_t i = 0; i < count; i++) {
        requests[i].fd = watches[i].socket;
        requests[i].events = (short)((watches[i].events & SOCKET_READ ? POLLIN : 0) |
                                     (watches[i].events & SOCKET_WRITE ? POLLOUT : 0));
    }
    poll(requests, (nfds_t)count, clock_poll_timeout(deadline));
    for (size_t i = 0; i < count; i++)
        watches[i].is_ready = requests[i].revents;
}
