/* Connects a ring to one daemon after another. */
#include "rejoin.h"

#include "common/os/clock.h"
#include "common/os/descriptor.h"
#include "protocol/transport/ring.h"
#include "redial.h"

#include <stdlib.h>

/* A quarter of the descriptors that a process usually may have. */
#define MAX_HELD 256
#define PASSING_SECONDS 10

static atomic_size_t held_by_process;

struct rejoin {
    struct redial redial;
    pthread_t keeper;
    pthread_mutex_t lock; /* for all below, and for writing descriptors to the socket */
    pthread_cond_t changed;
    struct transport *transport; /* not to be touched once it `has_ended` */
    struct buffer held;          /* descriptors, the ring's first */
    struct error verdict;
    bool is_dialling, has_ended, is_abandoned;
};

static int *held_in(const struct rejoin *rejoin, size_t *count) {
    *count = rejoin->held.size / sizeof(int);
    return (int *)(void *)rejoin->held.data;
}

static void hold(struct rejoin *rejoin, int fd) {
    buffer_append(&rejoin->held, &fd, sizeof fd);
    if (rejoin->held.failed)
        descriptor_close(fd);
    else
        held_by_process++;
}

bool rejoin_has_room(void) {
    return held_by_process < MAX_HELD;
}

/* If this fails, the socket has ended, and the next one gets it. */
void rejoin_share(struct rejoin *rejoin, int fd) {
    pthread_mutex_lock(&rejoin->lock);
    ring_pass_descriptor(&rejoin->transport->socket, fd, NEVER);
    hold(rejoin, fd);
    pthread_mutex_unlock(&rejoin->lock);
}

void rejoin_unshare(struct rejoin *rejoin, int fd) {
    size_t count;
    pthread_mutex_lock(&rejoin->lock);
    int *fds = held_in(rejoin, &count);
    for (size_t i = 1; i < count; i++) {
        if (fds[i] == fd) {
            fds[i] = fds[count - 1];
            rejoin->held.size -= sizeof fd;
            held_by_process--;
            descriptor_close(fd);
            break;
        }
    }
    pthread_mutex_unlock(&rejoin->lock);
}

/* With the lock held. If the new socket fails meanwhile, the keeper soon sees that it has ended. */
static cls_status adopt(struct rejoin *rejoin, struct socket_stream *socket) {
    size_t count;
    const int *fds = held_in(rejoin, &count);
    for (size_t i = 0; i <= count; i++)
        if (!ring_pass_descriptor(socket, i < count ? fds[i] : -1, clock_after(PASSING_SECONDS)))
            socket_shut(socket->stream.fd, SOCKET_READ | SOCKET_WRITE);
    if (descriptor_replace(rejoin->transport->socket.stream.fd, socket->stream.fd))
        return CLS_OK;
    return fail(CLS_E_SYSTEM, "cannot take up the connection to the restarted daemon");
}

/* Called and returns with the lock held. */
static void reconnect(struct rejoin *rejoin) {
    struct channel channel;
    rejoin->is_dialling = true;
    pthread_mutex_unlock(&rejoin->lock);
    cls_status status = redial_run(&rejoin->redial, NULL, 0, &channel);
    pthread_mutex_lock(&rejoin->lock);
    rejoin->is_dialling = false;
    if (!rejoin->has_ended && (status || adopt(rejoin, &channel.transport.socket))) {
        rejoin->verdict = *thread_error();
        rejoin->verdict.full = NULL;
        rejoin->has_ended = true;
    }
    pthread_cond_broadcast(&rejoin->changed);
    if (!status)
        channel_close(&channel);
}

static void close_held(struct rejoin *rejoin) {
    size_t count;
    const int *fds = held_in(rejoin, &count);
    held_by_process -= count;
    while (count)
        descriptor_close(fds[--count]);
    buffer_release(&rejoin->held);
}

static void release(struct rejoin *rejoin) {
    close_held(rejoin);
    redial_release(&rejoin->redial);
    free(rejoin);
}

static void *keep_connected(void *argument) {
    struct rejoin *rejoin = argument;
    pthread_mutex_lock(&rejoin->lock);
    while (!rejoin->has_ended) {
        int fd = rejoin->transport->socket.stream.fd;
        pthread_mutex_unlock(&rejoin->lock);
        bool has_socket_ended = socket_wait(fd, SOCKET_END, NEVER) > 0;
        pthread_mutex_lock(&rejoin->lock);
        if (has_socket_ended && !rejoin->has_ended)
            reconnect(rejoin);
    }
    bool is_abandoned = rejoin->is_abandoned;
    pthread_mutex_unlock(&rejoin->lock);
    if (is_abandoned)
        release(rejoin);
    return NULL;
}

cls_status rejoin_create(struct channel *channel, int ring, const struct settings *settings,
                         const char *name, struct rejoin **out) {
    struct rejoin *rejoin = calloc(1, sizeof *rejoin);
    if (!rejoin) {
        descriptor_close(ring);
        return fail_no_memory();
    }
    pthread_mutex_init(&rejoin->lock, NULL);
    condition_init(&rejoin->changed);
    rejoin->transport = &channel->transport;
    hold(rejoin, ring);
    cls_status status =
        redial_init(&rejoin->redial, settings, name, &channel->welcome->message.as.welcome, true);
    if (!status && rejoin->held.failed)
        status = fail_no_memory();
    if (status || (status = thread_start(&rejoin->keeper, keep_connected, rejoin)))
        release(rejoin);
    else
        *out = rejoin;
    return status;
}

bool rejoin_outwait(struct rejoin *rejoin, uint64_t deadline) {
    pthread_mutex_lock(&rejoin->lock);
    if (!rejoin->has_ended && socket_wait(rejoin->transport->socket.stream.fd, SOCKET_END, 0) > 0)
        condition_wait(&rejoin->changed, &rejoin->lock,
                       LESSER(deadline, clock_now() + OUTAGE_TICK));
    bool has_ended = rejoin->has_ended;
    pthread_mutex_unlock(&rejoin->lock);
    return has_ended;
}

bool rejoin_is_down(struct rejoin *rejoin) {
    pthread_mutex_lock(&rejoin->lock);
    bool is_down = rejoin->is_dialling;
    pthread_mutex_unlock(&rejoin->lock);
    return is_down;
}

bool rejoin_is_saved(struct rejoin *rejoin) {
    return rejoin->redial.is_saved;
}

void rejoin_explain(struct rejoin *rejoin, struct error *error) {
    pthread_mutex_lock(&rejoin->lock);
    if (rejoin->verdict.code)
        *error = rejoin->verdict;
    pthread_mutex_unlock(&rejoin->lock);
}

void rejoin_interrupt(struct rejoin *rejoin) {
    redial_cancel(&rejoin->redial);
    pthread_mutex_lock(&rejoin->lock);
    rejoin->has_ended = true;
    transport_interrupt(rejoin->transport);
    pthread_cond_broadcast(&rejoin->changed);
    pthread_mutex_unlock(&rejoin->lock);
}

/* A keeper that is connecting can take seconds to notice, so it is left to clean up by itself. */
void rejoin_destroy(struct rejoin *rejoin) {
    if (!rejoin)
        return;
    rejoin_interrupt(rejoin);
    pthread_t keeper = rejoin->keeper;
    pthread_mutex_lock(&rejoin->lock);
    close_held(rejoin);
    bool is_abandoned = rejoin->is_abandoned = rejoin->is_dialling;
    pthread_mutex_unlock(&rejoin->lock);
    if (is_abandoned) {
        pthread_detach(keeper);
    } else {
        pthread_join(keeper, NULL);
        release(rejoin);
    }
}
