/* Threads that copy between the caller's memory and the ring's slots. */
#include "common/os/clock.h"
#include "common/os/spin.h"
#include "request.h"

/* The next slot comes within about one chunk's time on the bus. */
#define COPIER_SPIN (100 * MICROSECOND)
/* One thread takes about a time slice to copy this much. */
#define LARGE_TRANSFER (32 * MIB)

void copiers_init(cls_session *session) {
    struct copiers *copiers = &session->copiers;
    pthread_mutex_init(&copiers->lock, NULL);
    condition_init(&copiers->work);
    condition_init(&copiers->idle);
    size_t count = thread_cores();
    /* The reader and the worker need a core each. */
    copiers->wanted = count < 4 ? 0 : LESSER(count - 2, MAX_COPIERS);
}

/* The event may be gone once `moved` is complete, so that is the last use of it. */
static struct msg_data copy_bytes(cls_session *session, struct copy copy) {
    char *slot = session->memory->slots[copy.slot - 1];
    if (copy.event->roles & ROLE_UPLOAD)
        host_gather(&copy.event->host, copy.offset, copy.size, slot);
    else
        host_scatter(&copy.event->host, copy.offset, copy.size, slot);
    copy.event->moved += copy.size;
    return (struct msg_data){.offset = copy.offset, .slot = copy.slot, .size = copy.size};
}

static void perform(cls_session *session, struct copy copy, bool counted) {
    struct copiers *copiers = &session->copiers;
    uint64_t tag = copy.event->tag;
    bool upload = copy.event->roles & ROLE_UPLOAD;
    struct msg_data filled = copy_bytes(session, copy);
    if (counted) {
        pthread_mutex_lock(&copiers->lock);
        if (!--copiers->busy)
            pthread_cond_broadcast(&copiers->idle);
        pthread_mutex_unlock(&copiers->lock);
    }
    if (upload)
        request_send_part(session, OP_data, tag, &filled);
    else
        request_send_part(session, OP_taken, 0, &(struct msg_taken){copy.slot});
}

static void *copier_main(void *argument) {
    cls_session *session = argument;
    struct copiers *copiers = &session->copiers;
    pthread_mutex_lock(&copiers->lock);
    while (!copiers->stopping) {
        if (!copiers->waiting) {
            pthread_cond_wait(&copiers->work, &copiers->lock);
            continue;
        }
        struct copy copy = copiers->line[copiers->first++ % SLOT_COUNT];
        copiers->waiting--;
        pthread_mutex_unlock(&copiers->lock);
        perform(session, copy, true);
        for (uint64_t start = clock_now(), now = start;
             !copiers->waiting && now - start < COPIER_SPIN && spin_is_welcome(now);
             now = clock_now())
            spin_yield();
        pthread_mutex_lock(&copiers->lock);
    }
    pthread_mutex_unlock(&copiers->lock);
    return NULL;
}

/* On a crowded host a copier may wait a time slice for a core, and then hold up whoever had it. */
static bool is_worth_sharing(struct copy copy) {
    uint64_t bytes = copy.event->host.bytes;
    return copy.size < bytes && (bytes >= LARGE_TRANSFER || spin_is_welcome(clock_now()));
}

void copiers_submit(cls_session *session, struct copy copy) {
    struct copiers *copiers = &session->copiers;
    bool handed_over = false;
    /* The worker orders the uses of a slot. The lock shows that order within this process too. */
    pthread_mutex_lock(&copiers->lock);
    if (copiers->wanted && is_worth_sharing(copy)) {
        if (copiers->busy >= copiers->started && copiers->started < copiers->wanted &&
            !thread_start(&copiers->threads[copiers->started], copier_main, session))
            copiers->started++;
        if ((handed_over = copiers->started && copiers->waiting < SLOT_COUNT)) {
            copiers->line[(copiers->first + copiers->waiting++) % SLOT_COUNT] = copy;
            copiers->busy++;
            pthread_cond_signal(&copiers->work);
        }
    }
    pthread_mutex_unlock(&copiers->lock);
    if (!handed_over)
        perform(session, copy, false);
}

void copiers_drain(cls_session *session) {
    struct copiers *copiers = &session->copiers;
    pthread_mutex_lock(&copiers->lock);
    while (copiers->busy)
        pthread_cond_wait(&copiers->idle, &copiers->lock);
    pthread_mutex_unlock(&copiers->lock);
}

void copiers_release(cls_session *session) {
    struct copiers *copiers = &session->copiers;
    pthread_mutex_lock(&copiers->lock);
    copiers->stopping = true;
    pthread_cond_broadcast(&copiers->work);
    pthread_mutex_unlock(&copiers->lock);
    for (size_t i = 0; i < copiers->started; i++)
        pthread_join(copiers->threads[i], NULL);
}
