/* Running sums: the tiles' totals are summed first, so that no work-group waits for another. */
#include "steps.h"

/* With so many columns, or rows so short, a work-item for each keeps the device busy. */
#define MANY_COLUMNS 8192
#define SHORT_ROW 64

void source_group_scan(struct source *source) {
    buffer_printf(&source->definitions, "%s", group_scan_cl);
}

/* An odd count spreads the work-items' runs over the banks of local memory. */
static uint64_t items_for(cls_dtype accumulator) {
    return 64 / GREATER(dtype_size(accumulator), 4) - 1;
}

static struct built *build_scan(struct run *run, struct tensor out, struct tensor in) {
    struct source source = {scan_cl};
    cls_dtype accumulator = accumulator_of(out.type.dtype);
    source_dtype(&source, "IN", in.type.dtype);
    source_dtype(&source, "ACC", accumulator);
    source_dtype(&source, "OUT", out.type.dtype);
    source_number(&source, "ITEMS", items_for(accumulator));
    source_group_scan(&source);
    return run_build(run, &source);
}

void scan_into(struct run *run, struct tensor out, struct tensor in, uint64_t rows,
               uint64_t length) {
    size_t mark = run->scratch_used;
    cls_dtype accumulator = accumulator_of(out.type.dtype);
    uint64_t tile = GROUP * items_for(accumulator), tiles = divide_up(length, tile);
    struct tensor totals = {0};
    if (tiles > 1) {
        totals = run_scratch(run, accumulator, rows * tiles);
        sum_chunks_into(run, totals, in, rows, length, tile);
        scan_into(run, totals, totals, rows, tiles);
    }
    LAUNCH(run, build_scan(run, out, in), "scan_tiles", rows * tiles, BUFFER(out), BUFFER(in),
           BUFFER(totals), ULONG(length), UINT(tiles));
    run->scratch_used = mark;
}

void run_cumsum(struct run *run) {
    struct tensor in = run->inputs[0], out = run->result;
    struct around shape = around_axis(&in.type, run->plan->axes[0]);
    uint64_t lines = shape.outer * shape.inner;
    if (shape.length <= SHORT_ROW || (shape.inner > 1 && lines >= MANY_COLUMNS)) {
        LAUNCH(run, build_scan(run, out, in), "scan_lines", divide_up(lines, GROUP), BUFFER(out),
               BUFFER(in), ULONG(lines), ULONG(shape.length), ULONG(shape.inner));
        return;
    }
    struct tensor rows = rows_for(run, out, shape);
    scan_into(run, rows, swapped(run, in, shape), lines, shape.length);
    rows_deliver(run, out, rows, shape);
}
