/* Threads that copy between the caller's memory and the ring's slots. One thread's memcpy is
 * several times slower than the bus. */
#pragma once

#include "event.h"
#include "protocol/transport/ring.h"

#define MAX_COPIERS 12

struct copy {
    cls_event *event;
    uint64_t offset, size, slot;
};

struct copiers {
    pthread_mutex_t lock;
    pthread_cond_t work, idle;
    pthread_t threads[MAX_COPIERS];
    size_t started, wanted;
    struct copy line[SLOT_COUNT]; /* a ring */
    size_t first;
    atomic_size_t waiting;
    size_t busy; /* waiting, or copying */
    bool stopping;
};

void copiers_init(cls_session *session);
/* Copies, here or on a thread, and then hands the slot to the worker. */
void copiers_submit(cls_session *session, struct copy copy);
/* Waits until no copy is waiting or touching the caller's memory. */
void copiers_drain(cls_session *session);
void copiers_release(cls_session *session);
