/* The checker's findings. */
#include "native.h"

static PyObject *finding_from(const cls_finding *found) {
    return Py_BuildValue("NNNnnNNNNNNK", text_from(found->kind), text_from(found->kernel),
                         text_from(found->file), (Py_ssize_t)found->line, (Py_ssize_t)found->column,
                         text_from(found->argument), text_from(found->message),
                         text_from(found->advice), text_from(found->text),
                         found->has_item ? shape_from(3, found->item) : Py_NewRef(Py_None),
                         shape_from(3, found->group), (unsigned long long)found->count);
}

/* Findings are no failure here, but a session that is not on the checker is. */
static cls_status finish(cls_session *session) {
    cls_status status = cls_check_finish(session);
    return status == CLS_E_CHECK ? CLS_OK : status;
}

static PyObject *check_findings(PyObject *module, PyObject *given) {
    struct session *session;
    if (!to_session(given, &session) || !CALL(session, finish(session->pointer)) ||
        !session_hold(session))
        return NULL;
    PyObject *list = PyList_New(0);
    const cls_finding *found;
    for (size_t i = 0; list && (found = cls_check_finding(session->pointer, i)); i++)
        list_push(&list, finding_from(found));
    unsigned long long sampled = cls_check_sampled(session->pointer);
    session_drop(session);
    return Py_BuildValue("NK", list, sampled);
}

static PyObject *check_in_full(PyObject *module, PyObject *given) {
    struct session *session;
    if (!to_session(given, &session) || !CALL(session, cls_check_sample_above(session->pointer, 0)))
        return NULL;
    Py_RETURN_NONE;
}

PyMethodDef check_functions[] = {
    {"check_findings", check_findings, METH_O},
    {"check_in_full", check_in_full, METH_O},
    {0},
};
