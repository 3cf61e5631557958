/* The part of POSIX threads that the client uses. As on Linux, a lock or a condition holds no
 * resource, so it need not be destroyed; those of mingw-w64's own library would leak. Attributes
 * must be NULL. */
#pragma once

typedef struct windows_thread *pthread_t;
typedef unsigned long pthread_key_t;
typedef struct {
    void *state;
} pthread_mutex_t;
typedef struct {
    void *state;
} pthread_cond_t;
typedef struct {
    void *state;
} pthread_once_t;

/* clang-format off */
#define PTHREAD_MUTEX_INITIALIZER {0}
#define PTHREAD_COND_INITIALIZER {0}
#define PTHREAD_ONCE_INIT {0}
/* clang-format on */

int pthread_create(pthread_t *thread, const void *attributes, void *(*run)(void *), void *argument);
int pthread_join(pthread_t thread, void **result);
int pthread_detach(pthread_t thread);
int pthread_once(pthread_once_t *once, void (*run)(void));
int pthread_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

int pthread_mutex_init(pthread_mutex_t *lock, const void *attributes);
int pthread_mutex_lock(pthread_mutex_t *lock);
int pthread_mutex_trylock(pthread_mutex_t *lock);
int pthread_mutex_unlock(pthread_mutex_t *lock);
int pthread_mutex_destroy(pthread_mutex_t *lock);

int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *lock);
int pthread_cond_signal(pthread_cond_t *condition);
int pthread_cond_broadcast(pthread_cond_t *condition);
int pthread_cond_destroy(pthread_cond_t *condition);

int pthread_key_create(pthread_key_t *key, void (*release)(void *));
void *pthread_getspecific(pthread_key_t key);
int pthread_setspecific(pthread_key_t key, const void *value);
