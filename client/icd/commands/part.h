/* The ranges, rectangles and image regions that commands work on. */
#pragma once

#include "memory.h"

/* What a command touches of a memory object. The part_of_* functions check their arguments. */
struct part {
    cl_mem memory;
    uint64_t offset, size; /* with a box, of the bytes from its first to its last */
    bool boxed;
    struct box box;
    struct msg_box wire;
    uint64_t room[6];
};

cl_int part_of_buffer(struct part *part, cl_command_queue queue, cl_mem buffer, size_t offset,
                      size_t size);
cl_int part_of_rect(struct part *part, cl_command_queue queue, cl_mem buffer, const size_t *origin,
                    const size_t *region, size_t row_pitch, size_t slice_pitch);
cl_int part_of_image(struct part *part, cl_command_queue queue, cl_mem image, const size_t *origin,
                     const size_t *region);
struct part part_whole(cl_mem memory);
static inline struct touch part_touch(const struct part *part, bool writes) {
    return (struct touch){part->memory, NULL, part->offset, part->size, writes};
}
/* For a request's `box`; it points into the part. */
field_box part_box(struct part *part);
bool parts_overlap(const struct part *a, const struct part *b);
/* Host memory at `pointer` in the part's shape. The pitches must be valid, and not 0 for a box. */
struct host part_host(const struct part *part, const void *pointer, size_t row_pitch,
                      size_t slice_pitch);
/* Whether the host may read, or write, the object. */
bool host_may(cl_mem memory, bool write);
/* Calls transfer_write or transfer_read for the part. */
cls_status part_move(struct order *order, struct part *part, const struct host *host, bool write,
                     bool blocking, cls_event **sent);
