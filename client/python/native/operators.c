/* Arithmetic on arrays. */
#include "array.h"

#define MAX_INPUTS 3

/* Room for the bytes of a NumPy scalar. */
struct element {
    char bytes[16];
};

static bool element_from(PyObject *object, cls_arg *arg, struct element *room) {
    cls_dtype dtype = CLS_BOOL;
    Py_buffer buffer;
    while (dtype < CLS_RAW && Py_TYPE(object) != array_classes.elements[dtype])
        dtype++;
    if (dtype == CLS_RAW || PyObject_GetBuffer(object, &buffer, PyBUF_SIMPLE)) {
        PyErr_Clear();
        return false;
    }
    memcpy(room->bytes, buffer.buf, cls_dtype_size(dtype));
    PyBuffer_Release(&buffer);
    *arg = cls_arg_value(room->bytes, dtype, 1);
    return true;
}

/* False, with no exception, for what the package must convert. */
static bool input_from(PyObject *object, cls_arg *arg, struct element *room, struct array **first) {
    int overflow = 0;
    struct array *array;
    if (PyFloat_CheckExact(object)) {
        *arg = cls_arg_real(PyFloat_AsDouble(object));
    } else if (PyLong_CheckExact(object)) {
        *arg = cls_arg_int(PyLong_AsLongLongAndOverflow(object, &overflow));
    } else if ((array = as_array(object))) {
        if (!*first)
            *first = array;
        *arg = cls_arg_array(array->handle.pointer);
        return array->has_numbers && array->owner == (*first)->owner;
    } else {
        return element_from(object, arg, room);
    }
    return !overflow;
}

static PyObject *apply_in_python(const char *name, PyObject *const *inputs, size_t count,
                                 PyObject *out, bool is_operator) {
    PyObject *list = PyList_New(0);
    for (size_t i = 0; i < count; i++)
        list_push(&list, Py_NewRef(inputs[i]));
    return PyObject_CallFunction(array_classes.apply, "sNOO", name, list, out ? out : Py_None,
                                 is_operator ? Py_True : Py_False);
}

static PyObject *apply(const char *name, PyObject *const *inputs, size_t count, struct array *out,
                       bool is_operator) {
    cls_arg args[MAX_INPUTS];
    struct element rooms[MAX_INPUTS];
    struct array *first = NULL;
    bool is_plain = count <= MAX_INPUTS && (!out || out->writeable);
    size_t elements = 0;
    for (size_t i = 0; is_plain && i < count; i++) {
        const struct array *array = as_array(inputs[i]);
        is_plain = input_from(inputs[i], &args[i], &rooms[i], &first);
        elements += array ? array->count : 0;
    }
    if (!is_plain || !first || first->handle.session->has_queues)
        return apply_in_python(name, inputs, count, (PyObject *)out, is_operator);
    cls_op_options options = {.size = sizeof options};
    PyObject *result = array_operate(first->owner, first->handle.session, name, args, count,
                                     elements, &options, out, NULL);
    /* The result may only need converting to the dtype of `out`. */
    if (!result && out && PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Clear();
        return apply_in_python(name, inputs, count, (PyObject *)out, is_operator);
    }
    return result;
}

static PyObject *binary(const char *name, PyObject *a, PyObject *b, bool in_place) {
    /* NumPy's scalars never change, so `+=` makes a new one. */
    struct array *out = in_place && Py_TYPE(a) != array_classes.scalar ? as_array(a) : NULL;
    return apply(name, (PyObject *[]){a, b}, 2, out, true);
}

#define BINARY_OPERATORS(X)                                                                        \
    X(add, "add")                                                                                  \
    X(subtract, "subtract")                                                                        \
    X(multiply, "multiply")                                                                        \
    X(true_divide, "divide")                                                                       \
    X(floor_divide, "floor_divide")                                                                \
    X(remainder, "remainder")                                                                      \
    X(and, "bitwise_and")                                                                          \
    X(or, "bitwise_or")                                                                            \
    X(xor, "bitwise_xor")                                                                          \
    X(lshift, "left_shift")                                                                        \
    X(rshift, "right_shift")                                                                       \
    X(matrix_multiply, "matmul")
#define UNARY_OPERATORS(X)                                                                         \
    X(negative, "negative") X(positive, "positive") X(absolute, "absolute") X(invert, "invert")

#define DEFINE_BINARY(slot, name)                                                                  \
    static PyObject *array_##slot(PyObject *a, PyObject *b) {                                      \
        return binary(name, a, b, false);                                                          \
    }                                                                                              \
    static PyObject *array_inplace_##slot(PyObject *a, PyObject *b) {                              \
        return binary(name, a, b, true);                                                           \
    }
#define DEFINE_UNARY(slot, name)                                                                   \
    static PyObject *array_##slot(PyObject *a) {                                                   \
        return apply(name, &a, 1, NULL, true);                                                     \
    }
BINARY_OPERATORS(DEFINE_BINARY)
UNARY_OPERATORS(DEFINE_UNARY)

static PyObject *array_power(PyObject *a, PyObject *b, PyObject *modulus) {
    return modulus == Py_None ? binary("power", a, b, false) : Py_NewRef(Py_NotImplemented);
}

static PyObject *array_inplace_power(PyObject *a, PyObject *b, PyObject *modulus) {
    return binary("power", a, b, true);
}

static PyObject *array_compare(PyObject *a, PyObject *b, int comparison) {
    static const char *const names[] = {
        [Py_LT] = "less",      [Py_LE] = "less_equal", [Py_EQ] = "equal",
        [Py_NE] = "not_equal", [Py_GT] = "greater",    [Py_GE] = "greater_equal"};
    return binary(names[comparison], a, b, false);
}

#define BINARY_SLOTS(slot, name)                                                                   \
    {Py_nb_##slot, array_##slot}, {Py_nb_inplace_##slot, array_inplace_##slot},
#define UNARY_SLOT(slot, name) {Py_nb_##slot, array_##slot},

const PyType_Slot operator_slots[] = {{Py_tp_richcompare, array_compare},
                                      BINARY_SLOTS(power, "power") BINARY_OPERATORS(BINARY_SLOTS)
                                          UNARY_OPERATORS(UNARY_SLOT){0}};

/* (name, *inputs) */
static PyObject *array_apply(PyObject *module, PyObject *const *given, Py_ssize_t count) {
    const char *name = count ? PyUnicode_AsUTF8AndSize(given[0], NULL) : "";
    return name ? apply(name, given + 1, count ? (size_t)count - 1 : 0, NULL, false) : NULL;
}

PyMethodDef operator_functions[] = {
    {"apply", (PyCFunction)(void (*)(void))array_apply, METH_FASTCALL}, {0}};
