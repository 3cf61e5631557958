/* Built-in operations. */
#include "array.h"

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

PyObject *array_operate(PyObject *owner, struct session *session, const char *name,
                        const cls_arg *inputs, size_t count, size_t elements,
                        cls_op_options *options, struct array *out, const cls_order *order) {
    cls_array *made;
    options->out = out ? out->handle.pointer : NULL;
    if (!session_hold(session))
        return NULL;
    PyObject *result = NULL;
    if (CALL(session,
             cls_enqueue_op(session->pointer, name, inputs, count, options, &made, order, NULL))) {
        PyTypeObject *type = cls_array_ndim(made) ? array_classes.array : array_classes.scalar;
        result = out ? Py_NewRef(&out->handle.base) : array_wrap(type, owner, session, made, NULL);
    }
    session_drop(session);
    if (result && !pacing_count(session, elements + ((struct array *)result)->count,
                                order ? order->queue : NULL))
        Py_CLEAR(result);
    return result;
}

/* (session, name, inputs, settings, out, order) */
static PyObject *op_enqueue(PyObject *module, PyObject *given) {
    struct owner owner;
    const char *name;
    PyObject *inputs, *settings, *target, *place, *result = NULL;
    struct handle *out = NULL;
    cls_order order;
    if (!PyArg_ParseTuple(given, "O&sO!O!OO", to_owner, &owner, &name, &PyList_Type, &inputs,
                          &PyTuple_Type, &settings, &target, &place) ||
        (target != Py_None && !(out = handle_from(target, ARRAY, owner.session))) ||
        !order_init(&order, place, owner.session))
        return NULL;
    cls_op_options options = {.size = sizeof options};
    size_t count = (size_t)PyList_Size(inputs), elements = 0;
    cls_arg *args = PyMem_Calloc(count, sizeof *args);
    if (!args)
        PyErr_NoMemory();
    for (size_t i = 0; i < count; i++) {
        const struct array *array = as_array(PyList_GetItem(inputs, (Py_ssize_t)i));
        elements += array ? array->count : 0;
    }
    if (args && args_from(inputs, owner.session, args) &&
        (options.settings = strings_from(settings, &options.setting_count)))
        result = array_operate(owner.object, owner.session, name, args, count, elements, &options,
                               (struct array *)out, &order);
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
