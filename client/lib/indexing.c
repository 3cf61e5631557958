/* Arrays that are made from their positions, and reading and writing by arrays of indices. */
#include "client/arrays/store.h"
#include "client/arrays/variable.h"

_Static_assert((int)CLS_INDEX_RAISE == INDEX_raise && (int)CLS_INDEX_WRAP == INDEX_wrap &&
                   (int)CLS_INDEX_CLIP == INDEX_clip && (int)CLS_INDEX_DROP == INDEX_drop,
               "the public modes are the wire's");

/* Takes the hold on `value`, which is NULL after a failure. */
static cls_status deliver(struct work *work, struct value *value, cls_array **result,
                          cls_event **event) {
    cls_status status = value ? array_create_result(work, value, result) : thread_error()->code;
    value_drop(work->session, value);
    return work_end_with(work, status, result, event);
}

cls_status cls_enqueue_constant(cls_session *session, cls_dtype dtype, size_t ndim,
                                const size_t *shape, const void *element, cls_array **result,
                                const cls_order *order, cls_event **event) {
    static const unsigned char zero[16];
    struct work work;
    struct array_type type;
    *result = NULL;
    if (work_begin(&work, session, order, event))
        return thread_error()->code;
    cls_status status = array_type_from_sizes(&type, dtype, ndim, shape);
    if (!status && dtype_kind(dtype) == 'V')
        status = fail(CLS_E_TYPE, "a constant is a number, not %s", dtype_name(dtype).text);
    struct value *value = status ? NULL : value_constant(&type, element ? element : zero);
    if (value)
        value->is_blank = !element;
    return deliver(&work, value, result, event);
}

cls_status cls_enqueue_positions(cls_session *session, size_t ndim, const size_t *shape,
                                 cls_array **result, const cls_order *order, cls_event **event) {
    struct work work;
    struct array_type type;
    *result = NULL;
    if (work_begin(&work, session, order, event))
        return thread_error()->code;
    cls_status status = array_type_from_sizes(&type, CLS_INT64, ndim, shape);
    return deliver(&work, status ? NULL : value_create(NODE_POSITION, &type), result, event);
}

/* An array's first elements along an axis, and how far from each of them the indices lead. */
struct indexed {
    struct source starts;
    struct value *offsets; /* held */
};

static cls_status check_indices(const struct array_type *array, const struct array_type *indices,
                                size_t axis, struct array_type *shape) {
    *shape = *array;
    if (axis < array->ndim)
        shape->shape[axis] = 1;
    bool are_integers = dtype_kind(indices->dtype) == 'i' || dtype_kind(indices->dtype) == 'u';
    if (dtype_kind(array->dtype) == 'V' || !are_integers || axis >= array->ndim ||
        indices->ndim != array->ndim || !shape_broadcast(shape, indices, indices->ndim))
        return fail(CLS_E_TYPE, "%s cannot index %s along axis %zu", array_type_name(indices).text,
                    array_type_name(array).text, axis);
    struct array_type lengths = *shape;
    return array_type_init(shape, array->dtype, lengths.ndim, lengths.shape, thread_error());
}

/* `array` is aligned. */
static cls_status index_along(struct work *work, struct source array, cls_array *indices,
                              size_t axis, cls_index_mode mode, struct indexed *indexed) {
    static const struct array_type one = {CLS_INT64, .count = 1, .bytes = sizeof(int64_t)};
    struct source sources[3];
    struct array_type shape;
    struct value *aligned;
    if (array_source(work, indices, "indices", &sources[0]) ||
        check_indices(&array.layout.type, &indices->type, axis, &shape))
        return thread_error()->code;
    int64_t length = (int64_t)array.layout.type.shape[axis];
    int64_t stride = array.layout.strides[axis] / (int64_t)dtype_size(shape.dtype);
    if (!length && shape.count && mode != CLS_INDEX_DROP)
        return fail(CLS_E_INDEX, "an axis with size 0 cannot be indexed");
    if (store_align(work, &sources[0], &aligned))
        return thread_error()->code;
    indexed->starts = array;
    indexed->starts.layout.type.shape[axis] = 1;
    layout_broadcast(&indexed->starts.layout, &shape);

    struct value *parts[] = {value_convert(work->session, sources[0], CLS_INT64, &shape),
                             value_constant(&one, &length), value_constant(&one, &stride)};
    if (parts[0] && parts[1] && parts[2]) {
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            sources[i] = value_whole(parts[i]);
        struct node step = {NODE_OFFSET, CLS_INT64, .mode = (enum index_mode)mode};
        indexed->offsets = value_compute(work->session, &step, &shape, sources, COUNT_OF(sources));
    }
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        value_drop(work->session, parts[i]);
    value_drop(work->session, aligned);
    return indexed->offsets ? CLS_OK : thread_error()->code;
}

static cls_status check_mode(cls_index_mode mode, cls_index_mode last) {
    return mode <= last ? CLS_OK : fail(CLS_E_INVALID, "%u is no index mode for this call", mode);
}

cls_status cls_enqueue_take(cls_array *array, cls_array *indices, size_t axis, cls_index_mode mode,
                            cls_array **result, const cls_order *order, cls_event **event) {
    struct work work;
    struct source source;
    struct indexed indexed = {0};
    struct value *aligned = NULL, *taken = NULL;
    *result = NULL;
    if (work_begin(&work, session_of(array), order, event))
        return thread_error()->code;
    if (!check_mode(mode, CLS_INDEX_CLIP) && !array_source(&work, array, "array", &source) &&
        !store_align(&work, &source, &aligned) &&
        !index_along(&work, source, indices, axis, mode, &indexed))
        taken = value_compute(work.session, &(struct node){NODE_TAKE, array->type.dtype},
                              &indexed.offsets->type,
                              (struct source[]){indexed.starts, value_whole(indexed.offsets)}, 2);
    value_drop(work.session, indexed.offsets);
    value_drop(work.session, aligned);
    return deliver(&work, taken, result, event);
}

/* `target` is aligned. */
static cls_status put(struct work *work, struct source target, cls_array *indices,
                      cls_array *values, size_t axis, cls_index_mode mode, const char *combine) {
    struct indexed indexed = {0};
    struct source source;
    struct value *aligned = NULL, *converted = NULL;
    cls_status status = index_along(work, target, indices, axis, mode, &indexed);
    const struct array_type *type = &indexed.starts.layout.type;
    if (!status)
        status = array_source(work, values, "values", &source);
    if (!status &&
        (dtype_kind(values->type.dtype) == 'V' || !layout_broadcast(&source.layout, type)))
        status = fail(CLS_E_TYPE, "cannot put %s at indices that pick %s",
                      array_type_name(&values->type).text, array_type_name(type).text);
    if (!status && type->count && target.layout.type.count &&
        !(status = store_align(work, &source, &aligned))) {
        converted = value_convert(work->session, source, type->dtype, type);
        status = converted ? store_scatter(work, indexed.starts, target, converted, indexed.offsets,
                                           combine)
                           : thread_error()->code;
    }
    value_drop(work->session, converted);
    value_drop(work->session, aligned);
    value_drop(work->session, indexed.offsets);
    return status;
}

cls_status cls_enqueue_put(cls_array *array, cls_array *indices, cls_array *values, size_t axis,
                           cls_index_mode mode, const char *combine, const cls_order *order,
                           cls_event **event) {
    struct work work;
    struct source target, place;
    struct value *aligned;
    enum operation_id known;
    if (work_begin(&work, session_of(array), order, event))
        return thread_error()->code;
    if (check_mode(mode, CLS_INDEX_DROP) ||
        scatter_parse(combine ? combine : "", array->type.dtype, &known, thread_error()) ||
        array_target(&work, array, &target) ||
        (place = target, store_align(&work, &place, &aligned)))
        return work_end(&work, thread_error()->code, event);
    cls_status status = put(&work, place, indices, values, axis, mode, combine);
    if (!status && aligned)
        status = store_assign(&work, target, place);
    value_drop(work.session, aligned);
    return work_end(&work, status, event);
}
