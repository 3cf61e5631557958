/* Arrays and programs that a named session keeps for its later clients. */
#include "kept.h"

#include "common/base/allocate.h"
#include "daemon/worker/core/session.h"
#include "daemon/worker/link/attachment.h"
#include "daemon/worker/memory/array.h"
#include "daemon/worker/memory/swap.h"
#include "program.h"

#define MAX_NAME_BYTES 255

static const struct msg_keep *request_of(const struct kept *kept) {
    return &kept->request->message.as.keep;
}

/* Returns whether the root must be written. */
static bool set_mark(struct session *session, const struct kept *kept, enum mark mark) {
    session->report->swap.is_saved = false;
    if (!kept->mark || session->swap->marks[kept->mark - 1] >= mark)
        return false;
    session->swap->marks[kept->mark - 1] = (unsigned char)mark;
    return true;
}

static void write_marks(struct session *session) {
    swap_write_root(session, session->swap->root->message.as.saved_root);
}

static bool set_written(struct session *session, struct storage *storage) {
    bool is_new = false;
    LIST_EACH (struct kept, kept, &session->attachment->kept, node)
        if (kept->object->storage == storage)
            is_new |= set_mark(session, kept, MARK_WRITTEN);
    storage->is_unmarked = false;
    return is_new;
}

void kept_mark_written(struct session *session, struct storage *storage) {
    if (set_written(session, storage))
        write_marks(session);
}

void kept_mark_pending_writes(struct session *session) {
    bool is_new = false;
    LIST_EACH (struct queue, queue, &session->queues.active, in_active) {
        LIST_EACH (struct command, command, &queue->pending, node) {
            if (command->op == OP_launch)
                command->type->prepare(command); /* which finds what it only reads */
            for (const struct use *use = command->uses; use < command->uses + command->use_count;
                 use++)
                if (use->access & ACCESS_WRITE && use->object->storage &&
                    use->object->storage->is_unmarked)
                    is_new |= set_written(session, use->object->storage);
        }
    }
    if (is_new)
        write_marks(session);
}

struct kept *kept_add(struct session *session, struct object *object,
                      struct kept_message *request) {
    struct kept *kept = allocate(sizeof *kept);
    object_name(kept->object = object);
    kept->request = request;
    list_append(&session->attachment->kept, &kept->node);
    return kept;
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
        error_format(error, CLS_E_NOT_FOUND, 0, "%s. %s: %s", error->text,
                     session->attachment->is_new ? "It is new" : "It has only what it had saved",
                     session->attachment->former);
    return NULL;
}

static void replace(struct session *session, struct kept *kept, struct object *object,
                    struct kept_message *request) {
    bool is_same_data =
        kept->object == object && !request_of(kept)->view && !request->message.as.keep.view;
    if (set_mark(session, kept, is_same_data ? MARK_SAVED : MARK_REPLACED))
        write_marks(session);
    object_name(object);
    object_unname(session, kept->object);
    message_destroy(kept->request);
    kept->request = request;
    kept->object = object;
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
    struct kept_message *copy = allocated(message_keep(message));
    if (kept)
        replace(session, kept, object, copy);
    else
        set_mark(session, kept_add(session, object, copy), MARK_REPLACED);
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
    if (set_mark(session, kept, MARK_FORGOTTEN))
        write_marks(session);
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
    return CLS_OK;
}

void handle_recall(struct session *session, const struct message *message) {
    const struct msg_recall *request = &message->as.recall;
    struct error error;
    size_t count;
    if (session->is_restoring) { /* it has its id, and only its answer was still due */
        program_send_recalled(session, message,
                              (struct program *)object_lookup(&session->objects, request->id));
        return;
    }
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
        program_send_recalled(session, message, (struct program *)kept->object);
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
