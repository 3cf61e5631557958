/* Running sums, products and extremes: the tiles' totals are scanned first, so that no work-group
 * waits for another. */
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

static struct built *build_scan(struct run *run, enum operation_id operation, struct tensor out,
                                struct tensor in) {
    static const char *const combiners[OPERATION_COUNT] = {[OPERATION_cumsum] = "add",
                                                           [OPERATION_cumprod] = "multiply",
                                                           [OPERATION_cummin] = "minimum",
                                                           [OPERATION_cummax] = "maximum"};
    struct source source = {scan_cl, .may_emulate = true};
    cls_dtype accumulator = accumulator_of(out.type.dtype);
    source_dtype(&source, "IN", in.type.dtype);
    source_dtype(&source, "ACC", accumulator);
    source_dtype(&source, "OUT", out.type.dtype);
    source_number(&source, "ITEMS", items_for(accumulator));
    if (operation == OPERATION_cumsum || operation == OPERATION_cumprod)
        source_number(&source, "IDENTITY", operation == OPERATION_cumprod);
    buffer_printf(&source.definitions, "#define COMBINE OF(ACC, %s)\n", combiners[operation]);
    source_group_scan(&source);
    return run_build(run, &source);
}

static void scan_rows(struct run *run, enum operation_id operation, struct tensor out,
                      struct tensor in, uint64_t rows, uint64_t length) {
    struct built *program = build_scan(run, operation, out, in);
    size_t mark = run->scratch_used;
    cls_dtype accumulator = accumulator_of(out.type.dtype);
    uint64_t tile = GROUP * items_for(accumulator), tiles = divide_up(length, tile);
    struct tensor totals = {0};
    if (tiles > 1) {
        totals = run_scratch(run, accumulator, rows * tiles);
        LAUNCH(run, program, "total_tiles", rows * tiles, BUFFER(totals), BUFFER(in), ULONG(length),
               UINT(tiles));
        scan_rows(run, operation, totals, totals, rows, tiles);
    }
    LAUNCH(run, program, "scan_tiles", rows * tiles, BUFFER(out), BUFFER(in), BUFFER(totals),
           ULONG(length), UINT(tiles));
    run->scratch_used = mark;
}

void scan_into(struct run *run, struct tensor out, struct tensor in, uint64_t rows,
               uint64_t length) {
    scan_rows(run, OPERATION_cumsum, out, in, rows, length);
}

void run_cumsum(struct run *run) {
    struct tensor in = run->inputs[0], out = run->result;
    struct around shape = around_axis(&in.type, run->plan->axes[0]);
    uint64_t lines = shape.outer * shape.inner;
    if (shape.length <= SHORT_ROW || (shape.inner > 1 && lines >= MANY_COLUMNS)) {
        LAUNCH(run, build_scan(run, run->plan->id, out, in), "scan_lines", divide_up(lines, GROUP),
               BUFFER(out), BUFFER(in), ULONG(lines), ULONG(shape.length), ULONG(shape.inner));
        return;
    }
    struct tensor rows = rows_for(run, out, shape);
    scan_rows(run, run->plan->id, rows, swapped(run, in, shape), lines, shape.length);
    rows_deliver(run, out, rows, shape);
}
