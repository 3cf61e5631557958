/* Gathers from and scatters to host memory, as if it were one row-major run of bytes. */
#pragma once

#include "client/link/base.h"
#include "protocol/array/dtype.h"

/* Host memory as equal runs of contiguous bytes. */
struct host {
    char *data;
    bool rows; /* `data` is an array of pointers to the runs */
    uint64_t run, bytes;
    size_t ndim; /* of the grid of runs */
    size_t shape[CLS_MAX_DIMS];
    ptrdiff_t strides[CLS_MAX_DIMS];
};

cls_status host_init(struct host *host, struct array_type *type, const cls_view *view);
/* Whether a view may stand for all of `own`, or unless `whole` for a part. `what` is "array". */
cls_status view_check(const struct array_type *view, const struct array_type *own, bool whole,
                      const char *what);
cls_status array_type_from_sizes(struct array_type *type, cls_dtype dtype, size_t ndim,
                                 const size_t *shape);

/* NULL unless the memory is one run. */
static inline char *host_contiguous(const struct host *host) {
    return !host->rows && !host->ndim ? host->data : NULL;
}

void host_gather(const struct host *host, uint64_t offset, size_t size, void *to);
void host_scatter(const struct host *host, uint64_t offset, size_t size, const void *from);
