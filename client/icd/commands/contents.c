/* A new memory object's allocation and first bytes. A driver's creating calls wait for no kernel,
 * but the worker's allocations and uploads can, so the commands that use the object wait instead.
 */
#include "contents.h"

#include "mirror.h"
#include "part.h"

/* The allocation of a smaller object is not worth a reply. */
#define REPORTED_BYTES (4 * MIB)
/* Beyond this much that is still to be sent, a creation waits for its upload. */
#define MAX_COPIED_BYTES (1024 * MIB)

struct copied {
    size_t size;
    char bytes[];
};

static atomic_size_t copied_bytes;

/* Whether a wait for the worker would be only for the work at hand: not for a link or a kernel. */
static bool answers_promptly(cl_context context) {
    return context->session->memory && !context->platform->busy_queues;
}

cl_int contents_allocate(cl_mem root, enum op op, void *request, uint64_t *id, bool wait) {
    cl_context context = root->context;
    if (!wait && root->size > REPORTED_BYTES &&
        !(root->allocation = event_create(context->session, 0)))
        return CL_OUT_OF_HOST_MEMORY;
    return context_create_remote(context, &root->remote, op, request, id,
                                 (struct creation){wait, root->allocation});
}

static struct copied *copy_bytes(struct host *host) {
    struct copied *copy = NULL;
    if (copied_bytes + host->bytes <= MAX_COPIED_BYTES)
        copy = malloc(sizeof *copy + host->bytes);
    if (!copy)
        return NULL;
    copied_bytes += copy->size = host->bytes;
    host_gather(host, 0, copy->size, copy->bytes);
    *host = (struct host){.data = copy->bytes, .run = copy->size, .bytes = copy->size};
    return copy;
}

static void free_copy(cls_event *arrival, cls_status status, void *copy) {
    copied_bytes -= ((struct copied *)copy)->size;
    free(copy);
}

cls_status contents_send(cl_mem root, const void *pointer) {
    cl_context context = root->context;
    struct order order;
    cls_status status = context_order(context, &order);
    if (status)
        return status;
    struct part part = part_whole(root);
    struct host host = part_host(&part, pointer, root->row_pitch, root->slice_pitch);
    bool goes_inline = host.bytes <= INLINE_BYTES && !context->session->counts.open_reads;
    struct copied *copy = goes_inline || answers_promptly(context) ? NULL : copy_bytes(&host);
    if (!copy) {
        status = part_move(&order, &part, &host, true, true, NULL);
        return status ? status : context_mark(context, &root->arrival);
    }
    if ((status = part_move(&order, &part, &host, true, false, &root->arrival))) {
        free_copy(NULL, status, copy);
        return status;
    }
    return cls_event_notify(root->arrival, free_copy, copy);
}

/* NVIDIA's driver, too, reports a lack of memory from the first command that uses the object. */
static cls_status prepare(cl_mem root) {
    cls_status status = CLS_OK;
    if (root->allocation && (root->allocation->done || answers_promptly(root->context)))
        status = cls_event_wait(root->allocation, CLS_FOREVER);
    if (!status && root->unsent)
        status = contents_send(root, root->twin ? mirror_fill(root) : root->host_pointer);
    if (status)
        return status;
    root->unsent = false;
    bool is_allocated = !root->allocation || (root->allocation->done && !root->allocation->status);
    root->usable = is_allocated && (!root->arrival || root->arrival->done);
    return CLS_OK;
}

cls_status contents_prepare(cl_mem root, cls_event **arrival) {
    *arrival = NULL;
    if (root->usable)
        return CLS_OK;
    pthread_mutex_lock(&root->lock);
    cls_status status = prepare(root);
    if (root->arrival && !root->arrival->done)
        *arrival = root->arrival;
    pthread_mutex_unlock(&root->lock);
    return status;
}

void contents_release(cl_mem root) {
    cls_event_destroy(root->allocation);
    cls_event_destroy(root->arrival);
}
