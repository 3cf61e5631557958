/* Indexing by integers, slices, None and the ellipsis, which gives views. */
#include "array.h"

struct selection {
    size_t ndim, shape[CLS_MAX_DIMS];
    ptrdiff_t strides[CLS_MAX_DIMS], offset;
    bool is_element; /* the key is an integer for each axis */
};

enum outcome { SELECTED, NOT_BASIC, FAILED };

static bool is_integer(PyObject *part) {
    for (cls_dtype dtype = CLS_INT8; !PyLong_CheckExact(part) && dtype <= CLS_UINT64; dtype++)
        if (Py_TYPE(part) == array_classes.elements[dtype])
            return true;
    return PyLong_CheckExact(part);
}

static bool add_axis(struct selection *selection, size_t length, ptrdiff_t stride) {
    if (selection->ndim == CLS_MAX_DIMS)
        return raise_text(CLS_E_INDEX, "an array has at most %d dimensions", CLS_MAX_DIMS);
    selection->shape[selection->ndim] = length;
    selection->strides[selection->ndim++] = stride;
    return true;
}

static bool select_along(const struct array *array, size_t axis, PyObject *part,
                         struct selection *selection) {
    Py_ssize_t length = (Py_ssize_t)array->lengths[axis], start, stop, step;
    if (PySlice_Check(part)) {
        if (PySlice_Unpack(part, &start, &stop, &step))
            return false;
        Py_ssize_t count = PySlice_AdjustIndices(length, &start, &stop, step);
        selection->offset += count ? start * array->strides[axis] : 0;
        return add_axis(selection, (size_t)count, array->strides[axis] * (count > 1 ? step : 1));
    }
    Py_ssize_t index = PyNumber_AsSsize_t(part, PyExc_IndexError);
    if (index == -1 && PyErr_Occurred())
        return false;
    if (index < -length || index >= length)
        return raise_text(CLS_E_INDEX, "index %zd is out of bounds for axis %zu with size %zd",
                          index, axis, length);
    selection->offset += (index < 0 ? index + length : index) * array->strides[axis];
    return true;
}

static enum outcome select_parts(const struct array *array, PyObject *key,
                                 struct selection *selection) {
    bool is_tuple = PyTuple_CheckExact(key);
    size_t count = is_tuple ? (size_t)PyTuple_Size(key) : 1, indexed = 0, ellipses = 0;
    for (size_t i = 0; i < count; i++) {
        PyObject *part = is_tuple ? PyTuple_GetItem(key, (Py_ssize_t)i) : key;
        if (part == Py_Ellipsis)
            ellipses++;
        else if (PySlice_Check(part) || is_integer(part))
            indexed++;
        else if (part != Py_None)
            return NOT_BASIC;
    }
    *selection = (struct selection){0};
    bool is_good = true;
    if (ellipses > 1)
        is_good = raise_text(CLS_E_INDEX, "an index can only have a single ellipsis ('...')");
    else if (indexed > array->ndim)
        is_good = raise_text(CLS_E_INDEX,
                             "too many indices for array: array is %zu-dimensional, but %zu were "
                             "indexed",
                             array->ndim, indexed);
    size_t axis = 0;
    for (size_t i = 0; is_good && i < count + !ellipses; i++) {
        PyObject *part = Py_Ellipsis; /* one is understood at the end */
        if (i < count)
            part = is_tuple ? PyTuple_GetItem(key, (Py_ssize_t)i) : key;
        if (part == Py_None)
            is_good = add_axis(selection, 1, 0);
        else if (part != Py_Ellipsis)
            is_good = select_along(array, axis++, part, selection);
        for (size_t left = array->ndim - indexed; is_good && part == Py_Ellipsis && left--; axis++)
            is_good = add_axis(selection, array->lengths[axis], array->strides[axis]);
    }
    selection->is_element = !selection->ndim && !ellipses;
    return is_good ? SELECTED : FAILED;
}

static PyObject *view_of(struct array *array, const struct selection *selection,
                         PyTypeObject *type) {
    cls_array *view;
    return CALL(array->handle.session,
                cls_array_view(array->handle.pointer, array->code, selection->ndim,
                               selection->shape, selection->strides, selection->offset, &view))
               ? array_wrap_view(type, array, view, NULL)
               : NULL;
}

static PyObject *array_get(PyObject *object, PyObject *key) {
    struct array *array = (struct array *)object;
    struct selection selection;
    enum outcome outcome = select_parts(array, key, &selection);
    if (outcome != SELECTED)
        return outcome == FAILED ? NULL : PyObject_CallMethod(object, "_get_item", "(O)", key);
    PyObject *view = view_of(array, &selection,
                             selection.is_element ? array_classes.scalar : array_classes.array);
    if (!view || !selection.is_element)
        return view;
    PyObject *element = PyObject_CallMethod(view, "_as_element", NULL);
    Py_DECREF(view);
    return element;
}

static PyObject *assign(struct array *view, PyObject *values) {
    const struct array *from = as_array(values);
    struct session *session = view->handle.session;
    bool is_plain = from && from->owner == view->owner && from->has_numbers && view->has_numbers &&
                    view->writeable && !session->has_queues;
    if (!is_plain)
        return PyObject_CallMethod(&view->handle.base, "_assign", "(O)", values);
    return CALL(session,
                cls_enqueue_assign(view->handle.pointer, from->handle.pointer, NULL, NULL)) &&
                   pacing_count(session, view->count, NULL)
               ? Py_NewRef(Py_None)
               : NULL;
}

static int array_set(PyObject *object, PyObject *key, PyObject *values) {
    struct array *array = (struct array *)object;
    struct selection selection;
    PyObject *view = NULL, *result = NULL;
    if (!values) {
        raise_text(CLS_E_INVALID, "cannot delete array elements");
        return -1;
    }
    enum outcome outcome = select_parts(array, key, &selection);
    if (outcome == NOT_BASIC)
        result = PyObject_CallMethod(object, "_set_item", "OO", key, values);
    else if (outcome == SELECTED && (view = view_of(array, &selection, array_classes.array)))
        result = assign((struct array *)view, values);
    Py_XDECREF(view);
    Py_XDECREF(result);
    return result ? 0 : -1;
}

static Py_ssize_t array_length(PyObject *object) {
    const struct array *array = (struct array *)object;
    if (array->ndim)
        return (Py_ssize_t)array->lengths[0];
    raise_text(CLS_E_TYPE, "len() of unsized object");
    return -1;
}

/* NumPy 1 converts a list of arrays only if they are sequences. */
static PyObject *array_item(PyObject *object, Py_ssize_t index) {
    PyObject *key = PyLong_FromSsize_t(index), *item = key ? array_get(object, key) : NULL;
    Py_XDECREF(key);
    return item;
}

const PyType_Slot indexing_slots[] = {
    {Py_sq_item, array_item},         {Py_sq_length, array_length}, {Py_mp_subscript, array_get},
    {Py_mp_ass_subscript, array_set}, {Py_mp_length, array_length}, {0}};
