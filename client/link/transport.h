/* A byte stream to a daemon, for any kind of URL. */
#pragma once

#include "common/os/socket.h"
#include "protocol/transport/url.h"
#include "settings.h"

struct transport {
    struct socket_stream socket;
    struct stream *stream; /* the socket's */
    const char *name;      /* "unix", "tcp", ... */
    bool needs_token, is_remote;
    bool no_daemon;    /* it could not be opened, because the machine answered that none runs */
    bool needs_user;   /* it could not be opened without the user, as for a password */
    bool is_reused;    /* its connection or login was made for an earlier one */
    uint64_t patience; /* nanoseconds to allow for the daemon's first answer */
    bool distant;      /* tcp:// or tls:// with a long round trip */
    int network;       /* for tcp:// and tls://, the TCP socket, borrowed; else -1 */
    /* For tls://, `socket` leads to this. */
    struct tunnel *tunnel;
    pthread_t tunnel_thread;
};

/* Close it whether or not this succeeds. */
cls_status transport_open(struct transport *transport, const struct settings *settings,
                          uint64_t deadline);
/* `from` keeps its description, and has nothing left to close. */
void transport_move(struct transport *to, struct transport *from);
/* Ends the stream, and wakes any thread that polls it. Safe from any thread. */
void transport_interrupt(struct transport *transport);
void transport_close(struct transport *transport);

/* The TLS and ssh transports. `end` is the other end of transport->socket. They take over the
 * descriptors, even if they fail. */
cls_status tls_open(struct transport *transport, const struct url *url, const char *token,
                    int network, int end, uint64_t deadline);
void tls_close(struct transport *transport);
cls_status ssh_open(struct transport *transport, const struct url *url,
                    const struct settings *settings, int end, uint64_t deadline);

/* The URL to use when the caller names none. The caller frees it. NULL: out of memory. */
char *transport_default_url(void);
