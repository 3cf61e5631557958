/* The worker's threads. */
#include "common/os/clock.h"
#include "session.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

cls_status loop_init(struct loop *loop, uint64_t spin, struct error *error) {
    pthread_mutex_init(&loop->lock, NULL);
    loop->spin = spin;
    loop->epoll = epoll_create1(EPOLL_CLOEXEC);
    loop->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    /* Edge-triggered: each write wakes one sleeper, and the count never needs reading. */
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.u32 = SOURCE_WAKE};
    if (epoll_ctl(loop->epoll, EPOLL_CTL_ADD, loop->wake, &event))
        return error_set(error, CLS_E_SYSTEM, "cannot set up polling: %s", strerror(errno));
    return CLS_OK;
}

void loop_wake(struct loop *loop) {
    loop->stirred = true;
    eventfd_write(loop->wake, 1);
}

static void take_lock(struct loop *loop) {
    if (!pthread_mutex_trylock(&loop->lock))
        return;
    loop->returning++;
    /* The lock is released within microseconds, whereas a futex wake-up takes tens of them. */
    for (uint64_t start = clock_now(); pthread_mutex_trylock(&loop->lock); sched_yield()) {
        if (clock_now() - start > loop->spin / 10) {
            pthread_mutex_lock(&loop->lock);
            break;
        }
    }
    loop->returning--;
}

/* Mutexes are not fair, so a busy thread lets the others in between its steps. */
static void give_way(struct loop *loop) {
    if (!atomic_load_explicit(&loop->returning, memory_order_relaxed))
        return;
    pthread_mutex_unlock(&loop->lock);
    while (loop->returning)
        sched_yield();
    pthread_mutex_lock(&loop->lock);
}

/* Waits, without the lock, until something may have changed. False once the time to spin is up. */
static bool spin(struct session *session, uint64_t since) {
    struct loop *loop = &session->loop;
    uint64_t spent = clock_now() - since;
    if (spent >= loop->spin || session->hooks.is_paused(session))
        return false;
    struct ring_stream *ring = session->hooks.quiet_ring(session);
    atomic_store_explicit(&loop->stirred, false, memory_order_relaxed);
    pthread_mutex_unlock(&loop->lock);
    do
        clock_relax(spent, loop->spin);
    while (ring && !ring_readable(ring) && !loop->stirred &&
           (spent = clock_now() - since) < loop->spin);
    take_lock(loop);
    return true;
}

static void attend(struct session *session) {
    for (uint64_t idle_since = 0;;) {
        give_way(&session->loop);
        bool worked = session->hooks.receive(session);
        worked |= queues_run_next(session);
        print_forward(session, false);
        worked |= session->hooks.flush(session);
        worked |= session->hooks.proceed(session);
        if (worked) {
            idle_since = 0;
            continue;
        }
        if (session->loop.attending > 1)
            return;
        if (!idle_since)
            idle_since = clock_now();
        if (!spin(session, idle_since) && !queues_drain(session) &&
            !session->hooks.shed_memory(session))
            return;
    }
}

static void start_attending(struct session *session) {
    if (!session->loop.attending++)
        session->hooks.disarm(session);
}

/* Returns how long the connection can be left alone, as for poll(2). */
static int stop_attending(struct session *session) {
    return --session->loop.attending ? -1 : session->hooks.arm(session);
}

/* Starts as a sleeper that the caller has counted. */
static _Noreturn void serve(struct session *session, int timeout) {
    struct loop *loop = &session->loop;
    for (;;) {
        struct epoll_event event;
        int count = epoll_wait(loop->epoll, &event, 1, timeout);
        take_lock(loop);
        loop->sleeping--;
        if (count == 1 && event.data.u32 == SOURCE_CLIENT)
            session->hooks.woken(session, event.events);
        start_attending(session);
        if (count == 1 && event.data.u32 == SOURCE_SUPERVISOR)
            session->hooks.hear_supervisor(session);
        attend(session);
        timeout = stop_attending(session);
        loop->sleeping++;
        pthread_mutex_unlock(&loop->lock);
    }
}

static void *thread_main(void *session) {
    serve(session, -1);
}

static void add_sleeper(struct session *session) {
    pthread_t thread;
    int problem = pthread_create(&thread, NULL, thread_main, session);
    if (problem) {
        struct error error;
        error_format(&error, CLS_E_SYSTEM, 0, "the worker cannot start a thread: %s",
                     strerror(problem));
        session_end(session, &error);
    }
    session->loop.sleeping++;
}

_Noreturn void loop_run(struct session *session) {
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.u32 = SOURCE_SUPERVISOR};
    epoll_ctl(session->loop.epoll, EPOLL_CTL_ADD, session->supervisor->stream->fd, &event);
    pthread_mutex_lock(&session->loop.lock);
    session->hooks.hear_supervisor(session); /* whatever the link has read ahead */
    /* A second thread, so that one hears the supervisor while the other spins. */
    if (!session->backend->needs_lock)
        add_sleeper(session);
    session->loop.sleeping++;
    pthread_mutex_unlock(&session->loop.lock);
    serve(session, 0);
}

static bool keeps_lock(const struct session *session) {
    return session->backend->needs_lock && session->backend->needs_lock();
}

void loop_leave(struct session *session) {
    struct loop *loop = &session->loop;
    session->hooks.flush(session);
    if (keeps_lock(session))
        return;
    bool needed = stop_attending(session) >= 0 || queues_have_ready(session);
    if (!loop->attending && !loop->sleeping)
        add_sleeper(session);
    needed &= !loop->attending;
    loop->blocked++;
    pthread_mutex_unlock(&loop->lock);
    if (needed)
        loop_wake(loop);
}

void loop_return(struct session *session) {
    if (keeps_lock(session))
        return;
    take_lock(&session->loop);
    session->loop.blocked--;
    start_attending(session);
}
