/* Reads a session's manifest. A saved request goes through its usual handler, while its ids mean
 * what they meant to it. */
#include "replay.h"

#include "common/base/allocate.h"
#include "daemon/worker/link/connection.h"
#include "daemon/worker/memory/image.h"
#include "daemon/worker/memory/swap.h"
#include "daemon/worker/requests/kept.h"
#include "daemon/worker/requests/program.h"
#include "failure.h"
#include "protocol/wire/schema.h"
#include "transfers.h"

struct reader {
    struct session *session;
    const struct replay_order *order;
    msgpack_zone zone;
    struct buffer objects;  /* each is held by a name; NULL if it was left out */
    struct buffer commands; /* each has a reference */
    struct command *latest;
    struct error *error;
};

static bool is_whole(const struct reader *reader) {
    return reader->order->source;
}

static void *numbered(const struct buffer *all, uint64_t number) {
    void *const *items = (const void *)all->data;
    return number && number <= all->size / sizeof *items ? items[number - 1] : NULL;
}

static void append(struct buffer *all, void *item) {
    buffer_append(all, &item, sizeof item);
    if (all->failed)
        allocated(NULL);
}

/* Takes over the reference. */
static void add_object(struct reader *reader, struct object *object, uint64_t id) {
    object->id = id;
    object->names = 1;
    append(&reader->objects, object);
}

static struct object *create_ruin(struct session *session, const char *kind) {
    static const struct object_type *const types[] = {
        &array_object_type, &image_type,   &sampler_type, &program_type,
        &kernel_type,       &context_type, &queue_type,   &shared_type};
    size_t i = 0;
    while (i < COUNT_OF(types) && strcmp(types[i]->name, kind) != 0)
        i++;
    struct object *object = i < COUNT_OF(types) ? object_create(types[i], session->context) : NULL;
    if (object && object->type == &context_type)
        ((struct context *)object)->devices[0] = session->device;
    session->queues.count += object && object->type == &queue_type;
    return object;
}

static bool read_ruin(struct reader *reader, const struct msg_saved_ruin *saved) {
    struct object *object = create_ruin(reader->session, saved->kind);
    if (!object)
        return false;
    failure_from_saved(&object->failure, saved->failure);
    add_object(reader, object, saved->id);
    return object->failure;
}

static bool read_image_type(struct image *image, const struct msg_saved_memory *saved) {
    struct image_type *type = &image->type;
    while (type->kind < IMAGE_KIND_COUNT && strcmp(image_kind_name(type->kind), saved->kind) != 0)
        type->kind++;
    if (type->kind == IMAGE_KIND_COUNT || saved->size.count != COUNT_OF(type->size))
        return false;
    memcpy(type->size, saved->size.items, sizeof type->size);
    type->order = (uint32_t)saved->order;
    type->channel = (uint32_t)saved->channel;
    type->pixel = image_pixel_size(saved->order, saved->channel);
    type->bytes = image->array.type.bytes;
    image->access = saved->access;
    image->row_pitch = saved->row_pitch;
    return type->pixel;
}

/* After a reboot, the devices may have other indexes. */
static const struct device *device_in(const struct context *context, uint64_t index) {
    for (cl_uint i = 0; i < context->device_count; i++)
        if (context->devices[i]->about.index == index)
            return context->devices[i];
    return context->devices[0];
}

static bool read_storage(struct session *session, struct storage *storage,
                         const struct msg_saved_memory *saved) {
    failure_from_saved(&storage->poison, saved->poison);
    if (!saved->bytes)
        return !storage->owner->type.bytes;
    storage->bytes = saved->bytes;
    storage->device = device_in(storage->object.context, saved->device);
    storage->last_command = saved->last_command;
    if (saved->copy) {
        storage->copy = *saved->copy;
        storage->copy_state = COPY_CLEAN;
        storage->is_committed = saved->is_committed;
        space_claim(swap_space_of(session->swap, saved->copy), saved->copy);
    }
    swap_set_away(session, storage, true);
    quota_count_away(session, storage);
    return saved->copy ? saved->copy->size == saved->bytes : storage->poison != NULL;
}

static bool read_memory(struct reader *reader, const struct msg_saved_memory *saved) {
    struct session *session = reader->session;
    struct object *context =
        saved->context ? numbered(&reader->objects, saved->context) : &session->context->object;
    struct object *parent = numbered(&reader->objects, saved->parent);
    if (!context || context->type != &context_type ||
        (saved->parent && !(parent && parent->storage)))
        return false;
    struct array *array =
        object_create(*saved->kind ? &image_type : &array_object_type, (struct context *)context);
    add_object(reader, &array->object, saved->id);
    if (array_type_parse(&array->type, saved->dtype, saved->shape.count, saved->shape.items,
                         reader->error) ||
        (*saved->kind && !read_image_type((struct image *)array, saved)))
        return false;
    if (!parent) {
        array_own_storage(session, array);
        return read_storage(session, array->object.storage, saved);
    }
    array_share_storage(array, (struct array *)parent, saved->offset);
    array_join_storage(array);
    return true;
}

static bool bind_id(struct reader *reader, uint64_t id, uint64_t number) {
    struct session *session = reader->session;
    struct object *object = numbered(&reader->objects, number);
    return object &&
           (object_lookup(&session->objects, id) == object ||
            object_bind(session, &(struct message){.name = "a saved session"}, id, object));
}

static void unbind_ids(struct reader *reader, field_list_saved_binding bindings) {
    for (const struct msg_saved_binding *at = bindings.items; at < bindings.items + bindings.count;
         at++) {
        struct object *object = object_lookup(&reader->session->objects, at->id);
        if (!at->object && object) {
            object_name(object);
            append(&reader->objects, object);
        }
        object_release(reader->session, at->id);
    }
}

/* Gives the command that the handler has made, or NULL. */
static struct command *serve(struct reader *reader, struct bytes frame, bool keeps_tag,
                             field_list_saved_binding bindings) {
    static const uint64_t no_event = 0;
    struct session *session = reader->session;
    struct message request;
    uint64_t queue;
    if (message_decode(frame, &reader->zone, &request, reader->error) ||
        !session->connection->handlers[request.op])
        return NULL;
    request.tag = keeps_tag ? request.tag : 0;
    /* Its tags may have been used again. A marker still has to know that it had some. */
    struct uints *after = request_order(&request, &queue);
    if (after && after->count)
        *after = (struct uints){&no_event, 1};
    for (size_t i = 0; i < bindings.count; i++)
        if (bindings.items[i].object &&
            !bind_id(reader, bindings.items[i].id, bindings.items[i].object))
            return NULL;
    session->commands.latest = NULL;
    session->connection->handlers[request.op](session, &request);
    unbind_ids(reader, bindings);
    return session->commands.latest;
}

static bool read_recipe(struct reader *reader, const struct msg_saved_recipe *saved) {
    struct command *command = serve(reader, saved->request, false, saved->bindings);
    if (!command || !command->use_count || !(command->uses[0].access & ACCESS_CREATE))
        return false;
    struct object *object = command_created(command);
    command->rebuilds = true;
    command_write_recipe(command);
    if (object->type == &queue_type)
        failure_from_saved(&((struct queue *)object)->failure, saved->failure);
    if (object->type == &shared_type && is_whole(reader))
        ((struct shared *)object)->released_tag = saved->released_tag;
    return true;
}

static bool read_command(struct reader *reader, const struct msg_saved_command *saved) {
    struct session *session = reader->session;
    uint64_t requests = session->requests;
    session->requests = saved->number;
    struct command *command = reader->latest = serve(reader, saved->request, true, saved->bindings);
    session->requests = requests;
    if (!command)
        return false;
    for (size_t i = 0; i < saved->after.count; i++) {
        struct command *earlier = numbered(&reader->commands, saved->after.items[i]);
        if (!earlier)
            return false;
        command_add_predecessor(command, earlier);
    }
    if (saved->failure)
        failure_from_saved(&command->failure, saved->failure);
    command->harmless = saved->harmless;
    command->drop_at = saved->is_dropped;
    command->awaits_client = saved->awaits_client;
    command->references++;
    append(&reader->commands, command);
    return true;
}

static bool read_failed_command(struct reader *reader,
                                const struct msg_saved_failed_command *saved) {
    struct failure *failure = NULL;
    failure_from_saved(&failure, saved->failure);
    struct command *command =
        command_create_failed(reader->session, op_parse(saved->name, strlen(saved->name)),
                              saved->event, failure, saved->is_remembered);
    command->harmless = saved->harmless;
    failure_assign(&failure, NULL);
    append(&reader->commands, command);
    return command->failure;
}

/* Without its commands, a session lacks what they were to create. */
static void leave_out_created(struct reader *reader, field_list_saved_binding bindings) {
    for (size_t i = 0; i < bindings.count; i++)
        if (!bindings.items[i].object)
            append(&reader->objects, NULL);
}

static struct object *lose(struct reader *reader, struct object *object, const char *kind,
                           enum mark mark) {
    struct session *session = reader->session;
    struct error error;
    error_format(&error, CLS_E_POISONED, 0, "it had changed since it was last saved, and then %s",
                 reader->order->loss);
    if (object && object->storage && mark == MARK_WRITTEN) {
        swap_lose(session, object->storage, "saving it", &error);
        return object;
    }
    if ((object = create_ruin(session, kind))) {
        object->failure = failure_create(&error, "saving it", NULL);
        object->references = 0; /* until it is kept */
    }
    return object;
}

static bool read_kept(struct reader *reader, const struct msg_saved_kept *saved) {
    struct session *session = reader->session;
    struct object *object = numbered(&reader->objects, saved->object);
    if (saved->mark > MAX_KEPT)
        return false;
    enum mark mark = saved->mark ? session->swap->marks[saved->mark - 1] : MARK_REPLACED;
    if (!is_whole(reader) && mark == MARK_FORGOTTEN)
        return true;
    if (!is_whole(reader) && (mark != MARK_SAVED || !object))
        object = lose(reader, object, saved->kind, mark);
    struct kept_message *request = message_keep(&(struct message){.frame = saved->request});
    if (!object || !request || request->message.op != OP_keep) {
        message_destroy(request);
        return false;
    }
    kept_add(session, object, request)->mark = saved->mark;
    if (object->storage && mark == MARK_SAVED)
        object->storage->is_unmarked = true;
    return true;
}

static bool read_retired(struct session *session, const struct msg_copy_place *place) {
    if (place) {
        space_claim(swap_space_of(session->swap, place), place);
        buffer_append(&session->swap->retired, place, sizeof *place);
    }
    return place;
}

static bool read_transfer(struct reader *reader, const struct message *frame) {
    struct command *command = reader->latest;
    return command && (command->op == OP_read || command->op == OP_write) &&
           transfer_restore((struct transfer *)command, frame);
}

/* For the frames that only a whole session needs. */
static bool read_work(struct reader *reader, const struct message *frame) {
    switch (frame->op) {
    case OP_saved_bytes:
        stream_restore_bytes(reader->session, &frame->as.saved_bytes);
        return true;
    case OP_saved_stream:
        return !stream_restore(reader->session, &frame->as.saved_stream, reader->order->source,
                               reader->error);
    case OP_saved_command:
        return read_command(reader, &frame->as.saved_command);
    case OP_saved_failed_command:
        return read_failed_command(reader, &frame->as.saved_failed_command);
    case OP_saved_transfer:
    case OP_saved_chunk:
    case OP_offer:
        return read_transfer(reader, frame);
    case OP_saved_id:
        return bind_id(reader, frame->as.saved_id.id, frame->as.saved_id.object);
    case OP_saved_retired:
        return read_retired(reader->session, frame->as.saved_retired.copy);
    default:
        return false;
    }
}

static bool read_frame(struct reader *reader, const struct message *frame) {
    switch (frame->op) {
    case OP_saved_ruin:
        return read_ruin(reader, &frame->as.saved_ruin);
    case OP_saved_memory:
        return read_memory(reader, &frame->as.saved_memory);
    case OP_saved_recipe:
        return read_recipe(reader, &frame->as.saved_recipe);
    case OP_saved_kept:
        return read_kept(reader, &frame->as.saved_kept);
    default:
        if (frame->op == OP_saved_command && !is_whole(reader))
            leave_out_created(reader, frame->as.saved_command.bindings);
        return !is_whole(reader) || read_work(reader, frame);
    }
}

static bool read_frames(struct reader *reader) {
    const char *at = reader->order->manifest.data, *end = at + reader->order->manifest.size;
    for (uint32_t length; at < end; at += length) {
        struct message frame;
        if (end - at < FRAME_HEADER_BYTES)
            return false;
        memcpy(&length, at, sizeof length);
        at += FRAME_HEADER_BYTES;
        msgpack_zone_clear(&reader->zone);
        if (length > end - at ||
            message_decode((struct bytes){at, length}, &reader->zone, &frame, reader->error) ||
            !read_frame(reader, &frame))
            return false;
    }
    return true;
}

cls_status manifest_replay(struct session *session, const struct replay_order *order,
                           struct error *error) {
    struct reader reader = {session, order, .error = error};
    if (!msgpack_zone_init(&reader.zone, 8 * KIB))
        return error_no_memory(error);
    error_format(error, CLS_E_SYSTEM, 0, "its manifest does not make sense");
    session->is_restoring = true;
    bool is_read = read_frames(&reader);
    session->is_restoring = false;
    for (size_t number = 1; number <= reader.objects.size / sizeof(void *); number++)
        if (numbered(&reader.objects, number))
            object_unname(session, numbered(&reader.objects, number));
    for (size_t number = 1; number <= reader.commands.size / sizeof(void *); number++)
        command_drop(numbered(&reader.commands, number));
    buffer_release(&reader.objects);
    buffer_release(&reader.commands);
    msgpack_zone_destroy(&reader.zone);
    return is_read ? CLS_OK : error->code;
}
