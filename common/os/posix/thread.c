/* Threads on POSIX. */
#include "common/os/thread.h"

#include <sched.h>
#include <signal.h>
#include <unistd.h>

int thread_start_masked(pthread_t *thread, void *(*main)(void *), void *argument) {
    sigset_t all, before;
    thread_unbind();
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int problem = pthread_create(thread, NULL, main, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return problem;
}

void thread_yield(void) {
    sched_yield();
}

size_t thread_host_cores(void) {
    return (size_t)sysconf(_SC_NPROCESSORS_ONLN);
}
