/* The dtype and shape of each transform's and filter's result, by NumPy's and SciPy's rules. */
#include "planning.h"

#include <string.h>

static cls_status read_one_axis(struct plan *plan, struct error *error) {
    return setting_require(plan, SETTING_AXIS, error) ? error->code
                                                      : axes_read(plan, SETTING_AXIS, error);
}

static cls_dtype spectrum_dtype(struct plan *plan) {
    return dtype_complex(inexact_or_float64(first_input(plan)->dtype));
}

cls_status plan_fft(struct plan *plan, struct error *error) {
    const struct setting_value *given = &plan->settings[SETTING_LENGTH];
    if (read_one_axis(plan, error) ||
        (plan->id == OPERATION_rfft && inputs_require_real(plan, error)))
        return error->code;
    struct array_type shape = *first_input(plan);
    uint64_t *length = &shape.shape[plan->axes[0]];
    bool to_real = plan->id == OPERATION_irfft;
    double points = (double)*length;
    if (given->text)
        points = given->numbers[0];
    else if (to_real)
        points = 2 * (points - 1);
    if (points < 1)
        return error_set(error, CLS_E_TYPE, "a transform needs at least 1 point, got %.0f for %s",
                         points, array_type_name(first_input(plan)).text);
    plan->length = (uint64_t)LESSER(points, 0x1p63); /* result_set refuses 2^63 */
    *length = plan->id == OPERATION_rfft ? plan->length / 2 + 1 : plan->length;
    cls_dtype dtype = spectrum_dtype(plan);
    return result_set(plan, to_real ? dtype_component(dtype) : dtype, &shape, error);
}

cls_status plan_fftn(struct plan *plan, struct error *error) {
    if (axes_read(plan, SETTING_AXES, error))
        return error->code;
    for (size_t i = 0; i < plan->axis_count; i++)
        if (!first_input(plan)->shape[plan->axes[i]])
            return inputs_refuse(plan, "a transform needs at least 1 point", error);
    return result_set(plan, spectrum_dtype(plan), first_input(plan), error);
}

cls_status plan_convolve(struct plan *plan, struct error *error) {
    const struct array_type *a = first_input(plan), *b = &plan->inputs[1].type;
    enum overlap overlap = plan->settings[SETTING_OVERLAP].choice;
    if (a->ndim != b->ndim || a->ndim < 1 || a->ndim > 2 || !a->count || !b->count)
        return inputs_refuse(plan, "expects two vectors or two matrices, neither empty", error);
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
        return inputs_refuse(plan, "for mode=valid, one must be at least as large along both axes",
                             error);
    return result_set(plan, dtype_promote(a->dtype, b->dtype), &shape, error);
}

static cls_status filtered(struct plan *plan, struct error *error) {
    cls_dtype dtype = setting_dtype_or(plan, first_input(plan)->dtype);
    if (inputs_require_real(plan, error))
        return error->code;
    if (!strchr("iuf", dtype_kind(dtype)))
        return error_set(error, CLS_E_TYPE,
                         "the result cannot be %s; set an integer or float dtype",
                         dtype_name(dtype).text);
    return result_set(plan, dtype, first_input(plan), error);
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
    if (setting_require(plan, SETTING_SIGMA, error))
        return error->code;
    if (count != 1 && count != first_input(plan)->ndim)
        return inputs_refuse(plan, "sigma must be one number, or one for each axis", error);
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
    struct array_type shape = *first_input(plan);
    if (setting_require(plan, SETTING_SHAPE, error) || inputs_require_real(plan, error))
        return error->code;
    if (shape.ndim < 2 || LESSER(shape.shape[0], shape.shape[1]) < 1 ||
        GREATER(shape.shape[0], shape.shape[1]) > INT32_MAX)
        return inputs_refuse(plan, "expects an image with 1 to 2^31 - 1 rows and columns", error);
    for (size_t i = 0; i < 2; i++) {
        if (value->count != 2 || value->numbers[i] < 0 || value->numbers[i] > INT32_MAX)
            return error_set(error, CLS_E_INVALID, "shape is \"%.200s\", but must be ROWS,COLUMNS",
                             value->text);
        shape.shape[i] = (uint64_t)value->numbers[i];
    }
    return result_set(plan, shape.dtype, &shape, error);
}
