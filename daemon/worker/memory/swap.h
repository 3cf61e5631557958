/* A session's swap files, and the copies of its storage there. */
#pragma once

#include "daemon/swap/root.h"
#include "daemon/worker/core/session.h"
#include "mover.h"

/* Which commands may not start. Each level includes those before it. */
enum freeze { FREEZE_NOTHING, FREEZE_COMPUTING, FREEZE_DEVICE };

struct swap {
    struct space spaces[TIER_COUNT];
    uint64_t keep_free; /* of the disk */
    struct mover *mover;
    struct buffer outdated; /* places whose storage has changed or gone; they are freed later */
    struct buffer retired;  /* the same, but the manifest on disk still refers to them */
    uint64_t moved_at;      /* the last time that it moved anything, until it has tidied up */
    bool is_moving;
    bool is_wary; /* see struct move */

    /* The root as it is on disk. NULL if it has none yet. */
    struct kept_message *root;
    unsigned char marks[MAX_KEPT];

    /* See residence.h. */
    enum freeze freeze;
    bool always, cannot_save, must_shed, owes_answer;
    uint64_t shed_to[MAX_PLATFORM_DEVICES];
};

void swap_init(struct swap *swap);
/* Takes over `fd`. */
void swap_take_file(struct session *session, enum tier tier, int fd);
/* In host memory while that has room, unless it `needs_disk`. */
cls_status swap_find_place(struct session *session, uint64_t size, bool needs_disk,
                           struct msg_copy_place *place, struct error *error);
static inline struct space *swap_space_of(struct swap *swap, const struct msg_copy_place *place) {
    return &swap->spaces[place->on_disk ? TIER_DISK : TIER_HOST];
}

/* A move takes place between these two, one at a time. */
void swap_begin_moving(struct session *session);
void swap_end_moving(struct session *session);
/* mover_run. It lets go of the session's lock, unless it `keeps_lock`. */
cls_status swap_move(struct session *session, struct move *move, bool keeps_lock,
                     struct error *error);

enum saving {
    SAVE_TO_DISK = 1,
    SAVE_TRUSTING_CONST = 2, /* a doubtful copy counts as clean */
    SAVE_UNDER_LOCK = 4
};
/* Gives the storage a clean copy, unless it has no bytes to save. The driver is not writing it. */
cls_status swap_save(struct session *session, struct storage *storage, unsigned how,
                     struct error *error);
void swap_drop_copy(struct session *session, struct storage *storage);
/* Poisons storage whose bytes are gone. `what` is the step that lost them. */
void swap_lose(struct session *session, struct storage *storage, const char *what,
               const struct error *cause);
/* Keeps the report's count of bytes that are away. */
void swap_set_away(struct session *session, struct storage *storage, bool is_away);

/* Writes this root with the present `marks`. If that fails, nobody knows which root is on disk, so
 * the session ends. */
void swap_write_root(struct session *session, struct msg_saved_root root);

/* Frees what it has kept for the next move, once none has come for a while. False if it had nothing
 * to do; then `*next` is lowered to when it will have. It may let go of the lock. */
bool swap_tidy(struct session *session, uint64_t now, uint64_t *next);
