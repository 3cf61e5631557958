/* solve, inv, det and slogdet through LU with partial pivoting, and cholesky. */
#include "factor.h"

/* A work-item takes a whole matrix of up to so many rows; or up to the second, if there are many.
 */
#define TINY 4
#define SMALL 16
#define MANY_MATRICES 1024
/* So many columns of b are solved for after the elimination, where the products have more terms. */
#define MANY_COLUMNS 1536
/* What a work-item of panel.cl may keep in registers, and the most columns that it keeps there. */
#define REGISTER_BYTES 512
#define MAX_STRIP 8

static bool is_small(uint64_t batch, uint64_t n, uint64_t columns) {
    return columns <= BLOCK && n <= (batch < MANY_MATRICES ? TINY : SMALL);
}

/* Neighbouring work-items get neighbouring elements: of one column, or else of small matrices. */
static struct matrix work_space(struct run *run, uint64_t batch, uint64_t n, uint64_t columns) {
    cls_dtype dtype = factor_dtype(run);
    if (!is_small(batch, n, columns))
        return matrix_transposed(matrix_scratch(run, dtype, batch, columns, n));
    return (struct matrix){run_scratch(run, dtype, batch * n * columns).memory,
                           dtype,
                           batch,
                           n,
                           columns,
                           .batch_stride = 1,
                           .row_stride = (int64_t)(batch * columns),
                           .column_stride = (int64_t)batch};
}

/* Fourfold steps in height keep the programs few. */
static struct built *build_panel(struct run *run, uint64_t height) {
    uint64_t each = 1, size = dtype_size(factor_dtype(run));
    while (each * GROUP < height)
        each *= 4;
    struct source source = {panel_cl};
    source_accumulator(&source, factor_dtype(run));
    source_number(&source, "BLOCK", BLOCK);
    source_number(&source, "EACH", each);
    source_number(&source, "STRIP", GREATER(LESSER(REGISTER_BYTES / size / each, MAX_STRIP), 2));
    return run_build(run, &source);
}

/* Exchanges rows in all columns, and eliminates in those before `end`. */
static void eliminate_block(struct run *run, struct matrix work, struct tensor pivots,
                            uint64_t first, uint64_t end) {
    uint64_t n = work.rows, height = n - first, width = LESSER(height, BLOCK);
    struct matrix panel = matrix_block(work, first, first, height, end - first);
    struct matrix rows = matrix_corner(work, first, 0);
    struct matrix right = matrix_block(panel, 0, width, width, panel.columns - width);
    LAUNCH(run, build_panel(run, height), "factor_panel", work.batch, STACK(panel), BUFFER(pivots),
           UINT(n), UINT(first), UINT(width));
    LAUNCH(run, factor_build(run, triangles_cl), "exchange_rows",
           work.batch * divide_up(work.columns, GROUP / BLOCK), STACK(rows), BUFFER(pivots),
           UINT(n), UINT(first), UINT(width), ULONG(work.columns));
    triangle_solve(run, panel, TRIANGLE_UNIT_LOWER, right);
    product_enqueue(run, (struct product){matrix_corner(panel, width, width),
                                          matrix_block(panel, width, 0, height - width, width),
                                          right, .subtracts = true});
}

/* Factors the square that `work` starts with, and solves for the columns after it. Returns the
 * pivots. */
static struct tensor eliminate(struct run *run, struct matrix work) {
    uint64_t n = work.rows;
    struct tensor pivots = run_scratch(run, CLS_UINT32, work.batch * n);
    if (is_small(work.batch, n, work.columns)) {
        LAUNCH(run, factor_build(run, triangles_cl), "solve_small", divide_up(work.batch, GROUP),
               STACK(work), BUFFER(pivots), ULONG(work.batch), UINT(n), UINT(work.columns));
        return pivots;
    }
    uint64_t end = work.columns - n < MANY_COLUMNS ? work.columns : n;
    for (uint64_t first = 0; first < n && !run->stopped; first += BLOCK)
        eliminate_block(run, work, pivots, first, end);
    triangle_solve(run, work, TRIANGLE_UNIT_LOWER, matrix_corner(work, 0, end));
    triangle_solve(run, work, TRIANGLE_UPPER, matrix_corner(work, 0, n));
    return pivots;
}

/* inv is solve without a second input. */
void run_solve(struct run *run) {
    bool inverts = run->plan->id == OPERATION_inv;
    bool has_vector = !inverts && run->views[1].type.ndim == 1;
    size_t axes = run->result.type.ndim - (has_vector ? 1 : 2);
    struct matrix a = factor_input(run, run->views[0], axes);
    struct matrix b = inverts ? a : factor_input(run, run->views[1], axes);
    uint64_t n = a.rows;
    struct matrix work = work_space(run, a.batch, n, n + b.columns), x = matrix_corner(work, 0, n);
    matrix_copy(run, matrix_block(work, 0, 0, n, n), a, PART_ALL);
    if (inverts)
        matrix_set_identity(run, x);
    else
        matrix_copy(run, x, b, PART_ALL);
    struct tensor faults = faults_create(run);
    eliminate(run, work);
    LAUNCH(run, factor_build(run, triangles_cl), "check_pivots", divide_up(a.batch * n, GROUP),
           STACK(work), BUFFER(faults), ULONG(a.batch), UINT(n));
    matrix_copy(run, matrix_dense(run->result, x.batch, n, x.columns), x, PART_ALL);
    faults_check(run, faults, a.batch, (const char *[FAULT_KINDS]){"is singular"});
}

void run_det(struct run *run) {
    bool takes_logarithm = run->plan->id == OPERATION_slogdet;
    struct matrix a = factor_input(run, run->views[0], run->views[0].type.ndim - 2);
    struct matrix work = work_space(run, a.batch, a.rows, a.rows);
    struct matrix out = matrix_scratch(run, work.dtype, a.batch, 1, 1 + takes_logarithm);
    matrix_copy(run, work, a, PART_ALL);
    struct tensor pivots = eliminate(run, work);
    /* A pivot's row counts from the start of its block. */
    LAUNCH(run, factor_build(run, triangles_cl), "determinant", divide_up(a.batch, GROUP),
           STACK(out), STACK(work), BUFFER(pivots), ULONG(a.batch), UINT(a.rows),
           UINT(takes_logarithm));
    matrix_copy(run, matrix_dense(run->result, a.batch, 1, out.columns), out, PART_ALL);
}

/* Brings a block of columns up to date with all earlier ones, and then factors it. */
static void cholesky_block(struct run *run, struct matrix work, struct tensor faults,
                           uint64_t first) {
    uint64_t height = work.rows - first, width = LESSER(height, BLOCK);
    struct matrix panel = matrix_block(work, first, first, height, width);
    product_enqueue(run,
                    (struct product){panel, matrix_block(work, first, 0, height, first),
                                     matrix_adjoint(matrix_block(work, first, 0, width, first)),
                                     .subtracts = true});
    LAUNCH(run, factor_build(run, triangles_cl), "cholesky_block", work.batch, STACK(panel),
           BUFFER(faults), UINT(width));
    /* x L* = b is conj(L) x^T = b^T. */
    triangle_solve(run, matrix_transposed(matrix_adjoint(panel)), TRIANGLE_LOWER,
                   matrix_transposed(matrix_corner(panel, width, 0)));
}

void run_cholesky(struct run *run) {
    struct matrix a = factor_input(run, run->views[0], run->result.type.ndim - 2);
    uint64_t n = a.rows;
    struct matrix work = work_space(run, a.batch, n, n);
    matrix_copy(run, work, a, PART_LOWER);
    struct tensor faults = faults_create(run);
    if (is_small(a.batch, n, n))
        LAUNCH(run, factor_build(run, triangles_cl), "cholesky_small", divide_up(a.batch, GROUP),
               STACK(work), BUFFER(faults), ULONG(a.batch), UINT(n));
    else
        for (uint64_t first = 0; first < n && !run->stopped; first += BLOCK)
            cholesky_block(run, work, faults, first);
    matrix_copy(run, matrix_dense(run->result, a.batch, n, n), work, PART_LOWER);
    faults_check(run, faults, a.batch, (const char *[FAULT_KINDS]){"is not positive definite"});
}
