/* Commands that stay on the device: copies, fills and migrations. */
#include "memory.h"
#include "part.h"

#define MAX_PATTERN 128

static cl_int copy(cl_command_queue queue, cl_command_type type, struct part *from, struct part *to,
                   struct events events) {
    struct work work;
    if (!from->size)
        return CL_INVALID_VALUE;
    if (from->boxed == to->boxed && parts_overlap(from, to))
        return CL_MEM_COPY_OVERLAP;
    struct touch touches[] = {part_touch(from, false), part_touch(to, true)};
    cl_int result =
        enqueue_begin(&work, queue, type, events, (struct touches){touches, COUNT_OF(touches)});
    if (result)
        return result;
    return enqueue_send(&work, OP_copy,
                        &(struct msg_copy){.queue = work.order.queue_id,
                                           .after = work.order.after,
                                           .array = to->memory->remote->id,
                                           .offset = to->boxed ? 0 : to->offset,
                                           .box = part_box(to),
                                           .source = from->memory->remote->id,
                                           .source_offset = from->boxed ? 0 : from->offset,
                                           .source_box = part_box(from),
                                           .size = from->boxed ? 0 : from->size});
}

cl_int icd_EnqueueCopyBuffer(cl_command_queue queue, cl_mem source, cl_mem target,
                             size_t source_offset, size_t target_offset, size_t size, cl_uint count,
                             const cl_event *after, cl_event *out) {
    struct part from, to;
    cl_int result = part_of_buffer(&from, queue, source, source_offset, size);
    if (!result)
        result = part_of_buffer(&to, queue, target, target_offset, size);
    return result ? result
                  : copy(queue, CL_COMMAND_COPY_BUFFER, &from, &to,
                         (struct events){count, after, out});
}

cl_int icd_EnqueueCopyBufferRect(cl_command_queue queue, cl_mem source, cl_mem target,
                                 const size_t *source_origin, const size_t *target_origin,
                                 const size_t *region, size_t source_row, size_t source_slice,
                                 size_t target_row, size_t target_slice, cl_uint count,
                                 const cl_event *after, cl_event *out) {
    struct part from, to;
    cl_int result =
        part_of_rect(&from, queue, source, source_origin, region, source_row, source_slice);
    if (!result)
        result = part_of_rect(&to, queue, target, target_origin, region, target_row, target_slice);
    if (!result && source == target && from.box.row_pitch != to.box.row_pitch &&
        from.box.slice_pitch != to.box.slice_pitch)
        result = CL_INVALID_VALUE;
    return result ? result
                  : copy(queue, CL_COMMAND_COPY_BUFFER_RECT, &from, &to,
                         (struct events){count, after, out});
}

cl_int icd_EnqueueCopyImage(cl_command_queue queue, cl_mem source, cl_mem target,
                            const size_t *source_origin, const size_t *target_origin,
                            const size_t *region, cl_uint count, const cl_event *after,
                            cl_event *out) {
    struct part from, to;
    cl_int result = part_of_image(&from, queue, source, source_origin, region);
    if (!result)
        result = part_of_image(&to, queue, target, target_origin, region);
    if (!result && (source->image.order != target->image.order ||
                    source->image.channel != target->image.channel))
        result = CL_IMAGE_FORMAT_MISMATCH;
    return result
               ? result
               : copy(queue, CL_COMMAND_COPY_IMAGE, &from, &to, (struct events){count, after, out});
}

static cl_int copy_mixed(cl_command_queue queue, cl_command_type type, cl_mem image,
                         const size_t *origin, const size_t *region, cl_mem buffer, size_t offset,
                         struct events events) {
    struct part pixels, bytes;
    cl_int result = part_of_image(&pixels, queue, image, origin, region);
    if (!result)
        result = part_of_buffer(&bytes, queue, buffer, offset, pixels.size);
    if (result || image->parent == buffer)
        return result ? result : CL_INVALID_MEM_OBJECT;
    return type == CL_COMMAND_COPY_IMAGE_TO_BUFFER ? copy(queue, type, &pixels, &bytes, events)
                                                   : copy(queue, type, &bytes, &pixels, events);
}

cl_int icd_EnqueueCopyImageToBuffer(cl_command_queue queue, cl_mem image, cl_mem buffer,
                                    const size_t *origin, const size_t *region, size_t offset,
                                    cl_uint count, const cl_event *after, cl_event *out) {
    return copy_mixed(queue, CL_COMMAND_COPY_IMAGE_TO_BUFFER, image, origin, region, buffer, offset,
                      (struct events){count, after, out});
}

cl_int icd_EnqueueCopyBufferToImage(cl_command_queue queue, cl_mem buffer, cl_mem image,
                                    size_t offset, const size_t *origin, const size_t *region,
                                    cl_uint count, const cl_event *after, cl_event *out) {
    return copy_mixed(queue, CL_COMMAND_COPY_BUFFER_TO_IMAGE, image, origin, region, buffer, offset,
                      (struct events){count, after, out});
}

static cl_int fill(cl_command_queue queue, cl_command_type type, struct part *part,
                   struct bytes pattern, struct events events) {
    struct work work;
    struct touch touch = part_touch(part, true);
    cl_int result =
        enqueue_begin(&work, queue, type, events, (struct touches){&touch, part->size > 0});
    if (result)
        return result;
    if (!part->size)
        return enqueue_mark(&work, false, false);
    return enqueue_send(&work, OP_fill,
                        &(struct msg_fill){.queue = work.order.queue_id,
                                           .after = work.order.after,
                                           .array = part->memory->remote->id,
                                           .offset = part->offset,
                                           .size = part->size,
                                           .box = part_box(part),
                                           .pattern = pattern});
}

cl_int icd_EnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void *pattern,
                             size_t step, size_t offset, size_t size, cl_uint count,
                             const cl_event *after, cl_event *out) {
    struct part part;
    cl_int result = part_of_buffer(&part, queue, buffer, offset, size);
    if (!result && (!pattern || !step || step > MAX_PATTERN || step & (step - 1) || offset % step ||
                    size % step))
        result = CL_INVALID_VALUE;
    return result ? result
                  : fill(queue, CL_COMMAND_FILL_BUFFER, &part, (struct bytes){pattern, step},
                         (struct events){count, after, out});
}

cl_int icd_EnqueueFillImage(cl_command_queue queue, cl_mem image, const void *given,
                            const size_t *origin, const size_t *region, cl_uint count,
                            const cl_event *after, cl_event *out) {
    struct part part;
    cl_uint colour[4] = {0};
    cl_int result = part_of_image(&part, queue, image, origin, region);
    if (result || !given)
        return result ? result : CL_INVALID_VALUE;
    memcpy(colour, given, image->image.order == CL_DEPTH ? sizeof(float) : sizeof colour);
    return fill(queue, CL_COMMAND_FILL_IMAGE, &part, (struct bytes){colour, sizeof colour},
                (struct events){count, after, out});
}

cl_int icd_EnqueueMigrateMemObjects(cl_command_queue queue, cl_uint memory_count,
                                    const cl_mem *memories, cl_mem_migration_flags flags,
                                    cl_uint count, const cl_event *after, cl_event *out) {
    if (!is_a(queue, KIND_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
    const cl_mem_migration_flags known_flags =
        CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    if (!memory_count || !memories || flags & ~known_flags)
        return CL_INVALID_VALUE;
    /* Arrays fill the list from its start, and images from its end. */
    uint64_t *ids = calloc(memory_count, sizeof *ids);
    struct touch *touches = calloc(memory_count, sizeof *touches);
    size_t arrays = 0, images = 0;
    cl_int result = ids && touches ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY;
    for (cl_uint i = 0; !result && i < memory_count; i++) {
        cl_mem memory = touches[i].memory = memories[i];
        if (!is_a(memory, KIND_MEMORY))
            result = CL_INVALID_MEM_OBJECT;
        else if (memory->context != queue->context)
            result = CL_INVALID_CONTEXT;
        else
            ids[memory->type == CL_MEM_OBJECT_BUFFER ? arrays++ : memory_count - ++images] =
                memory->remote->id;
    }
    struct work work;
    if (!result)
        result = enqueue_begin(&work, queue, CL_COMMAND_MIGRATE_MEM_OBJECTS,
                               (struct events){count, after, out},
                               (struct touches){touches, memory_count});
    if (!result)
        result = enqueue_send(&work, OP_migrate,
                              &(struct msg_migrate){.queue = work.order.queue_id,
                                                    .after = work.order.after,
                                                    .arrays = {ids, arrays},
                                                    .images = {ids + arrays, images},
                                                    .host = flags & CL_MIGRATE_MEM_OBJECT_HOST});
    free(ids);
    free(touches);
    return result;
}
