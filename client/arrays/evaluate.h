/* Computes deferred values: which of them a kernel stores, and when. */
#pragma once

#include "work.h"

/* Makes work->program compute the roots, which the caller holds and needs no more afterwards. They
 * have one shape, and `steps` gets their numbers. Whatever is in the way is stored first, perhaps a
 * root too. The first output is left for the caller to fill in. */
cls_status evaluate_prepare(struct work *work, struct value *const *roots, size_t count,
                            size_t *steps);
/* Whether the edge's reader will still need it after that program has run. */
bool evaluate_leaves(const struct work *work, const struct edge *edge);
/* Sends that program. `request` has its ending. */
cls_status evaluate_send(struct work *work, struct msg_fused *request);

/* Stores a held value, unless it is stored. */
cls_status evaluate(struct work *work, struct value *value);
/* For a new result, which is held: stores it if the work may not defer it. */
static inline cls_status evaluate_unless_deferred(struct work *work, struct value *value) {
    return work->defers ? CLS_OK : evaluate(work, value);
}
/* For a value that has just been given a variable. If its chain has grown long, the next call cuts
 * it there: by then, the program has let go of the temporaries that made it. */
void evaluate_note_new(struct work *work, struct value *value);
/* At the start of a call: makes that cut, and keeps the number of deferred values in bounds. */
cls_status evaluate_due(struct work *work);
/* Stores all that has a variable. */
cls_status evaluate_deferred(struct work *work);
/* Before so many bytes are allocated: stores what takes more memory while it is deferred. */
cls_status evaluate_to_save_memory(struct work *work, uint64_t bytes);
