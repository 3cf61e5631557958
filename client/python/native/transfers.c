/* New arrays, shared memory, and transfers. */
#include "array.h"

/* NumPy refuses to move or free the memory of an array that someone else refers to, so a reference
 * is enough to hold it. The buffer is taken without a format, which dates and records lack. */
PyObject *view_from(PyObject *object, cls_dtype dtype, bool writable, cls_view *view) {
    Py_buffer buffer;
    if (PyObject_GetBuffer(object, &buffer, PyBUF_STRIDES | (writable ? PyBUF_WRITABLE : 0)))
        return NULL;
    bool fits = buffer.ndim <= CLS_MAX_DIMS && (size_t)buffer.itemsize == cls_dtype_size(dtype);
    if (fits)
        *view = cls_view_strided(buffer.buf, dtype, (size_t)buffer.ndim, (size_t *)buffer.shape,
                                 buffer.strides);
    else
        raise_text(CLS_E_TYPE, "the host's array is not of %s, or has more than %d dimensions",
                   cls_dtype_name(dtype), CLS_MAX_DIMS);
    PyBuffer_Release(&buffer);
    return fits ? Py_NewRef(object) : NULL;
}

static PyObject *dtype_parse(PyObject *module, PyObject *given) {
    const char *name = PyUnicode_AsUTF8AndSize(given, NULL);
    return name ? PyLong_FromUnsignedLong(cls_dtype_parse(name)) : NULL;
}

/* (session, dtype, its code, shape, whether to wait) */
static PyObject *array_create(PyObject *module, PyObject *given) {
    struct owner owner;
    cls_dtype code;
    PyObject *dtype, *sizes;
    int waits;
    size_t ndim, shape[CLS_MAX_DIMS];
    cls_array *array;
    if (!PyArg_ParseTuple(given, "O&OIOp", to_owner, &owner, &dtype, &code, &sizes, &waits) ||
        !sizes_from(sizes, shape, CLS_MAX_DIMS, &ndim))
        return NULL;
    cls_array_options options = {.size = sizeof options, .flags = waits ? 0 : CLS_ARRAY_NO_WAIT};
    return CALL(owner.session,
                cls_array_create(owner.session->pointer, code, ndim, shape, &options, &array))
               ? array_wrap(array_classes.array, owner.object, owner.session, array, dtype)
               : NULL;
}

/* The result exists before the transfer starts, so that nothing can fail while it is unowned. */
PyObject *transfer_start(PyObject *given, enum kind kind, bool reads, enqueue_function *enqueue) {
    struct handle *target;
    size_t first;
    PyObject *object, *host, *place;
    cls_dtype dtype;
    cls_view view;
    cls_order order;
    if (!PyArg_ParseTuple(given, "OO&OIO", &object, to_size, &first, &host, &dtype, &place) ||
        !(target = handle_from(object, kind, NULL)) || !order_init(&order, place, target->session))
        return NULL;
    PyObject *memory = view_from(host, dtype, reads, &view);
    struct handle *result = memory ? (void *)handle_wrap(target->session, EVENT, NULL) : NULL;
    cls_event *event;
    if (result && CALL(target->session, enqueue(target->pointer, first, &view, &order, &event))) {
        result->pointer = event;
        result->memory = memory;
    } else {
        Py_CLEAR(result);
        Py_XDECREF(memory);
    }
    order_release(&order);
    return (PyObject *)result;
}

static cls_status enqueue_write(void *array, size_t first, const cls_view *view,
                                const cls_order *order, cls_event **event) {
    return cls_enqueue_write(array, first, view, order, event);
}

static cls_status enqueue_read(void *array, size_t first, const cls_view *view,
                               const cls_order *order, cls_event **event) {
    return cls_enqueue_read(array, first, view, order, event);
}

static cls_status enqueue_fill(void *array, size_t first, const cls_view *view,
                               const cls_order *order, cls_event **event) {
    return cls_enqueue_fill(array, first, cls_array_count(array) - first, view, order, event);
}

static PyObject *array_write(PyObject *module, PyObject *given) {
    return transfer_start(given, ARRAY, false, enqueue_write);
}

static PyObject *array_read(PyObject *module, PyObject *given) {
    return transfer_start(given, ARRAY, true, enqueue_read);
}

static PyObject *array_fill(PyObject *module, PyObject *given) {
    return transfer_start(given, ARRAY, false, enqueue_fill);
}

static PyObject *shared_create(PyObject *module, PyObject *given) {
    struct session *session;
    size_t bytes;
    cls_shared *shared;
    if (!PyArg_ParseTuple(given, "O&O&", to_session, &session, to_size, &bytes) ||
        !session_hold(session))
        return NULL;
    PyObject *result = CALL(session, cls_shared_create(session->pointer, bytes, &shared))
                           ? handle_wrap(session, SHARED, shared)
                           : NULL;
    if (result)
        ((struct handle *)result)->bytes = bytes;
    session_drop(session);
    return result;
}

PyMethodDef transfer_functions[] = {
    {"dtype_parse", dtype_parse, METH_O},
    {"array_create", array_create, METH_VARARGS},
    {"array_write", array_write, METH_VARARGS},
    {"array_read", array_read, METH_VARARGS},
    {"array_fill", array_fill, METH_VARARGS},
    {"shared_create", shared_create, METH_VARARGS},
    {0},
};
