/* Connects sockets, on Linux. */
#include "common/os/connect.h"

#include "common/os/clock.h"
#include "common/os/network.h"
#include "common/os/socket.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void network_start(void) {}

system_socket network_socket_of(int fd) {
    return fd;
}

int network_pair_for_child(int *own, int *given) {
    int ends[2] = {-1, -1}, problem = socket_pair(ends);
    *own = ends[0];
    *given = ends[1];
    return problem;
}

int network_connect(const struct sockaddr *address, socklen_t size, uint64_t deadline) {
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    int problem;
    /* EAGAIN: a UNIX socket's backlog is full. */
    while ((problem = connect(fd, address, size) ? errno : 0) == EAGAIN && clock_now() < deadline)
        poll(NULL, 0, 5);
    while (problem == EINPROGRESS) {
        int ready =
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, clock_poll_timeout(deadline));
        if (ready == 0)
            problem = ETIMEDOUT;
        else if (ready > 0)
            getsockopt(fd, SOL_SOCKET, SO_ERROR, &problem, &(socklen_t){sizeof problem});
    }
    if (!problem)
        return fd;
    close(fd);
    errno = problem;
    return -1;
}

int connect_locally(const local_address *address, uint64_t deadline) {
    return network_connect((const struct sockaddr *)address, sizeof *address, deadline);
}

void local_address_of_own_daemon(char *path, size_t size) {
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    if (runtime && *runtime == '/')
        snprintf(path, size, "%s/clserve/clserve.sock", runtime);
    else
        snprintf(path, size, "/tmp/clserve-%u/clserve.sock", (unsigned)getuid());
}

bool local_address_is_own_listener(const local_address *address) {
    struct stat file;
    if (lstat(address->sun_path, &file) || file.st_uid != geteuid())
        return false;
    int fd = connect_locally(address, 0);
    if (fd >= 0)
        close(fd);
    return fd >= 0 || errno == EAGAIN;
}
