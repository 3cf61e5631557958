/* Element types and shapes. */
#pragma once

#include "common/base/error.h"
#include "common/base/macros.h"

#include <stdbool.h>
#include <stddef.h>

#define MAX_PATTERN_BYTES (64 * KIB)

struct array_type {
    cls_dtype dtype;
    size_t ndim;
    uint64_t shape[CLS_MAX_DIMS];
    uint64_t count, bytes;
};

struct dtype_text {
    char text[16];
};

struct type_text {
    char text[200];
};

static inline bool dtype_is_record(cls_dtype dtype) {
    return dtype > 0xff && !(dtype & 0xff);
}
/* Bytes per element; 0 for a value that is no dtype. */
size_t dtype_size(cls_dtype dtype);
/* NumPy's letter: b, i, u, f or c, and V for records and raw bytes. */
char dtype_kind(cls_dtype dtype);
/* The type of a complex number's parts; any other dtype unchanged. */
cls_dtype dtype_component(cls_dtype dtype);
/* "float32", "record36" */
struct dtype_text dtype_name(cls_dtype dtype);
/* The inverse of dtype_name; 0 for an unknown name. */
cls_dtype dtype_parse(const char *name);

/* Checks the dtype, the number of dimensions and that the size does not overflow. */
cls_status array_type_init(struct array_type *type, cls_dtype dtype, size_t ndim,
                           const uint64_t *shape, struct error *error);
/* The same for a dtype as the wire names it. */
cls_status array_type_parse(struct array_type *type, const char *dtype, size_t ndim,
                            const uint64_t *shape, struct error *error);
bool array_type_equal(const struct array_type *a, const struct array_type *b);
/* "float32 [3x4]" */
struct type_text array_type_name(const struct array_type *type);
/* Checks that `size` bytes at `offset` are whole elements inside the array. */
cls_status array_type_check_range(const struct array_type *type, uint64_t offset, uint64_t size,
                                  struct error *error);
/* Checks that elements of `from` may be copied into `to`. */
cls_status array_type_check_copy(const struct array_type *to, const struct array_type *from,
                                 struct error *error);
/* Checks that a pattern of `pattern` bytes can fill `size` bytes of the array. */
cls_status array_type_check_pattern(const struct array_type *type, uint64_t pattern, uint64_t size,
                                    struct error *error);
