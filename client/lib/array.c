/* Arrays: creating them, and checking what is asked of them. */
#include "client/core/core.h"
#include "common/base/opencl_error.h"

#include <stdlib.h>

static void release(struct handle *handle) {
    fields_release(&((cls_array *)handle)->fields);
}

cls_status cls_array_set_fields(cls_array *array, const cls_field *given, size_t count) {
    struct fields fields;
    if (!array || !dtype_is_record(array->type.dtype))
        return fail(CLS_E_TYPE, "only an array of records has fields");
    if (fields_copy(&fields, given, count))
        return thread_error()->code;
    if (!array->fields.count) {
        array->fields = fields;
        array->handle.release = release;
        return CLS_OK;
    }
    /* Either may lack names. */
    bool is_same = fields_equal(&fields, &array->fields) ||
                   !fields_check(&fields, &array->fields, "") ||
                   !fields_check(&array->fields, &fields, "");
    fields_release(&fields);
    return is_same ? CLS_OK
                   : fail(CLS_E_TYPE, "the array's records were described with other fields");
}

const cls_field *cls_array_fields(const cls_array *array, size_t *count) {
    *count = array->fields.count;
    return array->fields.items;
}

cls_status cls_array_create(cls_session *session, cls_dtype dtype, size_t ndim, const size_t *shape,
                            const cls_array_options *given, cls_array **out) {
    cls_array_options options;
    struct array_type type;
    *out = NULL;
    if (options_read(&options, sizeof options, given) ||
        flags_check(options.flags, CLS_ARRAY_NO_WAIT) ||
        array_type_from_sizes(&type, dtype, ndim, shape))
        return thread_error()->code;
    cls_array *array = handle_create(session, sizeof *array, options.context);
    if (!array)
        return thread_error()->code;
    array->type = type;
    for (size_t i = 0; i < ndim; i++)
        array->shape[i] = shape[i];
    struct dtype_text name = dtype_name(dtype);
    struct msg_array request = {.id = array->handle.id,
                                .context = context_id(options.context),
                                .dtype = name.text,
                                .shape = {type.shape, ndim}};
    cls_status status;
    if (!(options.flags & CLS_ARRAY_NO_WAIT))
        status = handle_establish(&array->handle, OP_array, &request, OP_done, NULL);
    else if ((status = request_send(session, OP_array, &request, NULL, -1)))
        handle_destroy(&array->handle);
    else
        array->handle.exists = true;
    if (status == CLS_E_MEMORY)
        error_prefix(thread_error(), "cannot allocate %s", array_type_name(&type).text);
    *out = status ? NULL : array;
    return status;
}

cls_status cls_array_upload(cls_session *session, const cls_view *from, cls_array **array) {
    *array = NULL;
    if (!from)
        return fail_null("the view");
    cls_status status =
        cls_array_create(session, from->dtype, from->ndim, from->shape, NULL, array);
    if (!status && (status = cls_array_write(*array, from))) {
        cls_array_destroy(*array);
        *array = NULL;
    }
    return status;
}

void cls_array_destroy(cls_array *array) {
    handle_destroy((struct handle *)array);
}

cls_dtype cls_array_dtype(const cls_array *array) {
    return array->type.dtype;
}

size_t cls_array_ndim(const cls_array *array) {
    return array->type.ndim;
}

const size_t *cls_array_shape(const cls_array *array) {
    return array->shape;
}

size_t cls_array_count(const cls_array *array) {
    return array->type.count;
}

/* A count that overflows stays out of range. */
static uint64_t in_bytes(const cls_array *array, size_t elements) {
    size_t item = dtype_size(array->type.dtype);
    return LESSER(elements, UINT64_MAX / item) * item;
}

/* Starts an order for work on `size` bytes from element `first`. */
static cls_status begin(struct order *order, cls_array *array, size_t first, uint64_t size,
                        const cls_order *given) {
    cls_status status = order_init(order, session_of(array), given);
    if (status)
        return status;
    if (handle_check(&array->handle, order->session, order->context, "array") ||
        array_type_check_range(&array->type, in_bytes(array, first), size, thread_error())) {
        order_release(order);
        return thread_error()->code;
    }
    return CLS_OK;
}

static cls_status check_view(const cls_array *array, const cls_view *view, bool whole,
                             struct host *host) {
    struct array_type type;
    if (!array)
        return fail(CLS_E_INVALID, "the array is NULL");
    cls_status status = host_init(host, &type, view);
    return status ? status : view_check(&type, &array->type, whole, "array");
}

enum { WRITES = 1, WHOLE = 2, BLOCKS = 4 };

static cls_status move(cls_array *array, size_t first, const cls_view *view, unsigned how,
                       const cls_order *given, cls_event **event) {
    struct host host;
    struct order order;
    if (event)
        *event = NULL;
    if (check_view(array, view, how & WHOLE, &host) ||
        begin(&order, array, first, host.bytes, given))
        return thread_error()->code;
    uint64_t id = array->handle.id, offset = in_bytes(array, first);
    if (how & WRITES)
        return transfer_write(&order,
                              (struct msg_write){.array = id, .offset = offset, .size = host.bytes},
                              &host, how & BLOCKS, event);
    return transfer_read(&order,
                         (struct msg_read){.array = id, .offset = offset, .size = host.bytes},
                         &host, how & BLOCKS, event);
}

cls_status cls_array_write(cls_array *array, const cls_view *from) {
    return move(array, 0, from, WRITES | WHOLE | BLOCKS, NULL, NULL);
}

cls_status cls_array_read(cls_array *array, const cls_view *to) {
    return move(array, 0, to, WHOLE | BLOCKS, NULL, NULL);
}

cls_status cls_array_write_at(cls_array *array, size_t first, const cls_view *from) {
    return move(array, first, from, WRITES | BLOCKS, NULL, NULL);
}

cls_status cls_array_read_at(cls_array *array, size_t first, const cls_view *to) {
    return move(array, first, to, BLOCKS, NULL, NULL);
}

cls_status cls_enqueue_write(cls_array *array, size_t first, const cls_view *from,
                             const cls_order *order, cls_event **event) {
    return move(array, first, from, WRITES, order, event);
}

cls_status cls_enqueue_read(cls_array *array, size_t first, const cls_view *to,
                            const cls_order *order, cls_event **event) {
    return move(array, first, to, 0, order, event);
}

cls_status cls_enqueue_fill(cls_array *array, size_t first, size_t count, const cls_view *pattern,
                            const cls_order *given, cls_event **event) {
    struct host host;
    struct order order;
    if (event)
        *event = NULL;
    if (check_view(array, pattern, false, &host))
        return thread_error()->code;
    uint64_t size = in_bytes(array, count);
    if (array_type_check_pattern(&array->type, host.bytes, size, thread_error()) ||
        begin(&order, array, first, size, given))
        return thread_error()->code;
    if (!size)
        return order_submit_nothing(&order, event);
    char *bytes = malloc(host.bytes);
    if (!bytes) {
        order_release(&order);
        return fail_no_memory();
    }
    host_gather(&host, 0, host.bytes, bytes);
    struct msg_fill request = {.queue = order.queue_id,
                               .after = order.after,
                               .array = array->handle.id,
                               .offset = in_bytes(array, first),
                               .size = size,
                               .pattern = {bytes, host.bytes}};
    cls_status status = order_submit(&order, OP_fill, &request, NULL, false, event);
    free(bytes);
    return status;
}

cls_status cls_enqueue_copy(cls_array *to, size_t to_first, cls_array *from, size_t from_first,
                            size_t count, const cls_order *given, cls_event **event) {
    struct order order;
    if (event)
        *event = NULL;
    if (!to || !from)
        return fail_null("an array");
    uint64_t size = in_bytes(from, count), source = in_bytes(from, from_first),
             target = in_bytes(to, to_first);
    if (handle_check(&from->handle, to->handle.session, to->handle.context, "source") ||
        array_type_check_copy(&to->type, &from->type, thread_error()) ||
        array_type_check_range(&from->type, source, size, thread_error()))
        return thread_error()->code;
    if (to == from && GREATER(source, target) - LESSER(source, target) < size)
        return fail_opencl(CLS_E_INVALID, OPENCL_MEM_COPY_OVERLAP,
                           "the ranges overlap; copy through a second array");
    if (begin(&order, to, to_first, size, given))
        return thread_error()->code;
    if (!size)
        return order_submit_nothing(&order, event);
    struct msg_copy request = {.queue = order.queue_id,
                               .after = order.after,
                               .array = to->handle.id,
                               .offset = target,
                               .size = size,
                               .source = from->handle.id,
                               .source_offset = source};
    return order_submit(&order, OP_copy, &request, NULL, false, event);
}
