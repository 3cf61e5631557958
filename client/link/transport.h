/* A byte stream to a daemon, for any kind of URL. */
#pragma once

#include "base.h"
#include "common/os/process.h"
#include "common/os/socket.h"
#include "protocol/transport/url.h"

struct transport {
    struct socket_stream socket;
    struct stream *stream; /* the socket's own, or a layer over it */
    const char *name;      /* "unix", "tcp", ... */
    bool needs_token;
    bool no_daemon;    /* it could not be opened, because the machine answered that none runs */
    uint64_t patience; /* nanoseconds to allow for the daemon's first answer */
    bool distant;      /* tcp:// or tls:// with a long round trip */
    int network;       /* if so, the TCP socket, borrowed */
    /* For tls:// and ssh://, `socket` leads to one of these. */
    struct tunnel *tunnel;
    pthread_t tunnel_thread;
    process_id ssh;
};

/* Close it whether or not this succeeds. `token` may be "". */
cls_status transport_open(struct transport *transport, const char *url, const char *token,
                          uint64_t deadline);
/* Ends the stream, and wakes any thread that polls it. Safe from any thread. */
void transport_interrupt(struct transport *transport);
void transport_close(struct transport *transport);

/* The TLS and ssh transports. `end` is the other end of transport->socket. They take over the
 * descriptors, even if they fail. */
cls_status tls_open(struct transport *transport, const struct url *url, const char *token,
                    int network, int end, uint64_t deadline);
void tls_close(struct transport *transport);
cls_status ssh_open(struct transport *transport, const struct url *url, int end, uint64_t deadline);
void ssh_close(struct transport *transport);

/* The URL to use when the caller names none. The caller frees it. NULL: out of memory. */
char *transport_default_url(void);
