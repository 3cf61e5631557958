/* Ties the library's handles, and the memory that transfers use, to Python's reference counts. */
#include "array.h"

#include <stdlib.h>

/* A transfer whose Python object has gone, as after Ctrl-C, while it still uses host memory. */
struct orphan {
    struct orphan *next;
    cls_event *event;
    PyObject *memory;
};

static const char *const kind_names[] = {
    [ARRAY] = "array", [SHARED] = "shared memory", [PROGRAM] = "program", [KERNEL] = "kernel",
    [QUEUE] = "queue", [EVENT] = "future",         [IMAGE] = "image",     [SAMPLER] = "sampler",
};

/* The session must have a user. */
static void destroy(enum kind kind, void *pointer) {
    if (kind == EVENT) {
        cls_event_destroy(pointer);
        return;
    }
    PyThreadState *thread = PyEval_SaveThread(); /* the others send a request */
    if (kind == ARRAY)
        cls_array_destroy(pointer);
    else if (kind == SHARED)
        cls_shared_destroy(pointer);
    else if (kind == PROGRAM)
        cls_program_destroy(pointer);
    else if (kind == KERNEL)
        cls_kernel_destroy(pointer);
    else if (kind == IMAGE)
        cls_image_destroy(pointer);
    else if (kind == SAMPLER)
        cls_sampler_destroy(pointer);
    else
        cls_queue_destroy(pointer);
    PyEval_RestoreThread(thread);
}

static void outwait(cls_event *event) {
    PyThreadState *thread = PyEval_SaveThread();
    cls_event_wait(event, CLS_FOREVER);
    PyEval_RestoreThread(thread);
}

/* Dropping memory can run any Python, so the list is taken out of the session first. */
void orphans_sweep(struct session *session) {
    struct orphan *rest = session->orphans;
    session->orphans = NULL;
    for (struct orphan *orphan; (orphan = rest);) {
        rest = orphan->next;
        if (session->pointer && !session->aborted && !cls_event_is_done(orphan->event)) {
            orphan->next = session->orphans;
            session->orphans = orphan;
            continue;
        }
        if (session->pointer) {
            outwait(orphan->event);
            cls_event_destroy(orphan->event);
        }
        Py_DECREF(orphan->memory);
        free(orphan);
    }
}

/* Without room for the record, the memory is never freed, which is safe. */
static void adopt(struct session *session, cls_event *event, PyObject *memory) {
    struct orphan *orphan = malloc(sizeof *orphan);
    if (!orphan)
        return;
    *orphan = (struct orphan){session->orphans, event, memory};
    session->orphans = orphan;
}

/* Takes the reference to `memory`, which may be NULL. */
static void release(struct session *session, enum kind kind, void *pointer, PyObject *memory) {
    if (!session->pointer) {
        if (memory && session->disconnecting)
            adopt(session, NULL, memory);
        else
            Py_XDECREF(memory);
        return;
    }
    session->users++;
    bool busy = memory && !cls_event_is_done(pointer);
    if (busy && !session->aborted) {
        adopt(session, pointer, memory);
    } else {
        if (busy)
            outwait(pointer);
        destroy(kind, pointer);
        Py_XDECREF(memory);
    }
    session_drop(session);
}

PyObject *handle_wrap(struct session *session, enum kind kind, void *pointer) {
    struct handle *handle = PyObject_New(struct handle, handle_type);
    if (!handle) {
        release(session, kind, pointer, NULL);
        return NULL;
    }
    *handle = (struct handle){handle->base, session, kind, pointer};
    Py_INCREF(&session->base);
    session->users += kind == SHARED;
    return &handle->base;
}

void handle_release(const struct handle *handle) {
    if (handle->pointer)
        release(handle->session, handle->kind, handle->pointer, handle->memory);
}

static void handle_dealloc(PyObject *object) {
    struct handle *handle = (struct handle *)object;
    handle_release(handle);
    if (handle->kind == SHARED)
        session_drop(handle->session);
    Py_DECREF(&handle->session->base);
    PyObject_Free(object);
    Py_DECREF(handle_type);
}

static int handle_get_buffer(PyObject *object, Py_buffer *buffer, int flags) {
    struct handle *shared = handle_from(object, SHARED, NULL);
    buffer->obj = NULL;
    return shared ? PyBuffer_FillInfo(buffer, object, cls_shared_data(shared->pointer),
                                      (Py_ssize_t)shared->bytes, 0, flags)
                  : -1;
}

PyType_Spec handle_spec = {
    .name = "clserve._native.Handle",
    .basicsize = sizeof(struct handle),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots =
        (PyType_Slot[]){{Py_tp_dealloc, handle_dealloc}, {Py_bf_getbuffer, handle_get_buffer}, {0}},
};

struct handle *as_handle(PyObject *object) {
    return Py_TYPE(object) == handle_type || as_array(object) ? (struct handle *)object : NULL;
}

struct handle *handle_from(PyObject *object, enum kind kind, const struct session *session) {
    struct handle *handle = as_handle(object);
    if (!handle || handle->kind != kind)
        return raise_text(CLS_E_TYPE, "expected a clserve %s", kind_names[kind]);
    if (session && handle->session != session)
        return raise_text(CLS_E_INVALID, "the %s is of another session", kind_names[kind]);
    return handle;
}
