/* Element types and shapes. */
#include "dtype.h"

#include "common/base/macros.h"
#include "common/base/opencl_error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "arrays travel as they lie in memory");

static const struct {
    const char *name;
    unsigned char size;
    char kind;
} basic[] = {
    [0] = {"unknown", 0, 'V'},
    [CLS_BOOL] = {"bool", 1, 'b'},
    [CLS_INT8] = {"int8", 1, 'i'},
    [CLS_INT16] = {"int16", 2, 'i'},
    [CLS_INT32] = {"int32", 4, 'i'},
    [CLS_INT64] = {"int64", 8, 'i'},
    [CLS_UINT8] = {"uint8", 1, 'u'},
    [CLS_UINT16] = {"uint16", 2, 'u'},
    [CLS_UINT32] = {"uint32", 4, 'u'},
    [CLS_UINT64] = {"uint64", 8, 'u'},
    [CLS_FLOAT16] = {"float16", 2, 'f'},
    [CLS_FLOAT32] = {"float32", 4, 'f'},
    [CLS_FLOAT64] = {"float64", 8, 'f'},
    [CLS_COMPLEX64] = {"complex64", 8, 'c'},
    [CLS_COMPLEX128] = {"complex128", 16, 'c'},
    [CLS_RAW] = {"raw", 1, 'V'},
};

static size_t row_of(cls_dtype dtype) {
    return dtype < COUNT_OF(basic) ? dtype : 0;
}

size_t dtype_size(cls_dtype dtype) {
    return dtype_is_record(dtype) ? dtype >> 8 : basic[row_of(dtype)].size;
}

char dtype_kind(cls_dtype dtype) {
    return basic[row_of(dtype)].kind;
}

cls_dtype dtype_component(cls_dtype dtype) {
    if (dtype == CLS_COMPLEX64)
        return CLS_FLOAT32;
    return dtype == CLS_COMPLEX128 ? CLS_FLOAT64 : dtype;
}

struct dtype_text dtype_name(cls_dtype dtype) {
    struct dtype_text out;
    if (dtype_is_record(dtype))
        snprintf(out.text, sizeof out.text, "record%u", (unsigned)dtype >> 8);
    else
        stpcpy(out.text, basic[row_of(dtype)].name);
    return out;
}

cls_dtype dtype_parse(const char *name) {
    for (cls_dtype dtype = 1; dtype < COUNT_OF(basic); dtype++)
        if (*name == *basic[dtype].name && !strcmp(name, basic[dtype].name))
            return dtype;
    if (strncmp(name, "record", 6) != 0 || name[6] < '1' || name[6] > '9')
        return 0;
    char *end;
    unsigned long size = strtoul(name + 6, &end, 10);
    return *end || size > CLS_MAX_RECORD ? 0 : CLS_RECORD(size);
}

cls_status array_type_init(struct array_type *type, cls_dtype dtype, size_t ndim,
                           const uint64_t *shape, struct error *error) {
    if (!dtype_size(dtype))
        return error_set(error, CLS_E_INVALID, "%" PRIu32 " is not a dtype, such as CLS_FLOAT32",
                         dtype);
    if (ndim > CLS_MAX_DIMS)
        return error_set(error, CLS_E_LIMIT, "an array has at most %d dimensions, not %zu",
                         CLS_MAX_DIMS, ndim);
    *type = (struct array_type){.dtype = dtype, .ndim = ndim, .count = 1};
    /* Empty dimensions count as one here, so that no product of the others can overflow. */
    int64_t extent = (int64_t)dtype_size(dtype);
    bool overflow = false;
    for (size_t i = 0; i < ndim; i++) {
        type->shape[i] = shape[i];
        type->count *= shape[i];
        overflow |= __builtin_mul_overflow(extent, GREATER(shape[i], 1), &extent);
    }
    if (overflow)
        return error_set(error, CLS_E_INVALID, "the size of %s overflows 63 bits",
                         array_type_name(type).text);
    type->bytes = type->count * dtype_size(dtype);
    return CLS_OK;
}

cls_status array_type_parse(struct array_type *type, const char *dtype, size_t ndim,
                            const uint64_t *shape, struct error *error) {
    cls_dtype parsed = dtype_parse(dtype);
    if (!parsed)
        return error_set(error, CLS_E_INVALID,
                         "unknown dtype \"%s\"; use bool, int8 to int64, uint8 to uint64, float16 "
                         "to float64, complex64, complex128, record<bytes> or raw",
                         dtype);
    return array_type_init(type, parsed, ndim, shape, error);
}

bool array_type_equal(const struct array_type *a, const struct array_type *b) {
    return a->dtype == b->dtype && a->ndim == b->ndim &&
           !memcmp(a->shape, b->shape, a->ndim * sizeof *a->shape);
}

struct type_text array_type_name(const struct array_type *type) {
    struct type_text out;
    char *at = stpcpy(stpcpy(out.text, dtype_name(type->dtype).text), " [");
    for (size_t i = 0; i < type->ndim; i++)
        at += sprintf(at, "%s%" PRIu64, i ? "x" : "", type->shape[i]);
    stpcpy(at, "]");
    return out;
}

cls_status array_type_check_range(const struct array_type *type, uint64_t offset, uint64_t size,
                                  struct error *error) {
    uint64_t item = GREATER(dtype_size(type->dtype), 1);
    if (offset % item || size % item)
        return error_set_opencl(error, CLS_E_INVALID, OPENCL_INVALID_VALUE,
                                "%" PRIu64 " bytes at byte %" PRIu64
                                " are not whole elements of %s",
                                size, offset, array_type_name(type).text);
    if (offset > type->bytes || size > type->bytes - offset)
        return error_set_opencl(
            error, CLS_E_INVALID, OPENCL_INVALID_VALUE,
            "%" PRIu64 " elements from element %" PRIu64 " do not fit in %s, which has %" PRIu64,
            size / item, offset / item, array_type_name(type).text, type->count);
    return CLS_OK;
}

cls_status array_type_check_copy(const struct array_type *to, const struct array_type *from,
                                 struct error *error) {
    if (to->dtype == from->dtype || to->dtype == CLS_RAW || from->dtype == CLS_RAW)
        return CLS_OK;
    return error_set(error, CLS_E_TYPE, "cannot copy %s into %s: the dtypes differ",
                     array_type_name(from).text, array_type_name(to).text);
}

cls_status array_type_check_pattern(const struct array_type *type, uint64_t pattern, uint64_t size,
                                    struct error *error) {
    uint64_t item = GREATER(dtype_size(type->dtype), 1);
    if (pattern && pattern <= MAX_PATTERN_BYTES && pattern % item == 0 && size % pattern == 0)
        return CLS_OK;
    return error_set_opencl(
        error, CLS_E_INVALID, OPENCL_INVALID_VALUE,
        "a pattern must be whole elements of %s, at most %zu bytes, and divide the "
        "%" PRIu64 " bytes to fill; this one has %" PRIu64,
        dtype_name(type->dtype).text, MAX_PATTERN_BYTES, size, pattern);
}
