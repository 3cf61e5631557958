/* Detached jobs. An open job is a capsule, which Python uses for one request and then drops. */
#include "array.h"

#define CAPSULE "clserve._native.Job"

static PyObject *job_begin(PyObject *module, PyObject *given) {
    return session_open(given, cls_job_begin);
}

static PyObject *job_keep(PyObject *module, PyObject *given) {
    struct handle *array;
    const char *name;
    cls_keep_options options = {.size = sizeof options};
    if (!PyArg_ParseTuple(given, "O&sz", to_array, &array, &name, &options.fields) ||
        !CALL(array->session, cls_job_keep(array->pointer, name, &options)))
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *job_submit(PyObject *module, PyObject *given) {
    struct session *session;
    cls_job_options options = {.size = sizeof options};
    char id[CLS_JOB_ID_SIZE];
    if (!PyArg_ParseTuple(given, "O&zd", to_session, &session, &options.name, &options.timeout) ||
        !CALL(session, cls_job_submit(session->pointer, &options, id)))
        return NULL;
    return text_from(id);
}

static PyObject *info_from(const cls_job_info *info) {
    return Py_BuildValue("NNNsNnddddKN", text_from(info->id), text_from(info->name),
                         text_from(info->device), cls_job_state_name(info->state),
                         text_from(info->message), (Py_ssize_t)info->attempts, info->submitted,
                         info->started, info->ended, info->expires, (unsigned long long)info->bytes,
                         text_from(info->waiting));
}

static PyObject *jobs_list(PyObject *module, PyObject *given) {
    cls_connect_options options;
    cls_jobs *jobs;
    if (!to_connect_options(given, &options) || !CALL_ALONE(cls_jobs_list(&options, &jobs)))
        return NULL;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < cls_jobs_count(jobs); i++)
        list_push(&list, info_from(cls_jobs_get(jobs, i)));
    cls_jobs_destroy(jobs);
    return list;
}

static int to_job(PyObject *object, void *out) {
    return (*(cls_job **)out = PyCapsule_GetPointer(object, CAPSULE)) != NULL;
}

static void job_close(PyObject *capsule) {
    cls_job_close(PyCapsule_GetPointer(capsule, CAPSULE));
}

static PyObject *job_open(PyObject *module, PyObject *given) {
    cls_connect_options options;
    const char *id;
    cls_job *job;
    if (!PyArg_ParseTuple(given, "O&s", to_connect_options, &options, &id) ||
        !CALL_ALONE(cls_job_open(&options, id, &job)))
        return NULL;
    PyObject *capsule = PyCapsule_New(job, CAPSULE, job_close);
    if (!capsule)
        cls_job_close(job);
    return capsule;
}

static PyObject *job_describe(PyObject *module, PyObject *given) {
    cls_job *job;
    return to_job(given, &job) ? info_from(cls_job_describe(job)) : NULL;
}

static PyObject *job_wait(PyObject *module, PyObject *given) {
    cls_job *job;
    double seconds;
    if (!PyArg_ParseTuple(given, "O&d", to_job, &job, &seconds) ||
        !CALL_ALONE(cls_job_wait(job, seconds)))
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *job_cancel(PyObject *module, PyObject *given) {
    cls_job *job;
    return to_job(given, &job) && CALL_ALONE(cls_job_cancel(job)) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *job_remove(PyObject *module, PyObject *given) {
    cls_job *job;
    return to_job(given, &job) && CALL_ALONE(cls_job_remove(job)) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *job_outputs(PyObject *module, PyObject *given) {
    cls_job *job;
    PyObject *list = to_job(given, &job) ? PyList_New(0) : NULL;
    const cls_job_output *output;
    for (size_t i = 0; list && (output = cls_job_get_output(job, i)); i++)
        list_push(&list, Py_BuildValue("NNNN", text_from(output->name),
                                       shape_from(output->ndim, output->shape),
                                       text_from(cls_dtype_name(output->dtype)),
                                       text_from(output->fields)));
    return list;
}

static PyObject *job_read(PyObject *module, PyObject *given) {
    cls_job *job;
    const char *name;
    PyObject *host, *memory;
    cls_dtype dtype;
    cls_view view;
    if (!PyArg_ParseTuple(given, "O&sOI", to_job, &job, &name, &host, &dtype) ||
        !(memory = view_from(host, dtype, true, &view)))
        return NULL;
    bool done = CALL_ALONE(cls_job_read(job, name, &view));
    Py_DECREF(memory);
    return done ? Py_NewRef(Py_None) : NULL;
}

static PyObject *job_printed(PyObject *module, PyObject *given) {
    cls_job *job;
    const char *text;
    size_t size;
    if (!to_job(given, &job) || !CALL_ALONE(cls_job_printed(job, &text, &size)))
        return NULL;
    return PyBytes_FromStringAndSize(text, (Py_ssize_t)size);
}

PyMethodDef job_functions[] = {
    {"job_begin", job_begin, METH_VARARGS},
    {"job_keep", job_keep, METH_VARARGS},
    {"job_submit", job_submit, METH_VARARGS},
    {"jobs_list", jobs_list, METH_O},
    {"job_open", job_open, METH_VARARGS},
    {"job_describe", job_describe, METH_O},
    {"job_wait", job_wait, METH_VARARGS},
    {"job_cancel", job_cancel, METH_O},
    {"job_remove", job_remove, METH_O},
    {"job_outputs", job_outputs, METH_O},
    {"job_read", job_read, METH_VARARGS},
    {"job_printed", job_printed, METH_O},
    {0},
};
