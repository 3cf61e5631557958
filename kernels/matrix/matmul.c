/* matmul, dot and cdist: brings the operands into shape, and picks what multiplies them. */
#include "kernels/run/blas.h"
#include "matrix.h"

#define CDIST_TILE 64
/* CLBlast has parameters for many devices. They pay for its copies and its launches from this many
 * rows and columns, and multiplications in one matrix. */
#define LEAST_BLAS_SIDE 128
#define LEAST_BLAS_WORK (UINT64_C(1) << 24)

static bool is_dense(struct matrix in) {
    return !in.offset && in.column_stride == 1 && in.row_stride == (int64_t)in.columns &&
           (in.batch == 1 || !in.batch_stride ||
            in.batch_stride == (int64_t)(in.rows * in.columns));
}

/* A matrix that the whole batch shares is copied once. */
static struct matrix dense_copy(struct run *run, struct matrix in, cls_dtype dtype) {
    uint64_t distinct = in.batch_stride ? in.batch : 1;
    struct matrix out = matrix_dense(run_scratch(run, dtype, distinct * in.rows * in.columns),
                                     distinct, in.rows, in.columns);
    matrix_copy(run, out, in, PART_ALL);
    out.batch = in.batch;
    out.batch_stride = in.batch_stride ? out.batch_stride : 0;
    return out;
}

static struct matrix in_dtype(struct run *run, struct matrix in, cls_dtype dtype) {
    if (in.dtype == dtype)
        return in;
    if (matrix_is_row_major(in))
        return dense_copy(run, in, dtype);
    return matrix_transposed(dense_copy(run, matrix_transposed(in), dtype));
}

static struct blas_operand operand_for_blas(struct run *run, struct matrix in) {
    if (is_dense(matrix_transposed(in)))
        return (struct blas_operand){in.memory, (uint64_t)in.batch_stride, .transposed = true};
    if (!is_dense(in))
        in = dense_copy(run, in, in.dtype);
    return (struct blas_operand){in.memory, (uint64_t)in.batch_stride};
}

/* False: CLBlast does not suit it, and nothing was done. */
static bool multiply_with_blas(struct run *run, struct product p) {
    struct blas_product call = {p.out.memory, p.out.dtype,   p.out.batch,
                                p.out.rows,   p.out.columns, p.a.columns};
    if (run->engine->takes_hopper || LESSER(call.m, call.n) < LEAST_BLAS_SIDE ||
        !blas_accepts(&call) || call.m * call.n * call.k < LEAST_BLAS_WORK)
        return false;
    call.a = operand_for_blas(run, p.a);
    call.b = operand_for_blas(run, p.b);
    blas_multiply(run, &call);
    return true;
}

/* The result is that of the run. */
static void multiply(struct run *run, struct matrix a, struct matrix b) {
    cls_dtype dtype = run->result.type.dtype;
    a = in_dtype(run, a, dtype);
    b = in_dtype(run, b, dtype);
    if (a.rows == 1)
        a.row_stride = a.batch_stride;
    /* One matrix for the whole batch makes it one tall product. */
    if (!b.batch_stride && a.batch_stride == (int64_t)a.rows * a.row_stride) {
        a.rows *= a.batch;
        a.batch = b.batch = 1;
    }
    struct product p = {matrix_dense(run->result, a.batch, a.rows, b.columns), a, b};
    if (run->stopped || (dtype == CLS_FLOAT16 && product_enqueue_on_tensor_cores(run, p)))
        return;
    if (!multiply_with_blas(run, p))
        product_enqueue(run, p);
}

void run_matmul(struct run *run) {
    struct strided a = run->views[0], b = run->views[1];
    if (a.type.ndim == 1)
        a = view_with_axis(a, 0);
    if (b.type.ndim == 1)
        b = view_with_axis(b, 1);
    size_t axes = GREATER(a.type.ndim, b.type.ndim) - 2;
    struct matrix left = matrix_of_view(run, a, &run->result.type, axes);
    multiply(run, left, matrix_of_view(run, b, &run->result.type, axes));
}

/* A matrix with a row for each line of `view` along `axis`. */
static struct matrix lines_along(struct run *run, struct strided view, size_t axis) {
    size_t last = view.type.ndim - 1;
    struct strided lines = view;
    lines.type.shape[axis] = view.type.shape[last];
    lines.type.shape[last] = view.type.shape[axis];
    lines.strides[axis] = view.strides[last];
    lines.strides[last] = view.strides[axis];
    if (!last)
        lines = view_with_axis(lines, 0);
    struct matrix stack = matrix_of_view(run, lines, &lines.type, lines.type.ndim - 2);
    if (stack.batch > 1 && stack.batch_stride != (int64_t)stack.rows * stack.row_stride)
        stack = matrix_dense(dense(run, lines), stack.batch, stack.rows, stack.columns);
    stack.rows *= stack.batch;
    stack.batch = 1;
    stack.batch_stride = 0;
    return stack;
}

void run_dot(struct run *run) {
    struct strided a = run->views[0], b = run->views[1];
    if (!a.type.ndim || !b.type.ndim) {
        run_map(run);
        return;
    }
    struct matrix rows = lines_along(run, a, a.type.ndim - 1);
    struct matrix columns = lines_along(run, b, b.type.ndim - LESSER(b.type.ndim, 2));
    multiply(run, rows, matrix_transposed(columns));
}

void run_cdist(struct run *run) {
    static const char *const metrics[] = {[METRIC_EUCLIDEAN] = "EUCLIDEAN",
                                          [METRIC_SQUARED] = "SQUARED",
                                          [METRIC_CITYBLOCK] = "CITYBLOCK",
                                          [METRIC_CHEBYSHEV] = "CHEBYSHEV",
                                          [METRIC_COSINE] = "COSINE"};
    struct tensor out = run->result, a = run->inputs[0], b = run->inputs[1];
    uint64_t m = a.type.shape[0], n = b.type.shape[0];
    struct source source = {cdist_cl};
    source_dtype(&source, "A", a.type.dtype);
    source_dtype(&source, "B", b.type.dtype);
    source_dtype(&source, "OUT", out.type.dtype);
    source_accumulator(&source, out.type.dtype);
    source_number(&source, metrics[run->plan->settings[SETTING_METRIC].choice], 1);
    LAUNCH(run, run_build(run, &source), "cdist",
           divide_up(m, CDIST_TILE) * divide_up(n, CDIST_TILE), BUFFER(out), BUFFER(a), BUFFER(b),
           ULONG(m), ULONG(n), ULONG(a.type.shape[1]));
}
