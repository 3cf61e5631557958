/* Arrays and programs that a named session keeps for its later clients. */
#include "common/base/allocate.h"
#include "daemon/worker/core/session.h"
#include "daemon/worker/link/attachment.h"
#include "daemon/worker/memory/array.h"
#include "program.h"

#define MAX_NAME_BYTES 255
#define MAX_KEPT 4096

struct kept {
    struct list node;
    struct object *object;
    struct kept_message *request; /* the `keep` */
};

static const struct msg_keep *request_of(const struct kept *kept) {
    return &kept->request->message.as.keep;
}

/* NULL sets `error`. */
static struct kept *find(struct session *session, const char *name, size_t *count,
                         struct error *error) {
    struct buffer names = {0};
    *count = 0;
    LIST_EACH (struct kept, kept, &session->attachment->kept, node)
        if (!strcmp(request_of(kept)->name, name))
            return kept;
    LIST_EACH (struct kept, kept, &session->attachment->kept, node)
        if (++*count <= 32)
            buffer_printf(&names, " %s", request_of(kept)->name);
    error_format(error, CLS_E_NOT_FOUND, 0,
                 "this session keeps nothing called \"%.255s\"; it keeps:%s%s", name,
                 *count ? buffer_text(&names) : " nothing", *count > 32 ? " ..." : "");
    buffer_release(&names);
    if (session->attachment->former)
        error_format(error, CLS_E_NOT_FOUND, 0, "%s. It is new: %s", error->text,
                     session->attachment->former);
    return NULL;
}

static cls_status keep(struct session *session, const struct message *message,
                       struct error *error) {
    const struct msg_keep *request = &message->as.keep;
    size_t count, size = strlen(request->name);
    if (!session->attachment->named)
        return error_set(error, CLS_E_INVALID, "only a named session keeps things");
    if (!size || size > MAX_NAME_BYTES)
        return error_set(error, CLS_E_INVALID, "a name has 1 to %d bytes", MAX_NAME_BYTES);
    struct object *object = object_find(session, request->id, &program_type, error);
    if (!object && !(object = object_find(session, request->id, &array_object_type, error)))
        return error->code;
    if (object->failure)
        return error_set(error, object->failure->code, "the %s could not be created: %s",
                         object->type->name, object->failure->text);
    if (object->context != session->context)
        return error_set(error, CLS_E_INVALID,
                         "only what exists in the default context can be kept");
    struct kept *kept = find(session, request->name, &count, error);
    if (!kept && count >= MAX_KEPT)
        return error_set(error, CLS_E_LIMIT, "a session may keep at most %d things", MAX_KEPT);
    object_name(object);
    if (kept) {
        object_unname(session, kept->object);
    } else {
        kept = allocate(sizeof *kept);
        list_append(&session->attachment->kept, &kept->node);
    }
    message_destroy(kept->request);
    kept->request = allocated(message_keep(message));
    kept->object = object;
    return CLS_OK;
}

void handle_keep(struct session *session, const struct message *message) {
    struct error error;
    if (keep(session, message, &error))
        session_refuse(session, message, &error);
    else
        session_confirm(session, message);
}

void handle_forget(struct session *session, const struct message *message) {
    struct error error;
    size_t count;
    struct kept *kept = find(session, message->as.forget.name, &count, &error);
    if (!kept) {
        session_refuse(session, message, &error);
        return;
    }
    object_unname(session, kept->object);
    list_remove(&kept->node);
    message_destroy(kept->request);
    free(kept);
    session_confirm(session, message);
}

static cls_status check_recall(const struct kept *kept, const struct msg_recall *request,
                               struct error *error) {
    const struct object *object = kept->object;
    if (request_of(kept)->view && !request->reuse)
        return error_set(error, CLS_E_UNSUPPORTED,
                         "\"%s\" is a view, which this client cannot take", request->name);
    if (strcmp(object->type->name, request->kind) != 0)
        return error_set(error, CLS_E_TYPE, "\"%s\" is of kind %s, not %.20s", request->name,
                         object->type->name, request->kind);
    if (object->failure)
        return error_set(error, object->failure->code, "\"%s\" could not be created: %s",
                         request->name, object->failure->text);
    return object->pending && !object->storage
               ? error_set(error, CLS_E_BUSY, "\"%s\" is still being created", request->name)
               : CLS_OK;
}

void handle_recall(struct session *session, const struct message *message) {
    const struct msg_recall *request = &message->as.recall;
    struct error error;
    size_t count;
    const struct kept *kept = find(session, request->name, &count, &error);
    if (!kept || check_recall(kept, request, &error)) {
        session_refuse(session, message, &error);
        return;
    }
    bool keeps_id =
        request->reuse && kept->object->storage &&
        object_find(session, kept->object->id, &array_object_type, &error) == kept->object;
    if ((!keeps_id && !object_bind(session, message, request->id, kept->object)) || !message->tag)
        return;
    if (kept->object->type == &program_type) {
        program_send_recalled(session, message->tag, (struct program *)kept->object);
        return;
    }
    const struct array_type *type = &((struct array *)kept->object)->type;
    session_send(session, OP_recalled, message->tag,
                 &(struct msg_recalled){dtype_name(type->dtype).text,
                                        {type->shape, type->ndim},
                                        request_of(kept)->fields,
                                        request_of(kept)->view,
                                        kept->object->id});
}
