/* Binds the daemon's sockets and accepts connections. */
#include "listener.h"

#include "common/os/loopback.h"
#include "daemon/supervisor/config/certificate.h"
#include "daemon/supervisor/sessions/peer.h"
#include "gateway.h"
#include "protocol/transport/url.h"

#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define ACCEPTS_PER_TURN 64
#define ACCEPT_PAUSE_MS 100

struct listener {
    struct list node;
    struct supervisor *supervisor;
    uv_poll_t poll;
    uv_timer_t pause;
    int fd, open_handles;
    enum url_scheme scheme;
    char url[320];
    bool is_inherited;
    ino_t inode; /* of the socket file that this daemon made, or 0 */
};

static void on_readable(uv_poll_t *poll, int status, int events);

static void resume(uv_timer_t *timer) {
    struct listener *listener = timer->data;
    uv_poll_start(&listener->poll, UV_READABLE, on_readable);
}

static void pause_listening(struct listener *listener) {
    uv_poll_stop(&listener->poll);
    uv_timer_start(&listener->pause, resume, ACCEPT_PAUSE_MS, 0);
}

static void on_readable(uv_poll_t *poll, int status, int events) {
    struct listener *listener = poll->data;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        if (listener->scheme == URL_TLS && !gateway_has_room()) {
            pause_listening(listener);
            return;
        }
        int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);
        if (fd >= 0 && listener->scheme == URL_TLS) {
            gateway_accept(listener->supervisor, fd);
        } else if (fd >= 0) {
            peer_accept(listener->supervisor, fd, listener->scheme == URL_UNIX,
                        loopback_peer_port(fd));
        } else if (errno == EAGAIN) {
            return;
        } else if (errno != ECONNABORTED && errno != EINTR) {
            log_line(LEVEL_WARNING, "cannot accept on %s: %s", listener->url, strerror(errno));
            pause_listening(listener);
            return;
        }
    }
}

static void name_listener(struct listener *listener) {
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        struct sockaddr_storage room;
    } bound = {.room = {0}};
    socklen_t size = sizeof bound;
    getsockname(listener->fd, &bound.any, &size);
    char host[128] = "", port[8] = "";
    bool six = bound.any.sa_family == AF_INET6;
    if (listener->scheme == URL_UNIX)
        snprintf(listener->url, sizeof listener->url, "unix://%s", bound.local.sun_path);
    else if (!getnameinfo(&bound.any, size, host, sizeof host, port, sizeof port,
                          NI_NUMERICHOST | NI_NUMERICSERV))
        snprintf(listener->url, sizeof listener->url, six ? "%s://[%s]:%s" : "%s://%s:%s",
                 listener->scheme == URL_TLS ? "tls" : "tcp", host, port);
    log_line(LEVEL_INFO, "listening on %s", listener->url);
}

/* Takes over a bound socket. NULL sets errno. */
static struct listener *start_listening(struct supervisor *supervisor, int fd,
                                        enum url_scheme scheme) {
    struct listener *listener = listen(fd, SOMAXCONN) ? NULL : calloc(1, sizeof *listener);
    if (!listener || uv_poll_init(supervisor->loop, &listener->poll, fd)) {
        free(listener);
        return NULL;
    }
    uv_timer_init(supervisor->loop, &listener->pause);
    listener->poll.data = listener->pause.data = listener;
    listener->supervisor = supervisor;
    listener->fd = fd;
    listener->open_handles = 2;
    listener->scheme = scheme;
    name_listener(listener);
    supervisor->users.has_system_socket |= !strcmp(listener->url, "unix://" SYSTEM_SOCKET);
    list_append(&supervisor->listeners, &listener->node);
    uv_poll_start(&listener->poll, UV_READABLE, on_readable);
    return listener;
}

static cls_status give_up(int fd, struct error *error) {
    error_format(error, CLS_E_SYSTEM, 0, "%s", strerror(errno));
    if (fd >= 0)
        close(fd);
    return CLS_E_SYSTEM;
}

static cls_status remove_if_stale(const struct sockaddr_un *address, struct error *error) {
    struct stat file;
    if (lstat(address->sun_path, &file))
        return CLS_OK;
    if (!S_ISSOCK(file.st_mode))
        return error_set(error, CLS_E_SYSTEM, "a file that is no socket is in the way");
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool live = !connect(fd, (const struct sockaddr *)address, sizeof *address) || errno == EAGAIN;
    if (!live && (errno != ECONNREFUSED || unlink(address->sun_path)))
        return give_up(fd, error);
    close(fd);
    if (live)
        return error_set(error, CLS_E_BUSY, "another daemon is already listening there");
    log_line(LEVEL_INFO, "replacing the stale socket %s", address->sun_path);
    return CLS_OK;
}

static cls_status open_unix(struct supervisor *supervisor, const struct url *url,
                            struct error *error) {
    const char *path = url->path.sun_path;
    struct path folder = path_format("%.*s", (int)(strrchr(path, '/') - path), path);
    if (paths_make_dir(folder.text, 0755, error) || remove_if_stale(&url->path, error))
        return error->code;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct stat file;
    struct listener *listener;
    /* Anyone may connect, so that those who are refused learn why. */
    if (fd < 0 || bind(fd, (const struct sockaddr *)&url->path, sizeof url->path) ||
        chmod(path, 0666) || stat(path, &file) ||
        !(listener = start_listening(supervisor, fd, URL_UNIX)))
        return give_up(fd, error);
    listener->inode = file.st_ino;
    return CLS_OK;
}

static bool is_loopback(const struct sockaddr *address) {
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(
            &((const struct sockaddr_in6 *)(const void *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)(const void *)address)->sin_addr.s_addr) >> 24 == 127;
}

static cls_status check_exposure(const struct config *config, const struct sockaddr *address,
                                 enum url_scheme scheme, struct error *error) {
    if (scheme != URL_TCP || is_loopback(address) || config->allow_remote_tcp)
        return CLS_OK;
    return error_set(error, CLS_E_DENIED,
                     "plain tcp:// is not encrypted, so it binds beyond loopback only with "
                     "allow_remote_tcp = yes; use tls://");
}

static cls_status open_address(struct supervisor *supervisor, const struct addrinfo *address,
                               enum url_scheme scheme, struct error *error) {
    if (check_exposure(&supervisor->config, address->ai_addr, scheme, error))
        return error->code;
    bool six = address->ai_family == AF_INET6;
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0), on = 1;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) ||
        (six && setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on)) ||
        bind(fd, address->ai_addr, address->ai_addrlen) || !start_listening(supervisor, fd, scheme))
        return give_up(fd, error);
    return CLS_OK;
}

/* A name may have several addresses, of which the machine need not have all. */
static cls_status open_tcp(struct supervisor *supervisor, const struct url *url,
                           struct error *error) {
    struct addrinfo *found;
    int problem =
        getaddrinfo(url->host, url->port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (problem)
        return error_set(error, CLS_E_ADDRESS, "%s", gai_strerror(problem));
    bool any = false;
    for (const struct addrinfo *address = found; address; address = address->ai_next)
        any |= !open_address(supervisor, address, url->scheme, error);
    freeaddrinfo(found);
    return any ? CLS_OK : error->code;
}

cls_status listener_open(struct supervisor *supervisor, const char *text, struct error *error) {
    struct url url;
    if (url_parse(text, &url, error))
        return error->code;
    cls_status status;
    if (url.scheme == URL_SSH)
        status =
            error_set(error, CLS_E_UNSUPPORTED, "ssh:// clients come in through a unix:// socket");
    else if (url.scheme == URL_UNIX)
        status = open_unix(supervisor, &url, error);
    else
        status = open_tcp(supervisor, &url, error);
    return status ? error_prefix(error, "cannot listen on %s", text) : CLS_OK;
}

/* A network socket speaks TLS unless its unit has FileDescriptorName=tcp. */
static cls_status inherit(struct supervisor *supervisor, int fd, const char *name,
                          struct error *error) {
    struct sockaddr_storage bound;
    memset(&bound, 0, sizeof bound);
    if (sd_is_socket(fd, AF_UNSPEC, SOCK_STREAM, 1) <= 0 ||
        getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}))
        return error_set(error, CLS_E_INVALID, "it must be a ListenStream= with Accept=no");
    enum url_scheme scheme = URL_TLS;
    if (bound.ss_family == AF_UNIX)
        scheme = URL_UNIX;
    else if (!strcmp(name, "tcp"))
        scheme = URL_TCP;
    if (check_exposure(&supervisor->config, (struct sockaddr *)&bound, scheme, error))
        return error->code;
    struct listener *listener = start_listening(supervisor, fd, scheme);
    if (!listener)
        return give_up(fd, error);
    listener->is_inherited = true;
    return CLS_OK;
}

static cls_status inherit_all(struct supervisor *supervisor, struct error *error) {
    char **names = NULL;
    int count = sd_listen_fds_with_names(true, &names);
    cls_status status = CLS_OK;
    for (int i = 0; i < count; i++) {
        if (!status && inherit(supervisor, SD_LISTEN_FDS_START + i, names[i], error))
            status = error_prefix(error, "cannot listen on systemd's socket \"%s\"", names[i]);
        free(names[i]);
    }
    free(names);
    return status;
}

cls_status listeners_open(struct supervisor *supervisor, struct error *error) {
    const option_list *urls = &supervisor->config.listen;
    if (inherit_all(supervisor, error))
        return error->code;
    for (size_t i = 0; i < urls->count; i++)
        if (listener_open(supervisor, urls->items[i], error))
            return error->code;
    struct fingerprint fingerprint;
    if (listeners_use_tls(supervisor)) {
        if (certificate_prepare(&supervisor->config, &fingerprint, error))
            return error_prefix(error, "cannot serve tls://");
        log_line(LEVEL_INFO, "the certificate's key has the fingerprint %s", fingerprint.text);
    }
    if (!list_empty(&supervisor->listeners))
        return CLS_OK;
    char path[PATH_MAX] = SYSTEM_SOCKET;
    if (!paths_are_system())
        local_address_of_own_daemon(path, sizeof path);
    return listener_open(supervisor, path_format("unix://%s", path).text, error);
}

bool listeners_use_tls(const struct supervisor *supervisor) {
    LIST_EACH (struct listener, listener, &supervisor->listeners, node)
        if (listener->scheme == URL_TLS)
            return true;
    return false;
}

const char *listeners_first_url(const struct supervisor *supervisor) {
    return LIST_FIRST_OF(&supervisor->listeners, struct listener, node)->url;
}

static void on_closed(uv_handle_t *handle) {
    struct listener *listener = handle->data;
    if (!--listener->open_handles)
        free(listener);
}

void listeners_close(struct supervisor *supervisor, bool all) {
    LIST_EACH (struct listener, listener, &supervisor->listeners, node) {
        if (!all && !listener->is_inherited)
            continue;
        const char *path = listener->url + strlen("unix://");
        struct stat file;
        if (listener->inode && !lstat(path, &file) && file.st_ino == listener->inode)
            unlink(path);
        list_remove(&listener->node);
        uv_close((uv_handle_t *)&listener->poll, on_closed);
        uv_close((uv_handle_t *)&listener->pause, on_closed);
        close(listener->fd);
    }
}
