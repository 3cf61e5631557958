/* Threads, and conditions on the monotonic clock. */
#pragma once

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

/* Starts a thread that receives none of the program's signals. Returns 0 or an errno value. */
int thread_start_masked(pthread_t *thread, void *(*main)(void *), void *argument);
void thread_yield(void);

/* How a thread that works in short bursts gets a busy core when it wakes. */
enum thread_manner {
    THREAD_PROMPT, /* at once, from Linux 6.12; it gets no more time in all */
    THREAD_PATIENT /* when the thread that has it sleeps or yields */
};
/* For the calling thread, unless it has a real-time or idle policy. It is only a hint. */
void thread_set_manner(enum thread_manner manner);
/* The core that the calling thread is on, or -1. */
int thread_current_core(void);
/* Keeps the calling thread to one core, if it may use that one, and otherwise unbinds it. Threads
 * that it starts meanwhile would be bound for good. */
void thread_bind(int core);
void thread_unbind(void);
/* How many cores this process may use. */
size_t thread_cores(void);
size_t thread_host_cores(void);
/* How many of the host's threads could run now; 0 if the system does not say. */
size_t thread_runnable_count(void);

/* For deadlines from clock_now(). */
void condition_init(pthread_cond_t *condition);
void condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline);
