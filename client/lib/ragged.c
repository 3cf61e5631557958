/* Rows of different lengths, as values and offsets. */
#include "client/core/core.h"

#include <stdlib.h>
#include <string.h>

struct packed {
    int64_t *offsets;
    char *values;
    size_t count; /* of values */
};

static cls_status packed_init(struct packed *packed, cls_dtype dtype, char *const *rows,
                              const size_t *lengths, size_t count) {
    *packed =
        (struct packed){.offsets = count < SIZE_MAX ? calloc(count + 1, sizeof(int64_t)) : NULL};
    if (!packed->offsets)
        return fail_no_memory();
    if (!cls_dtype_size(dtype) || (count && (!rows || !lengths)))
        return fail(CLS_E_INVALID, "ragged rows need a dtype, pointers and lengths");
    for (size_t i = 0; i < count; i++) {
        if (lengths[i] && !rows[i])
            return fail(CLS_E_INVALID, "row %zu is NULL", i);
        if (__builtin_add_overflow(packed->offsets[i], lengths[i], &packed->offsets[i + 1]))
            return fail(CLS_E_INVALID, "the rows' lengths overflow at row %zu", i);
    }
    packed->count = (size_t)packed->offsets[count];
    packed->values = reallocarray(NULL, packed->count + 1, cls_dtype_size(dtype));
    return packed->values ? CLS_OK : fail_no_memory();
}

static void packed_release(struct packed *packed) {
    free(packed->offsets);
    free(packed->values);
}

cls_status cls_ragged_upload(cls_session *session, cls_dtype dtype, const void *pointers,
                             const size_t *lengths, size_t count, cls_array **values,
                             cls_array **offsets) {
    char *const *rows = pointers;
    struct packed packed;
    size_t item = cls_dtype_size(dtype);
    *values = *offsets = NULL;
    cls_status status = packed_init(&packed, dtype, rows, lengths, count);
    for (size_t i = 0; !status && i < count; i++)
        if (lengths[i])
            memcpy(packed.values + (size_t)packed.offsets[i] * item, rows[i], lengths[i] * item);
    cls_view flat = cls_view_of(packed.values, dtype, 1, &packed.count);
    cls_view starts = cls_view_of(packed.offsets, CLS_INT64, CLS_SHAPE(count + 1));
    if (!status)
        status = cls_array_upload(session, &flat, values);
    if (!status && (status = cls_array_upload(session, &starts, offsets))) {
        cls_array_destroy(*values);
        *values = NULL;
    }
    packed_release(&packed);
    return status;
}

cls_status cls_ragged_read(cls_array *values, cls_dtype dtype, const void *pointers,
                           const size_t *lengths, size_t count) {
    char *const *rows = pointers;
    struct packed packed;
    size_t item = cls_dtype_size(dtype);
    cls_status status = packed_init(&packed, dtype, rows, lengths, count);
    cls_view flat = cls_view_of(packed.values, dtype, 1, &packed.count);
    if (!status && values && packed.count != cls_array_count(values))
        status = fail(CLS_E_TYPE, "the rows' lengths add up to %zu, but the array has %zu values",
                      packed.count, cls_array_count(values));
    if (!status)
        status = cls_array_read(values, &flat);
    for (size_t i = 0; !status && i < count; i++)
        if (lengths[i])
            memcpy(rows[i], packed.values + (size_t)packed.offsets[i] * item, lengths[i] * item);
    packed_release(&packed);
    return status;
}
