/* Threads, locks and time, on Windows. */
#include "common/os/thread.h"

#include "common/os/clock.h"
#include "win32.h"

#include <process.h>
#include <stdatomic.h>

/* The thread holds it, and so does whoever may yet join it. */
struct windows_thread {
    HANDLE handle;
    void *(*run)(void *);
    void *value; /* its argument, and then its result */
    atomic_int holders;
};

static void drop(struct windows_thread *thread) {
    if (!--thread->holders)
        free(thread);
}

static unsigned WINAPI begin(void *argument) {
    struct windows_thread *thread = argument;
    thread->value = thread->run(thread->value);
    drop(thread);
    return 0;
}

int pthread_create(pthread_t *out, const void *attributes, void *(*run)(void *), void *argument) {
    struct windows_thread *thread = *out = malloc(sizeof *thread);
    if (!thread)
        return ENOMEM;
    *thread = (struct windows_thread){.run = run, .value = argument, .holders = 2};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the handle comes. */
    if ((thread->handle = (HANDLE)_beginthreadex(NULL, 0, begin, thread, 0, NULL)))
        return 0;
    free(thread);
    return EAGAIN;
}

int thread_start_masked(pthread_t *thread, void *(*run)(void *), void *argument) {
    return pthread_create(thread, NULL, run, argument);
}

int pthread_join(pthread_t thread, void **result) {
    WaitForSingleObject(thread->handle, INFINITE);
    if (result)
        *result = thread->value;
    return pthread_detach(thread);
}

int pthread_detach(pthread_t thread) {
    CloseHandle(thread->handle);
    drop(thread);
    return 0;
}

static BOOL WINAPI run_once(INIT_ONCE *once, void *run, void **unused) {
    ((void (*)(void))run)();
    return TRUE;
}

int pthread_once(pthread_once_t *once, void (*run)(void)) {
    InitOnceExecuteOnce((INIT_ONCE *)once, run_once, (void *)run, NULL);
    return 0;
}

int pthread_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    return 0;
}

int pthread_mutex_init(pthread_mutex_t *lock, const void *attributes) {
    InitializeSRWLock((SRWLOCK *)lock);
    return 0;
}

int pthread_mutex_lock(pthread_mutex_t *lock) {
    AcquireSRWLockExclusive((SRWLOCK *)lock);
    return 0;
}

int pthread_mutex_trylock(pthread_mutex_t *lock) {
    return TryAcquireSRWLockExclusive((SRWLOCK *)lock) ? 0 : EBUSY;
}

int pthread_mutex_unlock(pthread_mutex_t *lock) {
    ReleaseSRWLockExclusive((SRWLOCK *)lock);
    return 0;
}

int pthread_mutex_destroy(pthread_mutex_t *lock) {
    return 0;
}

void condition_init(pthread_cond_t *condition) {
    InitializeConditionVariable((CONDITION_VARIABLE *)condition);
}

void condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)lock,
                              win32_timeout(deadline), 0);
}

int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *lock) {
    condition_wait(condition, lock, NEVER);
    return 0;
}

int pthread_cond_signal(pthread_cond_t *condition) {
    WakeConditionVariable((CONDITION_VARIABLE *)condition);
    return 0;
}

int pthread_cond_broadcast(pthread_cond_t *condition) {
    WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
    return 0;
}

int pthread_cond_destroy(pthread_cond_t *condition) {
    return 0;
}

/* Unlike a thread's storage, a fibre's has destructors. */
int pthread_key_create(pthread_key_t *key, void (*release)(void *)) {
    return (*key = FlsAlloc(release)) == FLS_OUT_OF_INDEXES ? EAGAIN : 0;
}

void *pthread_getspecific(pthread_key_t key) {
    return FlsGetValue(key);
}

int pthread_setspecific(pthread_key_t key, const void *value) {
    return FlsSetValue(key, (void *)value) ? 0 : ENOMEM;
}

void thread_yield(void) {
    SwitchToThread();
}

size_t thread_host_cores(void) {
    return uv_available_parallelism();
}

/* Only for CLOCK_MONOTONIC. */
int clock_gettime(clockid_t clock, struct timespec *time) {
    *time = clock_timespec(uv_hrtime());
    return 0;
}

int nanosleep(const struct timespec *span, struct timespec *left) {
    Sleep(win32_timeout(clock_now() + (uint64_t)span->tv_sec * SECOND + (uint64_t)span->tv_nsec));
    return 0;
}
