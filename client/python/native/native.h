/* What the parts of clserve._native share. The module is private: the package's Python is the API.
 *
 * Everything here is used with the GIL held, which is the only lock. A function that returns false
 * or NULL has set an exception. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <clserve.h>
#include <string.h>

#define MARKERS_AHEAD 4

struct orphan;

/* See pacing.c. With no slice, nothing is paced. */
struct pacing {
    double first_slice, slice, counted;
    struct marker {
        cls_event *event;
        double sent;
    } markers[MARKERS_AHEAD];
    size_t marker_count;
};

/* Closing ends the session at once, but the library's memory stays until the last user has left:
 * a thread in a call, or shared memory that NumPy can still see. */
struct session {
    PyObject base;
    cls_session *pointer; /* NULL once disconnected */
    size_t users;
    bool named; /* then closing must not abort it, and waits for its users instead */
    bool closed, aborted;
    bool disconnecting; /* `pointer` is NULL, but transfers may still be running */
    bool has_queues;    /* then the package orders all work, and none takes a short cut */
    double timeout;
    struct pacing pacing;
    PyObject *printer;
    struct orphan *orphans;
};

enum kind { ARRAY, SHARED, PROGRAM, KERNEL, QUEUE, EVENT, IMAGE, SAMPLER };

/* Owns one of the library's handles. */
struct handle {
    PyObject base;
    struct session *session;
    enum kind kind;
    void *pointer;
    PyObject *memory; /* what a transfer reads or writes */
    size_t bytes;     /* of shared memory */
};

extern PyTypeObject *session_type, *handle_type, *array_type;
extern PyType_Spec session_spec, handle_spec;
extern PyMethodDef session_functions[], event_functions[], array_type_functions[],
    transfer_functions[], view_functions[], operator_functions[], kernel_functions[],
    record_functions[], image_functions[], op_functions[], sharing_functions[], check_functions[],
    job_functions[];
PyTypeObject *array_type_create(void);

/* Both return NULL. */
void *raise_status(cls_status status);
__attribute__((format(printf, 2, 3))) void *raise_text(cls_status status, const char *format, ...);
/* The daemon's text need not be UTF-8. NULL gives None. */
PyObject *text_from(const char *text);
/* Appends to a list and drops the item, which may be NULL. On failure, clears the list. */
void list_push(PyObject **list, PyObject *item);

/* An array of pointers into a tuple of bytes, for PyMem_Free. */
const char **strings_from(PyObject *tuple, size_t *count);
PyObject *shape_from(size_t ndim, const size_t *shape);

/* `given` is (options, printer). */
PyObject *session_open(PyObject *given,
                       cls_status (*open)(const cls_connect_options *, cls_session **));
bool session_hold(struct session *session);
void session_drop(struct session *session);
/* Takes the GIL back, raises the status, and drops the session. */
bool session_return(struct session *session, PyThreadState *thread, cls_status status);
/* Passes on what kernels have printed. The session must be held. */
bool session_print(struct session *session);

/* Runs a call of the library's without the GIL, and gives whether it succeeded. */
#define CALL(session, call)                                                                        \
    (session_hold(session) && ({                                                                   \
         PyThreadState *thread_ = PyEval_SaveThread();                                             \
         session_return(session, thread_, call);                                                   \
     }))
/* The same for a call that needs no session. */
#define CALL_ALONE(call)                                                                           \
    ({                                                                                             \
        PyThreadState *thread_ = PyEval_SaveThread();                                              \
        session_return(NULL, thread_, call);                                                       \
    })

/* Destroys `pointer` if it fails. */
PyObject *handle_wrap(struct session *session, enum kind kind, void *pointer);
/* Destroys the library's handle. */
void handle_release(const struct handle *handle);
/* NULL, with no exception, if it is neither a handle nor an array. */
struct handle *as_handle(PyObject *object);
/* With `session` not NULL, the handle must belong to it. */
struct handle *handle_from(PyObject *object, enum kind kind, const struct session *session);
/* Frees the memory of transfers that nobody waits for and that have ended. */
void orphans_sweep(struct session *session);

/* For PyArg_ParseTuple's O&. */
int to_session(PyObject *object, void *session);
int to_size(PyObject *object, void *size);
/* The tuple that clserve._connect.Settings makes. Its strings are borrowed. */
int to_connect_options(PyObject *object, void *options);
/* Reads a tuple of at most `room` sizes. */
bool sizes_from(PyObject *tuple, size_t *sizes, size_t room, size_t *count);

/* `given` is None or (queue or None, tuple of events). */
bool order_init(cls_order *order, PyObject *given, const struct session *session);
void order_release(cls_order *order);
/* Waits, and runs Python's signal handlers meanwhile. Negative seconds: the session's timeout.
 * With `drops`, Ctrl-C also drops the work that does not begin soon, unless the session is named.
 */
bool event_wait(struct session *session, cls_event *event, double seconds, bool drops);

void pacing_init(struct pacing *pacing, const cls_device *device);
/* Counts work that has been asked for on a queue, and waits if too much is unfinished. */
bool pacing_count(struct session *session, size_t elements, cls_queue *queue);

/* A view of the object's memory, which stays valid while the result lives. */
PyObject *view_from(PyObject *object, cls_dtype dtype, bool writable, cls_view *view);

/* Parses (handle, first, host, dtype, order), and gives the event of what `enqueue` starts. */
typedef cls_status enqueue_function(void *target, size_t first, const cls_view *view,
                                    const cls_order *order, cls_event **event);
PyObject *transfer_start(PyObject *given, enum kind kind, bool reads, enqueue_function *enqueue);

/* (handle, kernels' names, log). It takes the handle, and needs the session held. */
PyObject *program_describe(struct session *session, cls_program *program);
/* `given` is a list of numbers, None, handles and tuples, and must outlive `args`. */
bool args_from(PyObject *given, const struct session *session, cls_arg *args);
