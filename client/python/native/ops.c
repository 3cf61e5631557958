/* Built-in operations. */
#include "native.h"

static PyObject *settings_of(const cls_op_info *op) {
    PyObject *list = PyList_New(0);
    const cls_op_setting *setting;
    for (size_t i = 0; list && (setting = cls_op_setting_at(op, i)); i++)
        list_push(&list, Py_BuildValue("sss", setting->name, setting->fallback, setting->summary));
    PyObject *tuple = list ? PyList_AsTuple(list) : NULL;
    Py_XDECREF(list);
    return tuple;
}

static PyObject *ops_list(PyObject *module, PyObject *unused) {
    PyObject *list = PyList_New(0);
    const cls_op_info *op;
    for (size_t i = 0; list && (op = cls_op_at(i)); i++)
        list_push(&list, Py_BuildValue("ssssKKN", op->name, op->family, op->inputs, op->summary,
                                       (unsigned long long)op->min_inputs,
                                       (unsigned long long)op->max_inputs, settings_of(op)));
    return list;
}

static PyObject *op_enqueue(PyObject *module, PyObject *given) {
    struct session *session;
    const char *name;
    PyObject *inputs, *settings, *target, *place, *result = NULL;
    struct handle *out = NULL;
    cls_order order;
    if (!PyArg_ParseTuple(given, "O&sO!O!OO", to_session, &session, &name, &PyList_Type, &inputs,
                          &PyTuple_Type, &settings, &target, &place) ||
        (target != Py_None && !(out = handle_from(target, ARRAY, session))) ||
        !order_init(&order, place, session))
        return NULL;
    cls_op_options options = {.size = sizeof options, .out = out ? out->pointer : NULL};
    size_t count = (size_t)PyList_Size(inputs);
    cls_arg *args = PyMem_Calloc(count, sizeof *args);
    if (!args)
        PyErr_NoMemory();
    if (args && args_from(inputs, session, args) &&
        (options.settings = strings_from(settings, &options.setting_count)) &&
        session_hold(session)) {
        cls_array *array;
        if (CALL(session, cls_enqueue_op(session->pointer, name, args, count, &options, &array,
                                         &order, NULL)))
            result = out ? Py_NewRef(Py_None) : array_describe(session, array);
        session_drop(session);
    }
    PyMem_Free((void *)options.settings);
    PyMem_Free(args);
    order_release(&order);
    return result;
}

PyMethodDef op_functions[] = {
    {"ops_list", ops_list, METH_NOARGS},
    {"op_enqueue", op_enqueue, METH_VARARGS},
    {0},
};
