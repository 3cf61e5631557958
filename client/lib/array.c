/* Arrays: creating them, and checking what is asked of them. */
#include "client/arrays/access.h"
#include "client/arrays/evaluate.h"
#include "client/arrays/variable.h"
#include "common/base/opencl_error.h"

#include <stdlib.h>

cls_status cls_array_set_fields(cls_array *array, const cls_field *given, size_t count) {
    struct fields fields;
    if (!array || !dtype_is_record(array->type.dtype))
        return fail(CLS_E_TYPE, "only an array of records has fields");
    if (fields_copy(&fields, given, count))
        return thread_error()->code;
    if (!array->fields.count) {
        array->fields = fields;
        array->handle.release = array_release;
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

static cls_status make_room(cls_session *session, uint64_t bytes) {
    struct work work;
    cls_status status = work_begin(&work, session, NULL, NULL);
    return status ? status : work_end(&work, evaluate_to_save_memory(&work, bytes), NULL);
}

static bool allocation_waits(const cls_session *session, uint64_t bytes, uint64_t flags) {
    if (flags & (CLS_ARRAY_WAIT | CLS_ARRAY_NO_WAIT))
        return flags & CLS_ARRAY_WAIT;
    return !session->avoids_waits || bytes > session->device.max_allocation;
}

cls_status cls_array_create(cls_session *session, cls_dtype dtype, size_t ndim, const size_t *shape,
                            const cls_array_options *given, cls_array **out) {
    cls_array_options options;
    struct array_type type;
    *out = NULL;
    if (options_read(&options, sizeof options, given) ||
        flags_check(options.flags, CLS_ARRAY_WAIT) ||
        array_type_from_sizes(&type, dtype, ndim, shape) || make_room(session, type.bytes))
        return thread_error()->code;
    cls_array *array = handle_create(session, sizeof *array, options.context);
    if (!array)
        return thread_error()->code;
    struct layout layout;
    layout_init(&layout, &type);
    array_set_layout(array, &layout);
    struct dtype_text name = dtype_name(dtype);
    struct msg_array request = {.id = array->handle.id,
                                .context = context_id(options.context),
                                .dtype = name.text,
                                .shape = {type.shape, ndim}};
    cls_status status;
    if (allocation_waits(session, type.bytes, options.flags))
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

/* A request about `size` bytes of an array's elements, or of two arrays'. It is sent without the
 * lock, since a transfer may wait. */
struct request {
    struct work work;
    struct order order;
    struct access accesses[2];
    size_t access_count;
    bool is_begun, is_unlocked;
};

/* The access's offset becomes that of element `first`. */
static cls_status request_add(struct request *request, cls_array *array, size_t first,
                              uint64_t size, unsigned how) {
    uint64_t offset = in_bytes(array, first);
    if (array_type_check_range(&array->type, offset, size, thread_error()))
        return thread_error()->code;
    if ((how & ~ACCESS_BLOCKS) == ACCESS_WRITES && size == array->type.bytes)
        how |= ACCESS_ALL;
    struct access *access = &request->accesses[request->access_count++];
    cls_status status = access_open(&request->work, access, array, how);
    access->offset += offset;
    return status;
}

static cls_status request_begin(struct request *request, cls_array *array, size_t first,
                                uint64_t size, unsigned how, const cls_order *order,
                                cls_event **event) {
    request->access_count = 0;
    request->is_unlocked = false;
    request->is_begun = !work_begin(&request->work, session_of(array), order, event);
    return request->is_begun ? request_add(request, array, first, size, how) : thread_error()->code;
}

/* After success, the caller sends the request with its order. */
static cls_status request_ready(struct request *request) {
    cls_status status = work_order(&request->work, &request->order);
    if ((request->is_unlocked = !status))
        work_unlock(&request->work);
    return status;
}

static cls_status request_end(struct request *request, cls_status status, cls_event **event) {
    if (!request->is_begun)
        return status;
    if (request->is_unlocked)
        work_lock(&request->work);
    for (size_t i = 0; i < request->access_count; i++)
        status = access_close(&request->work, &request->accesses[i], status);
    return work_end(&request->work, status, event);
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
    struct request request;
    if (event)
        *event = NULL;
    if (check_view(array, view, how & WHOLE, &host))
        return thread_error()->code;
    const struct access *access = request.accesses;
    unsigned writes = ACCESS_WRITES | (how & BLOCKS ? ACCESS_BLOCKS : 0);
    cls_status status = request_begin(&request, array, first, host.bytes,
                                      how & WRITES ? writes : ACCESS_READS, given, event);
    if (status || (status = request_ready(&request)))
        return request_end(&request, status, event);
    cls_event **sent = work_event(&request.work);
    if (how & WRITES)
        status = transfer_write(
            &request.order,
            (struct msg_write){.array = access->id, .offset = access->offset, .size = host.bytes},
            &host, how & BLOCKS, sent);
    else
        status = transfer_read(
            &request.order,
            (struct msg_read){.array = access->id, .offset = access->offset, .size = host.bytes},
            &host, how & BLOCKS, sent);
    bool is_sent = how & WRITES && !status && sent && *sent && event_is_sent(*sent);
    status = request_end(&request, status, event);
    /* A write to a view ends with a copy, whose event the caller gets. */
    if (!status && is_sent && event && !(*event)->released)
        event_release(*event);
    return status;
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
    struct request request;
    if (event)
        *event = NULL;
    if (check_view(array, pattern, false, &host))
        return thread_error()->code;
    uint64_t size = in_bytes(array, count);
    if (array_type_check_pattern(&array->type, host.bytes, size, thread_error()))
        return thread_error()->code;
    char *bytes = malloc(host.bytes);
    if (!bytes)
        return fail_no_memory();
    host_gather(&host, 0, host.bytes, bytes);
    cls_status status = request_begin(&request, array, first, size, ACCESS_WRITES, given, event);
    if (!status && size) {
        struct msg_fill fill = {.array = request.accesses[0].id,
                                .offset = request.accesses[0].offset,
                                .size = size,
                                .pattern = {bytes, host.bytes}};
        status = WORK_SEND(&request.work, OP_fill, &fill);
    }
    free(bytes);
    return request_end(&request, status, event);
}

static cls_status send_copy(struct request *request, uint64_t size) {
    const struct access *to = &request->accesses[0], *from = &request->accesses[1];
    if (to->id == from->id &&
        GREATER(from->offset, to->offset) - LESSER(from->offset, to->offset) < size)
        return fail_opencl(CLS_E_INVALID, OPENCL_MEM_COPY_OVERLAP,
                           "the ranges overlap; copy through a second array");
    struct msg_copy copy = {.array = to->id,
                            .offset = to->offset,
                            .size = size,
                            .source = from->id,
                            .source_offset = from->offset};
    return size ? WORK_SEND(&request->work, OP_copy, &copy) : CLS_OK;
}

cls_status cls_enqueue_copy(cls_array *to, size_t to_first, cls_array *from, size_t from_first,
                            size_t count, const cls_order *given, cls_event **event) {
    struct request request;
    if (event)
        *event = NULL;
    if (!to || !from)
        return fail_null("an array");
    uint64_t size = in_bytes(from, count);
    if (handle_check(&from->handle, to->handle.session, to->handle.context, "source") ||
        array_type_check_copy(&to->type, &from->type, thread_error()))
        return thread_error()->code;
    cls_status status = request_begin(&request, to, to_first, size, ACCESS_WRITES, given, event);
    if (!status && !(status = request_add(&request, from, from_first, size, ACCESS_READS)))
        status = send_copy(&request, size);
    return request_end(&request, status, event);
}
