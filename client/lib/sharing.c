/* What a named session keeps, and ending one. */
#include "handle.h"
#include "request.h"

static cls_status keep(const struct handle *handle, const char *name) {
    if (!handle || !name)
        return fail(CLS_E_INVALID, "the thing to keep, or its name, is NULL");
    return request_call(handle->session, OP_keep, &(struct msg_keep){handle->id, name}, OP_done,
                        NULL);
}

cls_status cls_array_keep(cls_array *array, const char *name) {
    return keep((struct handle *)array, name);
}

cls_status cls_program_keep(cls_program *program, const char *name) {
    return keep((struct handle *)program, name);
}

cls_status cls_array_recall(cls_session *session, const char *name, cls_array **out) {
    *out = NULL;
    cls_array *array = handle_create(session, sizeof *array, NULL);
    struct kept_message *reply;
    if (!array || handle_establish(&array->handle, OP_recall,
                                   &(struct msg_recall){array->handle.id, name, "array"},
                                   OP_recalled, &reply))
        return thread_error()->code;
    const struct msg_recalled *about = &reply->message.as.recalled;
    cls_status status = array_type_parse(&array->type, about->dtype, about->shape.count,
                                         about->shape.items, thread_error());
    message_destroy(reply);
    for (size_t i = 0; !status && i < array->type.ndim; i++)
        array->shape[i] = array->type.shape[i];
    if (status)
        cls_array_destroy(array);
    else
        *out = array;
    return status;
}

cls_status cls_program_recall(cls_session *session, const char *name, cls_program **out) {
    *out = NULL;
    cls_program *program = program_create(session, NULL);
    if (!program)
        return thread_error()->code;
    buffer_text(&program->log);
    cls_status status = handle_establish(&program->handle, OP_recall,
                                         &(struct msg_recall){program->handle.id, name, "program"},
                                         OP_built, &program->built);
    *out = status ? NULL : program;
    return status;
}

cls_status cls_forget(cls_session *session, const char *name) {
    return request_call(session, OP_forget, &(struct msg_forget){name}, OP_done, NULL);
}

cls_status cls_session_end(const cls_connect_options *options) {
    struct settings settings;
    cls_status status = settings_init(&settings, options);
    if (!status && (!settings.options.name || !*settings.options.name))
        status = fail(CLS_E_INVALID, "cls_session_end needs the session's name");
    if (!status)
        status = supervisor_ask(&settings, OP_end, &(struct msg_end){.name = settings.options.name},
                                OP_done, settings_deadline(&settings), NULL);
    settings_release(&settings);
    return status;
}
