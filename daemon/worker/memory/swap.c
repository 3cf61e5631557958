/* Keeps copies of storage in the swap files. */
#include "swap.h"

#include "array.h"
#include "common/base/allocate.h"
#include "common/base/text.h"
#include "common/os/clock.h"
#include "daemon/spool/files.h"

#include <sys/resource.h>

/* Users who take turns come back to the same pages and pinned blocks within this time. */
#define LINGERING (10 * SECOND)

void swap_init(struct swap *swap) {
    for (size_t tier = 0; tier < TIER_COUNT; tier++)
        space_init(&swap->spaces[tier], -1, tier == TIER_DISK);
}

void swap_take_file(struct session *session, enum tier tier, int fd) {
    struct rlimit limit;
    if (!getrlimit(RLIMIT_FSIZE, &limit)) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_FSIZE, &limit);
    }
    session->swap->spaces[tier].fd = fd;
    session->is_guarded = true;
}

static bool take_last(struct buffer *places, struct msg_copy_place *place) {
    if (!places->size)
        return false;
    places->size -= sizeof *place;
    memcpy(place, places->data + places->size, sizeof *place);
    return true;
}

/* Pages that the file already has are much quicker to write than new ones. */
static bool reuse_outdated(struct swap *swap, uint64_t size, bool needs_disk,
                           struct msg_copy_place *place) {
    struct msg_copy_place *places = (void *)swap->outdated.data, last;
    for (size_t i = swap->outdated.size / sizeof *places; i--;) {
        if (places[i].size == size && places[i].on_disk == needs_disk) {
            *place = places[i];
            take_last(&swap->outdated, &last);
            places[i] = last;
            return true;
        }
    }
    return false;
}

static bool allows(const struct session *session, enum tier tier, uint64_t size) {
    const struct space *space = &session->swap->spaces[tier];
    return space->fd >= 0 && space->used + size <= session->report->swap.allowed[tier];
}

cls_status swap_find_place(struct session *session, uint64_t size, bool needs_disk,
                           struct msg_copy_place *place, struct error *error) {
    struct swap *swap = session->swap;
    struct space *disk = &swap->spaces[TIER_DISK];
    if (reuse_outdated(swap, size, needs_disk, place))
        return CLS_OK;
    for (struct msg_copy_place old; take_last(&swap->outdated, &old);)
        space_give_back(swap_space_of(swap, &old), &old);
    if (!needs_disk && allows(session, TIER_HOST, size)) {
        *place = space_take(&swap->spaces[TIER_HOST], size);
        return CLS_OK;
    }
    if (disk->fd < 0)
        return error_set(error, CLS_E_SYSTEM, "the daemon could not make a swap file; see its log");
    if (!allows(session, TIER_DISK, size))
        return error_set(error, CLS_E_LIMIT, "%s more would pass swap_disk_bytes_per_user",
                         text_size(size).text);
    if (!spool_has_room(disk->fd, size, swap->keep_free))
        return error_set(error, CLS_E_LIMIT, "the disk is too full for %s more",
                         text_size(size).text);
    *place = space_take(disk, size);
    return CLS_OK;
}

void swap_begin_moving(struct session *session) {
    session->swap->is_moving = session->is_held_up = true;
    session->report->swap.is_moving = true;
}

void swap_end_moving(struct session *session) {
    session->swap->is_moving = false;
    session->report->swap.is_moving = false;
    session->swap->moved_at = clock_now();
    queues_schedule_started(session);
}

cls_status swap_move(struct session *session, struct move *move, bool keeps_lock,
                     struct error *error) {
    uint64_t start = clock_now();
    move->is_wary = session->swap->is_wary;
    if (!keeps_lock)
        loop_leave(session);
    cls_status status = mover_run(&session->swap->mover, move, &session->report->swap, error);
    if (!keeps_lock)
        loop_return(session);
    session->report->swap.time += clock_now() - start;
    return status;
}

static void count_away(struct session *session, const struct storage *storage, bool adds) {
    _Atomic uint64_t *away = &session->report->swap.away[storage->copy.on_disk];
    if (storage->is_away && storage->copy_state)
        *away += adds ? storage->bytes : -storage->bytes;
}

void swap_set_away(struct session *session, struct storage *storage, bool is_away) {
    count_away(session, storage, false);
    storage->is_away = is_away;
    count_away(session, storage, true);
}

void swap_drop_copy(struct session *session, struct storage *storage) {
    struct swap *swap = session->swap;
    if (!storage->copy_state)
        return;
    count_away(session, storage, false);
    buffer_append(storage->is_committed ? &swap->retired : &swap->outdated, &storage->copy,
                  sizeof storage->copy);
    storage->copy_state = COPY_NONE;
    storage->is_committed = false;
    if (!swap->moved_at)
        swap->moved_at = clock_now();
}

/* A write of the whole array would otherwise end the poison, though its first part is gone too. */
static void fail_unfinished_writes(struct session *session, const struct storage *storage,
                                   const struct error *cause) {
    LIST_EACH (struct queue, queue, &session->queues.active, in_active) {
        struct command *command = queue->current;
        if (command && command->op == OP_write && command->pace == PACE_ALONE &&
            command->uses[0].object->storage == storage)
            command_fail(command, cause);
    }
}

void swap_lose(struct session *session, struct storage *storage, const char *what,
               const struct error *cause) {
    struct failure *failure = failure_create(cause, what, NULL);
    failure_assign(&storage->poison, failure);
    failure_assign(&failure, NULL);
    swap_drop_copy(session, storage);
    fail_unfinished_writes(session, storage, cause);
}

static struct move_end copy_of(struct swap *swap, const struct storage *storage) {
    return (struct move_end){swap_space_of(swap, &storage->copy), storage->copy};
}

static cls_status settle_doubt(struct session *session, struct storage *storage, bool keeps_lock,
                               struct error *error) {
    struct move move = {storage, .to = copy_of(session->swap, storage), .only_compares = true};
    if (swap_move(session, &move, keeps_lock, error))
        return error->code;
    if (!move.differs) {
        storage->copy_state = COPY_CLEAN;
        return CLS_OK;
    }
    swap_drop_copy(session, storage);
    if (storage->is_unmarked)
        session->hooks.mark_written(session, storage);
    return CLS_OK;
}

cls_status swap_save(struct session *session, struct storage *storage, unsigned how,
                     struct error *error) {
    struct swap *swap = session->swap;
    bool keeps_lock = how & SAVE_UNDER_LOCK, needs_disk = how & SAVE_TO_DISK;
    if (!storage->bytes || (storage->is_away && !storage->copy_state))
        return CLS_OK;
    bool is_misplaced = needs_disk && !storage->copy.on_disk;
    if (is_misplaced && !storage->is_away)
        swap_drop_copy(session, storage);
    if (storage->copy_state == COPY_DOUBTFUL && !(how & SAVE_TRUSTING_CONST) &&
        settle_doubt(session, storage, keeps_lock, error))
        return error->code;
    if (storage->copy_state && !is_misplaced)
        return CLS_OK;
    struct move move = {storage};
    if (storage->is_away)
        move.from = copy_of(swap, storage);
    if (swap_find_place(session, storage->bytes, needs_disk, &move.to.place, error))
        return error->code;
    move.to.space = swap_space_of(swap, &move.to.place);
    cls_status status = swap_move(session, &move, keeps_lock, error);
    if (status && status != CLS_E_TIMEOUT)
        space_give_back(swap_space_of(swap, &move.to.place), &move.to.place);
    if (status)
        return status;
    swap_drop_copy(session, storage);
    storage->copy = move.to.place;
    storage->copy_state = COPY_CLEAN;
    count_away(session, storage, true);
    return CLS_OK;
}

void swap_write_root(struct session *session, struct msg_saved_root root) {
    struct swap *swap = session->swap;
    struct error error;
    root.format = SAVED_FORMAT;
    root.generation = swap->root ? swap->root->message.as.saved_root.generation + 1 : 1;
    root.marks.data = swap->marks;
    if (!root_write(swap->spaces[TIER_DISK].fd, &root)) {
        spool_fail(&error, "write a saved session");
        session_end(session, &error);
    }
    struct kept_message *written = allocated(message_create(OP_saved_root, &root));
    message_destroy(swap->root);
    swap->root = written;
}

bool swap_tidy(struct session *session, uint64_t now, uint64_t *next) {
    struct swap *swap = session->swap;
    if (!swap->moved_at || swap->is_moving)
        return false;
    if (now < swap->moved_at + LINGERING) {
        *next = LESSER(*next, swap->moved_at + LINGERING);
        return false;
    }
    struct mover *mover = swap->mover;
    struct buffer outdated = swap->outdated;
    const struct msg_copy_place *places = (const void *)outdated.data;
    swap->mover = NULL;
    swap->outdated = (struct buffer){0};
    swap->moved_at = 0;
    loop_leave(session);
    for (size_t i = 0; i < outdated.size / sizeof *places; i++)
        space_discard(swap_space_of(swap, &places[i]), &places[i]);
    mover_destroy(mover);
    loop_return(session);
    for (struct msg_copy_place place; take_last(&outdated, &place);)
        space_give_back(swap_space_of(swap, &place), &place);
    buffer_release(&outdated);
    return true;
}
