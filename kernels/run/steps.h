/* The steps that operations are put together from. */
#pragma once

#include "kernels/plan/fused.h"
#include "run.h"

/* An array as three axes: those before one axis, that axis, and those after it. */
struct around {
    uint64_t outer, length, inner;
};

/* Takes axes `first` up to `end` together as the middle one. */
static inline struct around around_axes(const struct array_type *type, size_t first, size_t end) {
    struct around around = {1, 1, 1};
    for (size_t i = 0; i < type->ndim; i++) {
        if (i < first)
            around.outer *= type->shape[i];
        else if (i < end)
            around.length *= type->shape[i];
        else
            around.inner *= type->shape[i];
    }
    return around;
}

static inline struct around around_axis(const struct array_type *type, size_t axis) {
    return around_axes(type, axis, axis + 1);
}

void fused_run(struct run *run, const struct fused *fused);

struct strided strided_of(struct tensor tensor);
/* `in` itself if it is row-major from the start of its memory, or else a copy that is. */
struct tensor dense(struct run *run, struct strided in);
/* Converts and broadcasts to `out`'s dtype and shape. */
void copy_into(struct run *run, struct tensor out, struct tensor in);
/* `in` itself, or a converted copy. */
struct tensor converted(struct run *run, struct tensor in, cls_dtype dtype);
/* Converts to `out`'s dtype, and lays the elements out row-major in its memory. */
void gather_into(struct run *run, struct tensor out, struct strided in);

/* The steps from here to fit_into read `out`'s dtype and memory, not its shape. */
/* `in` itself, or a copy in which the middle axis is the last. */
struct tensor swapped(struct run *run, struct tensor in, struct around shape);
/* For work on such a copy: where to put rows of `shape.length` that are meant for `out`, and the
 * step that then takes them there. */
struct tensor rows_for(struct run *run, struct tensor out, struct around shape);
void rows_deliver(struct run *run, struct tensor out, struct tensor rows, struct around shape);

struct fit {
    uint64_t rows, from, to; /* each row is cut or padded with zeros, from one length to another */
    bool mirror;             /* the second half is the conjugate of the first, backwards */
    double scale;
};
void fit_into(struct run *run, struct tensor out, struct tensor in, struct fit fit);

/* `operation` is a reduction; `out` gets [outer, inner]. */
void reduce_into(struct run *run, enum operation_id operation, struct tensor out, struct tensor in,
                 struct around shape);

/* Running sums along each row. */
void scan_into(struct run *run, struct tensor out, struct tensor in, uint64_t rows,
               uint64_t length);
/* Puts group_scan.cl, which sums in ACC, before the source's file. */
void source_group_scan(struct source *source);
