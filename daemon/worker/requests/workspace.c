/* The worker as the host of the built-in operations. */
#include "workspace.h"

#include "daemon/worker/core/session.h"
#include "daemon/worker/memory/allocation.h"

/* What an idle queue keeps, so that a small operation allocates nothing. */
#define IDLE_SCRATCH_BYTES (64 * KIB)

/* The driver keeps the memory until the kernels that use it have ended. Only the standard queue's
 * progress is known, so that others can reuse it. */
static void drop_scratch(struct session *session, struct workspace *workspace, size_t slot) {
    struct storage *storage = workspace->scratch[slot];
    if (!storage)
        return;
    workspace->scratch[slot] = NULL;
    if (session->queues.standard->workspace == &workspace->object)
        storage->in_flight = storage->last_command;
    else if (workspace->unfinished)
        storage->last_command = 0;
    storage_note_released(&session->objects, storage);
    object_drop(session, &storage->object);
}

void workspace_rest(struct session *session, struct workspace *workspace) {
    uint64_t kept = 0;
    for (size_t i = 0; i < MAX_SCRATCH; i++) {
        uint64_t bytes = workspace->scratch[i] ? workspace->scratch[i]->bytes : 0;
        if (bytes > IDLE_SCRATCH_BYTES - kept)
            drop_scratch(session, workspace, i);
        else
            kept += bytes;
    }
}

static void release(struct session *session, struct object *object) {
    struct workspace *workspace = (struct workspace *)object;
    for (size_t i = 0; i < MAX_SCRATCH; i++)
        drop_scratch(session, workspace, i);
    bool context_may_end = object->context != session->context;
    loop_leave(session);
    engine_release(&workspace->engine, context_may_end);
    loop_return(session);
}

struct workspace *workspace_of(struct queue *queue) {
    static const struct object_type type = {"workspace", sizeof(struct workspace), 0, release};
    if (queue->workspace)
        return (struct workspace *)queue->workspace;
    const struct device *device = queue->device;
    struct workspace *workspace = object_create(&type, queue->object.context);
    workspace->engine =
        (struct engine){queue->object.context->handle, device->id, &device->about,
                        LESSER(device->about.max_group_size, device->max_local_size[0])};
    engine_init(&workspace->engine);
    queue->workspace = &workspace->object;
    return workspace;
}

/* Storage that has had to wait for its memory stays in its slot for the next attempt. */
static void fill_slot(struct hosted_run *hosted, size_t slot, uint64_t bytes) {
    struct command *command = hosted->command;
    struct workspace *workspace = hosted->workspace;
    loop_return(command->session);
    if (!workspace->scratch[slot] || workspace->scratch[slot]->memory) {
        drop_scratch(command->session, workspace, slot);
        workspace->scratch[slot] = storage_create(command->session, workspace->object.context);
    }
    hosted->parked =
        storage_allocate_unzeroed(command, workspace->scratch[slot], bytes, false) == STEP_PARKED;
    hosted->run.stopped = hosted->parked || command->failure;
    if (command->failure)
        drop_scratch(command->session, workspace, slot);
    loop_leave(command->session);
}

static cl_mem scratch(struct run *run, size_t slot, uint64_t bytes) {
    struct hosted_run *hosted = CONTAINER_OF(run, struct hosted_run, run);
    struct storage **storage = &hosted->workspace->scratch[slot];
    if (!*storage || !(*storage)->memory || (*storage)->bytes < bytes)
        fill_slot(hosted, slot, bytes);
    if (run->stopped)
        return NULL;
    (*storage)->last_command = hosted->command->number;
    return (*storage)->memory;
}

static void set_building(struct run *run, bool building) {
    struct report *report = CONTAINER_OF(run, struct hosted_run, run)->command->session->report;
    if (building)
        report->builds_running++;
    else
        report->builds_running--;
}

const struct run_host workspace_host = {scratch, set_building};
