/* Leaves nothing of a session in its worker. */
#include "reset.h"

#include "common/os/shared_memory.h"
#include "connection.h"
#include "daemon/worker/core/context.h"
#include "daemon/worker/core/session.h"
#include "daemon/worker/memory/pool.h"
#include "daemon/worker/memory/quota.h"
#include "staging.h"

#include <string.h>
#include <unistd.h>

static bool has_unfinished_work(struct session *session) {
    const struct queues *queues = &session->queues;
    bool any = !list_empty(&session->commands.user_events);
    LIST_EACH (struct queue, queue, &queues->active, in_active) {
        any |= queue->pacing.under_way > 0;
        LIST_EACH (struct command, command, &queue->pending, node)
            any |= command->op && queue != queues->allocator;
    }
    return any;
}

void reset_begin(struct session *session) {
    struct queue *standard = session->queues.standard;
    if (has_unfinished_work(session))
        _exit(0);
    objects_release_all(session);
    object_drop(session, standard->workspace);
    standard->workspace = NULL;
    queues_drain(session);
}

/* A driver may report a kernel's fault only at some later call. */
static bool device_is_sound(struct session *session) {
    static const uint32_t pattern = 0x5eed1e55;
    cl_command_queue queue = session->queues.standard->handle;
    uint32_t found = 0;
    cl_int result;
    cl_mem memory =
        clCreateBuffer(session->context->handle, CL_MEM_READ_WRITE, sizeof found, NULL, &result);
    return !result && !clFinish(session->context->service) &&
           !clEnqueueFillBuffer(queue, memory, &pattern, sizeof pattern, 0, sizeof found, 0, NULL,
                                NULL) &&
           !clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, sizeof found, &found, 0, NULL, NULL) &&
           !clReleaseMemObject(memory) && found == pattern;
}

bool reset_finish(struct session *session, size_t permanent) {
    struct queue *standard = session->queues.standard;
    struct error error;
    if (pool_empty(session) || !list_empty(&session->queues.active))
        return false;
    if (loop_may_be_spinning(session))
        return false;
    commands_forget_failures(session);
    failure_assign(&standard->failure, NULL);
    standard->pacing = (struct pacing){0};
    session->queues.overlap = (struct overlapping){0};
    chunks_destroy_all(session);
    if (objects_alive() != permanent || session->backlog || !device_is_sound(session) ||
        staging_reset(session, session->connection->ring_offered, &error))
        _exit(0);
    print_reset(session);
    pages_unmap(session->quota->ledger, sizeof *session->quota->ledger);
    session->quota->ledger = NULL;
    return true;
}
