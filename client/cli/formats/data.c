/* Arrays in the command's own memory. */
#include "data.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

cls_status data_init(struct data *data, cls_dtype dtype, size_t ndim, const uint64_t *shape) {
    *data = (struct data){0};
    cls_status status = array_type_init(&data->type, dtype, ndim, shape, thread_error());
    if (!status && !(data->bytes = calloc(data->type.bytes + 1, 1)))
        status =
            fail(CLS_E_MEMORY, "not enough memory here for %s", array_type_name(&data->type).text);
    return status;
}

void data_release(struct data *data) {
    free(data->bytes);
    free(data->fields);
    *data = (struct data){0};
}

cls_view data_view(const struct data *data) {
    size_t shape[CLS_MAX_DIMS];
    ptrdiff_t strides[CLS_MAX_DIMS], stride = (ptrdiff_t)dtype_size(data->type.dtype);
    for (size_t i = 0; i < data->type.ndim; i++) {
        shape[i] = data->type.shape[i];
        strides[i] = stride;
        stride *= (ptrdiff_t)shape[i];
    }
    return data->column_major
               ? cls_view_strided(data->bytes, data->type.dtype, data->type.ndim, shape, strides)
               : cls_view_of(data->bytes, data->type.dtype, data->type.ndim, shape);
}

struct type_text data_position(const struct data *data, uint64_t element) {
    uint64_t index[CLS_MAX_DIMS] = {0};
    size_t ndim = data->type.ndim;
    for (size_t i = 0; i < ndim; i++) {
        size_t axis = data->column_major ? i : ndim - 1 - i;
        index[axis] = element % data->type.shape[axis];
        element /= data->type.shape[axis];
    }
    struct type_text out;
    char *at = stpcpy(out.text, "[");
    for (size_t i = 0; i < ndim; i++)
        at += sprintf(at, "%s%" PRIu64, i ? ", " : "", index[i]);
    stpcpy(at, "]");
    return out;
}

size_t shape_parse(const char *text, uint64_t shape[CLS_MAX_DIMS]) {
    for (size_t ndim = 0; ndim < CLS_MAX_DIMS && *text >= '0' && *text <= '9'; text++) {
        char *end;
        errno = 0;
        shape[ndim++] = strtoull(text, &end, 10);
        text = end;
        if (errno || *text != 'x')
            return errno || *text ? 0 : ndim;
    }
    return 0;
}

cls_status data_cast(struct data *data, cls_dtype dtype) {
    cls_dtype from = dtype_component(data->type.dtype), to = dtype_component(dtype);
    bool from_complex = from != data->type.dtype, to_complex = to != dtype;
    if (dtype == data->type.dtype)
        return CLS_OK;
    if (dtype_kind(from) == 'V' || dtype_kind(to) == 'V' || (from_complex && !to_complex))
        return fail(CLS_E_TYPE, "%s cannot be cast to %s", dtype_name(data->type.dtype).text,
                    dtype_name(dtype).text);
    struct data result;
    cls_status status = data_init(&result, dtype, data->type.ndim, data->type.shape);
    size_t from_size = dtype_size(data->type.dtype), to_size = dtype_size(dtype);
    for (uint64_t i = 0; !status && i < data->type.count; i++) {
        for (size_t part = 0; !status && part <= from_complex; part++)
            status =
                number_store(number_load(from, data->bytes + i * from_size + part * from_size / 2),
                             to, result.bytes + i * to_size + part * to_size / 2, thread_error());
        if (status)
            error_prefix(thread_error(), "element %s", data_position(data, i).text);
    }
    result.column_major = data->column_major;
    data_release(status ? &result : data);
    if (!status)
        *data = result;
    return status;
}
