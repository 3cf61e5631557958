/* Convolution, correlation, image filters and resizing. */
#include "common/base/allocate.h"
#include "steps.h"

#include <math.h>

#define TILE_ROWS 32
#define TILE_COLUMNS 64
#define MAX_TILE_BYTES (32 * KIB)
/* SciPy leaves an axis alone below this. */
#define LEAST_SIGMA 1e-15

/* out[b, y, x] is the sum of weights[j, i] * in[b, y + j - before[0], x + i - before[1]]. */
struct filter {
    struct tensor out, in, weights; /* the sums have the weights' dtype */
    uint64_t batch, in_size[2], out_size[2], size[2], before[2];
    bool flip; /* the weights run backwards; otherwise they are conjugated */
    enum edge_mode edge;
    double outside;
};

static void apply(struct run *run, const struct filter *filter) {
    const uint64_t *size = filter->size, *out_size = filter->out_size;
    cls_dtype accumulator = filter->weights.type.dtype;
    uint64_t cells = (TILE_ROWS + size[0]) * (TILE_COLUMNS + size[1]) + size[0] * size[1];
    bool tiled = run->engine->is_gpu && !run_lacks(run, accumulator) &&
                 out_size[0] >= TILE_ROWS / 2 && out_size[1] >= TILE_COLUMNS / 2 &&
                 cells < MAX_TILE_BYTES / dtype_size(accumulator);
    struct source source = {filter_cl, .may_emulate = true};
    source_dtype(&source, "IN", filter->in.type.dtype);
    source_dtype(&source, "ACC", accumulator);
    source_dtype(&source, "OUT", filter->out.type.dtype);
    uint64_t groups = divide_up(filter->out.type.count, GROUP);
    if (tiled) {
        source_number(&source, "TAPS_DOWN", size[0]);
        source_number(&source, "TAPS_ACROSS", size[1]);
        groups = filter->batch * divide_up(out_size[0], TILE_ROWS) *
                 divide_up(out_size[1], TILE_COLUMNS);
    }
    struct element outside = element_of(accumulator, filter->outside);
    size_t pair = sizeof(cl_ulong2);
    LAUNCH(run, run_build(run, &source), "filter", groups, BUFFER(filter->out), BUFFER(filter->in),
           BUFFER(filter->weights), ULONG(filter->batch), {pair, filter->in_size}, {pair, out_size},
           {pair, size}, {pair, filter->before}, UINT(filter->flip), UINT(filter->edge),
           ELEMENT(outside));
}

void run_convolve(struct run *run) {
    const struct plan *plan = run->plan;
    enum overlap overlap = plan->settings[SETTING_OVERLAP].choice;
    struct filter filter = {
        .out = run->result,
        .in = run->inputs[0],
        .weights = converted(run, run->inputs[1], accumulator_of(run->result.type.dtype)),
        .batch = 1,
        .flip = plan->id == OPERATION_convolve,
        .edge = overlap == OVERLAP_VALID ? EDGE_CONSTANT : plan->settings[SETTING_BOUNDARY].choice};
    for (size_t i = 0; i < 2; i++) {
        size_t ndim = filter.in.type.ndim, axis = i + ndim - 2;
        bool exists = axis < ndim;
        uint64_t n = filter.in_size[i] = exists ? filter.in.type.shape[axis] : 1;
        uint64_t m = filter.size[i] = exists ? filter.weights.type.shape[axis] : 1;
        filter.out_size[i] = exists ? filter.out.type.shape[axis] : 1;
        if (overlap == OVERLAP_FULL)
            filter.before[i] = m - 1;
        else if (overlap == OVERLAP_SAME)
            filter.before[i] = m / 2;
        else
            filter.before[i] = m - LESSER(n, m);
    }
    apply(run, &filter);
}

/* A filter along each of several axes. As in SciPy, each pass rounds to the result's dtype. */
struct passes {
    struct tensor in, places[2]; /* they alternate, and the last one writes to [0] */
    size_t left;
    cls_dtype accumulator;
};

static struct passes passes_begin(struct run *run, size_t count) {
    struct passes passes = {run->inputs[0], {run->result}, count, CLS_FLOAT64};
    cls_dtype dtype = run->result.type.dtype;
    if (dtype_kind(dtype) == 'f')
        passes.accumulator = accumulator_of(dtype_promote(passes.in.type.dtype, dtype));
    if (count > 1)
        passes.places[1] = run_scratch_like(run, dtype, run->result);
    if (!count)
        copy_into(run, run->result, passes.in);
    return passes;
}

static void passes_next(struct run *run, struct passes *passes, size_t axis,
                        struct tensor weights) {
    struct around shape = around_axis(&run->result.type, axis);
    size_t along = shape.inner == 1;
    struct filter filter = {.out = passes->places[--passes->left % 2],
                            .in = passes->in,
                            .weights = weights,
                            .batch = along ? 1 : shape.outer,
                            .size = {1, 1},
                            .edge = run->plan->settings[SETTING_EDGE].choice,
                            .outside = run->plan->settings[SETTING_CVAL].numbers[0]};
    filter.in_size[along] = filter.out_size[along] = shape.length;
    filter.in_size[!along] = filter.out_size[!along] = along ? shape.outer : shape.inner;
    filter.size[along] = weights.type.count;
    filter.before[along] = weights.type.count / 2;
    apply(run, &filter);
    passes->in = filter.out;
}

static struct tensor gaussian_weights(struct run *run, cls_dtype dtype, double sigma,
                                      uint64_t radius) {
    size_t count = 2 * radius + 1;
    double *weights = allocate(count * sizeof *weights), total = 0;
    for (size_t i = 0; i < count; i++) {
        double distance = ((double)i - (double)radius) / sigma;
        total += weights[i] = exp(-0.5 * distance * distance);
    }
    for (size_t i = 0; i < count; i++)
        weights[i] /= total;
    struct tensor table = run_table(run, dtype, weights, count);
    free(weights);
    return table;
}

void run_gaussian(struct run *run) {
    size_t ndim = run->result.type.ndim, count = 0;
    double sigmas[CLS_MAX_DIMS];
    uint64_t radii[CLS_MAX_DIMS];
    for (size_t axis = 0; axis < ndim; axis++) {
        radii[axis] = plan_gaussian_radius(run->plan, axis, &sigmas[axis]);
        count += sigmas[axis] > LEAST_SIGMA;
    }
    struct passes passes = passes_begin(run, count);
    for (size_t axis = 0; axis < ndim; axis++)
        if (sigmas[axis] > LEAST_SIGMA)
            passes_next(run, &passes, axis,
                        gaussian_weights(run, passes.accumulator, sigmas[axis], radii[axis]));
}

void run_sobel(struct run *run) {
    size_t ndim = run->result.type.ndim, along = run->plan->axes[0];
    struct passes passes = passes_begin(run, ndim);
    struct tensor slope = run_table(run, passes.accumulator, (double[]){-1, 0, 1}, 3);
    struct tensor smooth = run_table(run, passes.accumulator, (double[]){1, 2, 1}, 3);
    passes_next(run, &passes, along, slope);
    for (size_t axis = 0; axis < ndim; axis++)
        if (axis != along)
            passes_next(run, &passes, axis, smooth);
}

void run_resize(struct run *run) {
    struct tensor in = run->inputs[0], out = run->result;
    cls_dtype dtype = in.type.dtype;
    bool linear = run->plan->settings[SETTING_ORDER].choice;
    struct source source = {resize_cl, .may_emulate = true};
    source_dtype(&source, "IN", linear ? dtype : bits_of(dtype));
    if (linear) {
        source_dtype(&source, "ACC", dtype_promote(dtype, CLS_FLOAT32));
        source_number(&source, "ROUNDS", !dtype_is_inexact(dtype));
    }
    LAUNCH(run, run_build(run, &source), "resize", divide_up(out.type.count, GROUP), BUFFER(out),
           BUFFER(in), ULONG(in.type.shape[0]), ULONG(in.type.shape[1]), ULONG(out.type.shape[0]),
           ULONG(out.type.shape[1]), ULONG(around_axis(&in.type, 1).inner));
}
