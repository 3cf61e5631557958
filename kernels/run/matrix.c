/* matmul, dot and cdist: brings the operands into shape, and picks what multiplies them. */
#include "blas.h"
#include "steps.h"

#include <string.h>

#define PAIR_TILE 64
#define TENSOR_TILE 128
/* The tensor cores' kernel copies 16 bytes at a time. */
#define TENSOR_ALIGNMENT 8
/* mma.sync with 16 columns and cp.async came with Ampere. */
#define TENSOR_GENERATION 8

/* `metric` is a constant of pairs.cl. With `b_is_rows`, b is [n, k]. */
static void launch_pairs(struct run *run, const struct product *p, const char *metric,
                         bool b_is_rows) {
    struct source source = {pairs_cl};
    source_dtype(&source, "A", p->a.type.dtype);
    source_dtype(&source, "B", p->b.type.dtype);
    source_dtype(&source, "ACC", accumulator_of(p->out.type.dtype));
    source_dtype(&source, "OUT", p->out.type.dtype);
    source_number(&source, "B_IS_ROWS", b_is_rows);
    source_number(&source, metric, 1);
    LAUNCH(run, run_build(run, &source), "pairs",
           p->batch * divide_up(p->m, PAIR_TILE) * divide_up(p->n, PAIR_TILE), BUFFER(p->out),
           BUFFER(p->a), BUFFER(p->b), ULONG(p->m), ULONG(p->n), ULONG(p->k), ULONG(p->a_stride),
           ULONG(p->b_stride));
}

/* Returns the length of the rows, after padding them if need be. */
static uint64_t align_rows(struct run *run, struct tensor *matrix, uint64_t length) {
    uint64_t pitch = divide_up(length, TENSOR_ALIGNMENT) * TENSOR_ALIGNMENT;
    if (pitch != length) {
        uint64_t rows = matrix->type.count / length;
        struct tensor padded = run_scratch(run, CLS_FLOAT16, rows * pitch);
        fit_into(run, padded, *matrix, (struct fit){rows, length, pitch, .scale = 1});
        *matrix = padded;
    }
    return pitch;
}

static void multiply_on_tensor_cores(struct run *run, struct product p) {
    uint64_t a_pitch = align_rows(run, &p.a, p.k), b_pitch = align_rows(run, &p.b, p.n);
    struct source source = {tensor_cores_cl};
    LAUNCH(run, run_build(run, &source), "multiply",
           p.batch * divide_up(p.m, TENSOR_TILE) * divide_up(p.n, TENSOR_TILE), BUFFER(p.out),
           BUFFER(p.a), BUFFER(p.b), UINT(p.m), UINT(p.n), UINT(p.k), UINT(a_pitch), UINT(b_pitch),
           ULONG(p.a_stride ? p.m * a_pitch : 0), ULONG(p.b_stride ? p.k * b_pitch : 0));
}

static void multiply(struct run *run, struct product p) {
    cls_dtype dtype = p.out.type.dtype;
    if (!p.b_stride) { /* one matrix for the whole batch makes it one tall product */
        p.m *= p.batch;
        p.batch = 1;
    }
    bool on_tensor_cores = dtype == CLS_FLOAT16 && p.k &&
                           run->engine->nvidia_generation >= TENSOR_GENERATION &&
                           GREATER(GREATER(p.m, p.n), p.k) < INT32_MAX;
    if (p.out.type.count == 1 && !blas_accepts(&p)) {
        struct tensor terms = run_scratch(run, accumulator_of(dtype), p.k);
        multiply_into(run, terms, p.a, p.b);
        reduce_into(run, OPERATION_sum, p.out, terms, (struct around){1, p.k, 1});
    } else if (on_tensor_cores || blas_accepts(&p)) {
        p.a = converted(run, p.a, dtype);
        p.b = converted(run, p.b, dtype);
        if (on_tensor_cores)
            multiply_on_tensor_cores(run, p);
        else
            blas_multiply(run, &p);
    } else {
        launch_pairs(run, &p, "PRODUCT", false);
    }
}

/* Returns the step between the operand's matrices. One that is broadcast along only some of the
 * batch's axes is copied out in full. */
static uint64_t spread(struct run *run, struct tensor *operand, const struct product *p,
                       uint64_t size) {
    if (operand->type.count == size && p->batch > 1)
        return 0;
    if (operand->type.count == p->batch * size)
        return size;
    size_t ndim = GREATER(p->a.type.ndim, p->b.type.ndim);
    struct tensor full = run_scratch(run, operand->type.dtype, p->batch * size);
    full.type.ndim = ndim;
    memcpy(full.type.shape, p->out.type.shape, sizeof full.type.shape);
    memcpy(full.type.shape + ndim - 2, operand->type.shape + operand->type.ndim - 2,
           2 * sizeof(uint64_t));
    copy_into(run, full, *operand);
    *operand = full;
    return size;
}

void run_matmul(struct run *run) {
    struct product p = {run->result, dense(run, run->views[0]), dense(run, run->views[1])};
    const struct array_type *a = &p.a.type, *b = &p.b.type;
    p.m = a->ndim > 1 ? a->shape[a->ndim - 2] : 1;
    p.k = a->shape[a->ndim - 1];
    p.n = b->ndim > 1 ? b->shape[b->ndim - 1] : 1;
    p.batch = p.out.type.count / p.m / p.n;
    p.a_stride = spread(run, &p.a, &p, p.m * p.k);
    p.b_stride = spread(run, &p.b, &p, p.k * p.n);
    multiply(run, p);
}

void run_dot(struct run *run) {
    if (!run->views[0].type.ndim || !run->views[1].type.ndim) {
        run_map(run);
        return;
    }
    struct product p = {run->result, dense(run, run->views[0]), dense(run, run->views[1]),
                        .batch = 1};
    struct around rows = around_axis(&p.a.type, p.a.type.ndim - 1);
    struct around columns = around_axis(&p.b.type, p.b.type.ndim - LESSER(p.b.type.ndim, 2));
    p.m = rows.outer;
    p.k = rows.length;
    p.n = columns.outer * columns.inner;
    if (columns.outer > 1) {
        struct tensor stack = p.b;
        stack.type.ndim = 3;
        memcpy(stack.type.shape, (uint64_t[]){columns.outer, p.k, columns.inner},
               3 * sizeof(uint64_t));
        p.b = run_scratch(run, stack.type.dtype, stack.type.count);
        transpose_into(run, p.b, stack, (size_t[]){1, 0, 2});
    }
    multiply(run, p);
}

void run_cdist(struct run *run) {
    static const char *const metrics[] = {[METRIC_EUCLIDEAN] = "EUCLIDEAN",
                                          [METRIC_SQUARED] = "SQUARED",
                                          [METRIC_CITYBLOCK] = "CITYBLOCK",
                                          [METRIC_CHEBYSHEV] = "CHEBYSHEV",
                                          [METRIC_COSINE] = "COSINE"};
    struct product p = {run->result, run->inputs[0], run->inputs[1], .batch = 1};
    p.m = p.a.type.shape[0];
    p.n = p.b.type.shape[0];
    p.k = p.a.type.shape[1];
    launch_pairs(run, &p, metrics[run->plan->settings[SETTING_METRIC].choice], true);
}
