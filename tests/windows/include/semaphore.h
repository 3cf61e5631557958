/* The part of POSIX semaphores that the tests use, on the client's own threads. */
#pragma once

#include <pthread.h>

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t posted;
    unsigned count;
} sem_t;

static inline int sem_init(sem_t *semaphore, int is_shared, unsigned count) {
    *semaphore = (sem_t){.count = count};
    return 0;
}

static inline int sem_post(sem_t *semaphore) {
    pthread_mutex_lock(&semaphore->lock);
    semaphore->count++;
    pthread_cond_signal(&semaphore->posted);
    return pthread_mutex_unlock(&semaphore->lock);
}

static inline int sem_wait(sem_t *semaphore) {
    pthread_mutex_lock(&semaphore->lock);
    while (!semaphore->count)
        pthread_cond_wait(&semaphore->posted, &semaphore->lock);
    semaphore->count--;
    return pthread_mutex_unlock(&semaphore->lock);
}

static inline int sem_trywait(sem_t *semaphore) {
    pthread_mutex_lock(&semaphore->lock);
    unsigned taken = semaphore->count > 0;
    semaphore->count -= taken;
    pthread_mutex_unlock(&semaphore->lock);
    return taken ? 0 : -1;
}
