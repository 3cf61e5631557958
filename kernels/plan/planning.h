/* The steps that the operations' planners are put together from. */
#pragma once

#include "operation.h"

static inline struct array_type *first_input(struct plan *plan) {
    return &plan->inputs[0].type;
}

/* Fails with `why`, followed by the types of the first two inputs. */
cls_status inputs_refuse(const struct plan *plan, const char *why, struct error *error);
cls_status inputs_require_real(const struct plan *plan, struct error *error);

/* Fails if the setting has no value. */
cls_status setting_require(const struct plan *plan, enum setting_id id, struct error *error);
cls_dtype setting_dtype_or(const struct plan *plan, cls_dtype fallback);

/* Fills plan->axes from a setting. One with no value means every axis. */
cls_status axes_read(struct plan *plan, enum setting_id id, struct error *error);
bool axes_contain(const struct plan *plan, size_t axis);

/* Gives the result this dtype and the shape of `model`. */
cls_status result_set(struct plan *plan, cls_dtype dtype, const struct array_type *model,
                      struct error *error);
cls_dtype inexact_or_float64(cls_dtype dtype);
