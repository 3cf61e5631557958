/* Threads, and conditions on the monotonic clock. */
#pragma once

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

/* Starts a thread that receives none of the program's signals. Returns 0 or an errno value. */
int thread_start_masked(pthread_t *thread, void *(*main)(void *), void *argument);
void thread_yield(void);
/* How many cores this process may use. */
size_t thread_cores(void);

/* For deadlines from clock_now(). */
void condition_init(pthread_cond_t *condition);
void condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline);
