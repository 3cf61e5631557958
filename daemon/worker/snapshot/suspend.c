/* Puts a session to sleep, or saves it for a restart. */
#include "suspend.h"

#include "commit.h"
#include "common/base/allocate.h"
#include "cut.h"
#include "daemon/worker/link/attachment.h"
#include "daemon/worker/memory/array.h"
#include "daemon/worker/memory/residence.h"
#include "daemon/worker/requests/kept.h"
#include "daemon/worker/requests/program.h"
#include "stream.h"
#include "transfers.h"

#include <unistd.h>

/* At a restart, a session's arrays matter more than the caches. This is for the manifests. */
#define KEPT_FREE_AT_RESTART (16 * MIB)

void suspension_set_about(struct session *session, field_saved_about about) {
    if (!about)
        return;
    message_destroy(session->suspension->about);
    session->suspension->about =
        allocated(message_create(OP_suspend, &(struct msg_suspend){.about = about}));
}

field_saved_about suspension_about(const struct session *session) {
    return session->suspension->about->message.as.suspend.about;
}

static void set_step(struct session *session, enum suspend_step step) {
    session->suspension->step = step;
    if (step == SUSPEND_PAUSE)
        session->swap->freeze = FREEZE_COMPUTING;
    else
        session->swap->freeze = step ? FREEZE_DEVICE : FREEZE_NOTHING;
    queues_schedule_started(session);
}

void suspend_order(struct session *session, const struct msg_suspend *order) {
    struct suspension *suspension = session->suspension;
    suspension_set_about(session, order->about);
    suspension->activity = session->report->activity;
    suspension->may_cut = order->step == SUSPEND_CUT;
    if (!suspension->may_cut)
        set_step(session, (enum suspend_step)order->step);
}

/* An object that only awaits its rebuilding is no obstacle. */
static bool waits_for_other_work(const struct command *command) {
    for (const struct use *use = command->uses; use < command->uses + command->use_count; use++)
        if (use->object->pending && !use->object->recipe && !(use->access & ACCESS_CREATE))
            return true;
    for (size_t i = 0; i < command->after_count; i++)
        if (!command->after[i]->finished)
            return true;
    return false;
}

static bool can_run(const struct command *command) {
    bool is_transfer = command->op == OP_read || command->op == OP_write;
    bool needs_client = command->awaits_client ||
                        (is_transfer && transfer_awaits_client((const struct transfer *)command));
    return !command->rebuilds && (command->failure || !needs_client) &&
           !waits_for_other_work(command);
}

static bool has_work(struct session *session) {
    LIST_EACH (struct queue, queue, &session->queues.active, in_active) {
        if (queue->submitted_count)
            return true;
        LIST_EACH (struct command, command, &queue->pending, node) {
            if (command->op && can_run(command))
                return true;
            if (!queue->unordered && !command->rebuilds)
                break;
        }
    }
    return stream_has_work(session);
}

/* What finds no place is poisoned, so that the rest of the session lives on. */
static void save_storage(struct session *session, unsigned how) {
    LIST_EACH (struct storage, storage, &session->objects.storages, node) {
        struct error error;
        if (!storage->owner || storage->owner->object.pending ||
            !swap_save(session, storage, how | SAVE_UNDER_LOCK, &error))
            continue;
        swap_lose(session, storage, "saving it", &error);
        swap_set_away(session, storage, true);
    }
}

static _Noreturn void report_and_exit(struct session *session, const struct msg_suspended *report) {
    struct error ignored;
    link_send(session->supervisor, OP_suspended, 0, report);
    link_flush_until(session->supervisor, UINT64_MAX, &ignored);
    _exit(0);
}

static _Noreturn void save(struct session *session) {
    struct error error;
    session->swap->keep_free = KEPT_FREE_AT_RESTART;
    swap_begin_moving(session);
    save_storage(session, SAVE_TO_DISK);
    stream_drain(session);
    bool has_client = session->attachment->state == ATTACHED && !session->attachment->leaving;
    struct msg_saved_root root = {.about = suspension_about(session),
                                  .is_whole = true,
                                  .has_work = has_work(session) && !has_client,
                                  .has_client = has_client};
    if (commit(session, MANIFEST_WHOLE, root, &error) &&
        (!stream_shorten_replay(session) || commit(session, MANIFEST_WHOLE, root, &error))) {
        error_prefix(&error, "the daemon was stopped, and the session is lost");
        session_end(session, &error);
    }
    kept_mark_pending_writes(session);
    report_and_exit(session, &(struct msg_suspended){0});
}

static bool is_disturbed(const struct session *session, enum suspend_step step) {
    const struct suspension *suspension = session->suspension;
    return suspension->step != step ||
           (step == SUSPEND_SLEEP_IF_IDLE && session->report->activity != suspension->activity);
}

/* It lets go of the lock meanwhile, so that an idle session's next request can call it off. */
static cls_status evict_all(struct session *session, struct error *error) {
    enum suspend_step step = session->suspension->step;
    struct buffer list = residence_list(session);
    struct storage **storages = (void *)list.data;
    cls_status status = CLS_OK;
    swap_begin_moving(session);
    for (size_t i = 0; i < list.size / sizeof(struct storage *) && !status; i++) {
        status = residence_evict(session, storages[i], error);
        if (!status && is_disturbed(session, step))
            status = CLS_E_BUSY;
    }
    swap_end_moving(session);
    residence_release_list(session, &list);
    return status;
}

static cls_status check_sleep(struct session *session, struct error *error) {
    if (session->backend->watches_memory)
        return error_set(error, CLS_E_UNSUPPORTED, "it is on the checker");
    if (programs_with_variables())
        return error_set(
            error, CLS_E_UNSUPPORTED,
            "a program of its may have global variables, whose values cannot be saved");
    bool is_busy = is_disturbed(session, session->suspension->step) || has_work(session);
    return session->suspension->step == SUSPEND_SLEEP_IF_IDLE && is_busy ? CLS_E_BUSY : CLS_OK;
}

/* Returns only if it fails. */
static cls_status fall_asleep(struct session *session, struct error *error) {
    int pocket = session->suspension->pocket;
    struct manifest manifest;
    struct msg_copy_place place;
    session->suspension->pocket = -1;
    if (pocket >= 0 && stream_fill_pocket(session, pocket, error))
        return error->code;
    save_storage(session, 0);
    struct msg_suspended report = {&place, has_work(session)};
    manifest_write(&manifest, session, MANIFEST_ASLEEP);
    if (!commit_store_manifest(&manifest, &place, error))
        report_and_exit(session, &report);
    manifest_release(&manifest);
    return error->code;
}

static void stay_awake(struct session *session, cls_status status, const struct error *error) {
    descriptor_close(session->suspension->pocket);
    session->suspension->pocket = -1;
    set_step(session, SUSPEND_NOT);
    session_tell_supervisor(session, OP_not_suspended,
                            &(struct msg_not_suspended){status == CLS_E_BUSY ? NULL : error->text});
}

static bool has_storage_on_device(struct session *session) {
    LIST_EACH (struct storage, storage, &session->objects.storages, node)
        if (storage->owner && storage->memory)
            return true;
    return false;
}

/* Each step lets the loop come round, since the lock has been dropped and more may be due. */
static bool try_to_sleep(struct session *session) {
    enum suspend_step step = session->suspension->step;
    struct error error;
    cls_status status = check_sleep(session, &error);
    if (!status && !residence_is_settled(session))
        return false;
    if (!status)
        status = has_storage_on_device(session) ? evict_all(session, &error)
                                                : fall_asleep(session, &error);
    if (status && session->suspension->step == step)
        stay_awake(session, status, &error);
    return true;
}

bool suspend_proceed(struct session *session) {
    const struct suspension *suspension = session->suspension;
    if (!suspension->step || suspension->step == SUSPEND_PAUSE || session->swap->is_moving)
        return false;
    if (suspension->may_cut && !residence_is_settled(session)) {
        struct error error;
        cut_running_work(session);
        if (suspension->step == SUSPEND_SAVE)
            save(session);
        fall_asleep(session, &error);
        session_end(session, &error);
    }
    if (suspension->step != SUSPEND_SAVE)
        return try_to_sleep(session);
    if (!session->platform.id || residence_is_settled(session))
        save(session);
    return false;
}
