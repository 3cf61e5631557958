/* Arrays that share storage, and the work that goes with them.
 *
 * A view is a cls_array like any other: every call takes one, and a write to it shows in all that
 * share its storage. The storage lasts until the last of them is destroyed. Making a view sends
 * nothing. */
#ifndef CLSERVE_VIEWS_H
#define CLSERVE_VIEWS_H

#include <clserve/arrays.h>

/* The bytes from one element to the next along each axis. */
CLS_API const ptrdiff_t *cls_array_strides(const cls_array *array);
/* The bytes from the start of the storage to the first element. */
CLS_API size_t cls_array_offset(const cls_array *array);
/* A number that grows whenever this client asks for work that may write to the array's storage.
 * While it stays the same, what was worked out from the elements still holds. */
CLS_API cls_status cls_array_version(cls_array *array, uint64_t *version);

/* Any elements of the storage, also of another dtype, such as a record's field. `offset` is in
 * bytes from the array's first element, and so are the strides; NULL gives row-major ones. */
CLS_API cls_status cls_array_view(cls_array *array, cls_dtype dtype, size_t ndim,
                                  const size_t *shape, const ptrdiff_t *strides, ptrdiff_t offset,
                                  cls_array **view);
/* `count` indices along an axis, from `first` on, `step` apart. The step may be negative. */
CLS_API cls_status cls_array_slice(cls_array *array, size_t axis, size_t first, size_t count,
                                   ptrdiff_t step, cls_array **view);
/* Axis i of the view is axes[i] of the array. NULL reverses them. */
CLS_API cls_status cls_array_transpose(cls_array *array, const size_t *axes, cls_array **view);
/* CLS_E_UNSUPPORTED if no strides give that shape; the operation `reshape` then makes a copy. */
CLS_API cls_status cls_array_reshape(cls_array *array, size_t ndim, const size_t *shape,
                                     cls_array **view);
/* By NumPy's rules. A view whose elements repeat cannot be written to. */
CLS_API cls_status cls_array_broadcast(cls_array *array, size_t ndim, const size_t *shape,
                                       cls_array **view);

/* Broadcasts `from` to the shape of `to`, and converts it as `astype` does. They may overlap. */
CLS_API cls_status cls_enqueue_assign(cls_array *to, cls_array *from, const cls_order *order,
                                      cls_event **event);

/* The next three give new arrays, which are deferred as elementwise operations are: see ops.h. */

/* Every element is a copy of `element`, a number of that dtype. NULL is for an array that will be
 * written before it is read: it may hold bytes that the session has released. */
CLS_API cls_status cls_enqueue_constant(cls_session *session, cls_dtype dtype, size_t ndim,
                                        const size_t *shape, const void *element,
                                        cls_array **result, const cls_order *order,
                                        cls_event **event);
/* The int64 0, 1, 2 ... in row-major order. */
CLS_API cls_status cls_enqueue_positions(cls_session *session, size_t ndim, const size_t *shape,
                                         cls_array **result, const cls_order *order,
                                         cls_event **event);

/* What becomes of an index that is outside its axis. */
typedef enum cls_index_mode {
    CLS_INDEX_RAISE, /* one below zero counts from the end; any other fails the work with
                        CLS_E_INDEX */
    CLS_INDEX_WRAP,
    CLS_INDEX_CLIP,
    CLS_INDEX_DROP /* only for cls_enqueue_put: that element is left out */
} cls_index_mode;

/* NumPy's take_along_axis. The indices are integers with as many axes as the array, and the two are
 * broadcast along the other axes. */
CLS_API cls_status cls_enqueue_take(cls_array *array, cls_array *indices, size_t axis,
                                    cls_index_mode mode, cls_array **result, const cls_order *order,
                                    cls_event **event);
/* NumPy's put_along_axis. With `combine` "assign", any one of the values for an element wins. With
 * "add", "minimum" or "maximum", all are combined with it, in no fixed order. */
CLS_API cls_status cls_enqueue_put(cls_array *array, cls_array *indices, cls_array *values,
                                   size_t axis, cls_index_mode mode, const char *combine,
                                   const cls_order *order, cls_event **event);

#endif
