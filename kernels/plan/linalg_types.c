/* The dtype and shape of each factorisation's result, by the rules of numpy.linalg. */
#include "planning.h"
#include "protocol/array/layout.h"

#include <math.h>

static uint64_t rows_of(const struct array_type *type) {
    return type->shape[type->ndim - LESSER(type->ndim, 2)];
}

static uint64_t columns_of(const struct array_type *type) {
    return type->shape[type->ndim - 1];
}

static cls_status check_matrices(const struct plan *plan, bool square, struct error *error) {
    const struct array_type *a = &plan->inputs[0].type;
    if (a->ndim < 2)
        return inputs_refuse(plan, "expects a matrix or a stack of them", error);
    if (square && rows_of(a) != columns_of(a))
        return inputs_refuse(plan, "expects square matrices", error);
    for (size_t i = 0; i < plan->count; i++)
        if (plan->inputs[i].type.dtype == CLS_FLOAT16)
            return inputs_refuse(plan, "float16 is too coarse for it; convert to float32", error);
    return CLS_OK;
}

/* Integers count as float64. */
static cls_status set_inexact_result(struct plan *plan, const struct array_type *shape,
                                     struct error *error) {
    cls_dtype dtype = CLS_FLOAT32;
    for (size_t i = 0; i < plan->count; i++)
        dtype = dtype_promote(dtype, inexact_or_float64(plan->inputs[i].type.dtype));
    return result_set(plan, dtype, shape, error);
}

cls_status plan_square(struct plan *plan, struct error *error) {
    if (check_matrices(plan, true, error))
        return error->code;
    return set_inexact_result(plan, &plan->inputs[0].type, error);
}

cls_status plan_det(struct plan *plan, struct error *error) {
    struct array_type shape = plan->inputs[0].type;
    if (check_matrices(plan, true, error))
        return error->code;
    shape.ndim -= 2;
    if (plan->id == OPERATION_slogdet)
        shape.shape[shape.ndim++] = 2;
    return set_inexact_result(plan, &shape, error);
}

/* As in NumPy 2, b is a vector only if it has one axis. */
cls_status plan_solve(struct plan *plan, struct error *error) {
    const struct array_type *a = &plan->inputs[0].type, *b = &plan->inputs[1].type;
    const struct setting_value *rcond = &plan->settings[SETTING_RCOND];
    struct array_type shape = {0};
    if (check_matrices(plan, plan->id == OPERATION_solve, error))
        return error->code;
    if (rcond->text && isnan(rcond->numbers[0]))
        return error_set(error, CLS_E_INVALID, "rcond must not be NaN");
    if (!b->ndim || rows_of(b) != rows_of(a))
        return inputs_refuse(plan, "the second must have as many rows as the first", error);
    if (!shape_broadcast(&shape, a, a->ndim - 2) ||
        !shape_broadcast(&shape, b, b->ndim - LESSER(b->ndim, 2)))
        return inputs_refuse(plan, "the batches must broadcast to one shape", error);
    shape.shape[shape.ndim++] = columns_of(a);
    if (b->ndim > 1)
        shape.shape[shape.ndim++] = columns_of(b);
    return set_inexact_result(plan, &shape, error);
}

cls_status plan_qr(struct plan *plan, struct error *error) {
    struct array_type shape = plan->inputs[0].type;
    if (check_matrices(plan, false, error))
        return error->code;
    enum factor factor = plan->settings[SETTING_FACTOR].choice;
    uint64_t rows = rows_of(&shape), rank = LESSER(rows, columns_of(&shape));
    if (factor == FACTOR_R)
        shape.shape[shape.ndim - 2] = rank;
    else
        shape.shape[shape.ndim - 1] = factor == FACTOR_Q ? rank : rows;
    return set_inexact_result(plan, &shape, error);
}
