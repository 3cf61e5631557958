/* Stable sorts: short rows in local memory, and long ones by radix, a byte in each pass. Also
 * the search in what is sorted. */
#include "steps.h"

#include <math.h>
#include <string.h>

#define DIGITS 256
#define SHORT_ROW 1024

struct sort {
    struct built *program;
    bool wants_places;
    uint64_t rows, length, tile;
    uint64_t sign, infinity; /* the keys' bits; 0 where the dtype has none */
    cls_dtype offset;        /* holds a place in a row */
};

static void sort_init(struct sort *sort, struct run *run, cls_dtype dtype, struct around shape) {
    size_t size = dtype_size(dtype);
    *sort = (struct sort){.wants_places = run->plan->id == OPERATION_argsort,
                          .rows = shape.outer * shape.inner,
                          .length = shape.length,
                          .offset = shape.length >> 32 ? CLS_UINT64 : CLS_UINT32};
    struct element infinity = element_of(dtype, INFINITY);
    memcpy(&sort->infinity, infinity.bytes, size);
    if (strchr("if", dtype_kind(dtype)))
        sort->sign = UINT64_C(1) << (8 * size - 1);
    /* The count is odd to avoid bank conflicts, and keeps a tile within 32 KiB of local memory. */
    uint64_t items = 15;
    if (size == 8)
        items = 7;
    else if (sort->wants_places)
        items = 11;
    sort->tile = GROUP * items;
    struct source source = {sort_cl};
    source_dtype(&source, "IN", bits_of(dtype));
    source_dtype(&source, "ACC", CLS_UINT32);
    source_dtype(&source, "OFFSET", sort->offset);
    source_number(&source, "ITEMS", items);
    source_number(&source, "SHORT_ROW", SHORT_ROW);
    source_number(&source, "WANTS_PLACES", sort->wants_places);
    source_group_scan(&source);
    sort->program = run_build(run, &source);
}

static void sort_by_radix(struct run *run, const struct sort *sort, struct tensor out,
                          struct tensor in) {
    size_t passes = dtype_size(in.type.dtype);
    uint64_t tiles = divide_up(sort->length, sort->tile), groups = sort->rows * tiles;
    struct tensor counts = run_scratch(run, sort->offset, groups * DIGITS);
    /* The passes alternate, and the last one writes to [0]. */
    struct tensor keys[2] = {out}, places[2] = {0}, in_places = {0};
    if (passes > 1)
        keys[1] = run_scratch(run, in.type.dtype, in.type.count);
    if (sort->wants_places) {
        keys[0] = run_scratch(run, in.type.dtype, in.type.count);
        places[0] = out;
        places[1] = run_scratch(run, CLS_INT64, passes > 1 ? in.type.count : 0);
    }
    for (size_t pass = 0; pass < passes; pass++) {
        size_t to = (passes - 1 - pass) % 2;
        LAUNCH(run, sort->program, "count_digits", groups, BUFFER(counts), BUFFER(in),
               ULONG(sort->length), UINT(tiles), UINT(8 * pass), ULONG(sort->sign),
               ULONG(sort->infinity));
        scan_into(run, counts, counts, sort->rows, tiles * DIGITS);
        LAUNCH(run, sort->program, "scatter", groups, BUFFER(keys[to]), BUFFER(places[to]),
               BUFFER(in), BUFFER(in_places), BUFFER(counts), ULONG(sort->length), UINT(tiles),
               UINT(8 * pass), ULONG(sort->sign), ULONG(sort->infinity));
        in = keys[to];
        in_places = places[to];
    }
}

void run_sort(struct run *run) {
    struct around shape = around_axis(&run->inputs[0].type, run->plan->axes[0]);
    struct tensor in = swapped(run, run->inputs[0], shape), out = rows_for(run, run->result, shape);
    struct sort sort;
    sort_init(&sort, run, in.type.dtype, shape);
    if (shape.length > SHORT_ROW) {
        sort_by_radix(run, &sort, out, in);
    } else {
        uint64_t span = power_of_two_above(shape.length);
        LAUNCH(run, sort.program, "sort_short_rows", divide_up(sort.rows, SHORT_ROW / span),
               BUFFER(out), BUFFER(in), ULONG(sort.rows), UINT(shape.length), UINT(span),
               ULONG(sort.sign), ULONG(sort.infinity));
    }
    rows_deliver(run, run->result, out, shape);
}

void run_search(struct run *run) {
    struct tensor sorted = run->inputs[0], wanted = run->inputs[1];
    struct source source = {search_cl, .may_emulate = true};
    source_dtype(&source, "SORTED", sorted.type.dtype);
    source_dtype(&source, "WANTED", wanted.type.dtype);
    source_dtype(&source, "BOTH", dtype_promote(sorted.type.dtype, wanted.type.dtype));
    LAUNCH(run, run_build(run, &source), "search", divide_up(wanted.type.count, GROUP),
           BUFFER(run->result), BUFFER(sorted), BUFFER(wanted), ULONG(sorted.type.count),
           ULONG(wanted.type.count), UINT(run->plan->settings[SETTING_SIDE].choice));
}
