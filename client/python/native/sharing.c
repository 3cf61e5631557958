/* What named sessions keep. */
#include "native.h"

static PyObject *object_keep(PyObject *module, PyObject *given) {
    struct handle *kept;
    const char *name;
    if (!PyArg_ParseTuple(given, "O!s", handle_type, &kept, &name))
        return NULL;
    bool program = kept->kind == PROGRAM;
    if ((!program && !handle_from(&kept->base, ARRAY, NULL)) ||
        !CALL(kept->session, program ? cls_program_keep(kept->pointer, name)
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

static PyObject *recall(PyObject *given, enum kind kind) {
    struct session *session;
    const char *name;
    cls_array *array;
    cls_program *program;
    PyObject *result = NULL;
    if (!PyArg_ParseTuple(given, "O&s", to_session, &session, &name) || !session_hold(session))
        return NULL;
    if (kind == ARRAY && CALL(session, cls_array_recall(session->pointer, name, &array)))
        result = array_describe(session, array);
    if (kind == PROGRAM && CALL(session, cls_program_recall(session->pointer, name, &program)))
        result = program_describe(session, program);
    session_drop(session);
    return result;
}

static PyObject *array_recall(PyObject *module, PyObject *given) {
    return recall(given, ARRAY);
}

static PyObject *program_recall(PyObject *module, PyObject *given) {
    return recall(given, PROGRAM);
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
