/* Arrays on the device, and views of the host memory that they are copied from and to. */
#ifndef CLSERVE_ARRAYS_H
#define CLSERVE_ARRAYS_H

#include <clserve/queues.h>

typedef enum cls_layout { CLS_CONTIGUOUS, CLS_STRIDED, CLS_ROWS } cls_layout;

/* Describes host memory and owns none. Make one with the functions below. */
typedef struct cls_view {
    void *data;
    cls_dtype dtype;
    cls_layout layout;
    size_t ndim;
    size_t shape[CLS_MAX_DIMS];
    ptrdiff_t strides[CLS_MAX_DIMS];
} cls_view;

/* CLS_SHAPE(3, 4) stands for the two arguments `ndim` and `shape`. */
#define CLS_SHAPE(...)                                                                             \
    sizeof((size_t[]){__VA_ARGS__}) / sizeof(size_t), (const size_t[]) {                           \
        __VA_ARGS__                                                                                \
    }

/* Row-major memory, such as a C array. */
CLS_API CLS_ONLY_STORES cls_view cls_view_of(const void *data, cls_dtype dtype, size_t ndim,
                                             const size_t *shape);
/* `data` is element [0, 0, ...], and the strides are in bytes and may be negative: column-major
 * memory, slices and reversals. A stride is 0, or at least one element. */
CLS_API CLS_ONLY_STORES cls_view cls_view_strided(const void *data, cls_dtype dtype, size_t ndim,
                                                  const size_t *shape, const ptrdiff_t *strides);
/* `rows` is an array of pointers, one for each run along the last dimension. */
CLS_API cls_view cls_view_rows(const void *rows, cls_dtype dtype, size_t ndim, const size_t *shape);

typedef struct cls_array_options {
    size_t size;
    cls_context *context; /* NULL: the default context */
    uint64_t flags;       /* CLS_ARRAY_* */
} cls_array_options;

/* Without either, a local session waits for the allocation, and a remote one only if the array is
 * larger than the device's `max_allocation`. */
enum {
    /* Saves a round trip. If the allocation fails, so does all that uses the array. */
    CLS_ARRAY_NO_WAIT = 1,
    /* A lack of memory is this call's own error. */
    CLS_ARRAY_WAIT = 2
};

/* An array of zeros. With `ndim` 0 it has one element. */
CLS_API cls_status cls_array_create(cls_session *session, cls_dtype dtype, size_t ndim,
                                    const size_t *shape, const cls_array_options *options,
                                    cls_array **array);
/* cls_array_create in the default context, and cls_array_write. */
CLS_API cls_status cls_array_upload(cls_session *session, const cls_view *from, cls_array **array);
CLS_API void cls_array_destroy(cls_array *array);

CLS_API cls_dtype cls_array_dtype(const cls_array *array);
CLS_API size_t cls_array_ndim(const cls_array *array);
CLS_API const size_t *cls_array_shape(const cls_array *array);
/* Elements, not bytes. */
CLS_API size_t cls_array_count(const cls_array *array);

/* These use the default queue. The view's dtype and shape must be the array's. A write returns once
 * the view's memory may be reused, which can be before the device has it; later work on any queue
 * waits for it. A read returns with the data. */
CLS_API cls_status cls_array_write(cls_array *array, const cls_view *from);
CLS_API cls_status cls_array_read(cls_array *array, const cls_view *to);
/* The same for as many elements as the view has, from element `first` in row-major order. */
CLS_API cls_status cls_array_write_at(cls_array *array, size_t first, const cls_view *from);
CLS_API cls_status cls_array_read_at(cls_array *array, size_t first, const cls_view *to);

/* The view's memory belongs to the library until the event is done or the queue is finished. */
CLS_API cls_status cls_enqueue_write(cls_array *array, size_t first, const cls_view *from,
                                     const cls_order *order, cls_event **event);
CLS_API cls_status cls_enqueue_read(cls_array *array, size_t first, const cls_view *to,
                                    const cls_order *order, cls_event **event);
/* Repeats the pattern, usually one element, over `count` elements. It is copied at once. */
CLS_API cls_status cls_enqueue_fill(cls_array *array, size_t first, size_t count,
                                    const cls_view *pattern, const cls_order *order,
                                    cls_event **event);
/* Copies `count` of the source's elements on the device. The ranges must not overlap. */
CLS_API cls_status cls_enqueue_copy(cls_array *to, size_t to_first, cls_array *from,
                                    size_t from_first, size_t count, const cls_order *order,
                                    cls_event **event);

/* Rows of different lengths become one array of all their values and one of `count` + 1 int64
 * offsets: row i is values[offsets[i]] up to values[offsets[i + 1]]. `rows` is an array of
 * pointers. */
CLS_API cls_status cls_ragged_upload(cls_session *session, cls_dtype dtype, const void *rows,
                                     const size_t *lengths, size_t count, cls_array **values,
                                     cls_array **offsets);
/* Reads `values` back into rows of these lengths, which must add up to its count. */
CLS_API cls_status cls_ragged_read(cls_array *values, cls_dtype dtype, const void *rows,
                                   const size_t *lengths, size_t count);

/* Zeroed host memory that a local daemon's device reaches directly. A contiguous view anywhere in
 * it is a shared array: it moves at the speed of the bus, with no copy on the CPU. On other
 * connections this is ordinary memory, and programs work unchanged. */
CLS_API cls_status cls_shared_create(cls_session *session, size_t bytes, cls_shared **shared);
/* Aligned to a page. */
CLS_API void *cls_shared_data(const cls_shared *shared);
/* No transfer of it may be unfinished. */
CLS_API void cls_shared_destroy(cls_shared *shared);

#endif
