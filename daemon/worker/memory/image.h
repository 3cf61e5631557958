/* Images and samplers, and work on boxes of images and arrays. */
#pragma once

#include "array.h"
#include "protocol/wire/image.h"

struct image {
    struct array array; /* raw, with the size of the packed pixels */
    struct image_type type;
    cl_mem_flags access;
    size_t row_pitch; /* in its parent, if that is an array */
};

struct sampler {
    struct object object;
    cl_sampler handle;
};

extern const struct object_type image_type, sampler_type;

/* Makes the driver's object for an image, over its parent's if it has one. Blocks. */
cls_status image_open(const struct image *image, cl_mem *memory, struct error *error);

/* NULL if the span is of an array. */
static inline const struct image *span_image(const struct span *span) {
    return span->array->object.type == &image_type ? (const struct image *)span->array : NULL;
}

/* The bytes in one step of a box's first coordinate. */
static inline size_t span_unit(const struct span *span) {
    return span_image(span) ? span_image(span)->type.pixel : 1;
}

/* Enqueues a write or read of `size` bytes, at `offset` in the packed box. */
cl_int box_transfer(cl_command_queue queue, bool writes, const struct span *span, uint64_t offset,
                    size_t size, char *host, bool blocking, cl_event *event);
/* A command's step. At least one span is a box. */
enum step box_copy(struct command *command, const struct span *to, const struct span *from);
/* A command's step, for an image. */
enum step box_fill(struct command *command, const struct span *span, const void *colour);
