/* The dtype and shape of each built-in operation's result, by NumPy's and SciPy's rules. */
#include "operation.h"
#include "protocol/array/layout.h"
#include "protocol/wire/bounds.h"

#include <math.h>
#include <string.h>

static struct array_type *first(struct plan *plan) {
    return &plan->inputs[0].type;
}

static cls_status refuse(struct plan *plan, const char *why, struct error *error) {
    return error_set(error, CLS_E_TYPE, "%s, got %s%s%s", why, array_type_name(first(plan)).text,
                     plan->count > 1 ? " and " : "",
                     plan->count > 1 ? array_type_name(&plan->inputs[1].type).text : "");
}

static cls_status require(const struct plan *plan, enum setting_id id, struct error *error) {
    return plan->settings[id].text ? CLS_OK
                                   : error_set(error, CLS_E_INVALID, "needs the setting %s: %s",
                                               all_settings[id].name, all_settings[id].summary);
}

static cls_dtype dtype_or(const struct plan *plan, cls_dtype fallback) {
    return plan->settings[SETTING_DTYPE].text ? plan->settings[SETTING_DTYPE].dtype : fallback;
}

static cls_status shaped_like(struct plan *plan, cls_dtype dtype, const struct array_type *model,
                              struct error *error) {
    return array_type_init(&plan->result, dtype, model->ndim, model->shape, error);
}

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
    return shaped_like(plan, last->dtype, &shape, error);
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
    if (require(plan, SETTING_DTYPE, error) ||
        expression_input(&plan->expression, plan->inputs, 0, error) ||
        expression_cast(&plan->expression, dtype_or(plan, 0), error))
        return error->code;
    return broadcast_inputs(plan, error);
}

cls_status plan_evaluate(struct plan *plan, struct error *error) {
    if (require(plan, SETTING_EXPR, error) ||
        expression_parse(&plan->expression, plan->settings[SETTING_EXPR].text,
                         plan->settings[SETTING_NAMES].text, plan->inputs, plan->count, error))
        return error->code;
    return broadcast_inputs(plan, error);
}

static bool has_axis(const struct plan *plan, size_t axis) {
    for (size_t i = 0; i < plan->axis_count; i++)
        if (plan->axes[i] == axis)
            return true;
    return false;
}

/* A setting with no value means every axis. */
static cls_status read_axes(struct plan *plan, enum setting_id id, struct error *error) {
    const struct setting_value *value = &plan->settings[id];
    size_t ndim = first(plan)->ndim, count = value->text ? value->count : ndim;
    for (size_t i = 0; i < count; i++) {
        double given = value->text ? value->numbers[i] : (double)i;
        double axis = given < 0 ? given + (double)ndim : given;
        if (axis < 0 || axis >= (double)ndim)
            return error_set(error, CLS_E_TYPE, "axis %.0f is out of range for %s", given,
                             array_type_name(first(plan)).text);
        if (has_axis(plan, (size_t)axis))
            return error_set(error, CLS_E_INVALID, "axis %.0f is given twice", axis);
        plan->axes[plan->axis_count++] = (size_t)axis;
    }
    return CLS_OK;
}

static cls_status read_axis_or_flatten(struct plan *plan, struct error *error) {
    struct array_type *type = first(plan);
    if (!plan->settings[SETTING_AXIS].text) {
        type->ndim = 1;
        type->shape[0] = type->count;
    }
    return read_axes(plan, SETTING_AXIS, error);
}

static cls_status read_one_axis(struct plan *plan, struct error *error) {
    return require(plan, SETTING_AXIS, error) ? error->code : read_axes(plan, SETTING_AXIS, error);
}

static cls_status reduced(struct plan *plan, enum setting_id axes, cls_dtype dtype,
                          struct error *error) {
    struct array_type shape = {0};
    if (read_axes(plan, axes, error))
        return error->code;
    for (size_t i = 0; i < first(plan)->ndim; i++)
        if (!has_axis(plan, i) || plan->settings[SETTING_KEEPDIMS].choice)
            shape.shape[shape.ndim++] = has_axis(plan, i) ? 1 : first(plan)->shape[i];
    return shaped_like(plan, dtype, &shape, error);
}

static cls_dtype total_dtype(struct plan *plan) {
    cls_dtype dtype = first(plan)->dtype;
    if (!dtype_is_inexact(dtype))
        dtype = dtype_kind(dtype) == 'u' ? CLS_UINT64 : CLS_INT64;
    return dtype_or(plan, dtype);
}

cls_status plan_total(struct plan *plan, struct error *error) {
    return reduced(plan, SETTING_REDUCED, total_dtype(plan), error);
}

static cls_dtype inexact_or_float64(cls_dtype dtype) {
    return dtype_is_inexact(dtype) ? dtype : CLS_FLOAT64;
}

cls_status plan_mean(struct plan *plan, struct error *error) {
    cls_dtype dtype = dtype_or(plan, inexact_or_float64(first(plan)->dtype));
    if (!dtype_is_inexact(dtype))
        return error_set(error, CLS_E_TYPE, "dtype must be a float or complex type, not %s",
                         dtype_name(dtype).text);
    return reduced(plan, SETTING_REDUCED, dtype, error);
}

cls_status plan_extreme(struct plan *plan, struct error *error) {
    bool index = plan->id == OPERATION_argmin || plan->id == OPERATION_argmax;
    if (reduced(plan, index ? SETTING_AXIS : SETTING_REDUCED,
                index ? CLS_INT64 : first(plan)->dtype, error))
        return error->code;
    for (size_t i = 0; i < plan->axis_count; i++)
        if (!first(plan)->shape[plan->axes[i]])
            return refuse(plan, "an empty axis has no least or greatest element", error);
    return CLS_OK;
}

cls_status plan_cumsum(struct plan *plan, struct error *error) {
    if (read_axis_or_flatten(plan, error))
        return error->code;
    bool is_extreme = plan->id == OPERATION_cummin || plan->id == OPERATION_cummax;
    return shaped_like(plan, is_extreme ? first(plan)->dtype : total_dtype(plan), first(plan),
                       error);
}

static cls_status require_real(struct plan *plan, struct error *error) {
    for (size_t i = 0; i < plan->count; i++)
        if (dtype_kind(plan->inputs[i].type.dtype) == 'c')
            return refuse(plan, "expects real numbers", error);
    return CLS_OK;
}

cls_status plan_histogram(struct plan *plan, struct error *error) {
    const struct setting_value *range = &plan->settings[SETTING_RANGE];
    double bins = plan->settings[SETTING_BINS].numbers[0];
    if (require_real(plan, error))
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
                           edges ? inexact_or_float64(first(plan)->dtype) : CLS_INT64, 1, &length,
                           error);
}

cls_status plan_sort(struct plan *plan, struct error *error) {
    if (require_real(plan, error) || read_axis_or_flatten(plan, error))
        return error->code;
    return shaped_like(plan, plan->id == OPERATION_sort ? first(plan)->dtype : CLS_INT64,
                       first(plan), error);
}

cls_status plan_search(struct plan *plan, struct error *error) {
    if (first(plan)->ndim != 1)
        return refuse(plan, "the first must be a vector", error);
    return shaped_like(plan, CLS_INT64, &plan->inputs[1].type, error);
}

cls_status plan_transpose(struct plan *plan, struct error *error) {
    struct array_type shape = *first(plan);
    if (read_axes(plan, SETTING_AXES, error))
        return error->code;
    if (plan->axis_count != shape.ndim)
        return refuse(plan, "axes must name every axis once", error);
    for (size_t i = 0; i < shape.ndim; i++) {
        if (!plan->settings[SETTING_AXES].text)
            plan->axes[i] = shape.ndim - 1 - i;
        shape.shape[i] = first(plan)->shape[plan->axes[i]];
    }
    return shaped_like(plan, shape.dtype, &shape, error);
}

cls_status plan_reshape(struct plan *plan, struct error *error) {
    const struct setting_value *value = &plan->settings[SETTING_SHAPE];
    struct array_type shape = {.ndim = value->count};
    uint64_t *open = NULL;
    if (require(plan, SETTING_SHAPE, error))
        return error->code;
    bool good = true;
    for (size_t i = 0; i < value->count; i++) {
        shape.shape[i] = (uint64_t)fabs(value->numbers[i]);
        if (value->numbers[i] == -1 && !open)
            open = &shape.shape[i];
        else
            good &= value->numbers[i] >= 0;
    }
    good = good && !shaped_like(plan, first(plan)->dtype, &shape, error);
    if (good && open && (good = plan->result.count))
        *open = first(plan)->count / plan->result.count;
    if (!good || shaped_like(plan, first(plan)->dtype, &shape, error) ||
        plan->result.count != first(plan)->count)
        return error_set(error, CLS_E_TYPE, "%s cannot take the shape %.200s",
                         array_type_name(first(plan)).text, value->text);
    return CLS_OK;
}

static cls_status check_inner_lengths(struct plan *plan, struct error *error) {
    const struct array_type *a = first(plan), *b = &plan->inputs[1].type;
    if (a->shape[a->ndim - 1] != b->shape[b->ndim - LESSER(b->ndim, 2)])
        return refuse(plan, "the first must have as many columns as the second has rows", error);
    return CLS_OK;
}

cls_status plan_matmul(struct plan *plan, struct error *error) {
    const struct array_type *a = first(plan), *b = &plan->inputs[1].type;
    struct array_type shape = {0};
    if (!a->ndim || !b->ndim)
        return refuse(plan, "expects at least one dimension on each side", error);
    if (check_inner_lengths(plan, error))
        return error->code;
    if (!shape_broadcast(&shape, a, a->ndim - LESSER(a->ndim, 2)) ||
        !shape_broadcast(&shape, b, b->ndim - LESSER(b->ndim, 2)))
        return refuse(plan, "the batches must broadcast to one shape", error);
    if (a->ndim > 1)
        shape.shape[shape.ndim++] = a->shape[a->ndim - 2];
    if (b->ndim > 1)
        shape.shape[shape.ndim++] = b->shape[b->ndim - 1];
    return shaped_like(plan, dtype_promote(a->dtype, b->dtype), &shape, error);
}

cls_status plan_dot(struct plan *plan, struct error *error) {
    const struct array_type *a = first(plan), *b = &plan->inputs[1].type;
    if (!a->ndim || !b->ndim)
        return call_on_inputs(plan, FUNCTION_multiply, error);
    if (check_inner_lengths(plan, error))
        return error->code;
    if (a->ndim + b->ndim - 2 > CLS_MAX_DIMS)
        return refuse(plan, "the result would have more than 8 dimensions", error);
    struct array_type shape = *a;
    shape.ndim--;
    for (size_t i = 0; i < b->ndim; i++)
        if (i != b->ndim - LESSER(b->ndim, 2))
            shape.shape[shape.ndim++] = b->shape[i];
    return shaped_like(plan, dtype_promote(a->dtype, b->dtype), &shape, error);
}

cls_status plan_cdist(struct plan *plan, struct error *error) {
    const struct array_type *a = first(plan), *b = &plan->inputs[1].type;
    cls_dtype dtype = dtype_or(plan, 0);
    if (require_real(plan, error))
        return error->code;
    if (a->ndim != 2 || b->ndim != 2 || a->shape[1] != b->shape[1])
        return refuse(plan, "expects two matrices with the same number of columns", error);
    if (dtype != CLS_FLOAT32 && dtype != CLS_FLOAT64)
        return error_set(error, CLS_E_TYPE, "dtype must be float32 or float64, not %s",
                         dtype_name(dtype).text);
    return array_type_init(&plan->result, dtype, 2, (uint64_t[]){a->shape[0], b->shape[0]}, error);
}

static cls_dtype spectrum_dtype(struct plan *plan) {
    return dtype_complex(inexact_or_float64(first(plan)->dtype));
}

cls_status plan_fft(struct plan *plan, struct error *error) {
    const struct setting_value *given = &plan->settings[SETTING_LENGTH];
    if (read_one_axis(plan, error) || (plan->id == OPERATION_rfft && require_real(plan, error)))
        return error->code;
    struct array_type shape = *first(plan);
    uint64_t *length = &shape.shape[plan->axes[0]];
    bool to_real = plan->id == OPERATION_irfft;
    double points = (double)*length;
    if (given->text)
        points = given->numbers[0];
    else if (to_real)
        points = 2 * (points - 1);
    if (points < 1)
        return error_set(error, CLS_E_TYPE, "a transform needs at least 1 point, got %.0f for %s",
                         points, array_type_name(first(plan)).text);
    plan->length = (uint64_t)points;
    *length = plan->id == OPERATION_rfft ? plan->length / 2 + 1 : plan->length;
    cls_dtype dtype = spectrum_dtype(plan);
    return shaped_like(plan, to_real ? dtype_component(dtype) : dtype, &shape, error);
}

cls_status plan_fftn(struct plan *plan, struct error *error) {
    if (read_axes(plan, SETTING_AXES, error))
        return error->code;
    for (size_t i = 0; i < plan->axis_count; i++)
        if (!first(plan)->shape[plan->axes[i]])
            return refuse(plan, "a transform needs at least 1 point", error);
    return shaped_like(plan, spectrum_dtype(plan), first(plan), error);
}

cls_status plan_convolve(struct plan *plan, struct error *error) {
    const struct array_type *a = first(plan), *b = &plan->inputs[1].type;
    enum overlap overlap = plan->settings[SETTING_OVERLAP].choice;
    if (a->ndim != b->ndim || a->ndim < 1 || a->ndim > 2 || !a->count || !b->count)
        return refuse(plan, "expects two vectors or two matrices, neither empty", error);
    struct array_type shape = *a;
    bool a_covers = true, b_covers = true;
    for (size_t i = 0; i < a->ndim; i++) {
        uint64_t n = a->shape[i], m = b->shape[i];
        a_covers &= n >= m;
        b_covers &= m >= n;
        if (overlap != OVERLAP_SAME)
            shape.shape[i] = overlap == OVERLAP_FULL ? n + m - 1 : GREATER(n, m) - LESSER(n, m) + 1;
    }
    if (overlap == OVERLAP_VALID && !a_covers && !b_covers)
        return refuse(plan, "for mode=valid, one must be at least as large along both axes", error);
    return shaped_like(plan, dtype_promote(a->dtype, b->dtype), &shape, error);
}

static cls_status filtered(struct plan *plan, struct error *error) {
    cls_dtype dtype = dtype_or(plan, first(plan)->dtype);
    if (require_real(plan, error))
        return error->code;
    if (!strchr("iuf", dtype_kind(dtype)))
        return error_set(error, CLS_E_TYPE,
                         "the result cannot be %s; set an integer or float dtype",
                         dtype_name(dtype).text);
    return shaped_like(plan, dtype, first(plan), error);
}

uint64_t plan_gaussian_radius(const struct plan *plan, size_t axis, double *sigma) {
    const struct setting_value *sigmas = &plan->settings[SETTING_SIGMA];
    *sigma = sigmas->numbers[sigmas->count > 1 ? axis : 0];
    double truncate = plan->settings[SETTING_TRUNCATE].numbers[0], radius = truncate * *sigma + 0.5;
    return *sigma >= 0 && truncate >= 0 && radius < 0x1p62 ? (uint64_t)radius : UINT64_MAX;
}

cls_status plan_gaussian(struct plan *plan, struct error *error) {
    size_t count = plan->settings[SETTING_SIGMA].count;
    double sigma;
    if (require(plan, SETTING_SIGMA, error))
        return error->code;
    if (count != 1 && count != first(plan)->ndim)
        return refuse(plan, "sigma must be one number, or one for each axis", error);
    for (size_t i = 0; i < count; i++)
        if (plan_gaussian_radius(plan, i, &sigma) > MAX_FILTER_RADIUS)
            return error_set(error, CLS_E_INVALID,
                             "sigma (%g) and truncate (%g) must not be negative, nor their product "
                             "above %d",
                             sigma, plan->settings[SETTING_TRUNCATE].numbers[0], MAX_FILTER_RADIUS);
    return filtered(plan, error);
}

cls_status plan_sobel(struct plan *plan, struct error *error) {
    return read_one_axis(plan, error) ? error->code : filtered(plan, error);
}

cls_status plan_resize(struct plan *plan, struct error *error) {
    const struct setting_value *value = &plan->settings[SETTING_SHAPE];
    struct array_type shape = *first(plan);
    if (require(plan, SETTING_SHAPE, error) || require_real(plan, error))
        return error->code;
    if (shape.ndim < 2 || LESSER(shape.shape[0], shape.shape[1]) < 1 ||
        GREATER(shape.shape[0], shape.shape[1]) > INT32_MAX)
        return refuse(plan, "expects an image with 1 to 2^31 - 1 rows and columns", error);
    for (size_t i = 0; i < 2; i++) {
        if (value->count != 2 || value->numbers[i] < 0 || value->numbers[i] > INT32_MAX)
            return error_set(error, CLS_E_INVALID, "shape is \"%.200s\", but must be ROWS,COLUMNS",
                             value->text);
        shape.shape[i] = (uint64_t)value->numbers[i];
    }
    return shaped_like(plan, shape.dtype, &shape, error);
}
