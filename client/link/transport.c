/* Connects to a daemon's address. */
#include "transport.h"

#include "protocol/clock.h"
#include "protocol/tls/tunnel.h"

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

static cls_status open_unix(struct transport *transport, const struct url *url, uint64_t deadline,
                            int *fd) {
    *fd = connect_to((const struct sockaddr *)&url->path, sizeof url->path, deadline);
    if (*fd >= 0)
        return CLS_OK;
    if (errno == EACCES)
        return fail(
            CLS_E_DENIED,
            "you may not open the daemon's socket %s; ask its owner for access, or for a token",
            url->path.sun_path);
    transport->no_daemon = errno == ECONNREFUSED || errno == ENOENT;
    return fail(CLS_E_UNREACHABLE,
                "no daemon is running at unix://%s (%s); start clserved, or set CLSERVE_URL",
                url->path.sun_path, strerror(errno));
}

static cls_status open_tcp(struct transport *transport, const struct url *url, uint64_t deadline,
                           int *fd) {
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
    transport->no_daemon = problem == ECONNREFUSED;
    return fail(CLS_E_UNREACHABLE,
                "nothing answers on port %s of %s (%s); check the address against the daemon's "
                "`listen` option",
                url->port, url->host, strerror(problem));
}

/* Gives the transport one end of a new pair of sockets. */
static cls_status open_pair(struct transport *transport, int *other_end) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return fail(CLS_E_SYSTEM, "cannot create a socket: %s", strerror(errno));
    socket_tune(ends[0]);
    socket_tune(ends[1]);
    socket_stream_init(&transport->socket, ends[0], false);
    *other_end = ends[1];
    return CLS_OK;
}

cls_status transport_open(struct transport *transport, const char *text, const char *token,
                          uint64_t deadline) {
    static const char *const names[] = {
        [URL_UNIX] = "unix", [URL_TCP] = "tcp", [URL_TLS] = "tls", [URL_SSH] = "ssh"};
    struct url url;
    int fd = -1, end = -1;
    *transport = (struct transport){.socket.stream.fd = -1,
                                    .stream = &transport->socket.stream,
                                    .patience = CONNECT_SECONDS * SECOND};
    if (url_parse(text, &url, thread_error()))
        return CLS_E_ADDRESS;
    transport->name = names[url.scheme];
    transport->needs_token = url.scheme == URL_TCP || url.scheme == URL_TLS;
    if (url.scheme == URL_SSH)
        return open_pair(transport, &end) ? CLS_E_SYSTEM : ssh_open(transport, &url, end, deadline);

    deadline = LESSER(deadline, clock_after(CONNECT_SECONDS));
    cls_status status =
        (url.scheme == URL_UNIX ? open_unix : open_tcp)(transport, &url, deadline, &fd);
    if (status)
        return status;
    socket_tune(fd);
    transport->distant = socket_is_distant(fd);
    transport->network = fd;
    if (url.scheme != URL_TLS)
        socket_stream_init(&transport->socket, fd, url.scheme == URL_UNIX);
    else if ((status = open_pair(transport, &end)))
        close(fd);
    else
        status = tls_open(transport, &url, token, fd, end, deadline);
    return status;
}

void transport_interrupt(struct transport *transport) {
    shutdown(transport->socket.stream.fd, SHUT_RDWR);
    if (transport->tunnel)
        tunnel_interrupt(transport->tunnel);
}

void transport_close(struct transport *transport) {
    if (transport->ssh)
        transport_interrupt(transport); /* a child of the program may hold the socket too */
    socket_stream_release(&transport->socket);
    tls_close(transport);
    ssh_close(transport);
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
