/* Moves a storage's bytes between its device and the swap files, in blocks and on several threads.
 * One thread's copies reach only a fraction of the bus's speed. */
#pragma once

#include "daemon/common/report.h"
#include "daemon/swap/space.h"
#include "daemon/worker/core/storage.h"

struct mover;

/* A place in a swap file or, with no `space`, the storage on its device. */
struct move_end {
    const struct space *space;
    struct msg_copy_place place;
};

struct move {
    const struct storage *storage;
    struct move_end from, to;
    bool only_compares;
    /* A kernel may be running that never ends, and the driver may wait for it. The move then fails
     * with CLS_E_TIMEOUT, but may still write to its place. */
    bool is_wary;
    bool differs; /* the result of a comparison */
};

/* Blocks, and needs no lock, but takes one move at a time. `*mover` starts as NULL, and keeps what
 * makes the next move quicker. It sets the checksum of `to`, and checks that of `from`. */
cls_status mover_run(struct mover **mover, struct move *move, struct swap_report *report,
                     struct error *error);
/* Accepts NULL. Blocks. */
void mover_destroy(struct mover *mover);
