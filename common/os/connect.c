/* Connects sockets, on POSIX. */
#include "connect.h"

#include "clock.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A connected socket, or -1 with errno set. */
static int connect_to(const struct sockaddr *address, socklen_t size, uint64_t deadline) {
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
    return connect_to((const struct sockaddr *)address, sizeof *address, deadline);
}

int connect_to_host(const char *host, const char *port, uint64_t deadline,
                    const char **why_unknown) {
    struct addrinfo *found;
    int fd = -1,
        problem = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    *why_unknown = problem ? gai_strerror(problem) : NULL;
    if (problem)
        return -1;
    for (const struct addrinfo *address = found; address && fd < 0; address = address->ai_next) {
        fd = connect_to(address->ai_addr, address->ai_addrlen, deadline);
        problem = errno;
    }
    freeaddrinfo(found);
    errno = problem;
    return fd;
}

bool local_address_init(local_address *address, const char *path) {
    *address = (local_address){.sun_family = AF_UNIX};
    int size = snprintf(address->sun_path, sizeof address->sun_path, "%s", path);
    return (size_t)size < sizeof address->sun_path;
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
