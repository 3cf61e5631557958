/* Programs, kernels and launches. */
#include "native.h"

#define FEW_ARGS 16

PyObject *program_describe(struct session *session, cls_program *program) {
    PyObject *names = PyList_New(0);
    for (size_t i = 0; names && cls_program_kernel_name(program, i); i++)
        list_push(&names, text_from(cls_program_kernel_name(program, i)));
    PyObject *log = text_from(cls_program_log(program));
    return Py_BuildValue("NNN", handle_wrap(session, PROGRAM, program), names, log);
}

static PyObject *program_build(PyObject *module, PyObject *given) {
    struct session *session;
    const char *source;
    PyObject *folders, *defines, *result = NULL;
    cls_build_options options = {.size = sizeof options};
    cls_program *program;
    if (!PyArg_ParseTuple(given, "O&yyyO!O!", to_session, &session, &source, &options.file,
                          &options.options, &PyTuple_Type, &folders, &PyTuple_Type, &defines) ||
        !session_hold(session))
        return NULL;
    if (!*options.file)
        options.file = NULL;
    if ((options.include_dirs = strings_from(folders, &options.include_dir_count)) &&
        (options.defines = strings_from(defines, &options.define_count)) &&
        CALL(session, cls_program_build(session->pointer, source, &options, &program)))
        result = program_describe(session, program);
    PyMem_Free((void *)options.include_dirs);
    PyMem_Free((void *)options.defines);
    session_drop(session);
    return result;
}

static PyObject *describe_kernel(struct session *session, cls_kernel *kernel) {
    static const char *const kinds[] = {"value", "global", "constant", "local", "image", "sampler"};
    PyObject *params = PyList_New(0);
    for (size_t i = 0; params && i < cls_kernel_param_count(kernel); i++) {
        const cls_param *param = cls_kernel_param(kernel, i);
        list_push(&params,
                  Py_BuildValue("NNsNnNN", text_from(param->name), text_from(param->type),
                                kinds[param->kind], text_from(cls_dtype_name(param->dtype)),
                                (Py_ssize_t)param->width, PyBool_FromLong(param->read_only),
                                PyBool_FromLong(param->drops_const)));
    }
    const cls_limits *limits = cls_kernel_limits(kernel);
    PyObject *bounds = Py_BuildValue(
        "nNNnKKK", (Py_ssize_t)limits->max_group_size, shape_from(3, limits->max_local_size),
        limits->required_local_size[0] ? shape_from(3, limits->required_local_size)
                                       : Py_NewRef(Py_None),
        (Py_ssize_t)limits->preferred_multiple, (unsigned long long)limits->local_memory_used,
        (unsigned long long)limits->local_memory_free, (unsigned long long)limits->private_memory);
    return Py_BuildValue("NNN", handle_wrap(session, KERNEL, kernel), params, bounds);
}

static PyObject *kernel_create(PyObject *module, PyObject *given) {
    PyObject *object, *result = NULL;
    const char *name;
    struct handle *program;
    cls_kernel *kernel;
    if (!PyArg_ParseTuple(given, "Os", &object, &name) ||
        !(program = handle_from(object, PROGRAM, NULL)) || !session_hold(program->session))
        return NULL;
    if (CALL(program->session, cls_kernel_create(program->pointer, name, &kernel)))
        result = describe_kernel(program->session, kernel);
    session_drop(program->session);
    return result;
}

static bool integer_from(PyObject *object, cls_arg *arg) {
    int overflow;
    long long value = PyLong_AsLongLongAndOverflow(object, &overflow);
    *arg = overflow ? cls_arg_uint(PyLong_AsUnsignedLongLong(object)) : cls_arg_int(value);
    if (!overflow || !PyErr_Occurred())
        return true;
    PyErr_Clear();
    return raise_text(CLS_E_TYPE, "an integer argument needs more than 64 bits");
}

/* (count,) is local memory, and (bytes, dtype) a value. */
static bool tuple_from(PyObject *object, cls_arg *arg) {
    size_t count = 0;
    const char *bytes;
    Py_ssize_t size;
    cls_dtype dtype;
    if (PyTuple_Size(object) == 1) {
        bool parsed = to_size(PyTuple_GetItem(object, 0), &count);
        *arg = cls_arg_local(count);
        return parsed;
    }
    if (!PyArg_ParseTuple(object, "y#I", &bytes, &size, &dtype))
        return false;
    size_t item = cls_dtype_size(dtype);
    *arg = cls_arg_value(bytes, dtype, item ? (size_t)size / item : 0);
    return true;
}

static bool arg_from(PyObject *object, const struct session *session, cls_arg *arg) {
    if (PyLong_CheckExact(object))
        return integer_from(object, arg);
    if (PyTuple_CheckExact(object))
        return tuple_from(object, arg);
    if (object == Py_None || PyFloat_CheckExact(object)) {
        *arg = object == Py_None ? cls_arg_array(NULL) : cls_arg_real(PyFloat_AsDouble(object));
        return true;
    }
    enum kind kind = Py_TYPE(object) == handle_type ? ((struct handle *)object)->kind : ARRAY;
    struct handle *handle =
        handle_from(object, kind == IMAGE || kind == SAMPLER ? kind : ARRAY, session);
    if (!handle)
        return false;
    if (kind == IMAGE)
        *arg = cls_arg_image(handle->pointer);
    else if (kind == SAMPLER)
        *arg = cls_arg_sampler(handle->pointer);
    else
        *arg = cls_arg_array(handle->pointer);
    return true;
}

bool args_from(PyObject *given, const struct session *session, cls_arg *args) {
    for (Py_ssize_t i = 0, count = PyList_Size(given); i < count; i++)
        if (!arg_from(PyList_GetItem(given, i), session, &args[i]))
            return false;
    return true;
}

static bool dimensions_from(PyObject *given, size_t sizes[3], size_t *count) {
    *count = 1;
    if (!PySequence_Check(given))
        return to_size(given, sizes);
    PyObject *tuple = PySequence_Tuple(given);
    bool parsed = tuple && sizes_from(tuple, sizes, 3, count);
    Py_XDECREF(tuple);
    return parsed;
}

static bool optional_from(PyObject *given, const char *name, size_t dims, size_t sizes[3]) {
    size_t count;
    if (given == Py_None)
        return true;
    return dimensions_from(given, sizes, &count) &&
           (count == dims ||
            raise_text(CLS_E_INVALID, "%s has %zu dimensions, but global_size has %zu", name, count,
                       dims));
}

static bool range_from(PyObject *global, PyObject *local, PyObject *offset, cls_range *range) {
    *range = (cls_range){.dims = 1};
    return (global == Py_None || dimensions_from(global, range->global, &range->dims)) &&
           optional_from(local, "local_size", range->dims, range->local) &&
           optional_from(offset, "global_offset", range->dims, range->offset);
}

static bool choose_range(struct handle *kernel, const cls_arg *args, size_t count,
                         cls_range *range) {
    if (!session_hold(kernel->session))
        return false;
    bool chosen = !cls_kernel_default_range(kernel->pointer, args, count, range);
    if (!chosen)
        raise_text(
            CLS_E_TYPE,
            "%s, so it needs global_size, such as global_size=n or global_size=(columns, rows)",
            cls_error());
    session_drop(kernel->session);
    return chosen;
}

/* (kernel, args, global, local, offset, order, wait). This is the path whose microseconds count, so
 * it parses by hand and waits in the same call. */
static PyObject *kernel_launch(PyObject *module, PyObject *const *given, Py_ssize_t given_count) {
    if (given_count != 7 || !PyList_CheckExact(given[1]))
        return raise_text(CLS_E_TYPE, "kernel_launch takes 7 arguments, the second a list");
    struct handle *kernel = handle_from(given[0], KERNEL, NULL);
    cls_range range;
    cls_order order;
    if (!kernel || !range_from(given[2], given[3], given[4], &range) ||
        !order_init(&order, given[5], kernel->session))
        return NULL;
    struct session *session = kernel->session;
    size_t count = (size_t)PyList_Size(given[1]);
    cls_arg few[FEW_ARGS], *args = count > FEW_ARGS ? PyMem_Calloc(count, sizeof *args) : few;
    cls_event *event;
    if (!args)
        PyErr_NoMemory();
    bool sent =
        args && args_from(given[1], session, args) &&
        (given[2] != Py_None || choose_range(kernel, args, count, &range)) &&
        CALL(session, cls_enqueue_kernel(kernel->pointer, range, args, count, &order, &event));
    order_release(&order);
    if (args != few)
        PyMem_Free(args);
    if (!sent)
        return NULL;
    PyObject *result = handle_wrap(session, EVENT, event);
    if (result && given[6] == Py_True && !event_wait(session, event, CLS_FOREVER, true))
        Py_CLEAR(result);
    return result;
}

PyMethodDef kernel_functions[] = {
    {"program_build", program_build, METH_VARARGS},
    {"kernel_create", kernel_create, METH_VARARGS},
    {"kernel_launch", (PyCFunction)(void (*)(void))kernel_launch, METH_FASTCALL},
    {0},
};
