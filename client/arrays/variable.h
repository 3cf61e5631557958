/* Variables: what an array and its views share. Writing to one changes its value's memory, or gives
 * it another value. An array from cls_array_create gets one when it first takes part in a view or
 * an operation, so that programs of kernels alone pay nothing for any of this. */
#pragma once

#include "work.h"

struct variable {
    struct value *value;
    size_t arrays;
    uint64_t writes;
};

/* Checks that the work may use the array, and gives its elements. `what` is "array". */
cls_status array_source(struct work *work, cls_array *array, const char *what,
                        struct source *source);
/* The same for an array that is about to be written to. */
cls_status array_target(struct work *work, cls_array *array, struct source *target);
/* A further array, which sees the source. A value without a variable gets one. */
cls_status array_create_view(struct work *work, struct source source, cls_array **array);
/* A new array that is all of a held value, which is stored now if it may not wait. */
cls_status array_create_result(struct work *work, struct value *value, cls_array **array);
struct layout array_layout(const cls_array *array);
void array_set_layout(cls_array *array, const struct layout *layout);
/* The release function of an array's handle. */
void array_release(struct handle *handle);

/* Gives the variable another value, which has none. */
void variable_set(cls_session *session, struct variable *variable, struct value *value);
