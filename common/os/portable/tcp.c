/* Makes TCP connections and judges them, on the table of descriptors. */
#include "common/os/clock.h"
#include "descriptor.h"

#include <errno.h>

int network_connect(const struct sockaddr *address, socklen_t size, uint64_t deadline) {
    struct native_watch watch = {native_open(address->sa_family, SOCK_STREAM), SOCKET_WRITE};
    if (watch.socket == NO_SOCKET)
        return -1;
    int problem = native_connect(watch.socket, address, size);
    while (problem == EINPROGRESS) {
        native_wait(&watch, 1, deadline);
        if (watch.is_ready)
            problem = native_outcome(watch.socket);
        else if (clock_now() >= deadline)
            problem = ETIMEDOUT;
    }
    if (!problem)
        return descriptor_adopt(watch.socket);
    native_close(watch.socket);
    errno = problem;
    return -1;
}

static void set_option(int fd, int level, int name, int value) {
    setsockopt(network_socket_of(fd), level, name, (const void *)&value, sizeof value);
}

void socket_tune(int fd) {
    static const int options[][3] = {{IPPROTO_TCP, TCP_NODELAY, 1},
                                     {SOL_SOCKET, SO_KEEPALIVE, 1},
                                     {IPPROTO_TCP, TCP_KEEPIDLE, SILENCE_SECONDS / 4},
                                     {IPPROTO_TCP, TCP_KEEPINTVL, SILENCE_SECONDS / 4},
                                     {IPPROTO_TCP, TCP_KEEPCNT, 3}};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        set_option(fd, options[i][0], options[i][1], options[i][2]);
}

bool socket_is_distant(int fd) {
    struct tcp_facts facts;
    return native_describe(network_socket_of(fd), &facts) && facts.round_trip >= MILLISECOND;
}

/* Outside Linux, to turn it off need not send what has gathered, which could then wait for a
 * delayed acknowledgement. */
void socket_gather(int fd, bool on) {}

/* These systems do not say when the peer was last heard, so the silence counts from the first call
 * that finds it. */
bool socket_is_silent(int fd, unsigned seconds) {
    struct tcp_facts facts;
    uint64_t now = clock_now();
    bool is_silent = false;
    pthread_mutex_lock(&descriptor_lock);
    struct descriptor *entry = descriptor_find(fd);
    if (entry && native_describe(entry->socket, &facts)) {
        if (!facts.awaits_peer || facts.progress != entry->progress || !entry->heard_at)
            entry->heard_at = now;
        entry->progress = facts.progress;
        is_silent = now > entry->heard_at + seconds * SECOND;
        entry->was_silent |= is_silent;
    }
    pthread_mutex_unlock(&descriptor_lock);
    return is_silent;
}

static bool is_loss(int problem) {
    return problem == ETIMEDOUT || problem == EHOSTUNREACH || problem == ENETUNREACH ||
           problem == ENETDOWN || problem == EADDRNOTAVAIL || problem == ECONNABORTED;
}

bool socket_was_lost(int fd) {
    if (network_socket_of(fd) == NO_SOCKET)
        return socket_wait(fd, 0, 0) > 0;
    pthread_mutex_lock(&descriptor_lock);
    const struct descriptor *entry = descriptor_find(fd);
    bool was_lost = entry->was_silent || (is_loss(entry->problem) && !entry->has_ended);
    pthread_mutex_unlock(&descriptor_lock);
    return was_lost;
}

void socket_abandon(int fd) {
    struct linger at_once = {.l_onoff = 1};
    setsockopt(network_socket_of(fd), SOL_SOCKET, SO_LINGER, (const void *)&at_once,
               sizeof at_once);
}
