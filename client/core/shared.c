/* Host memory that a local worker pins, so that transfers need no copy on the CPU. */
#include "common/os/descriptor.h"
#include "common/os/shared_memory.h"
#include "handle.h"
#include "reader.h"
#include "request.h"
#include "transfer.h"

#include <stdlib.h>

struct cls_shared {
    struct handle handle;
    struct list in_shared; /* only if the worker has it */
    char *memory;
    size_t size;
    int fd; /* with the session's `rejoin`, or -1 */
};

/* A descriptor that waits for the worker to finish with its memory. */
struct retired {
    struct rejoin *rejoin;
    int fd;
};

static void release(struct handle *handle) {
    cls_shared *shared = (cls_shared *)handle;
    pthread_mutex_lock(&handle->session->objects.lock);
    list_remove(&shared->in_shared);
    pthread_mutex_unlock(&handle->session->objects.lock);
    pages_unmap(shared->memory, shared->size);
}

static cls_status share(cls_shared *shared) {
    cls_session *session = shared->handle.session;
    int fd;
    void *memory = NULL;
    cls_status status = memfd_make("clserve-shared", shared->size, &fd, &memory, thread_error());
    if (status)
        return status;
    shared->memory = memory;
    struct msg_share request = {shared->handle.id, shared->size, descriptor_inode(fd)};
    if (session->rejoin) {
        rejoin_share(session->rejoin, shared->fd = fd);
        fd = -1;
    }
    cls_event *event = event_create(session, 0);
    status = event ? request_send(session, OP_share, &request, event, fd) : CLS_E_MEMORY;
    descriptor_close(fd);
    shared->handle.exists = true;
    if (!status)
        status = event_await(event, &event->done);
    cls_event_destroy(event);
    pthread_mutex_lock(&session->objects.lock);
    list_append(&session->objects.shared, &shared->in_shared);
    pthread_mutex_unlock(&session->objects.lock);
    return status;
}

static cls_status keep_private(cls_shared *shared) {
    if (!(shared->memory = pages_map(shared->size, false)))
        return fail(CLS_E_MEMORY, "cannot allocate %zu bytes of host memory", shared->size);
    return CLS_OK;
}

cls_status cls_shared_create(cls_session *session, size_t bytes, cls_shared **out) {
    *out = NULL;
    cls_shared *shared = handle_create(session, sizeof *shared, NULL);
    if (!shared)
        return thread_error()->code;
    shared->handle.release = release;
    shared->size = GREATER(bytes, 1);
    shared->fd = -1;
    bool can_share = session->can_share && (!session->rejoin || rejoin_has_room());
    cls_status status = can_share ? share(shared) : keep_private(shared);
    if (status)
        cls_shared_destroy(shared);
    else
        *out = shared;
    return status;
}

void *cls_shared_data(const cls_shared *shared) {
    return shared->memory;
}

static void on_unused(cls_event *event, cls_status status, void *argument) {
    struct retired *retired = argument;
    rejoin_unshare(retired->rejoin, retired->fd);
    free(retired);
}

/* Queued work may still use it, also in the worker after a restart. If anything fails here, the
 * descriptor is closed with the session. */
static void retire(cls_shared *shared) {
    cls_session *session = shared->handle.session;
    struct error saved = *thread_error();
    struct retired *retired = malloc(sizeof *retired);
    cls_event *event = retired ? event_create(session, 0) : NULL;
    if (event) {
        *retired = (struct retired){session->rejoin, shared->fd};
        shared->handle.exists = false;
    }
    if (!event ||
        request_send(session, OP_release, &(struct msg_release){shared->handle.id, true}, event,
                     -1) ||
        session_keep_moving(session, false) || cls_event_notify(event, on_unused, retired))
        free(retired);
    cls_event_destroy(event);
    *thread_error() = saved;
}

void cls_shared_destroy(cls_shared *shared) {
    if (shared && shared->fd >= 0 && !session_is_inherited(shared->handle.session))
        retire(shared);
    handle_destroy((struct handle *)shared);
}

uint64_t shared_find(cls_session *session, const struct host *host, uint64_t *offset) {
    uintptr_t start = (uintptr_t)host_contiguous(host);
    uint64_t id = 0;
    /* The worker could reach this memory before an earlier read has been scattered into it. */
    if (session->counts.open_scatters)
        return 0;
    pthread_mutex_lock(&session->objects.lock);
    LIST_EACH (cls_shared, shared, &session->objects.shared, in_shared) {
        uintptr_t at = start - (uintptr_t)shared->memory;
        if (at < shared->size && host->bytes <= shared->size - at) {
            id = shared->handle.id;
            *offset = at;
        }
    }
    pthread_mutex_unlock(&session->objects.lock);
    return id;
}
