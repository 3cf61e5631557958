/* Ties arrays to their values. */
#include "variable.h"

#include "evaluate.h"
#include "store.h"

#include <stdlib.h>

void variable_set(cls_session *session, struct variable *variable, struct value *value) {
    struct value *old = variable->value;
    variable->value = value;
    if (value)
        value->variable = variable;
    if (value && !value_is_stored(value)) {
        list_append(&session->deferred.values, &value->in_deferred);
        session->deferred.count++;
    }
    if (!old)
        return;
    value_unlist(session, old);
    old->variable = NULL;
    old->is_loop_carried = old->was_used;
    value_drop(session, value_hold(old));
}

struct layout array_layout(const cls_array *array) {
    struct layout layout = {array->type, array->offset};
    for (size_t i = 0; i < array->type.ndim; i++)
        layout.strides[i] = array->strides[i];
    return layout;
}

void array_set_layout(cls_array *array, const struct layout *layout) {
    array->type = layout->type;
    array->offset = layout->offset;
    for (size_t i = 0; i < layout->type.ndim; i++) {
        array->shape[i] = layout->type.shape[i];
        array->strides[i] = layout->strides[i];
    }
}

static cls_status adopt(cls_array *array) {
    struct variable *variable = calloc(1, sizeof *variable);
    struct value *value = variable ? value_create(NODE_ARRAY, &array->type) : NULL;
    if (!value) {
        free(variable);
        return fail_no_memory();
    }
    value->id = array->handle.id;
    array->handle.owns_id = false;
    array->handle.release = array_release;
    variable->arrays = 1;
    variable_set(array->handle.session, variable, value);
    value_drop(array->handle.session, value);
    array->variable = variable;
    return CLS_OK;
}

cls_status array_source(struct work *work, cls_array *array, const char *what,
                        struct source *source) {
    if (handle_check((struct handle *)array, work->session, work->context, what) ||
        (!array->variable && adopt(array)))
        return thread_error()->code;
    *source = (struct source){array->variable->value, array_layout(array)};
    return CLS_OK;
}

cls_status array_target(struct work *work, cls_array *array, struct source *target) {
    if (array_source(work, array, "array", target))
        return thread_error()->code;
    if (layout_may_repeat(&target->layout))
        return fail(CLS_E_INVALID, "a view whose elements repeat, as a broadcast's do, cannot be "
                                   "written to; use a copy, or make a kernel's parameter const");
    array->variable->writes++;
    return CLS_OK;
}

cls_status array_create_view(struct work *work, struct source source, cls_array **out) {
    struct variable *variable = source.value->variable;
    if (!variable && !(variable = calloc(1, sizeof *variable)))
        return fail_no_memory();
    cls_array *array = *out = handle_create_without_id(work->session, sizeof *array, work->context);
    if (!array) {
        if (!variable->arrays)
            free(variable);
        return thread_error()->code;
    }
    if (!variable->arrays++)
        variable_set(work->session, variable, source.value);
    array->handle.release = array_release;
    array_set_layout(array, &source.layout);
    array->variable = variable;
    return CLS_OK;
}

cls_status array_create_result(struct work *work, struct value *value, cls_array **out) {
    if (evaluate_unless_deferred(work, value) || array_create_view(work, value_whole(value), out))
        return thread_error()->code;
    evaluate_note_new(work, value);
    return CLS_OK;
}

void array_release(struct handle *handle) {
    cls_array *array = (cls_array *)handle;
    struct variable *variable = array->variable;
    cls_session *session = handle->session;
    fields_release(&array->fields);
    if (!variable)
        return;
    pthread_mutex_lock(&session->deferred.lock);
    if (!--variable->arrays) {
        store_let_go(session, variable->value);
        variable_set(session, variable, NULL);
        free(variable);
    }
    pthread_mutex_unlock(&session->deferred.lock);
}
