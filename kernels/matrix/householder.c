/* qr and lstsq, through the trees of reflections of householder.cl. */
#include "factor.h"

#include <float.h>

#define FAN (GROUP / BLOCK)
/* A head and a gain for each reflection. */
#define NODE_ENTRIES (2 * BLOCK)

struct factored {
    struct matrix work; /* R, with the reflections under it, and any columns that came along */
    uint64_t rank;      /* the columns that are factored */
    struct tensor table;
};

/* One level of one panel's tree. */
struct level {
    uint64_t first, span; /* the panel's first row and column; the rows between its blocks */
    uint64_t entry;       /* where its part of the table starts */
};

static const struct level first_level = {.span = BLOCK};

static uint64_t count_nodes(const struct factored *qr, struct level level) {
    return divide_up(qr->work.rows - level.first, FAN * level.span);
}

static uint64_t count_entries(const struct factored *qr, struct level level) {
    return qr->work.batch * count_nodes(qr, level) * NODE_ENTRIES;
}

static struct level next_level(const struct factored *qr, struct level level) {
    uint64_t entry = level.entry + count_entries(qr, level);
    if (count_nodes(qr, level) > 1)
        return (struct level){level.first, level.span * FAN, entry};
    return (struct level){level.first + BLOCK, BLOCK, entry};
}

static struct level previous_level(const struct factored *qr, struct level level) {
    if (level.span > BLOCK) {
        level.span /= FAN;
    } else {
        level.first -= BLOCK;
        while (count_nodes(qr, level) > 1)
            level.span *= FAN;
    }
    level.entry -= count_entries(qr, level);
    return level;
}

static struct level past_last_level(const struct factored *qr) {
    struct level level = first_level;
    while (level.first < qr->rank)
        level = next_level(qr, level);
    return level;
}

static uint64_t width_of(const struct factored *qr, struct level level) {
    return LESSER(qr->rank - level.first, BLOCK);
}

/* b starts at the panel's first row. */
static void reflect(struct run *run, const struct factored *qr, struct level level, struct matrix b,
                    bool undoes) {
    struct matrix panel = matrix_corner(qr->work, level.first, level.first);
    LAUNCH(run, factor_build(run, householder_cl), "reflect",
           b.batch * count_nodes(qr, level) * divide_up(b.columns, BLOCK), STACK(b),
           ULONG(b.columns), STACK(panel), BUFFER(qr->table), ULONG(level.entry), ULONG(panel.rows),
           UINT(width_of(qr, level)), ULONG(level.span), UINT(undoes));
}

/* Factors the first `rank` columns, and multiplies the others by the adjoint of Q. */
static struct factored factor(struct run *run, struct matrix work, uint64_t rank) {
    struct factored qr = {work, rank};
    qr.table = run_scratch(run, work.dtype, past_last_level(&qr).entry);
    for (struct level level = first_level; level.first < rank && !run->stopped;
         level = next_level(&qr, level)) {
        struct matrix panel = matrix_corner(work, level.first, level.first);
        uint64_t width = width_of(&qr, level);
        LAUNCH(run, factor_build(run, householder_cl), "factor_panel",
               work.batch * count_nodes(&qr, level), STACK(panel), BUFFER(qr.table),
               ULONG(level.entry), ULONG(panel.rows), UINT(width), ULONG(level.span));
        reflect(run, &qr, level, matrix_corner(panel, 0, width), false);
    }
    return qr;
}

/* If b starts as the identity, no panel changes the columns before its own. */
static void multiply_by_q(struct run *run, const struct factored *qr, struct matrix b,
                          bool is_identity) {
    for (struct level level = past_last_level(qr); level.entry && !run->stopped;) {
        level = previous_level(qr, level);
        reflect(run, qr, level, matrix_corner(b, level.first, is_identity ? level.first : 0), true);
    }
}

void run_qr(struct run *run) {
    const struct array_type *type = &run->result.type;
    struct matrix a = factor_input(run, run->views[0], type->ndim - 2);
    struct matrix out = matrix_dense(run->result, a.batch, type->shape[type->ndim - 2],
                                     type->shape[type->ndim - 1]);
    bool wants_r = run->plan->settings[SETTING_FACTOR].choice == FACTOR_R;
    uint64_t rank = LESSER(a.rows, a.columns);
    struct matrix work =
        matrix_scratch(run, factor_dtype(run), a.batch, a.rows, wants_r ? a.columns : rank);
    matrix_copy(run, work, a, PART_ALL);
    struct factored qr = factor(run, work, rank);
    if (wants_r) {
        matrix_copy(run, out, work, PART_UPPER);
        return;
    }
    bool converts = out.dtype != work.dtype;
    struct matrix q =
        converts ? matrix_scratch(run, work.dtype, out.batch, out.rows, out.columns) : out;
    matrix_set_identity(run, q);
    multiply_by_q(run, &qr, q, true);
    if (converts)
        matrix_copy(run, out, q, PART_ALL);
}

/* Fails the run unless it is sure that NumPy would take no singular value for zero. */
static void check_rank(struct run *run, const struct factored *qr) {
    static const char *const problems[FAULT_KINDS] = {
        "holds NaN or infinity", "is rank-deficient, or nearly so; its least-norm solution needs "
                                 "an SVD, which clserve lacks"};
    const struct setting_value *given = &run->plan->settings[SETTING_RCOND];
    struct matrix r = qr->work;
    cls_dtype real = dtype_component(r.dtype);
    double epsilon = real == CLS_FLOAT64 ? DBL_EPSILON : FLT_EPSILON;
    struct element rcond = element_of(real, given->text ? GREATER(given->numbers[0], epsilon)
                                                        : epsilon * (double)r.rows);
    struct matrix inverse = matrix_scratch(run, r.dtype, r.batch, qr->rank, qr->rank);
    struct tensor faults = faults_create(run);
    matrix_set_identity(run, inverse);
    triangle_solve(run, r, TRIANGLE_UPPER, inverse);
    LAUNCH(run, factor_build(run, householder_cl), "check_condition", r.batch, STACK(r),
           STACK(inverse), BUFFER(faults), UINT(qr->rank), ELEMENT(rcond));
    faults_check(run, faults, r.batch, problems);
}

/* With a = Q R, x solves R x = Q* b. */
static struct factored fit_tall(struct run *run, struct matrix out, struct matrix a,
                                struct matrix b) {
    uint64_t m = a.rows, n = a.columns;
    struct matrix work = matrix_scratch(run, factor_dtype(run), a.batch, m, n + b.columns);
    struct matrix x = matrix_block(work, 0, n, n, b.columns);
    matrix_copy(run, matrix_block(work, 0, 0, m, n), a, PART_ALL);
    matrix_copy(run, matrix_corner(work, 0, n), b, PART_ALL);
    struct factored qr = factor(run, work, n);
    triangle_solve(run, work, TRIANGLE_UPPER, x);
    matrix_copy(run, out, x, PART_ALL);
    return qr;
}

/* With a* = Q R, the solution of least norm is Q y, where R* y = b. */
static struct factored fit_wide(struct run *run, struct matrix out, struct matrix a,
                                struct matrix b) {
    uint64_t m = a.rows, n = a.columns;
    struct matrix work = matrix_scratch(run, factor_dtype(run), a.batch, n, m);
    struct matrix x = matrix_scratch(run, work.dtype, a.batch, n, b.columns);
    struct matrix y = matrix_block(x, 0, 0, m, b.columns);
    matrix_copy(run, work, matrix_adjoint(a), PART_ALL);
    matrix_copy(run, y, b, PART_ALL);
    matrix_set_zero(run, matrix_corner(x, m, 0));
    struct factored qr = factor(run, work, m);
    triangle_solve(run, matrix_adjoint(work), TRIANGLE_LOWER, y);
    multiply_by_q(run, &qr, x, false);
    matrix_copy(run, out, x, PART_ALL);
    return qr;
}

void run_lstsq(struct run *run) {
    size_t axes = run->result.type.ndim - LESSER(run->views[1].type.ndim, 2);
    struct matrix a = factor_input(run, run->views[0], axes);
    struct matrix b = factor_input(run, run->views[1], axes);
    struct matrix out = matrix_dense(run->result, a.batch, a.columns, b.columns);
    if (!a.rows) {
        matrix_set_zero(run, out);
        return;
    }
    struct factored qr = (a.rows < a.columns ? fit_wide : fit_tall)(run, out, a, b);
    check_rank(run, &qr);
}
