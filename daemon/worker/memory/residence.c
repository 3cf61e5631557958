/* Moves storage off its device and back. */
#include "residence.h"

#include "common/base/allocate.h"
#include "image.h"
#include "pool.h"

static void close_handles(struct storage *storage) {
    for (struct list *node = storage->aliases.previous; node && node != &storage->aliases;
         node = node->previous) {
        struct array *view = CONTAINER_OF(node, struct array, in_storage);
        if (view->alias)
            clReleaseMemObject(view->alias);
        view->alias = NULL;
    }
    if (storage->memory)
        clReleaseMemObject(storage->memory);
    storage->memory = NULL;
}

/* A new handle may have the address of the old one, so kernels must not take it for that. */
static cls_status open_aliases(struct storage *storage, struct error *error) {
    object_renew_serial(&storage->owner->object);
    LIST_EACH (struct array, view, &storage->aliases, in_storage) {
        object_renew_serial(&view->object);
        if (array_open_alias(view, error))
            return error->code;
    }
    return CLS_OK;
}

/* The storage has been charged. A copy that cannot be read poisons it. */
static cls_status load(struct session *session, struct storage *storage, struct error *error) {
    struct move move = {storage, {swap_space_of(session->swap, &storage->copy), storage->copy}};
    uint64_t written = storage->copy_state ? storage->bytes : 0;
    loop_leave(session);
    cls_status status = storage->is_image
                            ? image_open((struct image *)storage->owner, &storage->memory, error)
                            : storage_open(session, storage, written, error);
    loop_return(session);
    if (!status && written && (status = swap_move(session, &move, false, error)) &&
        !error->opencl) {
        swap_lose(session, storage, "bringing it back to the device", error);
        status = CLS_OK;
    }
    if (status || open_aliases(storage, error)) {
        close_handles(storage);
        return error->code;
    }
    swap_set_away(session, storage, false);
    return CLS_OK;
}

/* That of a use, if it is away and belongs on this device, or with NULL on any. */
static struct storage *away_from(const struct command *command, size_t use,
                                 const struct device *device) {
    struct storage *storage = command->uses[use].object->storage;
    bool counts = storage && storage->is_away && (!device || storage->device == device);
    return counts && !command_repeats_storage(command, use) ? storage : NULL;
}

/* Room is asked for all at once, so that two sessions cannot each get half of what they need. */
static bool bring_back(struct command *command, const struct device *device) {
    struct session *session = command->session;
    uint64_t bytes = 0;
    for (size_t i = 0; i < command->use_count; i++) {
        const struct storage *storage = away_from(command, i, device);
        bytes += storage ? storage->bytes : 0;
    }
    if (session->swap->is_moving || !quota_bring_back(command, device, bytes))
        return false;
    struct error error;
    cls_status status = CLS_OK;
    swap_begin_moving(session);
    for (size_t i = 0; i < command->use_count && !status; i++) {
        struct storage *storage = away_from(command, i, device);
        if (storage && !(status = load(session, storage, &error)))
            bytes -= storage->bytes;
    }
    swap_end_moving(session);
    if (status) {
        quota_send_away(session, device, bytes);
        if (quota_outwait_refusal(command, device, bytes, &error) == STEP_PARKED)
            return false;
        command_fail(command, &error);
    }
    command_check_uses(command);
    return true;
}

static void note_access(struct command *command, const struct use *use) {
    struct session *session = command->session;
    struct storage *storage = use->object->storage;
    bool writes = use->access & ACCESS_WRITE && !(command->failure && command->harmless);
    if (writes && storage->is_unmarked)
        session->hooks.mark_written(session, storage);
    if (command->failure)
        return;
    if (writes)
        swap_drop_copy(session, storage);
    else if (command->op == OP_launch && storage->copy_state)
        storage->copy_state = COPY_DOUBTFUL;
}

static bool is_frozen_out(const struct command *command) {
    const struct session *session = command->session;
    const struct swap *swap = session->swap;
    if (command->queue == session->queues.builder)
        return false;
    if (command->queue == session->queues.disposer)
        return swap->is_moving;
    if (swap->must_shed || swap->freeze == FREEZE_DEVICE)
        return true;
    return swap->freeze == FREEZE_COMPUTING && pacing_computes(command);
}

static void order_shed(struct swap *swap, size_t place, uint64_t bytes) {
    for (size_t i = 0; !swap->must_shed && i < MAX_PLATFORM_DEVICES; i++)
        swap->shed_to[i] = UINT64_MAX;
    swap->shed_to[place] = LESSER(swap->shed_to[place], bytes);
    swap->must_shed = true;
}

bool residence_admit(struct command *command) {
    struct session *session = command->session;
    if (is_frozen_out(command))
        return false;
    for (size_t i = 0; i < command->use_count && !command->failure; i++) {
        const struct storage *storage = away_from(command, i, NULL);
        if (storage && !bring_back(command, storage->device))
            return false;
    }
    bool uses_storage = false;
    for (size_t i = 0; i < command->use_count; i++) {
        if (command->uses[i].object->storage) {
            note_access(command, &command->uses[i]);
            uses_storage = true;
        }
    }
    bool sheds_after = session->swap->always && uses_storage && !command->was_admitted;
    for (size_t place = 0; sheds_after && place < session->platform.count; place++)
        order_shed(session->swap, place, 0);
    command->was_admitted = true;
    return true;
}

void residence_order_shed(struct session *session, const struct msg_shed *order) {
    order_shed(session->swap, order->place % MAX_PLATFORM_DEVICES, order->bytes);
    session->swap->owes_answer = true;
}

bool residence_is_settled(struct session *session) {
    const struct queues *queues = &session->queues;
    struct list *started = queues_started(session);
    pool_empty(session);
    bool is_settled =
        !session->swap->is_moving && list_empty(&queues->disposer->pending) && !queues->busy_count;
    LIST_EACH (struct queue, queue, started, in_started)
        if (queue != queues->builder && queue->running)
            is_settled = false;
    if (!is_settled) {
        queues_drain(session);
        return false;
    }
    /* A transfer that waits for its client may have left one chunk with the device. */
    LIST_EACH (struct queue, queue, started, in_started)
        if (queue->current && queue->current->pace == PACE_ALONE && queue->handle)
            clFinish(queue->handle);
    return true;
}

static int by_last_use(const void *one, const void *other) {
    uint64_t a = (*(struct storage *const *)one)->last_command,
             b = (*(struct storage *const *)other)->last_command;
    return (a > b) - (a < b);
}

struct buffer residence_list(struct session *session) {
    struct buffer list = {0};
    struct list *started = queues_started(session);
    /* Work that has begun, or waits for room, is about to use these. */
    LIST_EACH (struct queue, queue, started, in_started)
        for (size_t i = 0; queue->current && i < queue->current->use_count; i++)
            if (queue->current->uses[i].object->storage)
                queue->current->uses[i].object->storage->last_command = session->requests + 1;
    LIST_EACH (struct storage, storage, &session->objects.storages, node) {
        if (storage->owner && storage->memory) {
            object_hold(&storage->owner->object);
            buffer_append(&list, &storage, sizeof(struct storage *));
        }
    }
    if (list.failed)
        allocated(NULL);
    if (list.size)
        qsort(list.data, list.size / sizeof(struct storage *), sizeof(struct storage *),
              by_last_use);
    return list;
}

void residence_release_list(struct session *session, struct buffer *list) {
    struct storage **storages = (void *)list->data;
    for (size_t i = 0; i < list->size / sizeof(struct storage *); i++)
        object_drop(session, &storages[i]->owner->object);
    buffer_release(list);
}

cls_status residence_evict(struct session *session, struct storage *storage, struct error *error) {
    if (swap_save(session, storage, 0, error))
        return error->code;
    close_handles(storage);
    storage->zeroed_early = false;
    storage->in_flight = 0;
    swap_set_away(session, storage, true);
    quota_send_away(session, storage->device, storage->bytes);
    return CLS_OK;
}

/* Copies of what is on the device only save time, so they give way to others' arrays. */
static void give_up_host_copies(struct session *session) {
    struct swap *swap = session->swap;
    if (swap->spaces[TIER_HOST].used <= session->report->swap.allowed[TIER_HOST])
        return;
    LIST_EACH (struct storage, storage, &session->objects.storages, node)
        if (!storage->is_away && !storage->copy.on_disk)
            swap_drop_copy(session, storage);
    swap->moved_at = 1; /* long ago, so that they are freed at once */
}

static void shed(struct session *session) {
    struct swap *swap = session->swap;
    struct buffer list = residence_list(session);
    struct storage **storages = (void *)list.data;
    bool lacks_room = false;
    swap_begin_moving(session);
    for (size_t i = 0; i < list.size / sizeof(struct storage *); i++) {
        size_t place = storages[i]->device->place;
        struct error error;
        if (session->quota->used[place] > swap->shed_to[place] &&
            residence_evict(session, storages[i], &error))
            lacks_room = true;
    }
    session->report->swap.lacks_room = lacks_room;
    swap->must_shed = false;
    swap_end_moving(session);
    residence_release_list(session, &list);
    give_up_host_copies(session);
}

bool residence_proceed(struct session *session) {
    struct swap *swap = session->swap;
    if (session->quota->is_asking)
        quota_review_requests(session);
    session->is_held_up =
        session->quota->is_asking || swap->is_moving || swap->must_shed || swap->freeze;
    if (!swap->must_shed || !residence_is_settled(session))
        return false;
    shed(session);
    if (swap->owes_answer)
        session_tell_supervisor(session, OP_room, &(struct msg_room){.has_shed = true});
    swap->owes_answer = false;
    return true;
}

void residence_forget_uses(struct session *session) {
    LIST_EACH (struct storage, storage, &session->objects.storages, node) {
        storage->last_command = LESSER(storage->last_command, 1);
        storage->in_flight = storage->written_in_flight = 0;
    }
}
