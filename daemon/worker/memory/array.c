/* Arrays, and the parts of them that commands work on. */
#include "array.h"

#include "daemon/worker/core/context.h"
#include "daemon/worker/core/session.h"
#include "image.h"

static void leave_storage(struct session *session, struct array *array) {
    if (array->object.storage && array->object.storage->owner == array)
        array->object.storage->owner = NULL;
    list_remove(&array->in_storage);
    object_drop(session, (struct object *)array->parent);
}

void array_release(struct session *session, struct object *object) {
    struct array *array = (struct array *)object;
    cl_mem alias = array->alias;
    leave_storage(session, array);
    if (!alias)
        return;
    loop_leave(session);
    clReleaseMemObject(alias);
    loop_return(session);
}

static bool array_reclaim(struct session *session, struct object *object) {
    if (((struct array *)object)->alias)
        return false;
    leave_storage(session, (struct array *)object);
    object_free(session, object);
    return true;
}

const struct object_type array_object_type = {"array", sizeof(struct array), CL_INVALID_MEM_OBJECT,
                                              array_release, array_reclaim};

const struct object_type image_type = {"image", sizeof(struct image), CL_INVALID_MEM_OBJECT,
                                       array_release, array_reclaim};

void array_own_storage(struct session *session, struct array *array) {
    struct storage *storage = storage_create(session, array->object.context);
    storage->owner = array;
    storage->is_image = array->object.type == &image_type;
    array->object.storage = storage;
}

void array_share_storage(struct array *view, struct array *parent, uint64_t offset) {
    struct storage *storage = parent->object.storage;
    view->object.storage = storage ? object_hold(&storage->object) : NULL;
    view->object.is_view = true;
    view->parent = object_hold(&parent->object);
    view->offset = parent->offset + offset;
}

cls_status array_open_alias(struct array *view, struct error *error) {
    if (view->object.type == &image_type)
        return image_open((struct image *)view, &view->alias, error);
    cl_buffer_region region = {view->offset, view->type.bytes};
    cl_int result;
    view->alias = clCreateSubBuffer(*array_handle(view->parent), 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &region, &result);
    return result ? error_from_opencl(error, "clCreateSubBuffer", result) : CLS_OK;
}

void array_join_storage(struct array *view) {
    list_append(&view->object.storage->aliases, &view->in_storage);
}

static void span_init(struct span *span, struct command *command, uint64_t id, uint64_t offset,
                      uint64_t size, unsigned access) {
    *span =
        (struct span){command_use_id(command, id, &array_object_type, access), offset, size, NULL};
    if (span->array)
        span->use = &command->uses[command->use_count - 1];
}

void span_init_box(struct span *span, struct command *command, uint64_t id, uint64_t offset,
                   uint64_t size, field_box box, unsigned access) {
    struct error ignored;
    struct array *image = box ? object_find(command->session, id, &image_type, &ignored) : NULL;
    if (image)
        *span = (struct span){image, 0, size, command_use(command, &image->object, access)};
    else
        span_init(span, command, id, offset, size, access);
    if ((span->boxed = box))
        span->box = box_from_message(box);
}

static cls_status check_box(struct span *span, struct error *error) {
    const struct image *image = span_image(span);
    const struct array_type *type = &span->array->type;
    uint64_t first, end, claimed = span->size;
    bool inside = image ? box_is_inside(&span->box, image->type.size)
                        : box_measure(&span->box, &first, &end) && end <= type->bytes;
    span->size = box_volume(&span->box) * span_unit(span);
    if (inside && type->dtype == CLS_RAW && (!claimed || claimed == span->size))
        return CLS_OK;
    return error_set_opencl(error, CLS_E_INVALID, CL_INVALID_VALUE,
                            "a box must lie inside an image or a raw array, and have as many bytes "
                            "as the request moves");
}

bool span_check(struct span *span, struct command *command) {
    if (command->failure || span->array->object.failure || command->queue->object.failure)
        return false;
    const struct array_type *type = &span->array->type;
    if (!span->boxed && !span->size && span->offset <= type->bytes)
        span->size = type->bytes - span->offset;
    struct error error;
    if (span->boxed ? check_box(span, &error)
                    : array_type_check_range(type, span->offset, span->size, &error)) {
        command_fail(command, &error);
        return false;
    }
    if (span->use->access & ACCESS_WRITE && span->size == type->bytes)
        span->use->access |= ACCESS_WHOLE;
    if (!span->size)
        command->pace = PACE_NO_WORK;
    return context_matches(command, &span->array->object);
}
