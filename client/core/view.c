/* Views of host memory. */
#include "view.h"

#include "protocol/wire/bounds.h"

#include <string.h>

cls_view cls_view_of(const void *data, cls_dtype dtype, size_t ndim, const size_t *shape) {
    cls_view view = {.data = (void *)data, .dtype = dtype, .ndim = ndim};
    for (size_t i = 0; i < ndim && i < CLS_MAX_DIMS; i++)
        view.shape[i] = shape[i];
    return view;
}

cls_view cls_view_strided(const void *data, cls_dtype dtype, size_t ndim, const size_t *shape,
                          const ptrdiff_t *strides) {
    cls_view view = cls_view_of(data, dtype, ndim, shape);
    view.layout = CLS_STRIDED;
    for (size_t i = 0; i < ndim && i < CLS_MAX_DIMS; i++)
        view.strides[i] = strides[i];
    return view;
}

cls_view cls_view_rows(const void *rows, cls_dtype dtype, size_t ndim, const size_t *shape) {
    cls_view view = cls_view_of(rows, dtype, ndim, shape);
    view.layout = CLS_ROWS;
    return view;
}

cls_status array_type_from_sizes(struct array_type *type, cls_dtype dtype, size_t ndim,
                                 const size_t *shape) {
    uint64_t wide[CLS_MAX_DIMS];
    if (ndim && !shape)
        return fail(CLS_E_INVALID, "the shape is NULL");
    for (size_t i = 0; i < ndim && i < CLS_MAX_DIMS; i++)
        wide[i] = shape[i];
    return array_type_init(type, dtype, ndim, wide, thread_error());
}

static cls_status init_rows(struct host *host, const cls_view *view) {
    host->rows = true;
    host->run *= view->ndim ? view->shape[view->ndim - 1] : 1;
    for (size_t i = 0; i < host->bytes / host->run; i++)
        if (!((char **)view->data)[i])
            return fail(CLS_E_INVALID, "row %zu of the view is NULL", i);
    return CLS_OK;
}

/* Trailing dimensions that lie end to end become one run. */
static cls_status init_strided(struct host *host, const cls_view *view) {
    size_t ndim = view->ndim;
    ptrdiff_t item = (ptrdiff_t)host->run;
    for (size_t i = 0; i < ndim; i++)
        if (view->shape[i] > 1 && view->strides[i] && view->strides[i] > -item &&
            view->strides[i] < item)
            return fail(CLS_E_INVALID,
                        "the stride of dimension %zu is %td, and one %s has %td bytes; give "
                        "strides in bytes, not in elements",
                        i, view->strides[i], dtype_name(view->dtype).text, item);
    while (ndim && (view->shape[ndim - 1] == 1 || view->strides[ndim - 1] == (ptrdiff_t)host->run))
        host->run *= view->shape[--ndim];
    host->ndim = ndim;
    memcpy(host->shape, view->shape, sizeof host->shape);
    memcpy(host->strides, view->strides, sizeof host->strides);
    return CLS_OK;
}

cls_status host_init(struct host *host, struct array_type *type, const cls_view *view) {
    if (!view)
        return fail(CLS_E_INVALID, "the view is NULL");
    cls_status status = array_type_from_sizes(type, view->dtype, view->ndim, view->shape);
    if (status)
        return status;
    *host = (struct host){.data = view->data, .run = dtype_size(view->dtype), .bytes = type->bytes};
    if (!type->bytes)
        return CLS_OK;
    if (!view->data || view->layout > CLS_ROWS)
        return fail(CLS_E_INVALID, "the view of %s has %s", array_type_name(type).text,
                    view->data ? "an unknown layout" : "no memory: its data is NULL");
    if (view->layout == CLS_ROWS)
        return init_rows(host, view);
    if (view->layout == CLS_STRIDED)
        return init_strided(host, view);
    host->run = host->bytes;
    return CLS_OK;
}

cls_status view_check(const struct array_type *view, const struct array_type *own, bool whole,
                      const char *what) {
    bool raw = view->dtype == CLS_RAW || own->dtype == CLS_RAW;
    bool matches;
    const char *property;
    if (raw) {
        matches = !whole || view->bytes == own->bytes;
        property = "size";
    } else if (whole) {
        matches = array_type_equal(view, own);
        property = "dtype and shape, counted in elements";
    } else {
        matches = view->dtype == own->dtype;
        property = "dtype";
    }
    if (matches)
        return CLS_OK;
    return fail(CLS_E_TYPE, "the %s is %s, but the host's view is %s; give the view the same %s",
                what, array_type_name(own).text, array_type_name(view).text, property);
}

/* Constant sizes let the compiler move an element without a call. */
static inline void move(char *to, const char *from, size_t size) {
    if (size == 4)
        memcpy(to, from, 4);
    else if (size == 8)
        memcpy(to, from, 8);
    else
        memcpy(to, from, size);
}

/* `offset` and `size` may cut through a run. */
static void walk(const struct host *host, uint64_t offset, size_t size, char *flat, bool scatter) {
    if (!size)
        return;
    size_t number = offset / host->run, skip = offset % host->run;
    size_t index[CLS_MAX_DIMS];
    ptrdiff_t at = 0;
    for (size_t i = host->ndim, rest = number; i--; rest /= host->shape[i]) {
        index[i] = rest % host->shape[i];
        at += (ptrdiff_t)index[i] * host->strides[i];
    }
    while (size) {
        char *run = (host->rows ? ((char **)(void *)host->data)[number++] : host->data + at) + skip;
        size_t piece = LESSER(size, host->run - skip);
        move(scatter ? run : flat, scatter ? flat : run, piece);
        flat += piece;
        size -= piece;
        skip = 0;
        for (size_t i = host->ndim; i--; index[i] = 0) {
            at += host->strides[i];
            if (++index[i] < host->shape[i])
                break;
            at -= (ptrdiff_t)host->shape[i] * host->strides[i];
        }
    }
}

void host_gather(const struct host *host, uint64_t offset, size_t size, void *to) {
    walk(host, offset, size, to, false);
}

void host_scatter(const struct host *host, uint64_t offset, size_t size, const void *from) {
    walk(host, offset, size, (char *)from, true);
}
