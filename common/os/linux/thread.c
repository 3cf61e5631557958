/* Where and when threads run, on Linux. */
#include "common/os/thread.h"

#include "common/os/clock.h"

#include <fcntl.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHORTEST_SLICE (100 * MICROSECOND)

/* The C library has no wrapper for these calls before 2.41. */
void thread_set_manner(enum thread_manner manner) {
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice, deadline, period;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0))
        return;
    if (attributes.policy != SCHED_OTHER && attributes.policy != SCHED_BATCH)
        return;
    attributes.policy = manner == THREAD_PROMPT ? SCHED_OTHER : SCHED_BATCH;
    attributes.slice = SHORTEST_SLICE;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

int thread_current_core(void) {
    return sched_getcpu();
}

static _Thread_local struct {
    bool is_bound;
    int core;
    cpu_set_t usual;
} binding;

void thread_bind(int core) {
    if (core == (binding.is_bound ? binding.core : -1))
        return;
    if (!binding.is_bound && sched_getaffinity(0, sizeof binding.usual, &binding.usual))
        return;
    if (core < 0 || core >= CPU_SETSIZE || !CPU_ISSET(core, &binding.usual)) {
        thread_unbind();
        return;
    }
    cpu_set_t one = {0};
    CPU_SET(core, &one);
    sched_setaffinity(0, sizeof one, &one);
    binding.is_bound = true;
    binding.core = core;
}

void thread_unbind(void) {
    if (binding.is_bound)
        sched_setaffinity(0, sizeof binding.usual, &binding.usual);
    binding.is_bound = false;
}

size_t thread_cores(void) {
    cpu_set_t cpus;
    if (binding.is_bound)
        return (size_t)CPU_COUNT(&binding.usual);
    return sched_getaffinity(0, sizeof cpus, &cpus) ? 1 : (size_t)CPU_COUNT(&cpus);
}

/* The number before the slash in "0.20 0.18 0.12 1/80 11206", or 0. */
size_t thread_runnable_count(void) {
    char text[128] = "";
    int fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    char *slash = read(fd, text, sizeof text - 1) > 0 ? strchr(text, '/') : NULL;
    close(fd);
    const char *blank = slash ? memrchr(text, ' ', (size_t)(slash - text)) : NULL;
    return blank ? strtoul(blank, NULL, 10) : 0;
}

void condition_init(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

void condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline) {
    struct timespec until = clock_timespec(deadline);
    if (deadline == NEVER)
        pthread_cond_wait(condition, lock);
    else
        pthread_cond_timedwait(condition, lock, &until);
}
