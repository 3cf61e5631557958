/* Queues, events, and waits that Ctrl-C can interrupt. */
#include "native.h"

#include <pthread.h>
#include <stdlib.h>

/* How long a signal may go unnoticed. */
#define SLICE_SECONDS 0.05
/* Dropping work spoils its arrays. So Ctrl-C spares what a paced loop has in hand, which takes less
 * than this, and a model whose training is interrupted keeps its weights. */
#define GRACE_SECONDS 1

bool order_init(cls_order *order, PyObject *given, const struct session *session) {
    PyObject *queue, *after;
    *order = (cls_order){.size = sizeof *order};
    if (given == Py_None)
        return true;
    if (!PyArg_ParseTuple(given, "OO!", &queue, &PyTuple_Type, &after))
        return false;
    struct handle *handle = NULL;
    if (queue != Py_None && !(handle = handle_from(queue, QUEUE, session)))
        return false;
    order->queue = handle ? handle->pointer : NULL;
    Py_ssize_t count = PyTuple_Size(after);
    cls_event **events = PyMem_Calloc((size_t)count, sizeof(cls_event *));
    if (!events)
        return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < count; i++) {
        if (!(handle = handle_from(PyTuple_GetItem(after, i), EVENT, session))) {
            PyMem_Free(events);
            return false;
        }
        events[i] = handle->pointer;
    }
    order->after = events;
    order->after_count = (size_t)count;
    return true;
}

void order_release(cls_order *order) {
    PyMem_Free((void *)order->after);
}

/* The library applies the session's timeout only to a wait without slices. */
static bool time_out(struct session *session) {
    cls_session_abort(session->pointer);
    return raise_text(CLS_E_TIMEOUT,
                      "timed out after %g s, which ended the session; a kernel may be in an "
                      "endless loop",
                      session->timeout);
}

/* The time that the daemon has held the session since this was last asked, up to one timeout. */
static double extension(struct session *session, double *held_seen) {
    PyThreadState *thread = PyEval_SaveThread();
    double held = cls_session_held_seconds(session->pointer), more = held - *held_seen;
    PyEval_RestoreThread(thread);
    *held_seen = held;
    return more < session->timeout ? more : session->timeout;
}

typedef cls_status wait_function(cls_event *event, double seconds);

static bool wait_in_slices(struct session *session, cls_event *event, wait_function *wait,
                           double seconds, bool drops) {
    bool limited = seconds >= 0 || session->timeout > 0;
    double left = seconds >= 0 ? seconds : session->timeout, held_seen = 0;
    for (;;) {
        double slice = limited && left < SLICE_SECONDS ? left : SLICE_SECONDS;
        PyThreadState *thread = PyEval_SaveThread();
        cls_status status = wait(event, slice);
        bool done = status != CLS_E_TIMEOUT || cls_event_is_done(event);
        PyEval_RestoreThread(thread);
        if (!session_print(session))
            return false;
        /* Asks again, since printing may have replaced the thread's error. */
        if (done && status)
            status = cls_event_wait(event, 0);
        if (done)
            return !status || raise_status(status);
        if (PyErr_CheckSignals()) {
            if (drops && !session->named && PyErr_ExceptionMatches(PyExc_KeyboardInterrupt))
                cls_session_drop_work(session->pointer, GRACE_SECONDS);
            return false;
        }
        if (session->closed)
            return raise_text(CLS_E_CANCELLED, "the session is closed");
        left -= slice;
        if (limited && left <= 0 && seconds < 0)
            left = extension(session, &held_seen);
        if (limited && left <= 0 && seconds < 0)
            return time_out(session);
        if (limited && left <= 0)
            return raise_text(CLS_E_TIMEOUT, "the work is still unfinished after %g s", seconds);
    }
}

static bool wait_held(struct session *session, cls_event *event, wait_function *wait,
                      double seconds, bool drops) {
    if (!session_hold(session))
        return false;
    bool succeeded = wait_in_slices(session, event, wait, seconds, drops);
    if (session->orphans)
        orphans_sweep(session);
    session_drop(session);
    return succeeded;
}

bool event_wait(struct session *session, cls_event *event, double seconds, bool drops) {
    return wait_held(session, event, cls_event_wait, seconds, drops);
}

static int to_event(PyObject *object, void *out) {
    return (*(struct handle **)out = handle_from(object, EVENT, NULL)) != NULL;
}

static PyObject *event_await(PyObject *module, PyObject *given) {
    struct handle *event;
    double seconds;
    int drops = false;
    if (!PyArg_ParseTuple(given, "O&d|p", to_event, &event, &seconds, &drops) ||
        !event_wait(event->session, event->pointer, seconds, drops))
        return NULL;
    Py_CLEAR(event->memory);
    Py_RETURN_NONE;
}

static PyObject *event_await_sent(PyObject *module, PyObject *given) {
    struct handle *event;
    if (!to_event(given, &event) ||
        !wait_held(event->session, event->pointer, cls_event_wait_sent, CLS_FOREVER, true))
        return NULL;
    Py_CLEAR(event->memory);
    Py_RETURN_NONE;
}

static PyObject *event_is_done(PyObject *module, PyObject *given) {
    struct handle *event;
    if (!to_event(given, &event))
        return NULL;
    return PyBool_FromLong(event->session->closed || cls_event_is_done(event->pointer));
}

static PyObject *event_times(PyObject *module, PyObject *given) {
    struct handle *event;
    cls_times times;
    if (!to_event(given, &event) || !CALL(event->session, cls_event_times(event->pointer, &times)))
        return NULL;
    return Py_BuildValue("KKKK", (unsigned long long)times.queued,
                         (unsigned long long)times.submitted, (unsigned long long)times.started,
                         (unsigned long long)times.ended);
}

/* The library's threads never run Python, which may be shutting down. They leave a notice here, and
 * a thread of Python's own takes it. */
struct notice {
    struct notice *next;
    size_t ticket;
};

static struct board {
    pthread_mutex_t lock;
    pthread_cond_t posted;
    struct notice *first, *last;
} board = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static void post_notice(cls_event *event, cls_status status, void *data) {
    pthread_mutex_lock(&board.lock);
    *(board.first ? &board.last->next : &board.first) = data;
    board.last = data;
    pthread_cond_signal(&board.posted);
    pthread_mutex_unlock(&board.lock);
}

static PyObject *event_notify(PyObject *module, PyObject *given) {
    struct handle *event;
    struct notice *notice = calloc(1, sizeof *notice);
    if (!notice)
        return PyErr_NoMemory();
    if (PyArg_ParseTuple(given, "O&O&", to_event, &event, to_size, &notice->ticket) &&
        CALL(event->session, cls_event_notify(event->pointer, post_notice, notice)))
        Py_RETURN_NONE;
    free(notice);
    return NULL;
}

static PyObject *notices_take(PyObject *module, PyObject *unused) {
    PyThreadState *thread = PyEval_SaveThread();
    pthread_mutex_lock(&board.lock);
    while (!board.first)
        pthread_cond_wait(&board.posted, &board.lock);
    struct notice *notice = board.first;
    board.first = notice->next;
    pthread_mutex_unlock(&board.lock);
    size_t ticket = notice->ticket;
    free(notice);
    PyEval_RestoreThread(thread);
    return PyLong_FromSize_t(ticket);
}

/* For the child of a fork, where the lock's holder does not exist. */
static PyObject *notices_reset(PyObject *module, PyObject *unused) {
    board = (struct board){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    Py_RETURN_NONE;
}

static PyObject *queue_create(PyObject *module, PyObject *given) {
    struct session *session;
    int timed;
    cls_queue *queue;
    if (!PyArg_ParseTuple(given, "O&p", to_session, &session, &timed))
        return NULL;
    session->has_queues = true;
    cls_queue_options options = {.size = sizeof options, .flags = timed ? CLS_QUEUE_TIMED : 0};
    return CALL(session, cls_queue_create(session->pointer, &options, &queue))
               ? handle_wrap(session, QUEUE, queue)
               : NULL;
}

/* Parses (session, order), and gives the event of what `enqueue` sends. */
static PyObject *mark(PyObject *given,
                      cls_status (*enqueue)(cls_session *, const cls_order *, cls_event **)) {
    struct session *session;
    PyObject *place;
    cls_order order;
    cls_event *event;
    if (!PyArg_ParseTuple(given, "O&O", to_session, &session, &place) ||
        !order_init(&order, place, session))
        return NULL;
    bool sent = CALL(session, enqueue(session->pointer, &order, &event));
    order_release(&order);
    return sent ? handle_wrap(session, EVENT, event) : NULL;
}

static PyObject *queue_barrier(PyObject *module, PyObject *given) {
    return mark(given, cls_enqueue_barrier);
}

static PyObject *queue_timestamp(PyObject *module, PyObject *given) {
    return mark(given, cls_enqueue_timestamp);
}

static cls_status enqueue_finish(cls_session *session, const cls_order *order, cls_event **event) {
    return cls_enqueue_finish(session, order->queue, event);
}

static PyObject *queue_finish(PyObject *module, PyObject *given) {
    return mark(given, enqueue_finish);
}

PyMethodDef event_functions[] = {
    {"event_wait", event_await, METH_VARARGS},
    {"event_wait_sent", event_await_sent, METH_O},
    {"event_is_done", event_is_done, METH_O},
    {"event_times", event_times, METH_O},
    {"event_notify", event_notify, METH_VARARGS},
    {"notices_take", notices_take, METH_NOARGS},
    {"notices_reset", notices_reset, METH_NOARGS},
    {"queue_create", queue_create, METH_VARARGS},
    {"queue_barrier", queue_barrier, METH_VARARGS},
    {"queue_finish", queue_finish, METH_VARARGS},
    {"queue_timestamp", queue_timestamp, METH_VARARGS},
    {0},
};
