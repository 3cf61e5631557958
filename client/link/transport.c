/* Connects to a daemon's address. */
#include "transport.h"

#include "common/os/clock.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CONNECT_SECONDS 10

static cls_status open_unix(struct transport *transport, const struct url *url, uint64_t deadline,
                            int *fd) {
    *fd = connect_locally(&url->path, deadline);
    if (*fd >= 0)
        return CLS_OK;
    if (errno == EAFNOSUPPORT)
        return fail(CLS_E_ADDRESS, "the daemon runs only on Linux, so unix:// leads nowhere here; "
                                   "set CLSERVE_URL to an ssh://, tls:// or tcp:// address");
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
    const char *why_unknown;
    if ((*fd = connect_to_host(url->host, url->port, deadline, &why_unknown)) >= 0)
        return CLS_OK;
    int problem = errno;
    if (why_unknown)
        return fail(CLS_E_ADDRESS, "cannot find the host \"%s\": %s; check the URL", url->host,
                    why_unknown);
    transport->no_daemon = problem == ECONNREFUSED;
    return fail(CLS_E_UNREACHABLE,
                "nothing answers on port %s of %s (%s); check the address against the daemon's "
                "`listen` option",
                url->port, url->host, strerror(problem));
}

/* Gives the transport one end of a new pair of sockets. */
static cls_status open_pair(struct transport *transport, int *other_end) {
    int ends[2];
    int problem = socket_pair(ends);
    if (problem)
        return fail(CLS_E_SYSTEM, "cannot create a socket: %s", strerror(problem));
    socket_stream_init(&transport->socket, ends[0], false);
    *other_end = ends[1];
    return CLS_OK;
}

cls_status transport_open(struct transport *transport, const struct settings *settings,
                          uint64_t deadline) {
    static const char *const names[] = {
        [URL_UNIX] = "unix", [URL_TCP] = "tcp", [URL_TLS] = "tls", [URL_SSH] = "ssh"};
    struct url url;
    int fd = -1, end = -1;
    *transport = (struct transport){.socket.stream.fd = -1,
                                    .stream = &transport->socket.stream,
                                    .network = -1,
                                    .patience = CONNECT_SECONDS * SECOND};
    if (url_parse(settings->options.url, &url, thread_error()))
        return CLS_E_ADDRESS;
    transport->name = names[url.scheme];
    transport->needs_token = url.scheme == URL_TCP || url.scheme == URL_TLS;
    transport->is_remote = url.scheme != URL_UNIX;
    if (url.scheme == URL_SSH)
        return open_pair(transport, &end) ? CLS_E_SYSTEM
                                          : ssh_open(transport, &url, settings, end, deadline);

    deadline = LESSER(deadline, clock_after(CONNECT_SECONDS));
    cls_status status =
        (url.scheme == URL_UNIX ? open_unix : open_tcp)(transport, &url, deadline, &fd);
    if (status)
        return status;
    socket_tune(fd);
    transport->distant = socket_is_distant(fd);
    if (url.scheme != URL_TLS)
        socket_stream_init(&transport->socket, fd, url.scheme == URL_UNIX);
    else if ((status = open_pair(transport, &end)))
        descriptor_close(fd);
    else
        status = tls_open(transport, &url, settings->options.token, fd, end, deadline);
    if (!status && transport->is_remote)
        transport->network = fd;
    return status;
}

void transport_move(struct transport *to, struct transport *from) {
    *to = *from;
    to->stream = &to->socket.stream;
    socket_stream_init(&from->socket, -1, false);
    from->network = -1;
    from->tunnel = NULL;
}

void transport_interrupt(struct transport *transport) {
    socket_shut(transport->socket.stream.fd, SOCKET_READ | SOCKET_WRITE);
}

void transport_close(struct transport *transport) {
    bool leads_to_thread = transport->is_remote && transport->network != transport->stream->fd;
    if (leads_to_thread)
        transport_interrupt(transport); /* a child of the program may hold the socket too */
    socket_stream_release(&transport->socket);
    tls_close(transport);
}

/* Under /tmp anyone could have made the socket, so it must be the user's own. */
static bool own_daemon_is_running(const char *text) {
    struct url url;
    struct error ignored;
    return !url_parse(text, &url, &ignored) && local_address_is_own_listener(&url.path);
}

char *transport_default_url(void) {
    const char *given = getenv("CLSERVE_URL");
    if (given && *given)
        return strdup(given);
    char own[PATH_MAX] = "unix://";
    local_address_of_own_daemon(own + strlen(own), sizeof own - strlen(own));
    return strdup(own_daemon_is_running(own) ? own : "unix://" SYSTEM_SOCKET);
}
