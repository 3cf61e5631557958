/* What the portable sockets need of the system's own. A call that fails sets errno. */
#pragma once

#include "common/os/network.h"
#include "common/os/socket.h"

#define MAX_NATIVE_WATCHES 32

/* One that does not block, raises no signal and is not inherited; or NO_SOCKET. */
system_socket native_open(int family, int type);
/* Begins to connect. Returns 0, EINPROGRESS or another errno value. */
int native_connect(system_socket socket, const struct sockaddr *address, socklen_t size);
/* How that ended, once the socket is ready for writing: 0 or an errno value. */
int native_outcome(system_socket socket);
ssize_t native_receive(system_socket socket, void *bytes, size_t size, int flags);
ssize_t native_send(system_socket socket, const struct iovec *parts, int count);
void native_close(system_socket socket);

/* `events` has SOCKET_READ, SOCKET_WRITE or both. A socket that has failed is ready. */
struct native_watch {
    system_socket socket;
    unsigned events;
    bool is_ready;
};

void native_wait(struct native_watch *watches, size_t count, uint64_t deadline);

struct tcp_facts {
    uint64_t round_trip;
    uint64_t progress; /* changes only while the peer is in reach */
    bool awaits_peer;  /* the peer has room for bytes that it has not acknowledged */
    bool has_ended;    /* the peer has closed or reset it */
};

/* False if it is not TCP, or the system does not say. */
bool native_describe(system_socket socket, struct tcp_facts *facts);
