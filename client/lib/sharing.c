/* What a named session keeps, and ending one. */
#include "client/arrays/evaluate.h"
#include "client/arrays/variable.h"
#include "program_text.h"

#include <stdlib.h>

static cls_status check_keep(const void *thing, const char *name) {
    return thing && name ? CLS_OK : fail(CLS_E_INVALID, "the thing to keep, or its name, is NULL");
}

static void note_kept(cls_session *session, struct value *value) {
    if (!list_linked(&value->in_kept))
        list_append(&session->deferred.kept, &value->in_kept);
}

/* The worker keeps the whole storage, and the view with it. */
static cls_status keep_array(cls_array *array, const char *name, field_list_member fields) {
    struct work work;
    struct source source;
    struct dtype_text dtype;
    if (check_keep(array, name) || work_begin(&work, array->handle.session, NULL, NULL))
        return thread_error()->code;
    work.context = array->handle.context;
    if (array_source(&work, array, "array", &source) || evaluate(&work, source.value))
        return work_end(&work, thread_error()->code, NULL);
    struct msg_layout view = layout_to_message(&source.layout, &dtype);
    struct msg_keep request = {source.value->id, name, fields,
                               layout_is_whole(&source.layout, &source.value->type) ? NULL : &view};
    cls_status status = request.view ? work_check_daemon(&work) : CLS_OK;
    if (!status && !(status = request_call(work.session, OP_keep, &request, OP_done, NULL)))
        note_kept(work.session, source.value);
    return work_end(&work, status, NULL);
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
    cls_status status = members && dtypes
                            ? keep_array(array, name, (field_list_member){members, count})
                            : fail_no_memory();
    free(members);
    free(dtypes);
    return status;
}

cls_status cls_program_keep(cls_program *program, const char *name) {
    if (check_keep(program, name))
        return thread_error()->code;
    builds_await(program->handle.session);
    return request_call(program->handle.session, OP_keep,
                        &(struct msg_keep){program->handle.id, name}, OP_done, NULL);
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

/* Gives a held value. Storage that this session knows already stays one value, so that deferred
 * work on it is seen by whatever writes to it. Takes over `id`, which the worker may have given it.
 */
static struct value *recalled_value(cls_session *session, const struct msg_recalled *about,
                                    uint32_t id) {
    struct array_type type;
    LIST_EACH (struct value, value, &session->deferred.kept, in_kept) {
        if (value->id == about->id) {
            id_release(session, id, false);
            return value_hold(value);
        }
    }
    struct value *value = array_type_parse(&type, about->dtype, about->shape.count,
                                           about->shape.items, thread_error())
                              ? NULL
                              : value_create(NODE_ARRAY, &type);
    if (!value) {
        id_release(session, id, true);
        return NULL;
    }
    value->id = id;
    note_kept(session, value);
    return value;
}

/* A recording's copy of a kept array lasts as long as the recording, so that a later recall finds
 * what the job has done to it. The session destroys this handle with its others. */
static cls_status hold_for_job(struct work *work, struct value *value) {
    cls_array *holder;
    bool is_recording = work->session->settings.options.flags & CLS_CONNECT_JOB;
    return is_recording && !value->variable ? array_create_view(work, value_whole(value), &holder)
                                            : CLS_OK;
}

static cls_status recall_array(struct work *work, const char *name, struct kept_message **reply,
                               cls_array **array) {
    cls_session *session = work->session;
    uint32_t id = id_take(session);
    if (!id)
        return thread_error()->code;
    if (request_call(session, OP_recall, &(struct msg_recall){id, name, "array", true}, OP_recalled,
                     reply)) {
        id_release(session, id, true);
        return thread_error()->code;
    }
    const struct msg_recalled *about = &(*reply)->message.as.recalled;
    struct value *value = recalled_value(session, about, id);
    if (!value)
        return thread_error()->code;
    struct source source = value_whole(value);
    cls_status status = about->view ? layout_from_message(&source.layout, about->view,
                                                          value->type.bytes, thread_error())
                                    : CLS_OK;
    if (!status)
        status = hold_for_job(work, value);
    if (!status)
        status = array_create_view(work, source, array);
    value_drop(session, value);
    return status;
}

cls_status cls_array_recall(cls_session *session, const char *name, cls_array **out) {
    struct work work;
    struct kept_message *reply = NULL;
    *out = NULL;
    if (work_begin(&work, session, NULL, NULL))
        return thread_error()->code;
    cls_status status = recall_array(&work, name, &reply, out);
    if (!status && reply && reply->message.as.recalled.fields.count)
        status = recall_fields(*out, reply->message.as.recalled.fields);
    message_destroy(reply);
    return work_end_with(&work, status, out, NULL);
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
