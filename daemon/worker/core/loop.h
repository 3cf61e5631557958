/* The worker's threads. They are all alike: each reads requests and runs queues.
 *
 * The thread that reads a request also waits for it in the driver, because clFinish sees completion
 * sooner than a poll, a callback or a second thread does. Before it blocks it arms the connection,
 * so that a sleeping thread takes over if, and only if, more arrives in the meantime. */
#pragma once

#include "common/base/error.h"

#include <pthread.h>
#include <stdatomic.h>

struct session;

struct loop {
    pthread_mutex_t lock;
    int epoll, wake, alarm;
    uint64_t spin;         /* nanoseconds to look for work before sleeping */
    bool shares_cores;     /* with the device, which is a CPU */
    uint64_t idle_since;   /* when there last was work, or 0 while there is */
    unsigned attending;    /* threads that will see new work without being woken */
    unsigned sleeping;     /* threads in epoll_wait */
    unsigned blocked;      /* threads in the driver */
    atomic_uint returning; /* threads that wait for the lock */
    atomic_bool stirred;   /* there is work for the thread that spins */
};

enum loop_source { SOURCE_WAKE, SOURCE_ALARM, SOURCE_CLIENT, SOURCE_SUPERVISOR };

cls_status loop_init(struct loop *loop, uint64_t spin, bool shares_cores, struct error *error);
/* Called without the lock. */
_Noreturn void loop_run(struct session *session);

/* These bracket a call that may block, and drop the lock for it. Whatever the caller does not hold
 * a reference to may be gone afterwards. */
void loop_leave(struct session *session);
void loop_return(struct session *session);

/* Whether another thread may still be looking at the ring. If so, it has that one come back. */
bool loop_may_be_spinning(struct session *session);

/* Makes some thread look for work. Needs no lock. */
void loop_wake(struct loop *loop);
