/* Checks an operation's inputs and reads its settings, for the planners. */
#include "planning.h"

cls_status inputs_refuse(const struct plan *plan, const char *why, struct error *error) {
    return error_set(error, CLS_E_TYPE, "%s, got %s%s%s", why,
                     array_type_name(&plan->inputs[0].type).text, plan->count > 1 ? " and " : "",
                     plan->count > 1 ? array_type_name(&plan->inputs[1].type).text : "");
}

cls_status setting_require(const struct plan *plan, enum setting_id id, struct error *error) {
    return plan->settings[id].text ? CLS_OK
                                   : error_set(error, CLS_E_INVALID, "needs the setting %s: %s",
                                               all_settings[id].name, all_settings[id].summary);
}

cls_dtype setting_dtype_or(const struct plan *plan, cls_dtype fallback) {
    return plan->settings[SETTING_DTYPE].text ? plan->settings[SETTING_DTYPE].dtype : fallback;
}

cls_status result_set(struct plan *plan, cls_dtype dtype, const struct array_type *model,
                      struct error *error) {
    return array_type_init(&plan->result, dtype, model->ndim, model->shape, error);
}

bool axes_contain(const struct plan *plan, size_t axis) {
    for (size_t i = 0; i < plan->axis_count; i++)
        if (plan->axes[i] == axis)
            return true;
    return false;
}

cls_status axes_read(struct plan *plan, enum setting_id id, struct error *error) {
    const struct setting_value *value = &plan->settings[id];
    size_t ndim = first_input(plan)->ndim, count = value->text ? value->count : ndim;
    for (size_t i = 0; i < count; i++) {
        double given = value->text ? value->numbers[i] : (double)i;
        double axis = given < 0 ? given + (double)ndim : given;
        if (axis < 0 || axis >= (double)ndim)
            return error_set(error, CLS_E_TYPE, "axis %.0f is out of range for %s", given,
                             array_type_name(first_input(plan)).text);
        if (axes_contain(plan, (size_t)axis))
            return error_set(error, CLS_E_INVALID, "axis %.0f is given twice", axis);
        plan->axes[plan->axis_count++] = (size_t)axis;
    }
    return CLS_OK;
}

cls_dtype inexact_or_float64(cls_dtype dtype) {
    return dtype_is_inexact(dtype) ? dtype : CLS_FLOAT64;
}

cls_status inputs_require_real(const struct plan *plan, struct error *error) {
    for (size_t i = 0; i < plan->count; i++)
        if (dtype_kind(plan->inputs[i].type.dtype) == 'c')
            return inputs_refuse(plan, "expects real numbers", error);
    return CLS_OK;
}
