/* Connects to a daemon's address. */
#include "transport.h"

#include "protocol/clock.h"
#include "protocol/url.h"

#include <errno.h>
#include <limits.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CONNECT_SECONDS 10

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

static cls_status open_unix(const struct url *url, uint64_t deadline, int *fd) {
    *fd = connect_to((const struct sockaddr *)&url->path, sizeof url->path, deadline);
    if (*fd >= 0)
        return CLS_OK;
    if (errno == EACCES)
        return fail(CLS_E_DENIED, "you may not open the daemon's socket %s", url->path.sun_path);
    return fail(CLS_E_UNREACHABLE,
                "no daemon is running at unix://%s (%s); start clserved, or set CLSERVE_URL",
                url->path.sun_path, strerror(errno));
}

static cls_status open_tcp(const struct url *url, uint64_t deadline, int *fd) {
    struct addrinfo *found;
    int problem =
        getaddrinfo(url->host, url->port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (problem)
        return fail(CLS_E_ADDRESS, "cannot find the host \"%s\": %s; check the URL", url->host,
                    gai_strerror(problem));
    for (const struct addrinfo *address = found; address && *fd < 0; address = address->ai_next) {
        *fd = connect_to(address->ai_addr, address->ai_addrlen, deadline);
        problem = errno;
    }
    freeaddrinfo(found);
    if (*fd >= 0)
        return CLS_OK;
    return fail(CLS_E_UNREACHABLE,
                "nothing answers on port %s of %s (%s); check the address against the daemon's "
                "`listen` option",
                url->port, url->host, strerror(problem));
}

cls_status transport_open(struct transport *transport, const char *text, const char *token,
                          uint64_t deadline) {
    struct url url;
    int fd = -1;
    *transport = (struct transport){.socket.stream.fd = -1, .patience = CONNECT_SECONDS * SECOND};
    if (url_parse(text, &url, thread_error()))
        return CLS_E_ADDRESS;
    deadline = LESSER(deadline, clock_after(CONNECT_SECONDS));
    cls_status status = url.scheme == URL_UNIX ? open_unix(&url, deadline, &fd)
                        : url.scheme == URL_TCP
                            ? open_tcp(&url, deadline, &fd)
                            : fail(CLS_E_UNSUPPORTED, "%s: use unix:// or tcp://", text);
    if (status)
        return status;
    socket_tune(fd);
    socket_stream_init(&transport->socket, fd, url.scheme == URL_UNIX);
    transport->stream = &transport->socket.stream;
    transport->name = url.scheme == URL_UNIX ? "unix" : "tcp";
    transport->needs_token = url.scheme == URL_TCP;
    return CLS_OK;
}

void transport_interrupt(struct transport *transport) {
    shutdown(transport->socket.stream.fd, SHUT_RDWR);
}

void transport_close(struct transport *transport) {
    socket_stream_release(&transport->socket);
}

/* Under /tmp anyone could have made the socket, so it must be the user's own. */
static bool own_daemon_is_running(const char *text) {
    struct url url;
    struct error ignored;
    struct stat file;
    if (url_parse(text, &url, &ignored) || lstat(url.path.sun_path, &file) ||
        file.st_uid != geteuid())
        return false;
    int fd = connect_to((const struct sockaddr *)&url.path, sizeof url.path, 0);
    if (fd >= 0)
        close(fd);
    return fd >= 0 || errno == EAGAIN;
}

char *transport_default_url(void) {
    const char *given = getenv("CLSERVE_URL");
    if (given && *given)
        return strdup(given);
    char own[PATH_MAX] = "unix://";
    url_own_socket(own + strlen(own), sizeof own - strlen(own));
    return strdup(own_daemon_is_running(own) ? own : "unix://" SYSTEM_SOCKET);
}
