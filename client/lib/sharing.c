/* What a named session keeps, and ending one. */
#include "client/core/core.h"
#include "program_text.h"

#include <stdlib.h>

static cls_status keep(const struct handle *handle, const char *name, field_list_member fields) {
    if (!handle || !name)
        return fail(CLS_E_INVALID, "the thing to keep, or its name, is NULL");
    return request_call(handle->session, OP_keep, &(struct msg_keep){handle->id, name, fields},
                        OP_done, NULL);
}

cls_status cls_array_keep(cls_array *array, const char *name) {
    size_t count = array ? array->fields.count : 0;
    struct msg_member *members = calloc(count + 1, sizeof *members);
    struct dtype_text *dtypes = calloc(count + 1, sizeof *dtypes);
    for (size_t i = 0; members && dtypes && i < count; i++) {
        const cls_field *field = &array->fields.items[i];
        dtypes[i] = dtype_name(field->dtype);
        members[i] =
            (struct msg_member){field->name, dtypes[i].text, 0, field->offset, field->size};
    }
    cls_status status =
        members && dtypes ? keep((struct handle *)array, name, (field_list_member){members, count})
                          : fail_no_memory();
    free(members);
    free(dtypes);
    return status;
}

cls_status cls_program_keep(cls_program *program, const char *name) {
    return keep((struct handle *)program, name, (field_list_member){0});
}

static cls_status recall_fields(cls_array *array, field_list_member members) {
    cls_field *fields = calloc(members.count, sizeof *fields);
    for (size_t i = 0; fields && i < members.count; i++) {
        const struct msg_member *member = &members.items[i];
        fields[i] =
            (cls_field){member->name, dtype_parse(member->dtype), member->offset, member->size};
    }
    cls_status status =
        fields ? cls_array_set_fields(array, fields, members.count) : fail_no_memory();
    free(fields);
    return status;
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
    if (!status && about->fields.count)
        status = recall_fields(array, about->fields);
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
    if (status)
        return status;
    const struct msg_built *built = &program->built->message.as.built;
    if (!(program->text = program_text_create(built->source, built->options, built->headers))) {
        cls_program_destroy(program);
        return CLS_E_MEMORY;
    }
    *out = program;
    return CLS_OK;
}

cls_status cls_forget(cls_session *session, const char *name) {
    return request_call(session, OP_forget, &(struct msg_forget){name}, OP_done, NULL);
}

const char *cls_session_loss(const cls_session *session) {
    const char *loss = session->channel.welcome->message.as.welcome.loss;
    return *loss ? loss : NULL;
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
