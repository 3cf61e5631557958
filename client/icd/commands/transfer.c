/* Reads and writes of buffers, rectangles and images. */
#include "client/core/core.h"
#include "known.h"

cls_status part_move(struct order *order, struct part *part, const struct host *host, bool write,
                     bool blocking, cls_event **sent) {
    uint64_t id = part->memory->remote->id, offset = part->boxed ? 0 : part->offset;
    field_box box = part_box(part);
    return write
               ? transfer_write(order,
                                (struct msg_write){
                                    .array = id, .offset = offset, .size = host->bytes, .box = box},
                                host, blocking, sent)
               : transfer_read(order,
                               (struct msg_read){
                                   .array = id, .offset = offset, .size = host->bytes, .box = box},
                               host, blocking, sent);
}

struct call {
    cl_command_queue queue;
    cl_command_type type;
    bool write, blocking;
    const void *pointer;
    size_t row_pitch, slice_pitch; /* of the host's memory */
    struct events events;
};

/* A blocking write may return before the device has the bytes, but programs count on more: that
 * earlier work is over, and that other queues see the bytes. So a local one does only where none
 * could tell. For a remote one, see early.h. */
static bool may_return_early(const struct call *call) {
    cl_command_queue queue = call->queue;
    return !call->events.count && queue->context->queues_made == 1 && !queue->busy &&
           queue_is_in_order(queue);
}

/* From its first byte to its last. */
static size_t extent(const struct host *host) {
    size_t size = host->run;
    for (size_t i = 0; i < host->ndim; i++)
        size += (host->shape[i] - 1) * (size_t)host->strides[i];
    return size;
}

static cl_int write_remotely(struct work *work, const struct call *call, struct part *part,
                             const struct host *host) {
    /* Its bytes are final, and nothing that it waits for can cancel it. */
    bool is_certain = !work->mirrored && !work->order.after.count &&
                      queue_is_in_order(call->queue) &&
                      context_leaves_host_alone(call->queue->context);
    uint64_t version = known_version(part->memory->root);
    char *copy = is_certain ? known_copy(part, call->pointer) : NULL;
    work->may_end_early = !work->order.doomed;
    cls_event *sent = NULL;
    cls_status status = part_move(&work->order, part, host, true, false,
                                  work->event || call->blocking ? &sent : NULL);
    cl_int result = enqueue_end(work, status, sent, call->blocking);
    if (copy && !result)
        known_keep(part, copy, version);
    else
        free(copy);
    return result;
}

static cl_int move(const struct call *call, struct part *part) {
    struct work work;
    if (!call->pointer)
        return CL_INVALID_VALUE;
    if (!host_may(part->memory, call->write))
        return CL_INVALID_OPERATION;
    struct host host = part_host(part, call->pointer, call->row_pitch, call->slice_pitch);
    struct touch touches[] = {
        part_touch(part, call->write),
        {.address = call->pointer, .size = extent(&host), .writes = !call->write}};
    cl_int result = enqueue_begin(&work, call->queue, call->type, call->events,
                                  (struct touches){touches, part->size ? COUNT_OF(touches) : 0});
    if (result)
        return result;
    if (!part->size ||
        (!call->write && enqueue_finds_known(&work, part, (void *)call->pointer, false)))
        return enqueue_mark(&work, false, call->blocking);
    if (call->write && work.order.session->avoids_waits)
        return write_remotely(&work, call, part, &host);
    bool plain_wait = call->blocking && !work.event && (!call->write || may_return_early(call));
    cls_event *sent = NULL;
    cls_status status = part_move(&work.order, part, &host, call->write, plain_wait,
                                  work.event || (call->blocking && !plain_wait) ? &sent : NULL);
    return enqueue_end(&work, status, sent, call->blocking);
}

static cl_int move_range(struct call call, cl_mem buffer, size_t offset, size_t size) {
    struct part part;
    cl_int result = part_of_buffer(&part, call.queue, buffer, offset, size);
    return result ? result : move(&call, &part);
}

cl_int icd_EnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                             size_t size, void *to, cl_uint count, const cl_event *after,
                             cl_event *out) {
    return move_range((struct call){queue, CL_COMMAND_READ_BUFFER, false, blocking, to,
                                    .events = {count, after, out}},
                      buffer, offset, size);
}

cl_int icd_EnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                              size_t offset, size_t size, const void *from, cl_uint count,
                              const cl_event *after, cl_event *out) {
    return move_range((struct call){queue, CL_COMMAND_WRITE_BUFFER, true, blocking, from,
                                    .events = {count, after, out}},
                      buffer, offset, size);
}

static cl_int move_rect(struct call call, cl_mem buffer, const size_t *origin,
                        const size_t *host_origin, const size_t *region, size_t row_pitch,
                        size_t slice_pitch) {
    struct part part;
    cl_int result = part_of_rect(&part, call.queue, buffer, origin, region, row_pitch, slice_pitch);
    if (result || !host_origin || !call.pointer)
        return result ? result : CL_INVALID_VALUE;
    struct box host = {{host_origin[0], host_origin[1], host_origin[2]},
                       {region[0], region[1], region[2]},
                       call.row_pitch,
                       call.slice_pitch};
    uint64_t first, end;
    if (!box_measure(&host, &first, &end) || host.slice_pitch % host.row_pitch)
        return CL_INVALID_VALUE;
    call.pointer = (const char *)call.pointer + first;
    call.row_pitch = host.row_pitch;
    call.slice_pitch = host.slice_pitch;
    return move(&call, &part);
}

cl_int icd_EnqueueReadBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                 const size_t *origin, const size_t *host_origin,
                                 const size_t *region, size_t row_pitch, size_t slice_pitch,
                                 size_t host_row_pitch, size_t host_slice_pitch, void *to,
                                 cl_uint count, const cl_event *after, cl_event *out) {
    return move_rect((struct call){queue,
                                   CL_COMMAND_READ_BUFFER_RECT,
                                   false,
                                   blocking,
                                   to,
                                   host_row_pitch,
                                   host_slice_pitch,
                                   {count, after, out}},
                     buffer, origin, host_origin, region, row_pitch, slice_pitch);
}

cl_int icd_EnqueueWriteBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                  const size_t *origin, const size_t *host_origin,
                                  const size_t *region, size_t row_pitch, size_t slice_pitch,
                                  size_t host_row_pitch, size_t host_slice_pitch, const void *from,
                                  cl_uint count, const cl_event *after, cl_event *out) {
    return move_rect((struct call){queue,
                                   CL_COMMAND_WRITE_BUFFER_RECT,
                                   true,
                                   blocking,
                                   from,
                                   host_row_pitch,
                                   host_slice_pitch,
                                   {count, after, out}},
                     buffer, origin, host_origin, region, row_pitch, slice_pitch);
}

static cl_int move_pixels(struct call call, cl_mem image, const size_t *origin,
                          const size_t *region) {
    struct part part;
    cl_int result = part_of_image(&part, call.queue, image, origin, region);
    if (result)
        return result;
    size_t row = region[0] * image->image.pixel;
    if (!call.row_pitch)
        call.row_pitch = row;
    size_t slice = call.row_pitch * (image->type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? 1 : region[1]);
    if (!call.slice_pitch)
        call.slice_pitch = slice;
    return call.row_pitch < row || call.slice_pitch < slice ? CL_INVALID_VALUE : move(&call, &part);
}

cl_int icd_EnqueueReadImage(cl_command_queue queue, cl_mem image, cl_bool blocking,
                            const size_t *origin, const size_t *region, size_t row_pitch,
                            size_t slice_pitch, void *to, cl_uint count, const cl_event *after,
                            cl_event *out) {
    return move_pixels((struct call){queue,
                                     CL_COMMAND_READ_IMAGE,
                                     false,
                                     blocking,
                                     to,
                                     row_pitch,
                                     slice_pitch,
                                     {count, after, out}},
                       image, origin, region);
}

cl_int icd_EnqueueWriteImage(cl_command_queue queue, cl_mem image, cl_bool blocking,
                             const size_t *origin, const size_t *region, size_t row_pitch,
                             size_t slice_pitch, const void *from, cl_uint count,
                             const cl_event *after, cl_event *out) {
    return move_pixels((struct call){queue,
                                     CL_COMMAND_WRITE_IMAGE,
                                     true,
                                     blocking,
                                     from,
                                     row_pitch,
                                     slice_pitch,
                                     {count, after, out}},
                       image, origin, region);
}
