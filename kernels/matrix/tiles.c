/* Chooses a product's tile and its split of the terms, by an estimate of each one's time. */
#include "tiles.h"

#include <math.h>

/* A kernel counts the terms of a part in an int. */
#define MAX_CHUNK (UINT64_C(1) << 30)
/* A split is tried for each number of work-groups on a compute unit up to this. */
#define MAX_ROUNDS 4
/* What it takes to add up the parts: nanoseconds, and bytes in each further one. */
#define ADDING_TIME 5000
#define ADDING_RATE 2000
/* A work-group with a compute unit to itself leaves some of it idle. */
#define LONE_GROUP_COST 1.2

/* The times are fitted to measurements of some thirty shapes on an H200. Each list ends in zeros.
 */
static const struct tile hopper_float32[] = {{128, 128, 16, 16, 16, 3, 2, 84, 2300, .turns = true},
                                             {128, 64, 16, 16, 16, 3, 2, 45, 1600},
                                             {64, 64, 16, 8, 32, 3, 2, 23.3, 1550},
                                             {128, 32, 32, 8, 32, 2, 3, 26.6, 700},
                                             {32, 128, 8, 32, 32, 2, 3, 26.6, 700},
                                             {256, 16, 64, 4, 16, 3, 3, 29.6, 1200},
                                             {16, 256, 4, 64, 16, 3, 3, 29.6, 1200},
                                             {32, 32, 4, 8, 64, 3, 2, 6.9, 1250},
                                             {16, 16, 4, 4, 64, 4, 4, 3.5, 450},
                                             {0}};
static const struct tile hopper_float64[] = {{128, 64, 32, 8, 16, 3, 2, 38.6, 1050},
                                             {64, 64, 16, 16, 16, 4, 2, 23.4, 870},
                                             {128, 32, 64, 4, 16, 3, 2, 24.6, 1050},
                                             {32, 128, 8, 32, 16, 3, 2, 24.3, 730},
                                             {128, 16, 64, 4, 16, 3, 3, 17.3, 690},
                                             {16, 128, 8, 32, 16, 3, 3, 17.3, 690},
                                             {32, 32, 8, 8, 32, 4, 2, 8.3, 1000},
                                             {16, 16, 8, 4, 64, 3, 3, 4.1, 360},
                                             {0}};
/* These fit the 32 KiB of local memory that every device has. They go by the accumulator's size. */
static const struct tile of_4_bytes[] = {{64, 64, 16, 16, 16, 2, 2, 35, 1000},
                                         {256, 16, 64, 4, 8, 2, 2, 40, 1000},
                                         {32, 32, 8, 8, 32, 2, 2, 11, 1000},
                                         {16, 16, 4, 4, 64, 2, 2, 5, 500},
                                         {0}};
static const struct tile of_8_bytes[] = {{64, 64, 16, 16, 8, 2, 2, 90, 1000},
                                         {128, 16, 32, 8, 8, 2, 2, 55, 1000},
                                         {32, 32, 16, 8, 16, 2, 2, 30, 1000},
                                         {16, 16, 8, 8, 32, 2, 2, 12, 500},
                                         {0}};
static const struct tile of_16_bytes[] = {
    {64, 64, 16, 16, 4, 2, 1, 200, 1000}, {16, 16, 8, 8, 16, 2, 2, 25, 500}, {0}};

static const struct tile *tiles_for(cls_dtype accumulator, bool on_hopper) {
    if (on_hopper && accumulator == CLS_FLOAT32)
        return hopper_float32;
    if (on_hopper && accumulator == CLS_FLOAT64)
        return hopper_float64;
    if (dtype_size(accumulator) == 4)
        return of_4_bytes;
    return dtype_size(accumulator) == 8 ? of_8_bytes : of_16_bytes;
}

static struct tiling split(const struct tile *tile, uint64_t tiles, uint64_t k, uint64_t parts) {
    parts = GREATER(LESSER(parts, k / tile->depth / 2), 1);
    uint64_t chunk = LESSER(divide_up(divide_up(k, parts), tile->depth) * tile->depth, MAX_CHUNK);
    return (struct tiling){tile, tiles, divide_up(k, chunk), chunk};
}

static double estimate(struct tiling tiling, uint64_t units, uint64_t result_bytes) {
    double rounds = (double)divide_up(tiling.tiles * tiling.parts, units);
    double time = fmax(rounds, LONE_GROUP_COST) * (double)tiling.chunk * tiling.tile->term_time +
                  rounds * tiling.tile->tile_time;
    if (tiling.parts > 1)
        time += ADDING_TIME + (double)tiling.parts * (double)result_bytes / ADDING_RATE;
    return time;
}

struct tiling tiling_choose(const struct engine *engine, const struct product *product,
                            cls_dtype accumulator, bool on_hopper) {
    const struct matrix *out = &product->out;
    uint64_t units = GREATER(engine->about->compute_units, 1);
    uint64_t bytes = out->batch * out->rows * out->columns * dtype_size(accumulator);
    struct tiling best = {0};
    double least = INFINITY;
    for (const struct tile *tile = tiles_for(accumulator, on_hopper); tile->rows; tile++) {
        uint64_t tiles =
            out->batch * divide_up(out->rows, tile->rows) * divide_up(out->columns, tile->columns);
        for (uint64_t rounds = 0; rounds <= MAX_ROUNDS; rounds++) {
            struct tiling tiling = split(tile, tiles, product->a.columns, rounds * units / tiles);
            double time = estimate(tiling, units, bytes);
            if (time < least) {
                least = time;
                best = tiling;
            }
        }
    }
    return best;
}
