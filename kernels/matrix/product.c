/* Launches a product: in tiles, or directly where it is too small for any. One with few results and
 * many terms is split into parts, which a second kernel adds up. */
#include "tiles.h"

/* With no more results to a matrix, most of the smallest tile would be empty. */
#define FEW_RESULTS 4
/* The same, for a product that has few terms as well. */
#define SMALL_RESULTS 64
#define SMALL_TERMS 16
/* Enough to keep a device busy. */
#define BUSY_ITEMS 65536
#define LEAST_TERMS_PER_ITEM 16

/* Integers wrap alike in any wider type. For bool, a float's sum never wraps to zero. */
static cls_dtype accumulator_for(cls_dtype dtype) {
    if (dtype == CLS_BOOL || dtype_is_inexact(dtype))
        return dtype == CLS_BOOL ? CLS_FLOAT32 : accumulator_of(dtype);
    return dtype_size(dtype) == 8 ? CLS_UINT64 : CLS_UINT32;
}

static uint64_t count_results(const struct product *p) {
    return p->out.batch * p->out.rows * p->out.columns;
}

static struct source source_for(const char *file, const struct product *p, cls_dtype out) {
    struct source source = {file};
    source_dtype(&source, "IN", p->a.dtype);
    source_dtype(&source, "OUT", out);
    source_accumulator(&source, accumulator_for(p->a.dtype));
    return source;
}

static struct tensor scratch_for_parts(struct run *run, const struct product *p, uint64_t parts) {
    return run_scratch(run, accumulator_for(p->a.dtype), parts > 1 ? parts * count_results(p) : 0);
}

static void add_parts(struct run *run, const struct product *p, struct tensor partial,
                      uint64_t parts) {
    if (parts == 1)
        return;
    uint64_t count = count_results(p), lanes = 1;
    while (lanes < GROUP && lanes * lanes < 4 * parts && 4 * lanes < parts &&
           count * lanes < BUSY_ITEMS)
        lanes *= 2;
    struct source source = source_for(parts_cl, p, p->out.dtype);
    LAUNCH(run, run_build(run, &source), "add_parts", divide_up(count * lanes, GROUP),
           STACK(p->out), BUFFER(partial), ULONG(count), ULONG(p->out.rows), ULONG(p->out.columns),
           UINT(parts), UINT(lanes), UINT(p->subtracts));
}

static void multiply_directly(struct run *run, const struct product *p) {
    uint64_t count = count_results(p), k = p->a.columns;
    uint64_t parts = GREATER(LESSER(BUSY_ITEMS / count, k / LEAST_TERMS_PER_ITEM), 1);
    struct tensor partial = scratch_for_parts(run, p, parts);
    struct source source = source_for(parts_cl, p, p->out.dtype);
    LAUNCH(run, run_build(run, &source), "multiply_directly", divide_up(count * parts, GROUP),
           STACK(p->out), BUFFER(partial), STACK(p->a), STACK(p->b), ULONG(count),
           ULONG(p->out.rows), ULONG(p->out.columns), ULONG(k), UINT(parts), UINT(p->a.conjugated),
           UINT(p->b.conjugated), UINT(p->subtracts));
    add_parts(run, p, partial, parts);
}

/* Each row of `lines` is a line of product.cl. */
static void source_operand(struct source *source, char name, struct matrix lines,
                           const struct tile *tile, bool on_hopper) {
    bool deep = matrix_is_row_major(lines);
    size_t vector = 16 / dtype_size(lines.dtype);
    bool in_vectors = on_hopper && !(deep && tile->turns) && matrix_is_aligned(lines) &&
                      (deep ? lines.columns : lines.rows) % vector == 0;
    buffer_printf(&source->definitions,
                  "#define %c_DEEP %d\n#define %c_VECTOR %zu\n#define CONJUGATE_%c %d\n", name,
                  deep, name, in_vectors ? vector : 1, name, lines.conjugated);
}

static struct built *build_tiles(struct run *run, const struct product *p, struct tiling tiling,
                                 bool on_hopper) {
    const struct tile *tile = tiling.tile;
    cls_dtype dtype = p->a.dtype;
    bool is_split = tiling.parts > 1;
    struct source source = source_for(product_cl, p, is_split ? accumulator_for(dtype) : dtype);
    source.resident_on_hopper = on_hopper ? tile->resident : 0;
    buffer_printf(&source.definitions,
                  "#define ROWS %u\n#define COLUMNS %u\n#define DOWN %u\n#define ACROSS %u\n"
                  "#define DEPTH %u\n#define STAGES %u\n#define TURNS %d\n#define SUBTRACTS %d\n"
                  "#define ON_HOPPER %d\n#define ON_TENSOR_CORES %d\n",
                  tile->rows, tile->columns, tile->down, tile->across, tile->depth, tile->stages,
                  tile->turns, p->subtracts && !is_split, on_hopper,
                  on_hopper && dtype == CLS_FLOAT64);
    source_operand(&source, 'A', p->a, tile, on_hopper);
    source_operand(&source, 'B', matrix_transposed(p->b), tile, on_hopper);
    return run_build(run, &source);
}

/* False: the driver refuses Hopper's instructions, and nothing was done. */
static bool multiply_in_tiles(struct run *run, const struct product *p, bool on_hopper) {
    struct tiling tiling = tiling_choose(run->engine, p, accumulator_for(p->a.dtype), on_hopper);
    struct built *program = build_tiles(run, p, tiling, on_hopper);
    if (!program)
        return run->stopped;
    struct tensor partial = scratch_for_parts(run, p, tiling.parts);
    struct matrix out = p->out, b = matrix_transposed(p->b);
    if (tiling.parts > 1)
        out = matrix_dense(partial, out.batch, out.rows, out.columns);
    out.column_stride = (int64_t)count_results(p);
    LAUNCH(run, program, "multiply", tiling.tiles * tiling.parts, BUFFER(out), BUFFER(p->a),
           BUFFER(b), LAYOUT(out), LAYOUT(p->a), LAYOUT(b), ULONG(out.rows), ULONG(out.columns),
           ULONG(b.columns), UINT(tiling.chunk), UINT(tiling.parts));
    add_parts(run, p, partial, tiling.parts);
    return true;
}

void product_enqueue(struct run *run, struct product p) {
    if (run->stopped || !count_results(&p) || (p.subtracts && !p.a.columns))
        return;
    if (p.out.column_stride != 1)
        p = (struct product){matrix_transposed(p.out), matrix_transposed(p.b),
                             matrix_transposed(p.a), p.subtracts};
    size_t mark = run->scratch_used;
    uint64_t results = p.out.rows * p.out.columns, k = p.a.columns;
    /* Hopper's copies into local memory cannot convert. */
    bool suits_hopper = run->engine->takes_hopper && accumulator_for(p.a.dtype) == p.a.dtype &&
                        dtype_is_inexact(p.a.dtype);
    if (!k || results <= FEW_RESULTS || (results <= SMALL_RESULTS && k <= SMALL_TERMS))
        multiply_directly(run, &p);
    else if (!suits_hopper || !multiply_in_tiles(run, &p, true))
        multiply_in_tiles(run, &p, false);
    run->scratch_used = mark;
}
