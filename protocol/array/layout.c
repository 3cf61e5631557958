/* The geometry of strided arrays. */
#include "layout.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static int64_t item_size(const struct layout *layout) {
    return (int64_t)dtype_size(layout->type.dtype);
}

void layout_init(struct layout *layout, const struct array_type *type) {
    *layout = (struct layout){.type = *type};
    int64_t stride = item_size(layout);
    for (size_t axis = type->ndim; axis--; stride *= (int64_t)GREATER(type->shape[axis], 1))
        layout->strides[axis] = stride;
}

bool layout_is_contiguous(const struct layout *layout) {
    const struct array_type *type = &layout->type;
    int64_t stride = item_size(layout);
    for (size_t axis = type->ndim; type->count && axis--; stride *= (int64_t)type->shape[axis])
        if (type->shape[axis] > 1 && layout->strides[axis] != stride)
            return false;
    return true;
}

bool layout_is_whole(const struct layout *layout, const struct array_type *storage) {
    return !layout->offset && array_type_equal(&layout->type, storage) &&
           layout_is_contiguous(layout);
}

bool layout_is_aligned(const struct layout *layout) {
    int64_t item = item_size(layout);
    bool aligned = layout->offset % item == 0;
    for (size_t axis = 0; axis < layout->type.ndim; axis++)
        aligned &= layout->type.shape[axis] < 2 || layout->strides[axis] % item == 0;
    return aligned || !layout->type.count;
}

/* No element repeats if each axis steps over all that the axes with shorter strides span. */
bool layout_may_repeat(const struct layout *layout) {
    const struct array_type *type = &layout->type;
    for (size_t axis = 0; type->count && axis < type->ndim; axis++) {
        int64_t span = item_size(layout), stride = llabs(layout->strides[axis]);
        for (size_t other = 0; other < type->ndim; other++)
            if (other != axis && llabs(layout->strides[other]) <= stride)
                span += llabs(layout->strides[other]) * (int64_t)(type->shape[other] - 1);
        if (type->shape[axis] > 1 && stride < span)
            return true;
    }
    return false;
}

bool layout_equal(const struct layout *a, const struct layout *b) {
    bool equal =
        a->offset == b->offset && item_size(a) == item_size(b) && a->type.ndim == b->type.ndim;
    for (size_t axis = 0; equal && axis < a->type.ndim; axis++)
        equal = a->type.shape[axis] == b->type.shape[axis] &&
                (a->type.shape[axis] < 2 || a->strides[axis] == b->strides[axis]);
    return equal;
}

struct span_of_bytes {
    int64_t first, end;
};

/* The bytes that the axes reach, leaving out those whose strides are multiples of `period`. */
static struct span_of_bytes reach(const struct layout *layout, int64_t period) {
    struct span_of_bytes span = {layout->offset, layout->offset + item_size(layout)};
    for (size_t axis = 0; axis < layout->type.ndim; axis++) {
        int64_t distance = layout->strides[axis] * (int64_t)(layout->type.shape[axis] - 1);
        if (!period || layout->strides[axis] % period)
            *(distance < 0 ? &span.first : &span.end) += distance;
    }
    return span;
}

/* Whether the two keep to different parts of each `period` bytes, as two columns of a matrix do. */
static bool are_interleaved(const struct layout *a, const struct layout *b, int64_t period) {
    struct span_of_bytes x = reach(a, period), y = reach(b, period);
    int64_t gap = ((y.first - x.first) % period + period) % period;
    return gap >= x.end - x.first && gap + (y.end - y.first) <= period;
}

bool layout_may_overlap(const struct layout *a, const struct layout *b) {
    if (!a->type.count || !b->type.count)
        return false;
    struct span_of_bytes x = reach(a, 0), y = reach(b, 0);
    if (x.end <= y.first || y.end <= x.first)
        return false;
    for (size_t axis = 0; axis < a->type.ndim; axis++)
        if (a->type.shape[axis] > 1 && a->strides[axis] &&
            are_interleaved(a, b, llabs(a->strides[axis])))
            return false;
    return true;
}

uint64_t layout_distinct_bytes(const struct layout *layout) {
    uint64_t bytes = (uint64_t)item_size(layout);
    for (size_t axis = 0; axis < layout->type.ndim; axis++)
        if (layout->strides[axis])
            bytes *= layout->type.shape[axis];
    return bytes;
}

cls_status layout_check(const struct layout *layout, uint64_t storage_bytes, struct error *error) {
    /* Far above any storage, and low enough that sums of eight cannot overflow. */
    const int64_t limit = INT64_C(1) << 58;
    bool fits = layout->offset >= 0 && layout->offset < limit;
    for (size_t axis = 0; fits && axis < layout->type.ndim; axis++) {
        int64_t distance, length = (int64_t)GREATER(layout->type.shape[axis], 1);
        fits = !__builtin_mul_overflow(layout->strides[axis], length, &distance) &&
               distance > -limit && distance < limit;
    }
    if (fits && layout->type.count) {
        struct span_of_bytes span = reach(layout, 0);
        fits = span.first >= 0 && (uint64_t)span.end <= storage_bytes;
    }
    return fits ? CLS_OK
                : error_set(error, CLS_E_INVALID,
                            "a view of %s from byte %" PRId64
                            " reaches outside its storage of %" PRIu64 " bytes",
                            array_type_name(&layout->type).text, layout->offset, storage_bytes);
}

static void take_shape(struct array_type *type, const struct array_type *shape) {
    type->ndim = shape->ndim;
    memcpy(type->shape, shape->shape, sizeof type->shape);
    type->count = shape->count;
    type->bytes = type->count * dtype_size(type->dtype);
}

bool layout_broadcast(struct layout *layout, const struct array_type *shape) {
    int64_t strides[CLS_MAX_DIMS] = {0};
    size_t ndim = layout->type.ndim;
    for (size_t back = 1; back <= ndim; back++) {
        uint64_t length = layout->type.shape[ndim - back];
        bool is_same = back <= shape->ndim && length == shape->shape[shape->ndim - back];
        if (is_same)
            strides[shape->ndim - back] = layout->strides[ndim - back];
        else if (length != 1)
            return false;
    }
    take_shape(&layout->type, shape);
    memcpy(layout->strides, strides, sizeof strides);
    return true;
}

/* From the last axis on, each new axis takes its length out of a run of old axes that lie end to
 * end. */
bool layout_reshape(struct layout *layout, const struct array_type *shape) {
    const struct array_type *old = &layout->type;
    int64_t strides[CLS_MAX_DIMS] = {0}, stride = item_size(layout);
    uint64_t left_in_run = 1;
    for (size_t axis = shape->ndim, from = old->ndim; axis--;) {
        uint64_t length = GREATER(shape->shape[axis], 1);
        while (old->count && left_in_run % length && from) {
            if (old->shape[--from] == 1)
                continue;
            if (left_in_run == 1)
                stride = layout->strides[from];
            else if (layout->strides[from] != stride * (int64_t)left_in_run)
                return false;
            left_in_run *= old->shape[from];
        }
        strides[axis] = stride;
        stride *= (int64_t)length;
        left_in_run /= length;
    }
    take_shape(&layout->type, shape);
    memcpy(layout->strides, strides, sizeof strides);
    return true;
}

bool shape_broadcast(struct array_type *shape, const struct array_type *other, size_t ndim) {
    while (shape->ndim < ndim) {
        memmove(shape->shape + 1, shape->shape, shape->ndim++ * sizeof shape->shape[0]);
        shape->shape[0] = 1;
    }
    for (size_t i = 0; i < ndim; i++) {
        uint64_t *length = &shape->shape[shape->ndim - ndim + i];
        if (*length == 1)
            *length = other->shape[i];
        else if (other->shape[i] != 1 && other->shape[i] != *length)
            return false;
    }
    return true;
}
