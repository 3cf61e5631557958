/* The requests that create arrays and views, and release any object. */
#include "daemon/worker/core/session.h"
#include "daemon/worker/link/shared.h"
#include "daemon/worker/memory/image.h"

#include <inttypes.h>

static enum step create_array(struct command *command) {
    const struct array *array = command_created(command);
    return storage_allocate(command, array->object.storage, array->type.bytes);
}

void handle_array(struct session *session, const struct message *message) {
    static const struct command_type type = {.size = sizeof(struct command), .step = create_array};
    const struct msg_array *request = &message->as.array;
    struct command *command = context_begin_creation(
        session, message, request->id, request->context, &array_object_type, &type, 0);
    if (!command)
        return;
    struct array *array = command_created(command);
    struct error error;
    array_own_storage(session, array);
    if (array_type_parse(&array->type, request->dtype, request->shape.count, request->shape.items,
                         &error))
        command_fail(command, &error);
    command_enqueue_on(command, session->queues.allocator);
}

static enum step create_view(struct command *command) {
    struct array *view = command_created(command);
    struct error error;
    if (array_type_check_range(&view->parent->type, view->offset, view->type.bytes, &error) ||
        array_open_alias(view, &error))
        return command_fail(command, &error);
    array_join_storage(view);
    return STEP_DONE;
}

void handle_view(struct session *session, const struct message *message) {
    static const struct command_type type = {.size = sizeof(struct command), .step = create_view};
    const struct msg_view *request = &message->as.view;
    struct error error;
    struct object *parent = object_find(session, request->array, &array_object_type, &error);
    struct array *view = object_define(session, message, request->id, &array_object_type,
                                       parent ? parent->context : NULL);
    if (!view)
        return;
    struct command *command = command_create(session, message, &type, 2, 0);
    command_use(command, &view->object, ACCESS_CREATE);
    if (parent && parent->is_view)
        error_format(&error, CLS_E_INVALID, CL_INVALID_MEM_OBJECT, "a view cannot have views");
    if (!parent || parent->is_view ||
        array_type_init(&view->type, CLS_RAW, 1, &request->size, &error))
        command_fail(command, &error);
    else
        array_share_storage(
            view, (struct array *)command_use_as(command, parent, 0, request->array)->object,
            request->offset);
    command_enqueue_on(command, session->queues.allocator);
}

void handle_release(struct session *session, const struct message *message) {
    uint64_t id = message->as.release.id;
    struct error error;
    struct object *object = object_lookup(&session->objects, id);
    bool answers_later = message->as.release.when_unused && object && object->type == &shared_type;
    if (answers_later)
        ((struct shared *)object)->released_tag = message->tag;
    if (object_release(session, id)) {
        if (!answers_later)
            session_confirm(session, message);
    } else if (message->tag) { /* without one, it may be for a creation that was refused */
        error_format(&error, CLS_E_NOT_FOUND, 0, "release: no object has id %" PRIu64, id);
        session_refuse(session, message, &error);
    }
}
