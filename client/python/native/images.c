/* Images and samplers. */
#include "native.h"

static PyObject *image_create(PyObject *module, PyObject *given) {
    struct session *session;
    size_t dims, ndim, shape[CLS_MAX_DIMS];
    cls_dtype dtype;
    PyObject *sizes;
    int normalized;
    cls_image *image;
    if (!PyArg_ParseTuple(given, "O&O&IOp", to_session, &session, to_size, &dims, &dtype, &sizes,
                          &normalized) ||
        !sizes_from(sizes, shape, CLS_MAX_DIMS, &ndim))
        return NULL;
    cls_image_options options = {.size = sizeof options,
                                 .flags = normalized ? CLS_IMAGE_NORMALIZED : 0};
    return CALL(session,
                cls_image_create(session->pointer, dims, dtype, ndim, shape, &options, &image))
               ? handle_wrap(session, IMAGE, image)
               : NULL;
}

static cls_status enqueue_write(void *image, size_t first, const cls_view *view,
                                const cls_order *order, cls_event **event) {
    return cls_enqueue_image_write(image, view, order, event);
}

static cls_status enqueue_read(void *image, size_t first, const cls_view *view,
                               const cls_order *order, cls_event **event) {
    return cls_enqueue_image_read(image, view, order, event);
}

static PyObject *image_write(PyObject *module, PyObject *given) {
    return transfer_start(given, IMAGE, false, enqueue_write);
}

static PyObject *image_read(PyObject *module, PyObject *given) {
    return transfer_start(given, IMAGE, true, enqueue_read);
}

static PyObject *sampler_create(PyObject *module, PyObject *given) {
    struct session *session;
    int normalized, linear;
    size_t addressing;
    cls_sampler *sampler;
    if (!PyArg_ParseTuple(given, "O&ppO&", to_session, &session, &normalized, &linear, to_size,
                          &addressing))
        return NULL;
    cls_sampler_options options = {.size = sizeof options,
                                   .flags = (normalized ? CLS_SAMPLER_NORMALIZED : 0) |
                                            (linear ? CLS_SAMPLER_LINEAR : 0),
                                   .addressing = addressing};
    return CALL(session, cls_sampler_create(session->pointer, &options, &sampler))
               ? handle_wrap(session, SAMPLER, sampler)
               : NULL;
}

PyMethodDef image_functions[] = {
    {"image_create", image_create, METH_VARARGS},
    {"image_write", image_write, METH_VARARGS},
    {"image_read", image_read, METH_VARARGS},
    {"sampler_create", sampler_create, METH_VARARGS},
    {0},
};
