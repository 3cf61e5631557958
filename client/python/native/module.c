/* The module itself, its exceptions, and small conversions. */
#include "native.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

PyTypeObject *session_type, *handle_type, *array_type;
static PyObject *make_error;

PyObject *text_from(const char *text) {
    return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace")
                : Py_NewRef(Py_None);
}

void list_push(PyObject **list, PyObject *item) {
    if (!item || (*list && PyList_Append(*list, item)))
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

static void *raise_error(cls_status status, const char *text, int opencl) {
    PyObject *error =
        PyObject_CallFunction(make_error, "Nsi", text_from(text), cls_status_name(status), opencl);
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return NULL;
}

void *raise_status(cls_status status) {
    return raise_error(status, cls_error(), cls_error_opencl());
}

void *raise_text(cls_status status, const char *format, ...) {
    char text[256];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    return raise_error(status, text, 0);
}

int to_size(PyObject *object, void *out) {
    Py_ssize_t size = PyNumber_AsSsize_t(object, PyExc_OverflowError);
    if (size < 0 && !PyErr_Occurred())
        raise_text(CLS_E_INVALID, "a size or an index cannot be %zd", size);
    *(size_t *)out = (size_t)size;
    return size >= 0;
}

bool sizes_from(PyObject *tuple, size_t *sizes, size_t room, size_t *count) {
    Py_ssize_t given = PyTuple_Size(tuple);
    if (given < 0)
        return false;
    if ((size_t)given > room)
        return raise_text(CLS_E_INVALID, "%zd dimensions were given, and the limit is %zu", given,
                          room);
    for (Py_ssize_t i = 0; i < given; i++)
        if (!to_size(PyTuple_GetItem(tuple, i), &sizes[i]))
            return false;
    *count = (size_t)given;
    return true;
}

const char **strings_from(PyObject *tuple, size_t *count) {
    *count = (size_t)PyTuple_Size(tuple);
    const char **strings = PyMem_Calloc(*count, sizeof(char *));
    if (!strings)
        return (void *)PyErr_NoMemory();
    for (size_t i = 0; i < *count; i++)
        if (!PyArg_Parse(PyTuple_GetItem(tuple, (Py_ssize_t)i), "y", &strings[i])) {
            PyMem_Free(strings);
            return NULL;
        }
    return strings;
}

PyObject *shape_from(size_t ndim, const size_t *shape) {
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < ndim; i++)
        list_push(&list, PyLong_FromSize_t(shape[i]));
    PyObject *tuple = list ? PyList_AsTuple(list) : NULL;
    Py_XDECREF(list);
    return tuple;
}

static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec) {
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
    return type && !PyModule_AddType(module, type) ? type : NULL;
}

static bool fill(PyObject *module) {
    PyMethodDef *const parts[] = {session_functions,  event_functions,  array_type_functions,
                                  transfer_functions, view_functions,   operator_functions,
                                  kernel_functions,   record_functions, image_functions,
                                  sharing_functions,  job_functions,    check_functions,
                                  op_functions};
    PyObject *errors = PyImport_ImportModule("clserve._errors");
    make_error = errors ? PyObject_GetAttrString(errors, "make_error") : NULL;
    Py_XDECREF(errors);
    if (!make_error || !(session_type = add_type(module, &session_spec)) ||
        !(handle_type = add_type(module, &handle_spec)) || !(array_type = array_type_create()) ||
        PyModule_AddType(module, array_type))
        return false;
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (PyModule_AddFunctions(module, parts[i]))
            return false;
    return !PyModule_AddStringConstant(module, "version", cls_version()) &&
           !PyModule_AddIntMacro(module, CLS_CONNECT_CHECK) &&
           !PyModule_AddIntMacro(module, CLS_CONNECT_TAKE_OVER) &&
           !PyModule_AddIntMacro(module, CLS_CONNECT_LOW_PRIORITY) &&
           !PyModule_AddIntMacro(module, CLS_MAX_RECORD);
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "clserve._native", NULL, -1};
    PyObject *module = PyModule_Create(&definition);
    if (module && !fill(module))
        Py_CLEAR(module);
    return module;
}
