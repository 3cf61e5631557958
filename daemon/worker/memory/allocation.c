/* Allocates and frees storage. */
#include "allocation.h"

#include "common/base/text.h"
#include "daemon/worker/core/session.h"
#include "pool.h"
#include "quota.h"
#include "swap.h"

/* Sizes round up to this, so that zeroing can use a wide pattern. */
#define ALLOCATION_STEP 16

bool storage_is_in_flight(const struct session *session, const struct storage *storage) {
    const struct queue *queue = session->queues.standard;
    const struct command *oldest = LIST_FIRST_OF(&queue->submitted, struct command, node);
    if (!oldest)
        oldest = queue->current;
    return oldest && oldest->number <= storage->in_flight;
}

static void release(struct session *session, struct object *object) {
    struct storage *storage = (struct storage *)object;
    if (storage->memory) {
        bool is_in_flight = storage_is_in_flight(session, storage);
        loop_leave(session);
        if (is_in_flight) /* the driver would keep the memory, after the quota has let it go */
            clFinish(session->queues.standard->handle);
        clReleaseMemObject(storage->memory);
        loop_return(session);
    }
    swap_drop_copy(session, storage);
    list_remove(&storage->node);
    if (storage->bytes)
        queues_schedule_started(session); /* an allocation may wait for this memory */
    quota_unreserve(session, storage);
    session->objects.released_bytes -= storage->released_bytes;
    failure_assign(&storage->poison, NULL);
}

static bool reclaim(struct session *session, struct object *object) {
    struct storage *storage = (struct storage *)object;
    return !storage->is_away && !storage->copy_state && pool_keep(session, storage);
}

struct storage *storage_create(struct session *session, struct context *context) {
    static const struct object_type type = {"storage", sizeof(struct storage), 0, release, reclaim};
    struct storage *storage = object_create(&type, context);
    list_append(&session->objects.storages, &storage->node);
    return storage;
}

cl_int enqueue_fill(cl_command_queue queue, cl_mem memory, struct bytes pattern, uint64_t offset,
                    uint64_t size, cl_event *event) {
    cl_int result = CL_SUCCESS;
    for (uint64_t done = 0; done < size && !result; done += MAX_FILL_BYTES) {
        uint64_t piece = LESSER(size - done, MAX_FILL_BYTES);
        cl_event *last = done + piece == size ? event : NULL;
        result = done ? clEnqueueCopyBuffer(queue, memory, memory, offset, offset + done, piece, 0,
                                            NULL, last)
                      : clEnqueueFillBuffer(queue, memory, pattern.data, pattern.size, offset,
                                            piece, 0, NULL, last);
    }
    return result;
}

static cl_int start_zeroing_from(const struct storage *storage, uint64_t offset) {
    static const char zeros[ALLOCATION_STEP];
    return enqueue_fill(storage->object.context->service, storage->memory,
                        (struct bytes){zeros, sizeof zeros}, offset, storage->bytes - offset, NULL);
}

cl_int storage_start_zeroing(const struct storage *storage) {
    return start_zeroing_from(storage, 0);
}

/* NVIDIA allocates lazily and PoCL hands out old bytes. A fill both commits and cleans, and a
 * migration only commits. Only the first bytes that are about to be `written` may stay old, since
 * the pool later hands the buffer out as it is. */
cls_status storage_open(const struct session *session, struct storage *storage, uint64_t written,
                        struct error *error) {
    const struct context *context = storage->object.context;
    cl_int result = CL_SUCCESS;
    if (!storage->memory)
        storage->memory =
            clCreateBuffer(context->handle, CL_MEM_READ_WRITE, storage->bytes, NULL, &result);
    if (result)
        return error_from_opencl(error, "clCreateBuffer", result);
    if (session->backend->watches_memory)
        return CLS_OK;
    if (written)
        result = clEnqueueMigrateMemObjects(context->service, 1, &storage->memory,
                                            CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, NULL, NULL);
    if (!result && written < storage->bytes && !storage->zeroed_early)
        result = start_zeroing_from(storage, written - written % ALLOCATION_STEP);
    if (!result)
        result = clFinish(context->service);
    if (!result)
        return CLS_OK;
    clReleaseMemObject(storage->memory);
    storage->memory = NULL;
    storage->zeroed_early = false;
    return error_from_opencl(error, written ? "clEnqueueMigrateMemObjects" : "clEnqueueFillBuffer",
                             result);
}

static uint64_t rounded(const struct session *session, uint64_t size) {
    uint64_t unit = session->backend->watches_memory ? 1 : ALLOCATION_STEP;
    return (size + unit - 1) / unit * unit;
}

static enum step allocate_bytes(struct command *command, struct storage *storage, uint64_t bytes,
                                uint64_t written) {
    struct session *session = command->session;
    enum step step = storage->memory ? STEP_DONE : quota_reserve(command, storage, bytes);
    if (step == STEP_PARKED || command->failure || !bytes)
        return step;
    struct error error;
    loop_leave(session);
    cls_status status = storage_open(session, storage, written, &error);
    loop_return(session);
    if (!status)
        return STEP_DONE;

    const struct device *charged = storage->device;
    quota_unreserve(session, storage);
    if (quota_outwait_refusal(command, charged, bytes, &error) == STEP_PARKED)
        return STEP_PARKED;
    const struct device *first = storage->object.context->devices[0];
    const struct msg_device *device = &first->about;
    if (status == CLS_E_MEMORY && error.opencl != CL_INVALID_BUFFER_SIZE)
        quota_blame_others(command);
    if (error.opencl == CL_INVALID_BUFFER_SIZE)
        error_format(&error, CLS_E_MEMORY, error.opencl,
                     "%s were asked for, and at most %s are available to one array on this device",
                     text_size(bytes).text, text_size(device->max_allocation).text);
    else if (status == CLS_E_MEMORY)
        error_prefix(&error,
                     "%s were asked for, and of the device's %s, this session holds %s and others "
                     "leave too little available",
                     text_size(bytes).text, text_size(device->memory).text,
                     text_size(session->quota->used[first->place]).text);
    return command_fail(command, &error);
}

enum step storage_allocate(struct command *command, struct storage *storage, uint64_t size) {
    uint64_t bytes = rounded(command->session, size);
    pool_take(command->session, storage, bytes);
    return allocate_bytes(command, storage, bytes, 0);
}

enum step storage_allocate_unzeroed(struct command *command, struct storage *storage, uint64_t size,
                                    bool writes_all) {
    uint64_t bytes = rounded(command->session, size);
    storage->is_result = true;
    if (!bytes || pool_take_unzeroed(command->session, command->queue, storage, bytes))
        return STEP_DONE;
    return allocate_bytes(command, storage, bytes, writes_all ? size : 0);
}
