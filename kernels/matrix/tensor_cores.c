/* Launches float16 products on NVIDIA's tensor cores: through wgmma on Hopper, else mma.sync. */
#include "matrix.h"

/* mma.sync with 16 columns and cp.async came with Ampere. */
#define FIRST_GENERATION 8
#define TILE_ROWS 128
#define WGMMA_COLUMNS 256
#define MMA_COLUMNS 128
/* Both kernels count in an int, to somewhat past the end. */
#define MAX_LENGTH (INT32_MAX - 1024)
/* Both copy 16 bytes at a time. */
#define CELL 8
/* With a shorter side, nearly all of a tile would be empty. */
#define LEAST_SIDE 8
/* With fewer results and more terms, splitting the terms gains more than the tensor cores do. */
#define FEW_RESULTS (256 * 256)
#define MANY_TERMS 2048

/* A row-major copy whose rows are padded with zeros to whole cells. */
static struct matrix padded(struct run *run, struct matrix in) {
    bool is_repeated = !in.batch_stride;
    struct matrix out =
        matrix_scratch(run, CLS_FLOAT16, is_repeated ? 1 : in.batch, in.rows, in.columns);
    uint64_t padding = (uint64_t)out.row_stride - in.columns;
    matrix_copy(run, out, in, PART_ALL);
    matrix_set_zero(run, matrix_block(out, 0, in.columns, in.rows, padding));
    out.batch = in.batch;
    out.batch_stride = is_repeated ? 0 : out.batch_stride;
    return out;
}

static uint64_t count_tiles(struct matrix out, uint64_t columns) {
    return out.batch * divide_up(out.rows, TILE_ROWS) * divide_up(out.columns, columns);
}

/* Each row of the operand is a line of warpgroups.cl. */
static struct matrix aligned_lines(struct run *run, struct matrix lines) {
    if (matrix_is_aligned(lines))
        return lines;
    if (matrix_is_row_major(lines))
        return padded(run, lines);
    return matrix_transposed(padded(run, matrix_transposed(lines)));
}

/* False: the driver refuses wgmma, and nothing was done. */
static bool multiply_by_warpgroups(struct run *run, struct product p) {
    struct matrix b = matrix_transposed(p.b);
    struct source source = {warpgroups_cl, .resident_on_hopper = 1};
    source_number(&source, "A_DEEP", matrix_is_row_major(p.a));
    source_number(&source, "B_DEEP", matrix_is_row_major(b));
    struct built *program = run_build(run, &source);
    if (!program)
        return run->stopped;
    struct matrix a = aligned_lines(run, p.a);
    b = aligned_lines(run, b);
    LAUNCH(run, program, "multiply", count_tiles(p.out, WGMMA_COLUMNS), BUFFER(p.out), BUFFER(a),
           BUFFER(b), LAYOUT(a), LAYOUT(b), UINT(a.rows), UINT(b.rows), UINT(a.columns));
    return true;
}

static struct matrix in_whole_cells(struct run *run, struct matrix in) {
    bool fits = matrix_is_row_major(in) && matrix_is_aligned(in) && in.columns % CELL == 0 &&
                in.row_stride >= 0 && in.row_stride < MAX_LENGTH;
    return fits ? in : padded(run, in);
}

static void multiply_by_warps(struct run *run, struct product p) {
    struct matrix a = in_whole_cells(run, p.a), b = in_whole_cells(run, p.b);
    struct source source = {tensor_cores_cl};
    LAUNCH(run, run_build(run, &source), "multiply", count_tiles(p.out, MMA_COLUMNS), BUFFER(p.out),
           STACK(a), STACK(b), UINT(a.rows), UINT(b.columns), UINT(a.columns));
}

bool product_enqueue_on_tensor_cores(struct run *run, struct product p) {
    uint64_t m = p.out.rows, n = p.out.columns, k = p.a.columns;
    bool wants_split = p.out.batch * m * n < FEW_RESULTS && k > MANY_TERMS;
    if (run->engine->nvidia_generation < FIRST_GENERATION || wants_split ||
        LESSER(LESSER(m, n), k) < LEAST_SIDE || GREATER(GREATER(m, n), k) > MAX_LENGTH)
        return false;
    bool suits_hopper = run->engine->takes_hopper && n > MMA_COLUMNS / 2;
    if (!suits_hopper || !multiply_by_warpgroups(run, p))
        multiply_by_warps(run, p);
    return true;
}
