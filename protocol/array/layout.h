/* Where an array's elements lie in a storage. Offsets and strides are in bytes. */
#pragma once

#include "dtype.h"

struct layout {
    struct array_type type;
    int64_t offset; /* of element [0, 0, ...] */
    int64_t strides[CLS_MAX_DIMS];
};

/* Row-major, from the storage's start. */
void layout_init(struct layout *layout, const struct array_type *type);
/* Whether the elements are one row-major run, wherever it starts. */
bool layout_is_contiguous(const struct layout *layout);
/* Whether it is all of a storage of this type, in that storage's own dtype and shape. */
bool layout_is_whole(const struct layout *layout, const struct array_type *storage);
/* Whether the offset and the strides are whole elements. */
bool layout_is_aligned(const struct layout *layout);
/* Whether two indices may lead to the same bytes, as they do in a broadcast. */
bool layout_may_repeat(const struct layout *layout);
/* Whether the same indices lead to the same bytes in both. */
bool layout_equal(const struct layout *a, const struct layout *b);
/* False only if no byte belongs to both. */
bool layout_may_overlap(const struct layout *a, const struct layout *b);
/* The bytes that reading it takes, if a repeated element is read once. */
uint64_t layout_distinct_bytes(const struct layout *layout);
/* Checks that every element lies in a storage of this size. */
cls_status layout_check(const struct layout *layout, uint64_t storage_bytes, struct error *error);

/* Repeats it along new and single axes. False if NumPy's rules do not lead to that shape. */
bool layout_broadcast(struct layout *layout, const struct array_type *shape);
/* Gives the same elements, in row-major order, another shape. False if no strides do that. */
bool layout_reshape(struct layout *layout, const struct array_type *shape);
/* Widens `shape` to cover the first `ndim` lengths of `other`. False if they do not broadcast. */
bool shape_broadcast(struct array_type *shape, const struct array_type *other, size_t ndim);
