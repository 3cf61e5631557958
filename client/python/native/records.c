/* The fields of records. */
#include "array.h"

/* From (name, dtype, offset, size) tuples, for PyMem_Free. The names are the list's. */
static cls_field *fields_from(PyObject *list, size_t *count) {
    *count = (size_t)PyList_Size(list);
    cls_field *fields = PyMem_Calloc(*count, sizeof *fields);
    if (!fields)
        PyErr_NoMemory();
    for (size_t i = 0; fields && i < *count; i++) {
        cls_field *field = &fields[i];
        if (!PyArg_ParseTuple(PyList_GetItem(list, (Py_ssize_t)i), "sIO&O&", &field->name,
                              &field->dtype, to_size, &field->offset, to_size, &field->size)) {
            PyMem_Free(fields);
            fields = NULL;
        }
    }
    return fields;
}

static int to_kernel(PyObject *object, void *out) {
    return (*(struct handle **)out = handle_from(object, KERNEL, NULL)) != NULL;
}

static PyObject *array_set_fields(PyObject *module, PyObject *given) {
    struct handle *array;
    PyObject *list;
    size_t count;
    if (!PyArg_ParseTuple(given, "O&O!", to_array, &array, &PyList_Type, &list))
        return NULL;
    cls_field *fields = fields_from(list, &count);
    bool done = fields && CALL(array->session, cls_array_set_fields(array->pointer, fields, count));
    PyMem_Free(fields);
    return done ? Py_NewRef(Py_None) : NULL;
}

static PyObject *kernel_check_fields(PyObject *module, PyObject *given) {
    struct handle *kernel;
    PyObject *list;
    size_t index, count;
    if (!PyArg_ParseTuple(given, "O&O&O!", to_kernel, &kernel, to_size, &index, &PyList_Type,
                          &list))
        return NULL;
    cls_field *fields = fields_from(list, &count);
    bool done = fields && CALL(kernel->session,
                               cls_kernel_check_fields(kernel->pointer, index, fields, count));
    PyMem_Free(fields);
    return done ? Py_NewRef(Py_None) : NULL;
}

/* (name, dtype, offset, shape) for each. */
static PyObject *kernel_fields(PyObject *module, PyObject *given) {
    struct handle *kernel;
    const cls_field *fields;
    size_t index, count;
    if (!PyArg_ParseTuple(given, "O&O&", to_kernel, &kernel, to_size, &index) ||
        !session_hold(kernel->session))
        return NULL;
    PyObject *list =
        CALL(kernel->session, cls_kernel_fields(kernel->pointer, index, &fields, &count))
            ? PyList_New(0)
            : NULL;
    for (size_t i = 0; list && i < count; i++)
        list_push(&list, Py_BuildValue("NNnN", text_from(fields[i].name),
                                       text_from(cls_dtype_name(fields[i].dtype)),
                                       (Py_ssize_t)fields[i].offset,
                                       shape_from(fields[i].ndim, fields[i].shape)));
    session_drop(kernel->session);
    return list;
}

PyMethodDef record_functions[] = {
    {"array_set_fields", array_set_fields, METH_VARARGS},
    {"kernel_check_fields", kernel_check_fields, METH_VARARGS},
    {"kernel_fields", kernel_fields, METH_VARARGS},
    {0},
};
