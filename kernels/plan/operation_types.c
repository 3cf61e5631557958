/* The dtype and shape of the results of elementwise operations, reductions, sorts, rearrangements
 * and products, by NumPy's and SciPy's rules. */
#include "planning.h"
#include "protocol/array/layout.h"
#include "protocol/wire/bounds.h"

#include <math.h>

static cls_status broadcast_inputs(struct plan *plan, struct error *error) {
    struct array_type shape = {0};
    for (size_t i = 0; i < plan->count; i++) {
        const struct array_type *type = &plan->inputs[i].type;
        for (size_t j = 0; j < i; j++) {
            struct array_type earlier = plan->inputs[j].type;
            if (!shape_broadcast(&earlier, type, type->ndim))
                return error_set(error, CLS_E_TYPE, "%s and %s do not broadcast to one shape",
                                 array_type_name(&plan->inputs[j].type).text,
                                 array_type_name(type).text);
        }
        shape_broadcast(&shape, type, type->ndim);
    }
    struct expression *expression = &plan->expression;
    const struct node *last = &expression->nodes[expression->count - 1];
    if (last->kind == NODE_SCALAR && expression_cast(expression, last->dtype, error))
        return error->code;
    return result_set(plan, last->dtype, &shape, error);
}

static cls_status call_on_inputs(struct plan *plan, enum function_id function,
                                 struct error *error) {
    for (size_t i = 0; i < plan->count; i++)
        if (expression_input(&plan->expression, plan->inputs, i, error))
            return error->code;
    if (expression_call(&plan->expression, function, (size_t[]){0, 1, 2}, error))
        return error->code;
    return broadcast_inputs(plan, error);
}

cls_status plan_function(struct plan *plan, struct error *error) {
    return call_on_inputs(plan, (enum function_id)plan->id, error);
}

cls_status plan_astype(struct plan *plan, struct error *error) {
    if (setting_require(plan, SETTING_DTYPE, error) ||
        expression_input(&plan->expression, plan->inputs, 0, error) ||
        expression_cast(&plan->expression, setting_dtype_or(plan, 0), error))
        return error->code;
    return broadcast_inputs(plan, error);
}

cls_status plan_evaluate(struct plan *plan, struct error *error) {
    if (setting_require(plan, SETTING_EXPR, error) ||
        expression_parse(&plan->expression, plan->settings[SETTING_EXPR].text,
                         plan->settings[SETTING_NAMES].text, plan->inputs, plan->count, error))
        return error->code;
    return broadcast_inputs(plan, error);
}

static cls_status read_axis_or_flatten(struct plan *plan, struct error *error) {
    struct array_type *type = first_input(plan);
    if (!plan->settings[SETTING_AXIS].text) {
        type->ndim = 1;
        type->shape[0] = type->count;
    }
    return axes_read(plan, SETTING_AXIS, error);
}

static cls_status reduced(struct plan *plan, enum setting_id axes, cls_dtype dtype,
                          struct error *error) {
    struct array_type shape = {0};
    if (axes_read(plan, axes, error))
        return error->code;
    for (size_t i = 0; i < first_input(plan)->ndim; i++)
        if (!axes_contain(plan, i) || plan->settings[SETTING_KEEPDIMS].choice)
            shape.shape[shape.ndim++] = axes_contain(plan, i) ? 1 : first_input(plan)->shape[i];
    return result_set(plan, dtype, &shape, error);
}

static cls_dtype total_dtype(struct plan *plan) {
    cls_dtype dtype = first_input(plan)->dtype;
    if (!dtype_is_inexact(dtype))
        dtype = dtype_kind(dtype) == 'u' ? CLS_UINT64 : CLS_INT64;
    return setting_dtype_or(plan, dtype);
}

cls_status plan_total(struct plan *plan, struct error *error) {
    return reduced(plan, SETTING_REDUCED, total_dtype(plan), error);
}

cls_status plan_mean(struct plan *plan, struct error *error) {
    cls_dtype dtype = setting_dtype_or(plan, inexact_or_float64(first_input(plan)->dtype));
    if (!dtype_is_inexact(dtype))
        return error_set(error, CLS_E_TYPE, "dtype must be a float or complex type, not %s",
                         dtype_name(dtype).text);
    return reduced(plan, SETTING_REDUCED, dtype, error);
}

cls_status plan_extreme(struct plan *plan, struct error *error) {
    bool index = plan->id == OPERATION_argmin || plan->id == OPERATION_argmax;
    if (reduced(plan, index ? SETTING_AXIS : SETTING_REDUCED,
                index ? CLS_INT64 : first_input(plan)->dtype, error))
        return error->code;
    for (size_t i = 0; i < plan->axis_count; i++)
        if (!first_input(plan)->shape[plan->axes[i]])
            return inputs_refuse(plan, "an empty axis has no least or greatest element", error);
    return CLS_OK;
}

cls_status plan_cumsum(struct plan *plan, struct error *error) {
    if (read_axis_or_flatten(plan, error))
        return error->code;
    bool is_extreme = plan->id == OPERATION_cummin || plan->id == OPERATION_cummax;
    return result_set(plan, is_extreme ? first_input(plan)->dtype : total_dtype(plan),
                      first_input(plan), error);
}

cls_status plan_histogram(struct plan *plan, struct error *error) {
    const struct setting_value *range = &plan->settings[SETTING_RANGE];
    double bins = plan->settings[SETTING_BINS].numbers[0];
    if (inputs_require_real(plan, error))
        return error->code;
    if (bins < 1 || bins > MAX_BINS)
        return error_set(error, CLS_E_INVALID, "bins is %.0f, but must be from 1 to %d", bins,
                         MAX_BINS);
    if (range->text && (range->count != 2 || !isfinite(range->numbers[1] - range->numbers[0]) ||
                        range->numbers[0] > range->numbers[1]))
        return error_set(error, CLS_E_INVALID,
                         "range is \"%.200s\", but must be two finite numbers, the lower first",
                         range->text);
    bool edges = plan->id == OPERATION_histogram_bin_edges;
    uint64_t length = (uint64_t)bins + edges;
    return array_type_init(&plan->result,
                           edges ? inexact_or_float64(first_input(plan)->dtype) : CLS_INT64, 1,
                           &length, error);
}

cls_status plan_sort(struct plan *plan, struct error *error) {
    if (inputs_require_real(plan, error) || read_axis_or_flatten(plan, error))
        return error->code;
    return result_set(plan, plan->id == OPERATION_sort ? first_input(plan)->dtype : CLS_INT64,
                      first_input(plan), error);
}

cls_status plan_search(struct plan *plan, struct error *error) {
    if (first_input(plan)->ndim != 1)
        return inputs_refuse(plan, "the first must be a vector", error);
    return result_set(plan, CLS_INT64, &plan->inputs[1].type, error);
}

cls_status plan_transpose(struct plan *plan, struct error *error) {
    struct array_type shape = *first_input(plan);
    if (axes_read(plan, SETTING_AXES, error))
        return error->code;
    if (plan->axis_count != shape.ndim)
        return inputs_refuse(plan, "axes must name every axis once", error);
    for (size_t i = 0; i < shape.ndim; i++) {
        if (!plan->settings[SETTING_AXES].text)
            plan->axes[i] = shape.ndim - 1 - i;
        shape.shape[i] = first_input(plan)->shape[plan->axes[i]];
    }
    return result_set(plan, shape.dtype, &shape, error);
}

static cls_status refuse_shape(struct plan *plan, struct error *error) {
    return error_set(error, CLS_E_TYPE, "%s cannot take the shape %.200s",
                     array_type_name(first_input(plan)).text, plan->settings[SETTING_SHAPE].text);
}

cls_status plan_reshape(struct plan *plan, struct error *error) {
    const struct setting_value *value = &plan->settings[SETTING_SHAPE];
    struct array_type shape = {.ndim = value->count};
    uint64_t *open = NULL;
    if (setting_require(plan, SETTING_SHAPE, error))
        return error->code;
    for (size_t i = 0; i < value->count; i++) {
        shape.shape[i] = (uint64_t)fabs(value->numbers[i]);
        if (value->numbers[i] == -1 && !open)
            open = &shape.shape[i];
        else if (value->numbers[i] < 0)
            return refuse_shape(plan, error);
    }
    /* The open axis counts as 1 here, so the result has as many elements as the other axes. */
    if (result_set(plan, first_input(plan)->dtype, &shape, error) || (open && !plan->result.count))
        return refuse_shape(plan, error);
    if (open)
        *open = first_input(plan)->count / plan->result.count;
    if (result_set(plan, first_input(plan)->dtype, &shape, error) ||
        plan->result.count != first_input(plan)->count)
        return refuse_shape(plan, error);
    return CLS_OK;
}

static cls_status check_inner_lengths(struct plan *plan, struct error *error) {
    const struct array_type *a = first_input(plan), *b = &plan->inputs[1].type;
    if (a->shape[a->ndim - 1] != b->shape[b->ndim - LESSER(b->ndim, 2)])
        return inputs_refuse(plan, "the first must have as many columns as the second has rows",
                             error);
    return CLS_OK;
}

cls_status plan_matmul(struct plan *plan, struct error *error) {
    const struct array_type *a = first_input(plan), *b = &plan->inputs[1].type;
    struct array_type shape = {0};
    if (!a->ndim || !b->ndim)
        return inputs_refuse(plan, "expects at least one dimension on each side", error);
    if (check_inner_lengths(plan, error))
        return error->code;
    if (!shape_broadcast(&shape, a, a->ndim - LESSER(a->ndim, 2)) ||
        !shape_broadcast(&shape, b, b->ndim - LESSER(b->ndim, 2)))
        return inputs_refuse(plan, "the batches must broadcast to one shape", error);
    if (a->ndim > 1)
        shape.shape[shape.ndim++] = a->shape[a->ndim - 2];
    if (b->ndim > 1)
        shape.shape[shape.ndim++] = b->shape[b->ndim - 1];
    return result_set(plan, dtype_promote(a->dtype, b->dtype), &shape, error);
}

cls_status plan_dot(struct plan *plan, struct error *error) {
    const struct array_type *a = first_input(plan), *b = &plan->inputs[1].type;
    if (!a->ndim || !b->ndim)
        return call_on_inputs(plan, FUNCTION_multiply, error);
    if (check_inner_lengths(plan, error))
        return error->code;
    if (a->ndim + b->ndim - 2 > CLS_MAX_DIMS)
        return inputs_refuse(plan, "the result would have more than 8 dimensions", error);
    struct array_type shape = *a;
    shape.ndim--;
    for (size_t i = 0; i < b->ndim; i++)
        if (i != b->ndim - LESSER(b->ndim, 2))
            shape.shape[shape.ndim++] = b->shape[i];
    return result_set(plan, dtype_promote(a->dtype, b->dtype), &shape, error);
}

cls_status plan_cdist(struct plan *plan, struct error *error) {
    const struct array_type *a = first_input(plan), *b = &plan->inputs[1].type;
    cls_dtype dtype = setting_dtype_or(plan, 0);
    if (inputs_require_real(plan, error))
        return error->code;
    if (a->ndim != 2 || b->ndim != 2 || a->shape[1] != b->shape[1])
        return inputs_refuse(plan, "expects two matrices with the same number of columns", error);
    if (dtype != CLS_FLOAT32 && dtype != CLS_FLOAT64)
        return error_set(error, CLS_E_TYPE, "dtype must be float32 or float64, not %s",
                         dtype_name(dtype).text);
    return array_type_init(&plan->result, dtype, 2, (uint64_t[]){a->shape[0], b->shape[0]}, error);
}
