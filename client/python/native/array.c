/* The array type: its making, its end and its attributes. */
#include "array.h"

#include <structmember.h>

struct array_classes array_classes;

static void copy_layout(struct array *array) {
    const cls_array *pointer = array->handle.pointer;
    array->ndim = cls_array_ndim(pointer);
    array->count = cls_array_count(pointer);
    memcpy(array->lengths, cls_array_shape(pointer), array->ndim * sizeof *array->lengths);
    memcpy(array->strides, cls_array_strides(pointer), array->ndim * sizeof *array->strides);
}

PyObject *array_wrap(PyTypeObject *type, PyObject *owner, struct session *session,
                     cls_array *pointer, PyObject *dtype) {
    if (!session->pointer) /* another thread has closed it, which has freed `pointer` */
        return raise_text(CLS_E_CANCELLED, "the session is closed");
    struct array *array = (struct array *)PyType_GenericAlloc(type, 0);
    if (!array) {
        handle_release(&(struct handle){.session = session, ARRAY, pointer});
        return NULL;
    }
    array->handle = (struct handle){array->handle.base, session, ARRAY, pointer};
    Py_INCREF(&session->base);
    array->owner = Py_NewRef(owner);
    array->code = cls_array_dtype(pointer);
    PyObject *number = array->code < CLS_RAW ? array_classes.dtypes[array->code] : NULL;
    array->has_numbers = number && (!dtype || PyObject_RichCompareBool(dtype, number, Py_EQ) == 1);
    array->dtype = Py_NewRef(array->has_numbers ? number : dtype);
    copy_layout(array);
    array->writeable = true;
    return &array->handle.base;
}

PyObject *array_wrap_view(PyTypeObject *type, struct array *parent, cls_array *pointer,
                          PyObject *dtype) {
    struct array *view = (struct array *)array_wrap(type, parent->owner, parent->handle.session,
                                                    pointer, dtype ? dtype : parent->dtype);
    if (view) {
        view->base = Py_NewRef(parent->base ? parent->base : &parent->handle.base);
        view->writeable = parent->writeable;
    }
    return (PyObject *)view;
}

static void array_dealloc(PyObject *object) {
    struct array *array = (struct array *)object;
    PyTypeObject *type = Py_TYPE(object);
    handle_release(&array->handle);
    Py_DECREF(&array->handle.session->base);
    Py_XDECREF(array->shape);
    Py_XDECREF(array->former);
    Py_XDECREF(array->base);
    Py_DECREF(array->dtype);
    Py_DECREF(array->owner);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF(type);
}

static PyObject *get_shape(PyObject *object, void *unused) {
    struct array *array = (struct array *)object;
    if (!array->shape)
        array->shape = shape_from(array->ndim, array->lengths);
    return Py_XNewRef(array->shape);
}

/* The array trades its handle for that of a reshaped view. */
static int set_shape(PyObject *object, PyObject *shape, void *unused) {
    struct array *array = (struct array *)object, *view = NULL;
    PyObject *made = PyObject_CallMethod(object, "_with_shape", "(O)", shape ? shape : Py_None);
    bool has_view = made && to_array(made, &view) && session_hold(array->handle.session);
    PyObject *old = has_view ? handle_wrap(array->handle.session, ARRAY, NULL) : NULL;
    PyObject *former =
        old ? Py_BuildValue("NO", old, array->former ? array->former : Py_None) : NULL;
    if (former) {
        ((struct handle *)old)->pointer = array->handle.pointer;
        array->handle.pointer = view->handle.pointer;
        view->handle.pointer = NULL;
        copy_layout(array);
        Py_CLEAR(array->shape);
        Py_XDECREF(array->former);
        array->former = former;
    }
    if (has_view)
        session_drop(array->handle.session);
    Py_XDECREF(made);
    return former ? 0 : -1;
}

static PyObject *get_strides(PyObject *object, void *unused) {
    const struct array *array = (struct array *)object;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < array->ndim; i++)
        list_push(&list, PyLong_FromSsize_t(array->strides[i]));
    PyObject *tuple = list ? PyList_AsTuple(list) : NULL;
    Py_XDECREF(list);
    return tuple;
}

static PyObject *get_offset(PyObject *object, void *unused) {
    struct array *array;
    if (!to_array(object, &array) || !session_hold(array->handle.session))
        return NULL;
    size_t offset = cls_array_offset(array->handle.pointer);
    session_drop(array->handle.session);
    return PyLong_FromSize_t(offset);
}

int to_array(PyObject *object, void *out) {
    return (*(struct handle **)out = handle_from(object, ARRAY, NULL)) != NULL;
}

int to_owner(PyObject *object, void *out) {
    struct owner *owner = out;
    PyObject *handle = PyObject_GetAttrString(object, "_handle");
    int parsed = handle && to_session(handle, &owner->session);
    Py_XDECREF(handle); /* the owner keeps it */
    owner->object = object;
    return parsed;
}

static PyObject *array_register(PyObject *module, PyObject *given) {
    struct array_classes *classes = &array_classes;
    PyObject *dtypes;
    if (!PyArg_ParseTuple(given, "O!O!OO!", &PyType_Type, &classes->array, &PyType_Type,
                          &classes->scalar, &classes->apply, &PyDict_Type, &dtypes))
        return NULL;
    Py_INCREF(given); /* for good */
    for (cls_dtype dtype = CLS_BOOL; dtype < CLS_RAW; dtype++) {
        if (!(classes->dtypes[dtype] = PyMapping_GetItemString(dtypes, cls_dtype_name(dtype))) ||
            !(classes->elements[dtype] =
                  (PyTypeObject *)PyObject_GetAttrString(classes->dtypes[dtype], "type")))
            return NULL;
    }
    Py_RETURN_NONE;
}

PyMethodDef array_type_functions[] = {{"array_register", array_register, METH_VARARGS}, {0}};

PyTypeObject *array_type_create(void) {
    static PyMemberDef members[] = {{"session", T_OBJECT, offsetof(struct array, owner), READONLY},
                                    {"dtype", T_OBJECT, offsetof(struct array, dtype), READONLY},
                                    {"base", T_OBJECT, offsetof(struct array, base), READONLY},
                                    {"ndim", T_PYSSIZET, offsetof(struct array, ndim), READONLY},
                                    {"size", T_PYSSIZET, offsetof(struct array, count), READONLY},
                                    {"writeable", T_BOOL, offsetof(struct array, writeable)},
                                    {0}};
    static PyGetSetDef properties[] = {
        {"shape", get_shape, set_shape}, {"strides", get_strides}, {"_offset", get_offset}, {0}};
    PyType_Slot slots[64] = {
        {Py_tp_dealloc, array_dealloc}, {Py_tp_members, members}, {Py_tp_getset, properties}};
    size_t count = 3;
    for (const PyType_Slot *slot = operator_slots; slot->slot; slot++)
        slots[count++] = *slot;
    for (const PyType_Slot *slot = indexing_slots; slot->slot; slot++)
        slots[count++] = *slot;
    PyType_Spec spec = {
        "clserve._native.Array", sizeof(struct array), 0,
        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    return (PyTypeObject *)PyType_FromSpec(&spec);
}
