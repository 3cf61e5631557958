/* Sums, products, means and extremes. A long axis is reduced in chunks, and then those are. */
#include "steps.h"

/* Few enough that rounding stays close to that of a pairwise sum. */
#define ELEMENTS_PER_LANE 128
#define WARP 32

struct pass {
    enum operation_id operation;
    cls_dtype accumulator;
    struct around shape;
    uint64_t chunk, lanes; /* so many work-items share so many elements */
    struct tensor in, in_places, out, out_places;
    double divisor;
};

static bool finds_place(enum operation_id operation) {
    return operation == OPERATION_argmin || operation == OPERATION_argmax;
}

static bool is_total(enum operation_id operation) {
    return operation == OPERATION_sum || operation == OPERATION_prod || operation == OPERATION_mean;
}

static uint64_t part_count(const struct pass *pass) {
    return GREATER(divide_up(pass->shape.length, pass->chunk), 1);
}

static void launch_pass(struct run *run, const struct pass *pass) {
    static const char *const combiners[OPERATION_COUNT] = {
        [OPERATION_sum] = "add",       [OPERATION_mean] = "add",    [OPERATION_prod] = "multiply",
        [OPERATION_min] = "minimum",   [OPERATION_max] = "maximum", [OPERATION_argmin] = "less",
        [OPERATION_argmax] = "greater"};
    struct around shape = pass->shape;
    struct source source = {reduce_cl};
    uint64_t width = 16 / dtype_size(pass->in.type.dtype), parts = part_count(pass);
    uint64_t units = shape.outer * parts * shape.inner;
    bool divides = is_total(pass->operation) && dtype_is_inexact(pass->accumulator);
    source_dtype(&source, "IN", pass->in.type.dtype);
    source_dtype(&source, "ACC", pass->accumulator);
    source_dtype(&source, "OUT", pass->out.type.dtype);
    source_number(&source, "WIDTH", width);
    source_number(&source, "FINDS_PLACE", finds_place(pass->operation));
    source_number(&source, "DIVIDES", divides);
    if (is_total(pass->operation))
        source_number(&source, "IDENTITY", pass->operation == OPERATION_prod);
    buffer_printf(&source.definitions, "#define COMBINE %s_%s\n", combiners[pass->operation],
                  source_tag(&source, pass->accumulator));
    struct element divisor =
        element_of(accumulator_of(dtype_component(pass->accumulator)), pass->divisor);
    bool aligned = shape.inner == 1 && (shape.outer == 1 || shape.length % width == 0);
    LAUNCH(run, run_build(run, &source), "reduce", divide_up(units, GROUP / pass->lanes),
           BUFFER(pass->out), BUFFER(pass->out_places), BUFFER(pass->in), BUFFER(pass->in_places),
           ULONG(units), ULONG(shape.length), ULONG(shape.inner), ULONG(parts), ULONG(pass->chunk),
           UINT(pass->lanes), UINT(aligned), ELEMENT(divisor));
}

/* On a GPU, neighbouring work-items must read neighbouring elements. On a CPU, each reads a run. */
static uint64_t choose_lanes(const struct run *run, struct around shape) {
    if (!run->engine->is_gpu || shape.inner >= WARP)
        return 1;
    return LESSER(power_of_two_above(shape.length / 16), shape.inner == 1 ? GROUP : WARP);
}

void reduce_into(struct run *run, enum operation_id operation, struct tensor out, struct tensor in,
                 struct around shape) {
    size_t mark = run->scratch_used;
    struct pass pass = {.operation = operation,
                        .accumulator =
                            is_total(operation) ? accumulator_of(out.type.dtype) : in.type.dtype,
                        .shape = shape,
                        .in = in};
    for (bool last = false; !last && !run->stopped;) {
        pass.lanes = choose_lanes(run, pass.shape);
        pass.chunk = pass.lanes * ELEMENTS_PER_LANE;
        uint64_t parts = part_count(&pass), units = shape.outer * parts * shape.inner;
        last = parts == 1;
        pass.divisor = last && operation == OPERATION_mean ? (double)shape.length : 1;
        if (!finds_place(operation)) {
            pass.out = last ? out : run_scratch(run, pass.accumulator, units);
        } else {
            pass.out = run_scratch(run, pass.accumulator, last ? 0 : units);
            pass.out_places = last ? out : run_scratch(run, CLS_INT64, units);
        }
        launch_pass(run, &pass);
        pass.in = pass.out;
        pass.in_places = pass.out_places;
        pass.shape.length = parts;
    }
    run->scratch_used = mark;
}

void sum_chunks_into(struct run *run, struct tensor out, struct tensor in, uint64_t rows,
                     uint64_t length, uint64_t chunk) {
    launch_pass(run, &(struct pass){.operation = OPERATION_sum,
                                    .accumulator = out.type.dtype,
                                    .shape = {rows, length, 1},
                                    .chunk = chunk,
                                    .lanes = run->engine->is_gpu ? 2 * WARP : 1,
                                    .in = in,
                                    .out = out,
                                    .divisor = 1});
}

void run_reduce(struct run *run) {
    const struct plan *plan = run->plan;
    struct tensor in = run->inputs[0];
    size_t ndim = in.type.ndim, first = ndim, end = 0, order[CLS_MAX_DIMS], kept = 0;
    bool reduced[CLS_MAX_DIMS] = {0};
    uint64_t length = 1;
    for (size_t i = 0; i < plan->axis_count; i++) {
        reduced[plan->axes[i]] = true;
        length *= in.type.shape[plan->axes[i]];
        first = LESSER(first, plan->axes[i]);
        end = GREATER(end, plan->axes[i] + 1);
    }
    struct around shape = around_axes(&in.type, first, end);
    if (!length || shape.length != length) {
        for (size_t i = 0, later = ndim - plan->axis_count; i < ndim; i++)
            order[reduced[i] ? later++ : kept++] = i;
        in = run_scratch(run, in.type.dtype, in.type.count);
        transpose_into(run, in, run->inputs[0], order);
        shape = (struct around){run->result.type.count, length, 1};
    }
    reduce_into(run, plan->id, run->result, in, shape);
}
