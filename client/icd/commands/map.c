/* Maps and unmaps, as reads into and writes from an object's copy on the host. */
#include "map.h"

#include "common/os/shared_memory.h"
#include "known.h"
#include "mirror.h"

struct mapping {
    struct list node;
    struct part part;
    char *pointer;
    bool writes;
};

/* A map or unmap that is under way. The root's copy on the host must outlive it. */
struct map_command {
    struct list node;
    cls_event *sent;
    bool may_be_gated; /* a user event was open when it was enqueued */
};

static void map_command_destroy(struct map_command *command) {
    list_remove(&command->node);
    cls_event_destroy(command->sent);
    free(command);
}

static void drop_finished(cl_mem root) {
    LIST_EACH (struct map_command, command, &root->map_commands, node)
        if (command->sent->done)
            map_command_destroy(command);
}

static void resume(cls_event *sent, cls_status status, void *data) {
    cl_mem root = data;
    root->resume(root);
}

/* A wait that could be for a user event is left out, since this thread may be the one to set it. */
static void await_map_commands(cl_mem root, cls_status (*wait)(cls_event *, double)) {
    LIST_EACH (struct map_command, command, &root->map_commands, node)
        if (!command->may_be_gated || !root->context->session->counts.open_user_events)
            (void)wait(command->sent, CLS_FOREVER);
}

bool map_postpone(cl_mem root, void (*then)(void *)) {
    /* Programs free their own memory right after its object's release. */
    if (root->host_pointer)
        await_map_commands(root, cls_event_wait_sent);
    drop_finished(root);
    struct map_command *last = LIST_LAST_OF(&root->map_commands, struct map_command, node);
    if (!last)
        return false;
    root->resume = then;
    (void)cls_event_notify(last->sent, resume, root); /* if this fails, the copy is never freed */
    return true;
}

/* With the root's lock held. */
static void leave(struct mapping *mapping) {
    list_remove(&mapping->node);
    mapping->part.memory->map_count--;
    mapping->part.memory->root->mapped--;
}

static struct host host_of(const struct mapping *mapping) {
    cl_mem memory = mapping->part.memory;
    return part_host(&mapping->part, mapping->pointer, memory->row_pitch, memory->slice_pitch);
}

/* OpenCL leaves it undefined, but on a CPU's own driver both sides see each other's writes. */
static bool conflicts(const struct mapping *mapping, const struct touch *touch) {
    struct touch mapped = part_touch(&mapping->part, mapping->writes);
    struct range a = touch_range(&mapped), b = touch_range(touch);
    return (mapped.writes || touch->writes) && a.start < b.end && b.start < a.end;
}

static cls_status share(cl_mem root) {
    await_map_commands(root, cls_event_wait);
    drop_finished(root);
    if (!list_empty(&root->map_commands))
        return CLS_OK;
    cls_status status = CLS_OK;
    LIST_EACH (struct mapping, mapping, &root->mappings, node) {
        struct order order;
        struct host host = host_of(mapping);
        if (!status && mapping->writes && !(status = context_order(root->context, &order)))
            status = part_move(&order, &mapping->part, &host, true, true, NULL);
    }
    known_forget(root);
    return status ? status : mirror_open(root);
}

cls_status map_share(const struct touch *touch) {
    cl_mem root = touch->memory->root;
    if (root->twin || !mirrors_are_needed(root->context))
        return CLS_OK;
    bool any = false;
    pthread_mutex_lock(&root->lock);
    LIST_EACH (struct mapping, mapping, &root->mappings, node)
        any |= conflicts(mapping, touch);
    cls_status status = any && !root->twin ? share(root) : CLS_OK;
    pthread_mutex_unlock(&root->lock);
    return status;
}

void map_release(cl_mem memory) {
    if (memory->map_count) {
        pthread_mutex_lock(&memory->root->lock);
        LIST_EACH (struct mapping, mapping, &memory->root->mappings, node)
            if (mapping->part.memory == memory) {
                leave(mapping);
                free(mapping);
            }
        pthread_mutex_unlock(&memory->root->lock);
    }
    if (memory->shared)
        cls_shared_destroy(memory->shared);
    else if (memory->copy)
        pages_unmap(memory->copy, memory->size);
}

/* Pages of a plain copy cost nothing until a map touches them. */
static cl_int find_copy(cl_mem memory, char **copy) {
    cl_mem root = memory->root;
    cls_status status = CLS_OK;
    if ((*copy = memory->host_pointer))
        return CL_SUCCESS;
    pthread_mutex_lock(&root->lock);
    if (!root->copy && root->flags & CL_MEM_ALLOC_HOST_PTR) {
        if (!(status = cls_shared_create(root->context->session, root->size, &root->shared)))
            root->copy = cls_shared_data(root->shared);
    } else if (!root->copy) {
        root->copy = pages_map(root->size, true);
    }
    *copy = root->copy ? root->copy + memory->offset : NULL;
    pthread_mutex_unlock(&root->lock);
    context_result(root->context, status);
    return *copy ? CL_SUCCESS : CL_MAP_FAILURE;
}

/* Moves the mapping's bytes, and ends the work. */
static cl_int exchange(struct work *work, struct mapping *mapping, bool write, bool blocking) {
    cl_mem root = mapping->part.memory->root;
    struct host host = host_of(mapping);
    struct map_command *command = calloc(1, sizeof *command);
    if (!command) {
        order_release(&work->order);
        return enqueue_end(work, fail_no_memory(), NULL, false);
    }
    cls_status status =
        part_move(&work->order, &mapping->part, &host, write, false, &command->sent);
    cls_event *sent = command->sent;
    if (status) {
        free(command);
        return enqueue_end(work, status, NULL, false);
    }
    event_hold(sent);
    command->may_be_gated = root->context->session->counts.open_user_events > 0;
    pthread_mutex_lock(&root->lock);
    drop_finished(root);
    list_append(&root->map_commands, &command->node);
    pthread_mutex_unlock(&root->lock);
    return enqueue_end(work, CLS_OK, sent, blocking);
}

static void enter(struct mapping *mapping) {
    cl_mem memory = mapping->part.memory;
    pthread_mutex_lock(&memory->root->lock);
    list_append(&memory->root->mappings, &mapping->node);
    memory->map_count++;
    memory->root->mapped++;
    pthread_mutex_unlock(&memory->root->lock);
}

static cl_int check_flags(cl_mem memory, cl_map_flags flags) {
    if (flags & ~(cl_map_flags)(CL_MAP_READ | CL_MAP_WRITE) &&
        flags != CL_MAP_WRITE_INVALIDATE_REGION)
        return CL_INVALID_VALUE;
    bool reads = flags & CL_MAP_READ;
    bool writes = flags & (CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION);
    bool allowed = (!reads || host_may(memory, false)) && (!writes || host_may(memory, true));
    return allowed ? CL_SUCCESS : CL_INVALID_OPERATION;
}

/* Whether the program's own memory has the object's bytes, or will have when they are due, so that
 * a map or unmap has nothing to move. */
static bool is_in_place(cl_mem root) {
    const struct event_counts *counts = &root->context->session->counts;
    bool may_change_later = counts->open_user_events || counts->open_reads;
    return root->twin || (root->unsent && !may_change_later);
}

/* Enqueues a map or unmap. With `moves`, it is to read or write the mapping's bytes. */
static cl_int enqueue(cl_command_queue queue, cl_command_type type, struct mapping *mapping,
                      bool moves, bool blocking, struct events events) {
    struct work work;
    bool write = type == CL_COMMAND_UNMAP_MEM_OBJECT;
    cl_mem root = mapping->part.memory->root;
    /* Commands from before a root was mirrored are not on record, so its maps count as writers. */
    bool pulls = !write && root->twin && !root->host_pointer;
    struct touch touch = part_touch(&mapping->part, write || pulls);
    moves &= !is_in_place(root);
    cl_int result =
        enqueue_begin(&work, queue, type, events, (struct touches){&touch, moves || pulls});
    if (result)
        return result;
    if (moves && enqueue_finds_known(&work, &mapping->part, mapping->pointer, write))
        return enqueue_mark(&work, false, blocking);
    work.may_end_early =
        work.order.session->avoids_waits && !work.order.doomed && (write || !moves);
    return moves ? exchange(&work, mapping, write, blocking) : enqueue_mark(&work, false, blocking);
}

/* `offset` is the part's place in the copy. */
static void *map(cl_command_queue queue, struct part part, size_t offset, bool blocking,
                 cl_map_flags flags, struct events events, cl_int *result_out) {
    char *copy = NULL;
    struct mapping *mapping = calloc(1, sizeof *mapping);
    cl_int result = mapping ? check_flags(part.memory, flags) : CL_OUT_OF_HOST_MEMORY;
    if (!result)
        result = find_copy(part.memory, &copy);
    bool reads = flags != CL_MAP_WRITE_INVALIDATE_REGION;
    if (!result && reads && part.memory->root->twin)
        result = context_result(queue->context, mirror_check(part.memory->root));
    if (!result) {
        *mapping = (struct mapping){
            .part = part, .pointer = copy + offset, .writes = flags != CL_MAP_READ};
        result = enqueue(queue, part.boxed ? CL_COMMAND_MAP_IMAGE : CL_COMMAND_MAP_BUFFER, mapping,
                         reads, blocking, events);
    }
    if (result) {
        free(mapping);
        return created(NULL, result, result_out);
    }
    enter(mapping);
    return created(copy + offset, CL_SUCCESS, result_out);
}

void *icd_EnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                           cl_map_flags flags, size_t offset, size_t size, cl_uint count,
                           const cl_event *after, cl_event *out, cl_int *result_out) {
    struct part part;
    cl_int result = part_of_buffer(&part, queue, buffer, offset, size);
    if (result || !size)
        return created(NULL, result ? result : CL_INVALID_VALUE, result_out);
    return map(queue, part, offset, blocking, flags, (struct events){count, after, out},
               result_out);
}

void *icd_EnqueueMapImage(cl_command_queue queue, cl_mem image, cl_bool blocking,
                          cl_map_flags flags, const size_t *origin, const size_t *region,
                          size_t *row_pitch, size_t *slice_pitch, cl_uint count,
                          const cl_event *after, cl_event *out, cl_int *result_out) {
    struct part part;
    size_t slice = 0;
    cl_int result = part_of_image(&part, queue, image, origin, region);
    if (!result)
        result = icd_GetImageInfo(image, CL_IMAGE_SLICE_PITCH, sizeof slice, &slice, NULL);
    if (result || !row_pitch || (slice && !slice_pitch))
        return created(NULL, result ? result : CL_INVALID_VALUE, result_out);
    *row_pitch = image->row_pitch;
    if (slice_pitch)
        *slice_pitch = slice;
    size_t offset =
        origin[0] * image->image.pixel + origin[2] * slice +
        origin[1] * (image->type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? slice : image->row_pitch);
    return map(queue, part, offset, blocking, flags, (struct events){count, after, out},
               result_out);
}

static struct mapping *take(cl_mem memory, const void *pointer) {
    struct mapping *found = NULL;
    pthread_mutex_lock(&memory->root->lock);
    LIST_EACH (struct mapping, mapping, &memory->root->mappings, node)
        if (mapping->part.memory == memory && mapping->pointer == pointer)
            found = mapping;
    if (found)
        leave(found);
    pthread_mutex_unlock(&memory->root->lock);
    return found;
}

cl_int icd_EnqueueUnmapMemObject(cl_command_queue queue, cl_mem memory, void *pointer,
                                 cl_uint count, const cl_event *after, cl_event *out) {
    if (!is_a(queue, KIND_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
    if (!is_a(memory, KIND_MEMORY))
        return CL_INVALID_MEM_OBJECT;
    if (memory->context != queue->context)
        return CL_INVALID_CONTEXT;
    struct mapping *mapping = take(memory, pointer);
    if (!mapping)
        return CL_INVALID_VALUE;
    cl_int result = enqueue(queue, CL_COMMAND_UNMAP_MEM_OBJECT, mapping, mapping->writes, false,
                            (struct events){count, after, out});
    if (result)
        enter(mapping);
    else
        free(mapping);
    return result;
}
