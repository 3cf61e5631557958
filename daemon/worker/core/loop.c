/* The worker's threads. */
#include "common/os/clock.h"
#include "common/os/spin.h"
#include "common/os/thread.h"
#include "overlap.h"
#include "session.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

/* On a crowded host, the time between two looks at the driver's progress. */
#define SHORTEST_NAP (20 * MICROSECOND)
#define LONGEST_NAP MILLISECOND
#define PATIENT_RUN 8

cls_status loop_init(struct loop *loop, uint64_t spin, bool shares_cores, struct error *error) {
    pthread_mutex_init(&loop->lock, NULL);
    loop->spin = spin;
    loop->shares_cores = shares_cores;
    if (!shares_cores)
        spin_heed_load();
    loop->epoll = epoll_create1(EPOLL_CLOEXEC);
    loop->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    loop->alarm = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    /* Edge-triggered: each write wakes one sleeper, and the count never needs reading. */
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.u32 = SOURCE_WAKE};
    struct epoll_event alarm = {.events = EPOLLIN | EPOLLET, .data.u32 = SOURCE_ALARM};
    if (epoll_ctl(loop->epoll, EPOLL_CTL_ADD, loop->wake, &event) ||
        epoll_ctl(loop->epoll, EPOLL_CTL_ADD, loop->alarm, &alarm))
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
    for (uint64_t start = clock_now(); pthread_mutex_trylock(&loop->lock); spin_yield()) {
        if (clock_now() - start > loop->spin / 10 || !spin_is_welcome(start)) {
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

/* Waits, without the lock, until something may have changed. */
static void spin(struct session *session) {
    struct loop *loop = &session->loop;
    struct ring_stream *ring =
        overlap_is_polling(session) ? NULL : session->hooks.quiet_ring(session);
    uint64_t since = loop->idle_since, now = clock_now();
    atomic_store_explicit(&loop->stirred, false, memory_order_relaxed);
    pthread_mutex_unlock(&loop->lock);
    do
        spin_relax(now - since, loop->spin);
    while (ring && !ring_readable(ring) && !loop->stirred &&
           (now = clock_now()) - since < loop->spin && spin_is_welcome(now));
    take_lock(loop);
}

static void set_alarm(struct loop *loop, uint64_t time) {
    timerfd_settime(loop->alarm, TFD_TIMER_ABSTIME,
                    &(struct itimerspec){.it_value = clock_timespec(time)}, NULL);
}

/* For a thread that has found nothing to do. False: it should sleep. For the time `spin`, more
 * requests are expected, so queues are not drained and memory is kept, whether or not it spins. */
static bool idle(struct session *session) {
    struct loop *loop = &session->loop;
    uint64_t now = clock_now();
    if (!loop->idle_since)
        loop->idle_since = now;
    uint64_t spent = now - loop->idle_since;
    bool expects_more = spent < loop->spin && !session->hooks.is_paused(session);
    uint64_t next_shed = NEVER;
    if (!expects_more &&
        (queues_drain(session) || session->hooks.shed_memory(session, now, &next_shed)))
        return true;
    bool polls = overlap_is_polling(session);
    if (!expects_more && !polls) {
        if (next_shed != NEVER)
            set_alarm(loop, next_shed);
        return false;
    }
    if (spin_is_welcome(now)) {
        thread_unbind();
        spin(session);
        return true;
    }
    uint64_t nap = LESSER(GREATER(spent / 4, SHORTEST_NAP), LONGEST_NAP);
    set_alarm(loop, polls ? now + nap : loop->idle_since + loop->spin);
    return false;
}

/* A CPU's driver wakes this thread while it holds its locks. If the thread then takes the core,
 * each launch costs a dozen switches in place of three. But a patient thread is slow to answer on a
 * busy host, so it is that only in a run of requests that it has not slept between. */
static void attend(struct session *session) {
    struct loop *loop = &session->loop;
    size_t run = 0;
    for (;;) {
        give_way(&session->loop);
        bool worked = session->hooks.receive(session);
        overlap_poll(session);
        worked |= queues_run_next(session);
        print_forward(session, false);
        worked |= session->hooks.flush(session);
        worked |= session->hooks.proceed(session);
        if (worked && loop->idle_since && loop->shares_cores && ++run == PATIENT_RUN)
            thread_set_manner(THREAD_PATIENT);
        if (worked)
            loop->idle_since = 0;
        else if (loop->attending > 1 || !idle(session))
            break;
    }
    if (run >= PATIENT_RUN)
        thread_set_manner(THREAD_PROMPT);
}

static void start_attending(struct session *session) {
    if (!session->loop.attending++)
        session->hooks.disarm(session);
}

/* Returns how long the connection can be left alone, as for poll(2). */
static int stop_attending(struct session *session) {
    return --session->loop.attending ? -1 : session->hooks.arm(session);
}

/* Without a free core, the thread would wake on that of some thread of the program, and the others
 * would soon wait for that one. The caller's own core is where a driver would run. */
static int core_to_wake_on(struct session *session) {
    bool follows = spin_was_unwelcome() && !session->loop.shares_cores && session->hints;
    return follows ? ring_hinted_core(session->hints) : -1;
}

/* Starts as a sleeper that the caller has counted. */
static _Noreturn void serve(struct session *session, int timeout) {
    struct loop *loop = &session->loop;
    thread_set_manner(THREAD_PROMPT);
    for (;;) {
        struct epoll_event event;
        int count = epoll_wait(loop->epoll, &event, 1, timeout);
        take_lock(loop);
        loop->sleeping--;
        if (count == 1 && event.data.u32 != SOURCE_ALARM)
            loop->idle_since = 0;
        if (count == 1 && event.data.u32 == SOURCE_CLIENT)
            session->hooks.woken(session, event.events);
        start_attending(session);
        if (count == 1 && event.data.u32 == SOURCE_SUPERVISOR)
            session->hooks.hear_supervisor(session);
        attend(session);
        int core = core_to_wake_on(session);
        timeout = stop_attending(session);
        loop->sleeping++;
        pthread_mutex_unlock(&loop->lock);
        thread_bind(core);
    }
}

static void *thread_main(void *session) {
    serve(session, -1);
}

static void add_sleeper(struct session *session) {
    pthread_t thread;
    thread_unbind();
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
    bool needed =
        stop_attending(session) >= 0 || queues_have_ready(session) || overlap_is_polling(session);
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

bool loop_may_be_spinning(struct session *session) {
    bool may_be = session->loop.attending > 1 || session->loop.blocked;
    if (may_be)
        session->loop.stirred = true;
    return may_be;
}
