/* Fourier transforms: brings the data into complex rows for VkFFT, and back. */
#include "steps.h"
#include "vkfft.h"

#include <math.h>
#include <string.h>

/* Up to this length a row fits in a GPU's local memory, and takes one pass. */
#define SHORT_TRANSFORM 4096
/* So many columns, side by side, are read as quickly as rows. */
#define MANY_COLUMNS 16

static bool is_power_of_two(uint64_t length) {
    return !(length & (length - 1));
}

/* VkFFT takes other lengths through a longer convolution. */
static bool has_small_factors(uint64_t length) {
    for (uint64_t factor = 2; factor <= 13; factor++)
        while (length % factor == 0)
            length /= factor;
    return length == 1;
}

static struct fft_plan *find_plan(struct run *run, const struct fft_shape *shape) {
    struct engine *engine = run->engine;
    struct fft_plan **plans = engine->fft_plans;
    size_t at = 0;
    while (at + 1 < MAX_FFT_PLANS && plans[at] && !fft_plan_fits(plans[at], shape))
        at++;
    struct fft_plan *plan = plans[at];
    if (!plan || !fft_plan_fits(plan, shape)) {
        run->host->set_building(run, true);
        int status = fft_plan_create(run, engine->context, engine->device, shape, &plan);
        run->host->set_building(run, false);
        if (status) {
            run_fail(run, CLS_E_DRIVER, "VkFFT cannot plan this transform (its status is %d)",
                     status);
            return NULL;
        }
        fft_plan_destroy(plans[at]);
    }
    memmove(plans + 1, plans, at * sizeof *plans);
    return plans[0] = plan;
}

static void transform(struct run *run, struct tensor out, struct tensor in,
                      struct fft_shape shape) {
    shape.is_double = out.type.dtype == CLS_COMPLEX128;
    /* On an H200, tables are the faster way for short rows only. */
    shape.prefer_speed = run->engine->nvidia_generation && !shape.skips_first &&
                         shape.lengths[0] > SHORT_TRANSFORM && is_power_of_two(shape.lengths[0]);
    struct fft_plan *plan = run_supports(run, out.type.dtype) ? find_plan(run, &shape) : NULL;
    if (!plan)
        return;
    struct tensor scratch = run_scratch(run, CLS_UINT8, fft_plan_scratch_bytes(plan));
    run_mark_start(run);
    if (run->stopped)
        return;
    int status = fft_plan_enqueue(plan, run, out.memory, in.memory, scratch.memory);
    if (status)
        run_fail(run, CLS_E_DRIVER, "VkFFT cannot launch this transform (its status is %d)",
                 status);
}

static bool is_inverse(const struct plan *plan) {
    return plan->id == OPERATION_ifft || plan->id == OPERATION_irfft || plan->id == OPERATION_ifftn;
}

/* Fills in the direction, and returns the factor that VkFFT leaves to be applied. */
static double choose_scaling(const struct plan *plan, struct fft_shape *shape, uint64_t points) {
    enum norm norm = plan->settings[SETTING_NORM].choice;
    shape->inverse = is_inverse(plan);
    shape->normalize = shape->inverse && norm == NORM_BACKWARD;
    if (norm == NORM_ORTHO)
        return 1 / sqrt((double)points);
    return norm == NORM_FORWARD && !shape->inverse ? 1 / (double)points : 1;
}

/* `in` itself, or a copy whose rows have this dtype and `fit.to` elements. */
static struct tensor fitted(struct run *run, struct tensor in, cls_dtype dtype, struct fit fit) {
    if (in.type.dtype == dtype && fit.from == fit.to && !fit.mirror)
        return in;
    struct tensor copy = run_scratch(run, dtype, fit.rows * fit.to);
    fit_into(run, copy, in, fit);
    return copy;
}

static bool has_real_plan(const struct plan *plan, uint64_t points) {
    return plan->id == OPERATION_rfft && is_power_of_two(points) && points >= 16 &&
           points <= SHORT_TRANSFORM;
}

/* Each of `count` rows goes from `given` elements, through a transform of `points`, to `kept`. */
struct rows {
    uint64_t count, given, points, kept;
};

static void transform_rows(struct run *run, struct tensor out, struct tensor in, struct rows rows) {
    cls_dtype dtype = dtype_complex(out.type.dtype);
    struct fft_shape shape = {.rank = 1, .lengths = {rows.points}, .batch = rows.count};
    double scale = choose_scaling(run->plan, &shape, rows.points);
    bool mirror = run->plan->id == OPERATION_irfft;
    shape.from_real = has_real_plan(run->plan, rows.points);
    uint64_t made = shape.from_real ? rows.kept : rows.points;
    struct tensor spectrum = in =
        fitted(run, in, shape.from_real ? dtype_component(dtype) : dtype,
               (struct fit){rows.count, rows.given, rows.points, mirror, 1});
    if (rows.points > 1) {
        bool is_final = rows.kept == made && !mirror;
        spectrum = is_final ? out : run_scratch(run, dtype, rows.count * rows.points);
        transform(run, spectrum, in, shape);
    }
    if (spectrum.memory != out.memory || scale != 1)
        fit_into(run, out, spectrum, (struct fit){rows.count, made, rows.kept, false, scale});
}

static void combine_halves(struct run *run, struct tensor out, struct tensor in,
                           const struct fft_shape *shape, double scale) {
    struct source source = {halves_cl};
    cls_dtype part = dtype_component(out.type.dtype);
    struct element direction = element_of(part, shape->inverse ? 1 : -1);
    struct element factor = element_of(part, scale);
    uint64_t count = shape->batch * (shape->lengths[0] + !shape->inverse);
    source_dtype(&source, "OUT", out.type.dtype);
    LAUNCH(run, run_build(run, &source), "combine_halves", divide_up(count, GROUP), BUFFER(out),
           BUFFER(in), ULONG(shape->batch), ULONG(shape->lengths[0]), ELEMENT(direction),
           ELEMENT(factor));
}

/* A real row of even length is transformed as a complex one of half that length. */
static void transform_real_rows(struct run *run, struct tensor out, struct tensor in,
                                struct rows rows) {
    cls_dtype dtype = dtype_complex(out.type.dtype);
    uint64_t half = rows.points / 2;
    struct fft_shape shape = {.rank = 1, .lengths = {half}, .batch = rows.count};
    double scale = choose_scaling(run->plan, &shape, rows.points);
    if (shape.normalize) /* VkFFT divides by its own length */
        scale /= 2;
    struct tensor between = run_scratch(run, dtype, rows.count * half);
    struct fit fit = {rows.count, rows.given, shape.inverse ? half + 1 : rows.points, false, 1};
    if (shape.inverse) {
        combine_halves(run, between, fitted(run, in, dtype, fit), &shape, scale);
        out.type.dtype = dtype;
        transform(run, out, between, shape);
    } else {
        transform(run, between, fitted(run, in, dtype_component(dtype), fit), shape);
        combine_halves(run, out, between, &shape, scale);
    }
}

static void transform_columns(struct run *run, struct tensor out, struct tensor in,
                              struct around all) {
    struct fft_shape shape = {2, {all.inner, all.length}, all.outer, .skips_first = true};
    double scale = choose_scaling(run->plan, &shape, all.length);
    transform(run, out, converted(run, in, out.type.dtype), shape);
    if (scale != 1)
        fit_into(run, out, out, (struct fit){1, out.type.count, out.type.count, false, scale});
}

/* `from` is the input's shape; the transform has `points`, of which `out` keeps `kept`. */
static void transform_axis(struct run *run, struct tensor out, struct tensor in, struct around from,
                           uint64_t points, uint64_t kept) {
    size_t mark = run->scratch_used;
    bool is_real = run->plan->id == OPERATION_rfft || run->plan->id == OPERATION_irfft;
    bool suits_columns = from.inner >= MANY_COLUMNS && from.length == points && points > 1 &&
                         points <= SHORT_TRANSFORM && has_small_factors(points);
    if (!is_real && suits_columns) {
        transform_columns(run, out, in, from);
    } else {
        struct around to = {from.outer, kept, from.inner};
        struct rows rows = {from.outer * from.inner, from.length, points, kept};
        struct tensor given = swapped(run, in, from), made = rows_for(run, out, to);
        if (is_real && points > 2 && points % 2 == 0 && !has_real_plan(run->plan, points))
            transform_real_rows(run, made, given, rows);
        else
            transform_rows(run, made, given, rows);
        rows_deliver(run, out, made, to);
    }
    run->scratch_used = mark;
}

void run_fft(struct run *run) {
    size_t axis = run->plan->axes[0];
    transform_axis(run, run->result, run->inputs[0], around_axis(&run->inputs[0].type, axis),
                   run->plan->length, run->result.type.shape[axis]);
}

/* VkFFT takes the axes from `first` to the last in one plan. */
static void transform_last_axes(struct run *run, struct tensor out, struct tensor in,
                                size_t first) {
    size_t ndim = out.type.ndim, mark = run->scratch_used;
    struct around all = around_axes(&out.type, first, ndim);
    struct fft_shape shape = {.batch = all.outer};
    for (size_t axis = ndim; axis-- > first;)
        if (out.type.shape[axis] > 1)
            shape.lengths[shape.rank++] = out.type.shape[axis];
    double scale = choose_scaling(run->plan, &shape, all.length);
    if (shape.rank)
        transform(run, out, converted(run, in, out.type.dtype), shape);
    else
        copy_into(run, out, in);
    if (scale != 1)
        fit_into(run, out, out, (struct fit){all.outer, all.length, all.length, false, scale});
    run->scratch_used = mark;
}

void run_fftn(struct run *run) {
    const struct array_type *type = &run->result.type;
    bool wanted[CLS_MAX_DIMS] = {0};
    for (size_t i = 0; i < run->plan->axis_count; i++)
        wanted[run->plan->axes[i]] = type->shape[run->plan->axes[i]] > 1;
    size_t first = type->ndim, rank = 0, others = 0;
    while (first && rank < MAX_FFT_RANK && (wanted[first - 1] || type->shape[first - 1] == 1))
        rank += wanted[--first];
    for (size_t axis = 0; axis < first; axis++)
        others += wanted[axis];

    /* The steps alternate, and the last one writes to [0]. */
    struct tensor in = run->inputs[0], places[2] = {run->result};
    if (others + (rank > 0) > 1)
        places[1] = run_scratch_like(run, type->dtype, run->result);
    if (rank || !others) {
        transform_last_axes(run, places[others % 2], in, first);
        in = places[others % 2];
    }
    for (size_t axis = 0; axis < first; axis++) {
        if (!wanted[axis])
            continue;
        struct tensor out = places[--others % 2];
        transform_axis(run, out, in, around_axis(type, axis), type->shape[axis], type->shape[axis]);
        in = out;
    }
}
