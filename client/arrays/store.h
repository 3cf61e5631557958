/* The ends of deferred work: assignments, reductions and scatters. What they write to is a source
 * whose value has a variable, which may have another value afterwards. */
#pragma once

#include "work.h"

/* Readies the elements for a write by any means: they are stored, and nothing deferred reads them.
 */
cls_status store_protect(struct work *work, struct source target);
/* Broadcasts and converts. Where the two overlap, `from` is read first. Records, and numbers that
 * are not aligned, go only to their own dtype. */
cls_status store_assign(struct work *work, struct source target, struct source from);
/* Takes the hold on `values`, which nothing else uses. `*result` gets a held value of this type, or
 * NULL. */
cls_status store_reduce(struct work *work, struct value *values, enum operation_id reduction,
                        unsigned axes, const struct array_type *type, struct value **result);
/* Each value goes `offsets` elements away from the target's. All three have one shape, and `reach`
 * is all that may be written. */
cls_status store_scatter(struct work *work, struct source target, struct source reach,
                         struct value *values, struct value *offsets, const char *combine);

/* `*copy` gets a held and stored value with the source's type; with `copies`, and its elements. */
cls_status store_stand_in(struct work *work, struct source from, bool copies, struct value **copy);
/* Makes the source one that kernels can compute with: it may become all of `*copy`, which is held
 * unless it is NULL. */
cls_status store_align(struct work *work, struct source *source, struct value **copy);
/* The same bytes as unsigned integers, in words of `unit` bytes. */
cls_status layout_as_words(struct layout *layout, size_t unit);
/* The largest word that divides its elements, offset and strides. */
size_t layout_word_size(const struct layout *layout);

/* For a value that is losing its variable: computes its readers, if they are far smaller than it.
 */
void store_let_go(cls_session *session, struct value *value);
