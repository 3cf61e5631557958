/* How a kernel walks fused work: along which axes, and how much each work-item takes at a time. */
#pragma once

#include "recipe.h"

struct walk {
    struct recipe recipe;
    uint64_t units, count; /* elements along the kept axes, and along the others */
    uint64_t lengths[CLS_MAX_DIMS + 1];
    int64_t patterns[MAX_FUSED_OPERANDS][CLS_MAX_DIMS + 1];
};

/* Fills in all of it but the recipe's accumulator. */
void walk_init(struct walk *walk, const struct engine *engine, const struct fused *fused);
/* Runs work that only copies, and swaps the axis along which elements are neighbours, a tile at a
 * time. False: it is other work. */
bool walk_transposes_tiles(struct run *run, const struct walk *walk, const struct fused *fused);
/* Has the driver fill or copy one run of elements, which builds nothing. False: it is other work.
 */
bool walk_uses_driver(struct run *run, const struct walk *walk, const struct fused *fused);
