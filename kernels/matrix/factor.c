/* Programs, faults and triangular systems for the factorisations. */
#include "factor.h"

#include <inttypes.h>

cls_dtype factor_dtype(const struct run *run) {
    cls_dtype dtype = run->result.type.dtype;
    return run->engine->has_float64 ? dtype_promote(dtype, CLS_FLOAT64) : dtype;
}

struct built *factor_build(struct run *run, const char *file) {
    struct source source = {file};
    source_accumulator(&source, factor_dtype(run));
    source_number(&source, "BLOCK", BLOCK);
    return run_build(run, &source);
}

struct matrix factor_input(struct run *run, struct strided view, size_t axes) {
    if (view.type.ndim == 1)
        view = view_with_axis(view, 1);
    return matrix_of_view(run, view, &run->result.type, axes);
}

struct tensor faults_create(struct run *run) {
    struct tensor faults = run_scratch(run, CLS_UINT32, FAULT_KINDS);
    if (!run->stopped)
        run_check(run, "clEnqueueFillBuffer",
                  clEnqueueFillBuffer(run->queue, faults.memory, &(cl_uint){NO_FAULT},
                                      sizeof(cl_uint), 0, faults.type.bytes, 0, NULL, NULL));
    return faults;
}

void faults_check(struct run *run, struct tensor faults, uint64_t batch,
                  const char *const problems[FAULT_KINDS]) {
    uint32_t first[FAULT_KINDS] = {0};
    if (!run->stopped)
        run_check(run, "clEnqueueReadBuffer",
                  clEnqueueReadBuffer(run->queue, faults.memory, CL_TRUE, 0, sizeof first, first, 0,
                                      NULL, NULL));
    for (size_t kind = 0; kind < FAULT_KINDS && !run->stopped; kind++) {
        if (first[kind] == NO_FAULT)
            continue;
        if (batch == 1)
            run_fail(run, CLS_E_LINALG, "the matrix %s", problems[kind]);
        else
            run_fail(run, CLS_E_LINALG, "matrix %" PRIu32 " of %" PRIu64 ", counted from 0, %s",
                     first[kind], batch, problems[kind]);
    }
}

static struct matrix upside_down(struct matrix matrix) {
    matrix.offset += (int64_t)(matrix.rows - 1) * matrix.row_stride;
    matrix.row_stride = -matrix.row_stride;
    return matrix;
}

static void solve_block(struct run *run, struct matrix a, enum triangle triangle, struct matrix b) {
    /* Read backwards along both axes, an upper triangle is a lower one. */
    if (triangle == TRIANGLE_UPPER) {
        a = matrix_transposed(upside_down(matrix_transposed(upside_down(a))));
        b = upside_down(b);
    }
    LAUNCH(run, factor_build(run, triangles_cl), "solve_block",
           b.batch * divide_up(b.columns, GROUP / BLOCK), STACK(a), STACK(b), UINT(b.rows),
           ULONG(b.columns), UINT(triangle == TRIANGLE_UNIT_LOWER), UINT(a.conjugated));
}

/* Halving leaves most of the work to a few large products. */
void triangle_solve(struct run *run, struct matrix a, enum triangle triangle, struct matrix b) {
    uint64_t n = b.rows;
    if (run->stopped || !n || !b.columns)
        return;
    if (n <= BLOCK) {
        solve_block(run, matrix_block(a, 0, 0, n, n), triangle, b);
        return;
    }
    uint64_t half = divide_up(n, BLOCK) / 2 * BLOCK;
    uint64_t starts[] = {0, half}, sizes[] = {half, n - half};
    size_t early = triangle == TRIANGLE_UPPER, late = !early;
    struct matrix solved = matrix_block(b, starts[early], 0, sizes[early], b.columns);
    struct matrix rest = matrix_block(b, starts[late], 0, sizes[late], b.columns);
    struct matrix between = matrix_block(a, starts[late], starts[early], sizes[late], sizes[early]);
    triangle_solve(run, matrix_corner(a, starts[early], starts[early]), triangle, solved);
    product_enqueue(run, (struct product){rest, between, solved, .subtracts = true});
    triangle_solve(run, matrix_corner(a, starts[late], starts[late]), triangle, rest);
}
