/* Built-in operations on arrays that stay on the device. Names, shapes, broadcasting and result
 * types follow NumPy 2 and SciPy; docs/reference/operations.md is the reference.
 *
 *     cls_op_run(session, "sum", CLS_ARGS(cls_arg_array(a)),
 *                CLS_OPTIONS(cls_op_options, CLS_SETTINGS("axis=0")), &sums);
 *
 * An input is cls_arg_array or, for the elementwise operations, a scalar. cls_arg_int, cls_arg_uint
 * and cls_arg_real take their type from the arrays beside them, as Python's numbers do in NumPy;
 * cls_arg_value with a count of 1 keeps its dtype. */
#ifndef CLSERVE_OPS_H
#define CLSERVE_OPS_H

#include <clserve/arrays.h>
#include <clserve/kernels.h>

typedef struct cls_op_options {
    size_t size;
    /* "NAME=VALUE", such as "axis=-1", "axes=2,0,1", "keepdims=true" or "expr=a*x + sin(y)". */
    const char *const *settings;
    size_t setting_count;
    /* Receives the result in place of a new array. It must have the
     * result's dtype and shape, and may be one of the inputs. */
    cls_array *out;
} cls_op_options;

/* CLS_SETTINGS("axis=0", "keepdims=true") stands for the first two members above. */
#define CLS_SETTINGS(...)                                                                          \
    .settings = (const char *const[]){__VA_ARGS__},                                                \
    .setting_count = sizeof((const char *[]){__VA_ARGS__}) / sizeof(const char *)

/* Runs an operation on the default queue and waits. `*result` is a new array for the caller to
 * destroy, or options->out, with which `result` may be NULL. Inputs and settings that do not fit
 * are refused before anything is sent. The first use of an operation compiles it. */
CLS_API cls_status cls_op_run(cls_session *session, const char *name, const cls_arg *inputs,
                              size_t count, const cls_op_options *options, cls_array **result);
/* The same with no round trip. The result has its dtype and shape at once, and later work on the
 * queue may use it.
 *
 * Without an order, an event or `out`, an elementwise operation is deferred while the session has
 * only its default queue. It is sent with the work that needs its result, as one kernel, or at the
 * next barrier or finish. It sees its inputs as they are now. */
CLS_API cls_status cls_enqueue_op(cls_session *session, const char *name, const cls_arg *inputs,
                                  size_t count, const cls_op_options *options, cls_array **result,
                                  const cls_order *order, cls_event **event);

/* The library owns these two, and later releases may add members. */
typedef struct cls_op_info {
    const char *name;
    const char *family; /* "elementwise", "reductions" ... */
    const char *inputs; /* "a, b" */
    const char *summary;
    size_t min_inputs, max_inputs;
} cls_op_info;

typedef struct cls_op_setting {
    const char *name;
    const char *fallback; /* the default as text; "" if it depends on the inputs or there is none */
    const char *summary;
} cls_op_setting;

/* The operations that this library knows, and the settings of one. NULL past the last. */
CLS_API const cls_op_info *cls_op_at(size_t index);
CLS_API const cls_op_setting *cls_op_setting_at(const cls_op_info *op, size_t index);

#endif
