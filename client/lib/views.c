/* Views, and assignment to them. */
#include "client/arrays/store.h"
#include "client/arrays/variable.h"

const ptrdiff_t *cls_array_strides(const cls_array *array) {
    return array->strides;
}

size_t cls_array_offset(const cls_array *array) {
    return (size_t)array->offset;
}

/* Takes the lock, for a call that sends nothing. `array` has been checked. */
static cls_status look_at(struct work *work, cls_array *array, struct source *source) {
    work_init(work, array->handle.session);
    work->context = array->handle.context;
    work_lock(work);
    return array_source(work, array, "array", source);
}

cls_status cls_array_version(cls_array *array, uint64_t *version) {
    struct work work;
    struct source source;
    *version = 0;
    if (session_check(session_of(array)))
        return thread_error()->code;
    cls_status status = look_at(&work, array, &source);
    if (!status)
        *version = array->variable->writes;
    work_unlock(&work);
    return status;
}

/* A view of records that are described is described too. */
static cls_status create_view(cls_array *array, const struct layout *layout, cls_array **view) {
    struct work work;
    struct source source;
    cls_status status = look_at(&work, array, &source);
    if (!status && !(status = layout_check(layout, source.value->type.bytes, thread_error())))
        status = array_create_view(&work, (struct source){source.value, *layout}, view);
    work_unlock(&work);
    if (!status && array->fields.count && layout->type.dtype == array->type.dtype &&
        (status = fields_copy(&(*view)->fields, array->fields.items, array->fields.count))) {
        cls_array_destroy(*view);
        *view = NULL;
    }
    return status;
}

static cls_status begin_view(cls_array *array, struct layout *layout, cls_array **view) {
    *view = NULL;
    if (!array)
        return fail(CLS_E_INVALID, "the array is NULL");
    *layout = array_layout(array);
    return session_check(array->handle.session);
}

cls_status cls_array_view(cls_array *array, cls_dtype dtype, size_t ndim, const size_t *shape,
                          const ptrdiff_t *strides, ptrdiff_t offset, cls_array **view) {
    struct layout layout;
    struct array_type type;
    if (begin_view(array, &layout, view) || array_type_from_sizes(&type, dtype, ndim, shape))
        return thread_error()->code;
    layout_init(&layout, &type);
    if (type.count && __builtin_add_overflow(array->offset, offset, &layout.offset))
        layout.offset = -1;
    for (size_t i = 0; strides && i < ndim; i++)
        layout.strides[i] = strides[i];
    return create_view(array, &layout, view);
}

cls_status cls_array_slice(cls_array *array, size_t axis, size_t first, size_t count,
                           ptrdiff_t step, cls_array **view) {
    struct layout layout;
    if (begin_view(array, &layout, view))
        return thread_error()->code;
    __int128 length = axis < layout.type.ndim ? layout.type.shape[axis] : 0;
    __int128 last = first + ((__int128)LESSER(count, INT64_MAX) - 1) * step;
    bool is_inside = !count || (step && first < length && last >= 0 && last < length);
    if (axis >= layout.type.ndim || !is_inside)
        return fail(CLS_E_INDEX, "%zu indices from %zu, %td apart, are not along axis %zu of %s",
                    count, first, step, axis, array_type_name(&layout.type).text);
    layout.offset += count ? (int64_t)first * layout.strides[axis] : 0;
    layout.strides[axis] *= count > 1 ? step : 1;
    struct array_type type = layout.type;
    type.shape[axis] = count;
    array_type_init(&layout.type, type.dtype, type.ndim, type.shape, thread_error());
    return create_view(array, &layout, view);
}

cls_status cls_array_transpose(cls_array *array, const size_t *axes, cls_array **view) {
    struct layout layout;
    if (begin_view(array, &layout, view))
        return thread_error()->code;
    size_t ndim = layout.type.ndim;
    for (unsigned i = 0, seen = 0; i < ndim; i++) {
        size_t axis = axes ? axes[i] : ndim - 1 - i;
        if (axis >= ndim || seen >> axis & 1)
            return fail(CLS_E_INVALID, "the axes must name every axis of %s once",
                        array_type_name(&array->type).text);
        seen |= 1u << axis;
        layout.type.shape[i] = array->shape[axis];
        layout.strides[i] = array->strides[axis];
    }
    return create_view(array, &layout, view);
}

cls_status cls_array_reshape(cls_array *array, size_t ndim, const size_t *shape, cls_array **view) {
    struct layout layout;
    struct array_type type;
    if (begin_view(array, &layout, view) ||
        array_type_from_sizes(&type, layout.type.dtype, ndim, shape))
        return thread_error()->code;
    if (type.count != layout.type.count)
        return fail(CLS_E_INVALID, "%s cannot take the shape of %s",
                    array_type_name(&layout.type).text, array_type_name(&type).text);
    if (!layout_reshape(&layout, &type))
        return fail(CLS_E_UNSUPPORTED, "this view of %s can become %s only as a copy",
                    array_type_name(&layout.type).text, array_type_name(&type).text);
    return create_view(array, &layout, view);
}

cls_status cls_array_broadcast(cls_array *array, size_t ndim, const size_t *shape,
                               cls_array **view) {
    struct layout layout;
    struct array_type type;
    if (begin_view(array, &layout, view) ||
        array_type_from_sizes(&type, layout.type.dtype, ndim, shape))
        return thread_error()->code;
    if (ndim < layout.type.ndim || !layout_broadcast(&layout, &type))
        return fail(CLS_E_INVALID, "%s does not broadcast to %s",
                    array_type_name(&array->type).text, array_type_name(&type).text);
    return create_view(array, &layout, view);
}

static cls_status assign(struct work *work, cls_array *to, cls_array *from) {
    struct source target, source;
    if (array_target(work, to, &target) || array_source(work, from, "source", &source))
        return thread_error()->code;
    bool has_records = dtype_kind(to->type.dtype) == 'V' || dtype_kind(from->type.dtype) == 'V';
    struct layout spread = source.layout;
    if (!layout_broadcast(&spread, &to->type) ||
        (has_records && to->type.dtype != from->type.dtype))
        return fail(CLS_E_TYPE, "cannot assign %s to %s", array_type_name(&from->type).text,
                    array_type_name(&to->type).text);
    return store_assign(work, target, source);
}

cls_status cls_enqueue_assign(cls_array *to, cls_array *from, const cls_order *order,
                              cls_event **event) {
    struct work work;
    cls_status status = work_begin(&work, session_of(to), order, event);
    return status ? status : work_end(&work, assign(&work, to, from), event);
}
