/* The ranges, rectangles and image regions that commands work on. */
#include "part.h"

#include "memory.h"

static cl_int check_memory(cl_command_queue queue, cl_mem memory, bool image) {
    if (!is_a(queue, KIND_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
    if (!is_a(memory, KIND_MEMORY) || (memory->type != CL_MEM_OBJECT_BUFFER) != image)
        return CL_INVALID_MEM_OBJECT;
    if (memory->context != queue->context)
        return CL_INVALID_CONTEXT;
    return image && !device_number(queue->device, CL_DEVICE_IMAGE_SUPPORT) ? CL_INVALID_OPERATION
                                                                           : CL_SUCCESS;
}

cl_int part_of_buffer(struct part *part, cl_command_queue queue, cl_mem buffer, size_t offset,
                      size_t size) {
    cl_int result = check_memory(queue, buffer, false);
    *part = (struct part){buffer, offset, size};
    if (result)
        return result;
    bool fits = offset <= buffer->size && size <= buffer->size - offset;
    return fits ? CL_SUCCESS : CL_INVALID_VALUE;
}

static cl_int begin_box(struct part *part, cl_command_queue queue, cl_mem memory, bool image,
                        const size_t *origin, const size_t *region) {
    cl_int result = check_memory(queue, memory, image);
    *part = (struct part){.memory = memory, .boxed = true};
    if (result || !origin || !region)
        return result ? result : CL_INVALID_VALUE;
    memcpy(part->box.origin, origin, sizeof part->box.origin);
    memcpy(part->box.region, region, sizeof part->box.region);
    return CL_SUCCESS;
}

cl_int part_of_rect(struct part *part, cl_command_queue queue, cl_mem buffer, const size_t *origin,
                    const size_t *region, size_t row_pitch, size_t slice_pitch) {
    cl_int result = begin_box(part, queue, buffer, false, origin, region);
    if (result)
        return result;
    uint64_t end;
    part->box.row_pitch = row_pitch;
    part->box.slice_pitch = slice_pitch;
    if (!box_measure(&part->box, &part->offset, &end) || end > buffer->size ||
        part->box.slice_pitch % part->box.row_pitch)
        return CL_INVALID_VALUE;
    part->size = end - part->offset;
    return CL_SUCCESS;
}

cl_int part_of_image(struct part *part, cl_command_queue queue, cl_mem image, const size_t *origin,
                     const size_t *region) {
    cl_int result = begin_box(part, queue, image, true, origin, region);
    if (result || !box_is_inside(&part->box, image->image.size))
        return result ? result : CL_INVALID_VALUE;
    part->size = box_volume(&part->box) * image->image.pixel;
    return CL_SUCCESS;
}

struct part part_whole(cl_mem memory) {
    const uint64_t *size = memory->image.size;
    if (memory->type == CL_MEM_OBJECT_BUFFER)
        return (struct part){memory, 0, memory->size};
    return (struct part){
        memory, 0, memory->image.bytes, true, {.region = {size[0], size[1], size[2]}}};
}

field_box part_box(struct part *part) {
    if (!part->boxed)
        return NULL;
    part->wire = box_to_message(&part->box, part->room);
    return &part->wire;
}

/* Where a row of a buffer's part starts in the root. A range is one row. */
static uint64_t row_start(const struct part *part, size_t row) {
    const struct box *box = &part->box;
    uint64_t first = part->memory->offset + part->offset;
    return part->boxed ? first + row % box->region[1] * box->row_pitch +
                             row / box->region[1] * box->slice_pitch
                       : first;
}

/* The parts have one shape. */
bool parts_overlap(const struct part *a, const struct part *b) {
    if (a->memory->type != CL_MEM_OBJECT_BUFFER) {
        bool overlap = a->memory == b->memory;
        for (size_t i = 0; i < 3; i++)
            overlap &= a->box.origin[i] < b->box.origin[i] + b->box.region[i] &&
                       b->box.origin[i] < a->box.origin[i] + a->box.region[i];
        return overlap;
    }
    size_t rows = a->boxed ? a->box.region[1] * a->box.region[2] : 1;
    uint64_t width = a->boxed ? a->box.region[0] : a->size;
    for (size_t i = 0, j = 0; a->memory->root == b->memory->root && i < rows && j < rows;) {
        if (row_start(a, i) + width <= row_start(b, j))
            i++;
        else if (row_start(b, j) + width <= row_start(a, i))
            j++;
        else
            return true;
    }
    return false;
}

struct host part_host(const struct part *part, const void *pointer, size_t row_pitch,
                      size_t slice_pitch) {
    struct host host = {.data = (char *)pointer, .run = part->size, .bytes = part->size};
    if (!part->boxed)
        return host;
    cl_mem memory = part->memory;
    const size_t *region = part->box.region;
    size_t shape[] = {region[2], region[1],
                      region[0] * (memory->type == CL_MEM_OBJECT_BUFFER ? 1 : memory->image.pixel)};
    ptrdiff_t strides[] = {
        (ptrdiff_t)slice_pitch,
        (ptrdiff_t)(memory->type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? slice_pitch : row_pitch), 1};
    cls_view view = cls_view_strided(pointer, CLS_RAW, 3, shape, strides);
    struct array_type type;
    (void)host_init(&host, &type, &view); /* a part of an object that exists cannot overflow */
    return host;
}

bool host_may(cl_mem memory, bool write) {
    return !(memory->flags &
             (CL_MEM_HOST_NO_ACCESS | (write ? CL_MEM_HOST_READ_ONLY : CL_MEM_HOST_WRITE_ONLY)));
}
