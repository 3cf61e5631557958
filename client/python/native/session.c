/* Sessions and devices. */
#include "native.h"

#define PRINT_CHUNK_BYTES 8192

static void disconnect(struct session *session) {
    cls_session *pointer = session->pointer;
    session->pointer = NULL;
    session->disconnecting = true;
    PyThreadState *thread = PyEval_SaveThread();
    cls_status status = cls_session_leave(pointer);
    cls_disconnect(pointer);
    PyEval_RestoreThread(thread);
    if (status) /* nobody called close, which would have raised it */
        PySys_FormatStderr("clserve: %s\n", cls_error());
    session->disconnecting = false;
    orphans_sweep(session);
}

bool session_hold(struct session *session) {
    if (session->closed)
        return raise_text(CLS_E_CANCELLED, "the session is closed");
    session->users++;
    return true;
}

void session_drop(struct session *session) {
    if (!--session->users && session->closed && session->pointer)
        disconnect(session);
}

bool session_return(struct session *session, PyThreadState *thread, cls_status status) {
    PyEval_RestoreThread(thread);
    if (status)
        raise_status(status);
    if (session)
        session_drop(session);
    return !status;
}

bool session_print(struct session *session) {
    char text[PRINT_CHUNK_BYTES];
    for (size_t size; (size = cls_take_printed(session->pointer, text, sizeof text));) {
        PyObject *result = PyObject_CallFunction(session->printer, "y#", text, (Py_ssize_t)size);
        if (!result)
            return false;
        Py_DECREF(result);
    }
    return true;
}

static void session_dealloc(PyObject *object) {
    struct session *session = (struct session *)object;
    disconnect(session);
    Py_XDECREF(session->printer);
    PyObject_Free(object);
    Py_DECREF(session_type);
}

PyType_Spec session_spec = {
    .name = "clserve._native.Session",
    .basicsize = sizeof(struct session),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){{Py_tp_dealloc, session_dealloc}, {0}},
};

int to_session(PyObject *object, void *out) {
    *(struct session **)out = (struct session *)object;
    return Py_TYPE(object) == session_type || raise_text(CLS_E_TYPE, "expected a session");
}

int to_connect_options(PyObject *object, void *out) {
    cls_connect_options *options = out;
    unsigned long long flags = 0;
    *options = (cls_connect_options){.size = sizeof *options};
    int parsed =
        PyArg_ParseTuple(object, "zzzddKz", &options->url, &options->token, &options->device,
                         &options->timeout, &options->wait, &flags, &options->name);
    options->flags = flags;
    return parsed;
}

static void show_delay(const char *reason, void *unused) {
    PyGILState_STATE state = PyGILState_Ensure();
    PySys_FormatStderr("clserve: waiting, since %s\n", reason);
    PyGILState_Release(state);
}

PyObject *session_open(PyObject *given,
                       cls_status (*open)(const cls_connect_options *, cls_session **)) {
    cls_connect_options options;
    PyObject *printer;
    if (!PyArg_ParseTuple(given, "O&O", to_connect_options, &options, &printer))
        return NULL;
    struct session *session = (struct session *)PyType_GenericAlloc(session_type, 0);
    if (!session)
        return NULL;
    options.on_delay = show_delay;
    session->named = options.name && open != cls_job_begin;
    session->timeout = options.timeout;
    session->printer = Py_NewRef(printer);
    if (!CALL_ALONE(open(&options, &session->pointer)))
        Py_CLEAR(session);
    return (PyObject *)session;
}

static PyObject *session_connect(PyObject *module, PyObject *given) {
    struct session *session = (struct session *)session_open(given, cls_connect);
    if (session)
        pacing_init(&session->pacing, cls_session_device(session->pointer));
    return (PyObject *)session;
}

static PyObject *session_leave(PyObject *module, PyObject *given) {
    struct session *session;
    if (!to_session(given, &session) || !CALL(session, cls_session_leave(session->pointer)))
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *session_close(PyObject *module, PyObject *given) {
    struct session *session;
    if (!to_session(given, &session))
        return NULL;
    if (!session->closed) {
        session->closed = true;
        session->aborted = session->users++ && !session->named;
        if (session->aborted) {
            cls_session_abort(session->pointer);
            orphans_sweep(session);
        }
        session_drop(session);
    }
    Py_RETURN_NONE;
}

static PyObject *device_from(const cls_device *device) {
    return Py_BuildValue(
        "nNNNNNNNnnnKKK", (Py_ssize_t)device->index, text_from(device->name),
        text_from(device->type), text_from(device->vendor), text_from(device->platform),
        text_from(device->version), text_from(device->driver), text_from(device->extensions),
        (Py_ssize_t)device->platform_index, (Py_ssize_t)device->compute_units,
        (Py_ssize_t)device->max_group_size, (unsigned long long)device->memory,
        (unsigned long long)device->max_allocation, (unsigned long long)device->local_memory);
}

static PyObject *session_describe(PyObject *module, PyObject *given) {
    struct session *session;
    if (!to_session(given, &session) || !session_hold(session))
        return NULL;
    PyObject *result = Py_BuildValue("NsN", device_from(cls_session_device(session->pointer)),
                                     cls_session_transport(session->pointer),
                                     text_from(cls_session_loss(session->pointer)));
    session_drop(session);
    return result;
}

static PyObject *session_ping(PyObject *module, PyObject *given) {
    struct session *session;
    if (!to_session(given, &session) || !CALL(session, cls_session_ping(session->pointer)))
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *devices_list(PyObject *module, PyObject *given) {
    cls_connect_options options;
    cls_devices *devices;
    if (!to_connect_options(given, &options) || !CALL_ALONE(cls_devices_list(&options, &devices)))
        return NULL;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < cls_devices_count(devices); i++)
        list_push(&list, device_from(cls_devices_get(devices, i)));
    cls_devices_destroy(devices);
    return list;
}

PyMethodDef session_functions[] = {
    {"session_connect", session_connect, METH_VARARGS},
    {"session_leave", session_leave, METH_O},
    {"session_close", session_close, METH_O},
    {"session_describe", session_describe, METH_O},
    {"session_ping", session_ping, METH_O},
    {"devices_list", devices_list, METH_O},
    {0},
};
