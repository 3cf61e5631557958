/* Views, and the arrays that come from positions and indices. */
#include "array.h"

struct shape {
    size_t ndim, lengths[CLS_MAX_DIMS];
};

static int to_shape(PyObject *object, void *out) {
    struct shape *shape = out;
    return sizes_from(object, shape->lengths, CLS_MAX_DIMS, &shape->ndim);
}

static PyObject *array_view(PyObject *module, PyObject *given) {
    struct array *array;
    struct shape shape;
    PyObject *steps, *dtype;
    ptrdiff_t strides[CLS_MAX_DIMS], offset;
    cls_dtype code;
    cls_array *view;
    if (!PyArg_ParseTuple(given, "O&O&O!nOI", to_array, &array, to_shape, &shape, &PyTuple_Type,
                          &steps, &offset, &dtype, &code))
        return NULL;
    if ((size_t)PyTuple_Size(steps) != shape.ndim)
        return raise_text(CLS_E_INVALID, "a view needs a stride for each of its axes");
    for (size_t i = 0; i < shape.ndim; i++)
        if (!PyArg_Parse(PyTuple_GetItem(steps, (Py_ssize_t)i), "n", &strides[i]))
            return NULL;
    return CALL(array->handle.session, cls_array_view(array->handle.pointer, code, shape.ndim,
                                                      shape.lengths, strides, offset, &view))
               ? array_wrap_view(array_classes.array, array, view, dtype)
               : NULL;
}

static cls_status reshape_if_possible(cls_array *array, size_t ndim, const size_t *shape,
                                      cls_array **view) {
    cls_status status = cls_array_reshape(array, ndim, shape, view);
    return status == CLS_E_UNSUPPORTED ? CLS_OK : status;
}

static cls_status transpose(cls_array *array, size_t count, const size_t *axes, cls_array **view) {
    size_t padded[CLS_MAX_DIMS]; /* with axes that are refused */
    for (size_t i = 0; i < CLS_MAX_DIMS; i++)
        padded[i] = i < count && count == cls_array_ndim(array) ? axes[i] : CLS_MAX_DIMS;
    return cls_array_transpose(array, padded, view);
}

/* Parses (array, sizes). None if `make` gives no view. */
static PyObject *view_by(PyObject *given,
                         cls_status (*make)(cls_array *, size_t, const size_t *, cls_array **)) {
    struct array *array;
    struct shape shape;
    cls_array *view;
    if (!PyArg_ParseTuple(given, "O&O&", to_array, &array, to_shape, &shape) ||
        !CALL(array->handle.session, make(array->handle.pointer, shape.ndim, shape.lengths, &view)))
        return NULL;
    return view ? array_wrap_view(array_classes.array, array, view, NULL) : Py_NewRef(Py_None);
}

static PyObject *array_reshape(PyObject *module, PyObject *given) {
    return view_by(given, reshape_if_possible);
}

static PyObject *array_transpose(PyObject *module, PyObject *given) {
    return view_by(given, transpose);
}

static PyObject *array_broadcast(PyObject *module, PyObject *given) {
    return view_by(given, cls_array_broadcast);
}

static PyObject *array_version(PyObject *module, PyObject *given) {
    struct array *array;
    uint64_t version;
    return to_array(given, &array) &&
                   CALL(array->handle.session, cls_array_version(array->handle.pointer, &version))
               ? PyLong_FromUnsignedLongLong(version)
               : NULL;
}

/* For work that has been sent, or has failed to be. Releases the order. */
static bool count_work(struct session *session, bool is_sent, size_t elements, cls_order *order) {
    bool is_counted = is_sent && pacing_count(session, elements, order->queue);
    order_release(order);
    return is_counted;
}

static PyObject *array_assign(PyObject *module, PyObject *given) {
    struct array *to, *from;
    PyObject *place;
    cls_order order;
    if (!PyArg_ParseTuple(given, "O&O&O", to_array, &to, to_array, &from, &place) ||
        !order_init(&order, place, to->handle.session))
        return NULL;
    struct session *session = to->handle.session;
    bool is_sent =
        handle_from(&from->handle.base, ARRAY, session) &&
        CALL(session, cls_enqueue_assign(to->handle.pointer, from->handle.pointer, &order, NULL));
    return count_work(session, is_sent, to->count, &order) ? Py_NewRef(Py_None) : NULL;
}

/* (session, shape, dtype or 0 for positions, element or None, order) */
static PyObject *array_generate(PyObject *module, PyObject *given) {
    struct owner owner;
    struct shape shape;
    cls_dtype dtype;
    const char *element;
    Py_ssize_t size;
    PyObject *place;
    cls_order order;
    cls_array *made;
    if (!PyArg_ParseTuple(given, "O&O&Iz#O", to_owner, &owner, to_shape, &shape, &dtype, &element,
                          &size, &place))
        return NULL;
    if (element && (size_t)size != cls_dtype_size(dtype))
        return raise_text(CLS_E_TYPE, "a constant has one element");
    if (!order_init(&order, place, owner.session))
        return NULL;
    cls_session *session = owner.session->pointer;
    bool is_made =
        CALL(owner.session, dtype ? cls_enqueue_constant(session, dtype, shape.ndim, shape.lengths,
                                                         element, &made, &order, NULL)
                                  : cls_enqueue_positions(session, shape.ndim, shape.lengths, &made,
                                                          &order, NULL));
    order_release(&order);
    return is_made ? array_wrap(array_classes.array, owner.object, owner.session, made, NULL)
                   : NULL;
}

static PyObject *array_take(PyObject *module, PyObject *given) {
    struct array *array, *indices;
    size_t axis;
    unsigned mode;
    PyObject *place, *result = NULL;
    cls_order order;
    cls_array *taken;
    if (!PyArg_ParseTuple(given, "O&O&O&IO", to_array, &array, to_array, &indices, to_size, &axis,
                          &mode, &place) ||
        !order_init(&order, place, array->handle.session))
        return NULL;
    struct session *session = array->handle.session;
    if (handle_from(&indices->handle.base, ARRAY, session) &&
        CALL(session, cls_enqueue_take(array->handle.pointer, indices->handle.pointer, axis, mode,
                                       &taken, &order, NULL)))
        result = array_wrap(array_classes.array, array->owner, session, taken, array->dtype);
    if (!count_work(session, result, result ? ((struct array *)result)->count : 0, &order))
        Py_CLEAR(result);
    return result;
}

static PyObject *array_put(PyObject *module, PyObject *given) {
    struct array *array, *indices, *values;
    size_t axis;
    unsigned mode;
    const char *combine;
    PyObject *place;
    cls_order order;
    if (!PyArg_ParseTuple(given, "O&O&O&O&IsO", to_array, &array, to_array, &indices, to_array,
                          &values, to_size, &axis, &mode, &combine, &place) ||
        !order_init(&order, place, array->handle.session))
        return NULL;
    struct session *session = array->handle.session;
    bool is_sent =
        handle_from(&indices->handle.base, ARRAY, session) &&
        handle_from(&values->handle.base, ARRAY, session) &&
        CALL(session, cls_enqueue_put(array->handle.pointer, indices->handle.pointer,
                                      values->handle.pointer, axis, mode, combine, &order, NULL));
    return count_work(session, is_sent, indices->count + values->count, &order) ? Py_NewRef(Py_None)
                                                                                : NULL;
}

PyMethodDef view_functions[] = {
    {"array_view", array_view, METH_VARARGS},
    {"array_version", array_version, METH_O},
    {"array_reshape", array_reshape, METH_VARARGS},
    {"array_transpose", array_transpose, METH_VARARGS},
    {"array_broadcast", array_broadcast, METH_VARARGS},
    {"array_assign", array_assign, METH_VARARGS},
    {"array_generate", array_generate, METH_VARARGS},
    {"array_take", array_take, METH_VARARGS},
    {"array_put", array_put, METH_VARARGS},
    {0},
};
