/* Commits a session to disk, and the `leave` request, which does that for what it keeps. */
#include "commit.h"

#include "daemon/spool/files.h"
#include "daemon/worker/link/attachment.h"
#include "daemon/worker/link/connection.h"
#include "daemon/worker/memory/array.h"
#include "daemon/worker/memory/swap.h"
#include "daemon/worker/requests/kept.h"
#include "suspend.h"

#include <unistd.h>

/* A manifest is small beside what it saves, so no limit keeps it off the disk. */
cls_status commit_store_manifest(const struct manifest *manifest, struct msg_copy_place *place,
                                 struct error *error) {
    struct session *session = manifest->session;
    struct space *disk = &session->swap->spaces[TIER_DISK];
    bool needs_disk = manifest->kind != MANIFEST_ASLEEP;
    if (swap_find_place(session, manifest->frames.size, needs_disk, place, error))
        *place = space_take(disk, manifest->frames.size);
    struct space *space = swap_space_of(session->swap, place);
    if (space_write(space, place, manifest->frames.data) &&
        (!needs_disk || (spool_reserve(disk->fd, 0, ROOT_BYTES) && !fdatasync(disk->fd))))
        return CLS_OK;
    spool_fail(error, "save the session");
    space_give_back(space, place);
    return error->code;
}

static size_t renew_marks(struct session *session) {
    size_t count = 0;
    memset(session->swap->marks, MARK_SAVED, sizeof session->swap->marks);
    LIST_EACH (struct kept, kept, &session->attachment->kept, node) {
        kept->mark = ++count;
        if (kept->object->storage)
            kept->object->storage->is_unmarked = true;
    }
    return count;
}

static uint64_t adopt_copies(struct session *session) {
    uint64_t bytes = 0;
    LIST_EACH (struct storage, storage, &session->objects.storages, node) {
        bool is_listed = storage->owner && storage->owner->object.saved_as;
        storage->is_committed = is_listed && storage->copy_state;
        storage->is_unmarked = false;
        bytes += storage->is_committed ? storage->bytes : 0;
    }
    return bytes;
}

static void free_retired(struct swap *swap) {
    const struct msg_copy_place *places = (const void *)swap->retired.data;
    for (size_t i = 0; i < swap->retired.size / sizeof *places; i++)
        space_give_back(&swap->spaces[TIER_DISK], &places[i]);
    buffer_release(&swap->retired);
}

cls_status commit(struct session *session, enum manifest_kind kind, struct msg_saved_root root,
                  struct error *error) {
    struct swap *swap = session->swap;
    struct manifest manifest;
    struct msg_copy_place place;
    manifest_write(&manifest, session, kind);
    cls_status status = commit_store_manifest(&manifest, &place, error);
    if (!status) {
        if (swap->root)
            buffer_append(&swap->retired, swap->root->message.as.saved_root.manifest, sizeof place);
        root.manifest = &place;
        root.bytes = adopt_copies(session);
        root.marks.size = renew_marks(session);
        swap_write_root(session, root);
        free_retired(swap);
    }
    manifest_release(&manifest);
    return status;
}

static cls_status save_kept(struct session *session, struct error *error) {
    struct msg_saved_about about = *suspension_about(session);
    about.attachment = 0;
    LIST_EACH (struct kept, kept, &session->attachment->kept, node)
        if (kept->object->storage && !kept->object->failure &&
            swap_save(session, kept->object->storage,
                      SAVE_TO_DISK | SAVE_TRUSTING_CONST | SAVE_UNDER_LOCK, error))
            return error_prefix(error, "\"%.255s\"", kept->request->message.as.keep.name);
    return commit(session, MANIFEST_KEPT, (struct msg_saved_root){.about = &about}, error);
}

/* The worker's own commands, such as rebuilding a program, change nothing that is saved. */
static bool has_work(struct session *session) {
    LIST_EACH (struct queue, queue, &session->queues.active, in_active) {
        if (queue->submitted_count)
            return true;
        LIST_EACH (struct command, command, &queue->pending, node)
            if (command->op && !command->rebuilds)
                return true;
    }
    return session->swap->is_moving;
}

static bool is_due(struct session *session) {
    bool has_anything = session->swap->root || !list_empty(&session->attachment->kept);
    return has_anything && !session->backend->watches_memory && !session->report->swap.is_saved &&
           !session->suspension->has_tried_to_save && !has_work(session);
}

static void checkpoint(struct session *session) {
    struct error error = {0};
    swap_begin_moving(session);
    cls_status status = save_kept(session, &error);
    swap_end_moving(session);
    session->report->swap.is_saved = !status;
    session->suspension->has_tried_to_save = status;
    if (status) {
        error_prefix(&error, "what the session keeps is not saved, and would not outlast a crash");
        connection_tell_waiting(session, error.text);
    } else if (session->swap->cannot_save) {
        connection_tell_waiting(session,
                                "this daemon cannot save sessions, as its log explains, so "
                                "what this one keeps will be lost when it stops");
    }
    session_tell_supervisor(session, OP_checkpoint,
                            &(struct msg_checkpoint){status ? error.text : NULL});
}

bool checkpoint_proceed(struct session *session) {
    const struct attachment *attachment = session->attachment;
    struct suspension *suspension = session->suspension;
    if (attachment->state == ATTACHED || attachment->state == VACANT)
        return false;
    if (suspension->marked_up_to != session->requests)
        kept_mark_pending_writes(session);
    suspension->marked_up_to = session->requests;
    if (attachment->has_input || !is_due(session))
        return false;
    checkpoint(session);
    return true;
}

void handle_leave(struct session *session, const struct message *message) {
    attachment_leave(session);
    if (session->attachment->named && is_due(session))
        checkpoint(session);
    else
        kept_mark_pending_writes(session);
    session_confirm(session, message);
}
