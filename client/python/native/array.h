/* The base of clserve.Array. It has the common cases of indexing and arithmetic, whose microseconds
 * count, and leaves the others to methods that the package defines. */
#pragma once

#include "native.h"

struct array {
    struct handle handle;
    PyObject *owner; /* the clserve.Session */
    PyObject *dtype;
    PyObject *base;   /* the array that it is a view of, or NULL */
    PyObject *shape;  /* NULL until it is asked for */
    PyObject *former; /* handles that it had under other shapes, which a thread may still use */
    char writeable;
    bool has_numbers; /* dates are int64 to the library, but not numbers to NumPy */
    /* The library's own copies of these go with the session. */
    cls_dtype code;
    size_t ndim, count, lengths[CLS_MAX_DIMS];
    ptrdiff_t strides[CLS_MAX_DIMS];
};

/* What the package has registered. */
extern struct array_classes {
    PyTypeObject *array, *scalar;
    PyObject *dtypes[CLS_RAW];       /* NumPy's, for each of the library's that is a number */
    PyTypeObject *elements[CLS_RAW]; /* and the types of their scalars */
    PyObject *apply;                 /* (name, inputs, out, is_operator), for what is not common */
} array_classes;

/* NULL, with no exception, if it is not one. */
static inline struct array *as_array(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    bool is_one = type == array_classes.array || type == array_classes.scalar ||
                  PyType_IsSubtype(type, array_type);
    return is_one ? (struct array *)object : NULL;
}

/* An instance of `type` that takes `pointer`, and destroys it if it fails. Without `dtype`, it has
 * the one for its numbers. */
PyObject *array_wrap(PyTypeObject *type, PyObject *owner, struct session *session,
                     cls_array *pointer, PyObject *dtype);
/* The same for a view of `parent`. */
PyObject *array_wrap_view(PyTypeObject *type, struct array *parent, cls_array *pointer,
                          PyObject *dtype);

/* The result of an operation, or `out`. The inputs have so many `elements`. */
PyObject *array_operate(PyObject *owner, struct session *session, const char *name,
                        const cls_arg *inputs, size_t count, size_t elements,
                        cls_op_options *options, struct array *out, const cls_order *order);

/* For PyArg_ParseTuple's O&: a struct array, and the struct owner of a clserve.Session. */
struct owner {
    PyObject *object;
    struct session *session;
};
int to_array(PyObject *object, void *array);
int to_owner(PyObject *object, void *owner);

extern const PyType_Slot operator_slots[], indexing_slots[];
