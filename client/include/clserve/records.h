/* Records: describing their fields, so that they are checked against a kernel's struct. A record
 * that is not described is checked by its size alone. */
#ifndef CLSERVE_RECORDS_H
#define CLSERVE_RECORDS_H

#include <clserve/kernels.h>

/* A field that is a struct, or an array of them, has CLS_RECORD(its size) as its dtype. Its own
 * fields follow it under names such as "inner.x", with their offsets in the first element. */
typedef struct cls_field {
    const char *name;
    cls_dtype dtype; /* of a scalar, or of each component of a vector or array */
    size_t offset;   /* in bytes, from the start of the outermost struct */
    size_t size;     /* in bytes, of the whole field */
    /* Only in what the library gives: an array's dimensions, and then a vector's components. */
    size_t ndim;
    size_t shape[CLS_MAX_DIMS];
} cls_field;

/* CLS_FIELD(struct particle, position, CLS_FLOAT32) */
#define CLS_FIELD(type, member, dtype)                                                             \
    {                                                                                              \
#member, dtype, offsetof(type, member), sizeof(((type *)0)->member), 0, {                  \
            0                                                                                      \
        }                                                                                          \
    }

/* Describes an array's records. Every launch then checks them, and a named session keeps them with
 * the array. They are copied. An array that has other fields already is CLS_E_TYPE. */
CLS_API cls_status cls_array_set_fields(cls_array *array, const cls_field *fields, size_t count);
/* NULL if it has none. They live as long as the array. */
CLS_API const cls_field *cls_array_fields(const cls_array *array, size_t *count);

/* The fields of a parameter's struct, as the device lays them out. The first call for a parameter
 * waits for the device's compiler. They live as long as the kernel. */
CLS_API cls_status cls_kernel_fields(cls_kernel *kernel, size_t index, const cls_field **fields,
                                     size_t *count);
/* The check that a launch makes, for a struct that is passed by value. Each field of the device's
 * must be there with its name, dtype, offset and size, except padding and the rest of a union.
 * Fields whose names no struct can have, or that are called f0, f1 and so on, go by their offsets.
 * CLS_E_TYPE shows both layouts. */
CLS_API cls_status cls_kernel_check_fields(cls_kernel *kernel, size_t index,
                                           const cls_field *fields, size_t count);

#endif
