/* The table of objects, their lifetimes, and failures. */
#include "common/base/allocate.h"
#include "context.h"
#include "session.h"
#include "storage.h"

#include <inttypes.h>

struct failure *failure_create(const struct error *error, const char *request,
                               struct failure *root) {
    size_t size = strlen(error->text) + 1;
    struct failure *failure = allocate(sizeof *failure + size);
    failure->references = 1;
    failure->code = error->code;
    failure->opencl = error->opencl;
    snprintf(failure->request, sizeof failure->request, "%s", request);
    memcpy(failure->text, error->text, size);
    if (root)
        failure_assign(&failure->root, root);
    else
        failure->root = failure;
    return failure;
}

void failure_assign(struct failure **slot, struct failure *failure) {
    struct failure *old = *slot;
    if (failure)
        failure->references++;
    *slot = failure;
    if (old && !--old->references) {
        if (old->root != old)
            failure_assign(&old->root, NULL);
        free(old);
    }
}

static size_t alive;

size_t objects_alive(void) {
    return alive;
}

void object_renew_serial(struct object *object) {
    static uint64_t last_serial;
    object->serial = ++last_serial;
}

void *object_create(const struct object_type *type, struct context *context) {
    struct object *object = allocate(type->size);
    object_renew_serial(object);
    alive++;
    object->type = type;
    object->references = 1;
    object->context = context ? object_hold(&context->object) : NULL;
    return object;
}

struct object *object_lookup(const struct objects *objects, uint64_t id) {
    return id < objects->capacity ? objects->by_id[id] : NULL;
}

/* NULL: the id is bad and has been refused. */
static struct object **claim(struct session *session, const struct message *request, uint64_t id) {
    struct objects *objects = &session->objects;
    if (!id || id > MAX_OBJECT_ID || object_lookup(objects, id)) {
        struct error error;
        error_format(&error, CLS_E_INVALID, 0,
                     "%s: id %" PRIu64 " is in use, or not between 1 and %zu", request->name, id,
                     MAX_OBJECT_ID);
        /* Later requests would act on the wrong object, and the client would not know. */
        if (!request->tag)
            session_end(session, &error);
        session_refuse(session, request, &error);
        return NULL;
    }
    if (id >= objects->capacity) {
        size_t capacity = 2 * id;
        objects->by_id = allocated(reallocarray(objects->by_id, capacity, sizeof(void *)));
        memset(objects->by_id + objects->capacity, 0,
               (capacity - objects->capacity) * sizeof(void *));
        objects->capacity = capacity;
    }
    return &objects->by_id[id];
}

void *object_define(struct session *session, const struct message *request, uint64_t id,
                    const struct object_type *type, struct context *context) {
    struct object **slot = claim(session, request, id);
    if (!slot)
        return NULL;
    struct object *object = object_create(type, context);
    object->id = id;
    object->names = 1;
    object->pending = true;
    return *slot = object;
}

bool object_bind(struct session *session, const struct message *request, uint64_t id,
                 struct object *object) {
    struct object **slot = claim(session, request, id);
    if (slot) {
        object_name(*slot = object);
        object->id = id;
    }
    return slot;
}

void object_name(struct object *object) {
    object->names++;
    object_hold(object);
}

void object_unname(struct session *session, struct object *object) {
    if (!--object->names && object->storage && !object->is_view)
        storage_note_released(&session->objects, object->storage);
    object_drop(session, object);
}

void objects_release_all(struct session *session) {
    struct objects *objects = &session->objects;
    for (size_t id = 0; id < objects->capacity; id++) {
        if (objects->by_id[id])
            object_unname(session, objects->by_id[id]);
        objects->by_id[id] = NULL;
    }
}

void *object_find(struct session *session, uint64_t id, const struct object_type *type,
                  struct error *error) {
    struct object *object = object_lookup(&session->objects, id);
    if (!object)
        error_format(error, CLS_E_NOT_FOUND, type->opencl_invalid, "no %s has id %" PRIu64,
                     type->name, id);
    else if (object->type != type)
        error_format(error, CLS_E_TYPE, type->opencl_invalid,
                     "id %" PRIu64 " is of kind %s, not %s", id, object->type->name, type->name);
    return object && object->type == type ? object : NULL;
}

bool object_release(struct session *session, uint64_t id) {
    struct object *object = object_lookup(&session->objects, id);
    if (!object)
        return false;
    session->objects.by_id[id] = NULL;
    object_unname(session, object);
    return true;
}

void object_free(struct session *session, struct object *object) {
    failure_assign(&object->failure, NULL);
    for (size_t i = 0; object->recipe && i < object->recipe->input_count; i++)
        object_drop(session, object->recipe->inputs[i].object);
    free(object->recipe);
    if (object->storage)
        object_drop(session, &object->storage->object);
    if (object->context)
        object_drop(session, &object->context->object);
    free(object);
    alive--;
}

struct disposal {
    struct command command;
    struct object *object;
};

/* Freeing device memory can wait for running kernels, so it is a command like any other. */
static enum step dispose(struct command *command) {
    struct session *session = command->session;
    struct object *object = ((struct disposal *)command)->object;
    object->type->release(session, object);
    object_free(session, object);
    return STEP_DONE;
}

void object_dispose(struct session *session, struct object *object) {
    static const struct command_type type = {.size = sizeof(struct disposal), .step = dispose};
    struct disposal *disposal = command_create(session, NULL, &type, 0, 0);
    disposal->object = object;
    command_enqueue_on(&disposal->command, session->queues.disposer);
}

void object_drop(struct session *session, struct object *object) {
    if (!object || --object->references)
        return;
    if (!object->type->reclaim || !object->type->reclaim(session, object))
        object_dispose(session, object);
}
