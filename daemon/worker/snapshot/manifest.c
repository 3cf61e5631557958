/* Writes a session's manifest. */
#include "manifest.h"

#include "common/base/allocate.h"
#include "daemon/worker/link/attachment.h"
#include "daemon/worker/link/shared.h"
#include "daemon/worker/memory/image.h"
#include "daemon/worker/memory/swap.h"
#include "daemon/worker/requests/kept.h"
#include "daemon/worker/requests/program.h"
#include "failure.h"
#include "stream.h"
#include "transfers.h"

static void put(struct manifest *manifest, enum op op, const void *body) {
    message_encode(&manifest->frames, op, 0, body, false);
}

static void number_object(struct manifest *manifest, struct object *object) {
    buffer_append(&manifest->objects, &object, sizeof(struct object *));
    object->saved_as = (uint32_t)(manifest->objects.size / sizeof(struct object *));
}

static uint32_t number_command(struct manifest *manifest, struct command *command) {
    buffer_append(&manifest->commands, &command, sizeof(struct command *));
    return command->saved_as = (uint32_t)(manifest->commands.size / sizeof(struct command *));
}

static uint32_t put_object(struct manifest *manifest, struct object *object);

static void put_ruin(struct manifest *manifest, const struct object *object,
                     field_saved_failure failure) {
    put(manifest, OP_saved_ruin, &(struct msg_saved_ruin){object->id, object->type->name, failure});
}

static void put_lost_program(struct manifest *manifest, const struct object *program) {
    struct msg_saved_cause cause = {
        status_name(CLS_E_UNSUPPORTED), CL_INVALID_PROGRAM_EXECUTABLE, "saving the session",
        "the program may have global variables, whose values cannot be saved; build it again"};
    put_ruin(manifest, program, &(struct msg_saved_failure){&cause});
}

static void put_memory(struct manifest *manifest, struct array *array) {
    struct context *context = array->object.context;
    const struct storage *storage = array->object.storage;
    struct dtype_text dtype = dtype_name(array->type.dtype);
    struct failure_room room;
    struct msg_saved_memory saved = {.id = array->object.id,
                                     .context = context == manifest->session->context
                                                    ? 0
                                                    : put_object(manifest, &context->object),
                                     .dtype = dtype.text,
                                     .shape = {array->type.shape, array->type.ndim}};
    if (array->parent) {
        saved.parent = put_object(manifest, &array->parent->object);
        saved.offset = array->offset - array->parent->offset;
    } else if (storage->device) {
        saved.bytes = storage->bytes;
        saved.device = storage->device->about.index;
        saved.last_command = storage->last_command;
        saved.copy = storage->copy_state ? &storage->copy : NULL;
        saved.is_committed = storage->is_committed || manifest->kind != MANIFEST_ASLEEP;
    }
    if (!array->parent)
        saved.poison = failure_to_saved(storage->poison, &room);
    if (array->object.type == &image_type) {
        const struct image *image = (struct image *)array;
        saved.kind = image_kind_name(image->type.kind);
        saved.size = (struct uints){image->type.size, COUNT_OF(image->type.size)};
        saved.order = image->type.order;
        saved.channel = image->type.channel;
        saved.access = image->access;
        saved.row_pitch = image->row_pitch;
    }
    put(manifest, OP_saved_memory, &saved);
}

/* The caller frees the list. */
static field_list_saved_binding put_inputs(struct manifest *manifest, const struct use *uses,
                                           size_t count, uint64_t created_id) {
    struct msg_saved_binding *bindings = allocate((count + 1) * sizeof *bindings);
    size_t bound = 0;
    for (const struct use *use = uses; use < uses + count; use++)
        if (use->id)
            bindings[bound++] = (struct msg_saved_binding){
                use->id, use->access & ACCESS_CREATE ? 0 : put_object(manifest, use->object)};
    if (created_id)
        bindings[bound++] = (struct msg_saved_binding){created_id};
    return (field_list_saved_binding){bindings, bound};
}

static void put_recipe(struct manifest *manifest, const struct object *object) {
    const struct recipe *recipe = object->recipe;
    struct failure_room room;
    struct msg_saved_recipe saved = {
        put_inputs(manifest, recipe->inputs, recipe->input_count, recipe->id),
        .request = recipe->request};
    if (object->type == &queue_type)
        saved.failure = failure_to_saved(((const struct queue *)object)->failure, &room);
    if (object->type == &shared_type)
        saved.released_tag = ((const struct shared *)object)->released_tag;
    put(manifest, OP_saved_recipe, &saved);
    free((void *)saved.bindings.items);
}

/* One that a saved command creates has been given its number by that. */
static uint32_t put_object(struct manifest *manifest, struct object *object) {
    struct failure_room room;
    if (object->saved_as)
        return object->saved_as;
    if (object->failure)
        put_ruin(manifest, object, failure_to_saved(object->failure, &room));
    else if (object->type == &program_type && ((struct program *)object)->has_variables)
        put_lost_program(manifest, object);
    else if (object->recipe)
        put_recipe(manifest, object);
    else
        put_memory(manifest, (struct array *)object);
    number_object(manifest, object);
    return object->saved_as;
}

static uint32_t put_failed_command(struct manifest *manifest, struct command *command) {
    struct failure_room room;
    if (command->saved_as)
        return command->saved_as;
    put(manifest, OP_saved_failed_command,
        &(struct msg_saved_failed_command){
            op_name(command->op), command->tag,
            command->tag && command_find(manifest->session, command->tag) == command,
            command->harmless, failure_to_saved(command->failure, &room)});
    return number_command(manifest, command);
}

/* The caller frees the list. */
static struct uints put_predecessors(struct manifest *manifest, const struct command *command) {
    uint64_t *numbers = allocate(command->after_count * sizeof *numbers);
    size_t count = 0;
    for (size_t i = 0; i < command->after_count; i++) {
        struct command *earlier = command->after[i];
        if (!earlier->finished)
            numbers[count++] = earlier->saved_as;
        else if (earlier->failure)
            numbers[count++] = put_failed_command(manifest, earlier);
    }
    return (struct uints){numbers, count};
}

static void put_command(struct manifest *manifest, struct command *command) {
    struct buffer frame = {0};
    struct failure_room room;
    struct msg_saved_command saved = {
        .number = command->number,
        .bindings = put_inputs(manifest, command->uses, command->use_count, 0),
        .after = put_predecessors(manifest, command),
        .failure = failure_to_saved(command->failure, &room),
        .harmless = command->harmless,
        .is_dropped = command->drop_at,
        .awaits_client = command->awaits_client,
        .request = command_request(command, &frame)};
    put(manifest, OP_saved_command, &saved);
    number_command(manifest, command);
    for (size_t i = 0; i < command->use_count; i++)
        if (command->uses[i].access & ACCESS_CREATE)
            number_object(manifest, command->uses[i].object);
    if (command->op == OP_read || command->op == OP_write)
        transfer_save((struct transfer *)command, &manifest->frames);
    free((void *)saved.bindings.items);
    free((void *)saved.after.items);
    buffer_release(&frame);
}

static void gather(struct buffer *commands, struct list *list) {
    LIST_EACH (struct command, command, list, node)
        if (command->op && !command->rebuilds)
            buffer_append(commands, &command, sizeof(struct command *));
}

static int by_number(const void *one, const void *other) {
    uint64_t a = (*(struct command *const *)one)->number,
             b = (*(struct command *const *)other)->number;
    return (a > b) - (a < b);
}

static void put_commands(struct manifest *manifest) {
    struct session *session = manifest->session;
    struct commands *commands = &session->commands;
    for (size_t i = 0; i < REMEMBERED_FAILURES; i++) {
        struct command *failed =
            commands->failed[(commands->failed_count + i) % REMEMBERED_FAILURES];
        if (failed)
            put_failed_command(manifest, failed);
    }
    struct buffer unfinished = {0};
    gather(&unfinished, &commands->user_events);
    LIST_EACH (struct queue, queue, &session->queues.active, in_active)
        gather(&unfinished, &queue->pending);
    struct command **all = (void *)unfinished.data;
    size_t count = unfinished.size / sizeof(struct command *);
    if (count)
        qsort(all, count, sizeof(struct command *), by_number);
    for (size_t i = 0; i < count; i++)
        put_command(manifest, all[i]);
    manifest->frames.failed |= unfinished.failed;
    buffer_release(&unfinished);
}

static void put_ids(struct manifest *manifest) {
    const struct objects *objects = &manifest->session->objects;
    for (size_t id = 0; id < objects->capacity; id++)
        if (objects->by_id[id])
            put_object(manifest, objects->by_id[id]);
}

static void put_kept(struct manifest *manifest) {
    size_t count = 0;
    LIST_EACH (struct kept, kept, &manifest->session->attachment->kept, node)
        put(manifest, OP_saved_kept,
            &(struct msg_saved_kept){put_object(manifest, kept->object), kept->object->type->name,
                                     manifest->kind == MANIFEST_ASLEEP ? kept->mark : ++count,
                                     kept->request->message.frame});
}

/* Last of all, since a saved request may use any id for another object meanwhile. */
static void put_bindings(struct manifest *manifest) {
    const struct objects *objects = &manifest->session->objects;
    for (size_t id = 0; id < objects->capacity; id++)
        if (objects->by_id[id])
            put(manifest, OP_saved_id, &(struct msg_saved_id){id, objects->by_id[id]->saved_as});
}

static void put_retired(struct manifest *manifest) {
    const struct session *session = manifest->session;
    const struct msg_copy_place *places = (const void *)session->swap->retired.data;
    for (size_t i = 0; i < session->swap->retired.size / sizeof *places; i++)
        put(manifest, OP_saved_retired, &(struct msg_saved_retired){&places[i]});
    LIST_EACH (struct storage, storage, &session->objects.storages, node)
        if (storage->is_committed && (!storage->owner || !storage->owner->object.saved_as))
            put(manifest, OP_saved_retired, &(struct msg_saved_retired){&storage->copy});
}

void manifest_write(struct manifest *manifest, struct session *session, enum manifest_kind kind) {
    *manifest = (struct manifest){session, kind};
    if (kind != MANIFEST_KEPT) {
        stream_save(session, &manifest->frames);
        put_commands(manifest);
        put_ids(manifest);
    }
    put_kept(manifest);
    if (kind != MANIFEST_KEPT)
        put_bindings(manifest);
    if (kind == MANIFEST_ASLEEP)
        put_retired(manifest);
    if (manifest->frames.failed || manifest->objects.failed || manifest->commands.failed)
        allocated(NULL);
}

void manifest_release(struct manifest *manifest) {
    struct object **objects = (void *)manifest->objects.data;
    for (size_t i = 0; i < manifest->objects.size / sizeof(struct object *); i++)
        objects[i]->saved_as = 0;
    struct command **commands = (void *)manifest->commands.data;
    for (size_t i = 0; i < manifest->commands.size / sizeof(struct command *); i++)
        commands[i]->saved_as = 0;
    buffer_release(&manifest->commands);
    buffer_release(&manifest->objects);
    buffer_release(&manifest->frames);
}
