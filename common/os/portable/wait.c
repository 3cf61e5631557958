/* Waits for descriptors. A thread sleeps on a condition if it waits only for pairs. Otherwise it
 * sleeps in the system, where a datagram to its bell wakes it. */
#include "wait.h"

#include "common/os/clock.h"
#include "common/os/thread.h"
#include "descriptor.h"

#include <errno.h>

#define MAX_IDLE_BELLS 16
/* The system cannot wait for a socket's end alone, so such a socket is looked at this often. */
#define LOOK_TICK (100 * MILLISECOND)

struct waiter {
    struct list node;
    struct socket_watch *watches;
    size_t count;
    pthread_cond_t woken;
    system_socket bell;
    bool is_woken;
};

static struct list waiters;
static system_socket idle_bells[MAX_IDLE_BELLS];
static size_t idle_bell_count;

/* It is connected to itself, so nobody else can ring it. */
static system_socket take_bell(void) {
    if (idle_bell_count)
        return idle_bells[--idle_bell_count];
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *address = (struct sockaddr *)&own;
    socklen_t size = sizeof own;
    system_socket bell = native_open(AF_INET, SOCK_DGRAM);
    if (bell == NO_SOCKET || (!bind(bell, address, size) && !getsockname(bell, address, &size) &&
                              !native_connect(bell, address, size)))
        return bell;
    native_close(bell);
    return NO_SOCKET;
}

static void put_bell_back(system_socket bell) {
    if (bell != NO_SOCKET && idle_bell_count < MAX_IDLE_BELLS)
        idle_bells[idle_bell_count++] = bell;
    else if (bell != NO_SOCKET)
        native_close(bell);
}

void waiters_close_bells(void) {
    while (idle_bell_count)
        native_close(idle_bells[--idle_bell_count]);
}

/* What the table alone says of it. */
static struct socket_watch judge(struct socket_watch watch) {
    const struct descriptor *entry = descriptor_find(watch.fd);
    if (!entry)
        return (struct socket_watch){watch.fd, watch.events, watch.fd >= 0, watch.fd >= 0};
    bool has_ended = entry->is_read_shut || entry->has_ended;
    bool has_room = entry->peer && descriptor_unread(entry->peer) <= PAIR_BYTES / 2;
    unsigned events = (has_ended ? SOCKET_READ | SOCKET_END : 0) |
                      (descriptor_unread(entry) ? SOCKET_READ : 0) |
                      (has_room || entry->is_write_shut ? SOCKET_WRITE : 0);
    watch.has_hung_up = entry->problem || (has_ended && entry->is_write_shut);
    watch.is_ready = watch.has_hung_up || events & watch.events;
    return watch;
}

static bool has_ready(const struct waiter *waiter) {
    for (size_t i = 0; i < waiter->count; i++)
        if (judge(waiter->watches[i]).is_ready)
            return true;
    return false;
}

void waiters_wake(void) {
    LIST_EACH (struct waiter, waiter, &waiters, node) {
        if (waiter->is_woken || !has_ready(waiter))
            continue;
        waiter->is_woken = true;
        if (waiter->bell == NO_SOCKET)
            pthread_cond_signal(&waiter->woken);
        else
            native_send(waiter->bell, &(struct iovec){"", 1}, 1);
    }
}

static struct descriptor *system_entry(const struct socket_watch *watch) {
    struct descriptor *entry = descriptor_find(watch->fd);
    return entry && entry->socket != NO_SOCKET ? entry : NULL;
}

static void look_for_end(struct descriptor *entry) {
    char byte;
    struct tcp_facts facts;
    ssize_t got = native_receive(entry->socket, &byte, 1, MSG_PEEK);
    descriptor_note(entry, got, errno);
    if (got > 0 && native_describe(entry->socket, &facts))
        entry->has_ended |= facts.has_ended;
}

/* `natives` has room for a bell after its `count`. */
static void sleep_in_system(struct waiter *waiter, struct native_watch *natives, size_t count,
                            uint64_t deadline) {
    uint64_t now = clock_now();
    system_socket bell = waiter->bell = deadline > now ? take_bell() : NO_SOCKET;
    natives[count] = (struct native_watch){bell, SOCKET_READ};
    pthread_mutex_unlock(&descriptor_lock);
    if (bell == NO_SOCKET)
        native_wait(natives, count, LESSER(deadline, now + MILLISECOND));
    else
        native_wait(natives, count + 1, deadline);
    for (char ring; natives[count].is_ready && native_receive(bell, &ring, 1, 0) > 0;)
        continue;
    pthread_mutex_lock(&descriptor_lock);
    put_bell_back(bell);
    waiter->bell = NO_SOCKET;
}

/* Sleeps once, and fills in the watches. Returns how many are ready. */
static int wait_once(struct waiter *waiter, uint64_t deadline) {
    struct native_watch natives[MAX_NATIVE_WATCHES];
    struct socket_watch *watches = waiter->watches, *owners[MAX_NATIVE_WATCHES];
    size_t native_count = 0;
    for (size_t i = 0; i < waiter->count; i++) {
        const struct descriptor *entry = system_entry(&watches[i]);
        unsigned events = watches[i].events & (SOCKET_READ | SOCKET_WRITE);
        if (entry && !(events & SOCKET_READ))
            deadline = LESSER(deadline, clock_now() + LOOK_TICK);
        if (entry && events && native_count < MAX_NATIVE_WATCHES - 1) {
            owners[native_count] = &watches[i];
            natives[native_count++] = (struct native_watch){entry->socket, events};
        }
    }
    if ((waiter->is_woken = has_ready(waiter)))
        deadline = 0;
    if (native_count)
        sleep_in_system(waiter, natives, native_count, deadline);
    else if (clock_now() < deadline)
        condition_wait(&waiter->woken, &descriptor_lock, deadline);

    bool looks = !waiter->is_woken && clock_now() >= deadline;
    for (size_t i = 0; i < waiter->count; i++) {
        struct descriptor *entry = system_entry(&watches[i]);
        if (looks && entry && !(watches[i].events & SOCKET_READ))
            look_for_end(entry);
        watches[i] = judge(watches[i]);
    }
    for (size_t i = 0; i < native_count; i++)
        owners[i]->is_ready |= natives[i].is_ready;
    int ready = 0;
    for (size_t i = 0; i < waiter->count; i++)
        ready += watches[i].is_ready;
    return ready;
}

int socket_wait_for_any(struct socket_watch *watches, size_t count, uint64_t deadline) {
    struct waiter waiter = {.watches = watches, .count = count, .bell = NO_SOCKET};
    int ready;
    condition_init(&waiter.woken);
    pthread_mutex_lock(&descriptor_lock);
    list_append(&waiters, &waiter.node);
    do
        ready = wait_once(&waiter, deadline);
    while (!ready && clock_now() < deadline);
    list_remove(&waiter.node);
    pthread_mutex_unlock(&descriptor_lock);
    pthread_cond_destroy(&waiter.woken);
    return ready;
}

int socket_wait(int fd, unsigned events, uint64_t deadline) {
    return socket_wait_for_any(&(struct socket_watch){fd, events}, 1, deadline);
}

static void before_fork(void) {
    pthread_mutex_lock(&descriptor_lock);
}

static void after_fork(void) {
    pthread_mutex_unlock(&descriptor_lock);
}

static void begin_child(void) {
    waiters = (struct list){0};
    waiters_close_bells();
    pthread_mutex_unlock(&descriptor_lock);
}

/* The library's other handlers close descriptors, so these must be the first to be registered. */
__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, after_fork, begin_child);
}
