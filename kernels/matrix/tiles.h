/* The shapes of work that product.cl is built for, and the choice among them. */
#pragma once

#include "matrix.h"

/* The first members are product.cl's parameters. */
struct tile {
    unsigned rows, columns, down, across, depth, stages;
    unsigned resident; /* the work-groups that a compute unit should have room for */
    /* A compute unit's time, in nanoseconds, for one term of a tile and for the tile itself. */
    double term_time, tile_time;
    bool turns;
};

struct tiling {
    const struct tile *tile;
    uint64_t tiles;        /* of all matrices */
    uint64_t parts, chunk; /* the terms are split into parts of `chunk` */
};

/* The tiling that should be fastest. It depends only on the device, the dtype and the shape. */
struct tiling tiling_choose(const struct engine *engine, const struct product *product,
                            cls_dtype accumulator, bool on_hopper);
