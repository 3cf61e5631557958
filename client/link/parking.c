/* Connections that wait for a session. */
#include "parking.h"

#include "common/base/list.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

/* An older one may have died unnoticed. This is by the calendar, which goes on while a laptop
 * sleeps. */
#define FRESH_SECONDS 30

struct parked {
    struct list node;
    struct transport transport;
    const void *owner;
    time_t since;
    char *url, *token;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list all, inherited;

static void before_fork(void) {
    pthread_mutex_lock(&lock);
}

static void after_fork(void) {
    pthread_mutex_unlock(&lock);
}

static void begin_child(void) {
    LIST_EACH (struct parked, parked, &all, node) {
        socket_stream_release(&parked->transport.socket);
        if (parked->transport.tunnel)
            descriptor_close(parked->transport.network);
        list_remove(&parked->node);
        list_append(&inherited, &parked->node);
    }
    pthread_mutex_unlock(&lock);
}

static void watch_forks(void) {
    pthread_atfork(before_fork, after_fork, begin_child);
}

static void destroy(struct parked *parked) {
    if (!parked)
        return;
    transport_close(&parked->transport);
    free(parked->url);
    free(parked->token);
    free(parked);
}

void parking_put(struct transport *transport, const struct settings *settings, const void *owner) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    struct parked *parked = malloc(sizeof *parked);
    if (!parked)
        return;
    *parked = (struct parked){.owner = owner,
                              .since = time(NULL),
                              .url = strdup(settings->options.url),
                              .token = strdup(settings->options.token)};
    transport_move(&parked->transport, transport);
    if (!parked->url || !parked->token) {
        destroy(parked);
        return;
    }
    pthread_mutex_lock(&lock);
    list_append(&all, &parked->node);
    pthread_mutex_unlock(&lock);
}

/* By its settings, or with those NULL by its owner. */
static struct parked *withdraw(const struct settings *settings, const void *owner) {
    struct parked *found = NULL;
    pthread_mutex_lock(&lock);
    LIST_EACH (struct parked, parked, &all, node)
        if (settings ? !strcmp(parked->url, settings->options.url) &&
                           !strcmp(parked->token, settings->options.token)
                     : parked->owner == owner)
            found = parked;
    if (found)
        list_remove(&found->node);
    pthread_mutex_unlock(&lock);
    return found;
}

bool parking_take(struct transport *transport, const struct settings *settings) {
    struct parked *parked = withdraw(settings, NULL);
    bool is_fresh = parked && difftime(time(NULL), parked->since) <= FRESH_SECONDS &&
                    !socket_wait(parked->transport.stream->fd, SOCKET_READ, 0);
    if (is_fresh) {
        transport_move(transport, &parked->transport);
        transport->is_reused = true;
    }
    destroy(parked);
    return is_fresh;
}

void parking_clear(const void *owner) {
    destroy(withdraw(NULL, owner));
}
