/* What named sessions keep. */
#include "array.h"

static PyObject *object_keep(PyObject *module, PyObject *given) {
    PyObject *object;
    const char *name;
    if (!PyArg_ParseTuple(given, "Os", &object, &name))
        return NULL;
    bool program = !as_array(object);
    struct handle *kept = handle_from(object, program ? PROGRAM : ARRAY, NULL);
    if (!kept || !CALL(kept->session, program ? cls_program_keep(kept->pointer, name)
                                              : cls_array_keep(kept->pointer, name)))
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *object_forget(PyObject *module, PyObject *given) {
    struct session *session;
    const char *name;
    if (!PyArg_ParseTuple(given, "O&s", to_session, &session, &name) ||
        !CALL(session, cls_forget(session->pointer, name)))
        return NULL;
    Py_RETURN_NONE;
}

/* (session, name, a function from the stored dtype's name to the array's dtype) */
static PyObject *array_recall(PyObject *module, PyObject *given) {
    struct owner owner;
    const char *name;
    PyObject *choose, *dtype = NULL, *result = NULL;
    cls_array *array;
    if (!PyArg_ParseTuple(given, "O&sO", to_owner, &owner, &name, &choose) ||
        !session_hold(owner.session))
        return NULL;
    if (CALL(owner.session, cls_array_recall(owner.session->pointer, name, &array))) {
        if ((dtype = PyObject_CallFunction(choose, "s", cls_dtype_name(cls_array_dtype(array)))))
            result = array_wrap(array_classes.array, owner.object, owner.session, array, dtype);
        else
            handle_release(&(struct handle){.session = owner.session, ARRAY, array});
    }
    Py_XDECREF(dtype);
    session_drop(owner.session);
    return result;
}

static PyObject *program_recall(PyObject *module, PyObject *given) {
    struct session *session;
    const char *name;
    cls_program *program;
    if (!PyArg_ParseTuple(given, "O&s", to_session, &session, &name) || !session_hold(session))
        return NULL;
    PyObject *result = CALL(session, cls_program_recall(session->pointer, name, &program))
                           ? program_describe(session, program)
                           : NULL;
    session_drop(session);
    return result;
}

static PyObject *session_end(PyObject *module, PyObject *given) {
    cls_connect_options options;
    if (!to_connect_options(given, &options) || !CALL_ALONE(cls_session_end(&options)))
        return NULL;
    Py_RETURN_NONE;
}

PyMethodDef sharing_functions[] = {
    {"object_keep", object_keep, METH_VARARGS},   {"object_forget", object_forget, METH_VARARGS},
    {"array_recall", array_recall, METH_VARARGS}, {"program_recall", program_recall, METH_VARARGS},
    {"session_end", session_end, METH_O},         {0},
};
