/* Transposes, reshapes, cuts and pads arrays. */
#include "steps.h"

#define TILE 64
/* Below this along either axis, most of a tile would be empty. */
#define LEAST_TILED 8

/* The output's axes, with the input's steps along them. Axes that stay neighbours are one. */
struct permutation {
    size_t rank;
    uint64_t shape[CLS_MAX_DIMS], strides[CLS_MAX_DIMS];
};

static struct permutation permute(const struct array_type *in, const size_t *order) {
    struct permutation out = {0};
    for (size_t i = 0; i < in->ndim; i++) {
        struct around axis = around_axis(in, order[i]);
        if (axis.length == 1)
            continue;
        if (!out.rank || out.strides[out.rank - 1] != axis.length * axis.inner)
            out.shape[out.rank++] = 1;
        out.shape[out.rank - 1] *= axis.length;
        out.strides[out.rank - 1] = axis.inner;
    }
    return out;
}

/* `across` is the output axis along which the input is contiguous. */
static void transpose_tiles(struct run *run, struct tensor out, struct tensor in,
                            const struct permutation *axes, size_t across) {
    size_t last = axes->rank - 1, others = 0;
    cl_ulong8 lengths = {0}, from = {0}, to = {0};
    uint64_t out_stride = 1, out_pitch = 0, rows = axes->shape[last], columns = axes->shape[across];
    for (size_t i = axes->rank; i--; out_stride *= axes->shape[i]) {
        if (i == across)
            out_pitch = out_stride;
        if (i == across || i == last)
            continue;
        lengths.s[others] = axes->shape[i];
        from.s[others] = axes->strides[i];
        to.s[others++] = out_stride;
    }
    uint64_t tile = dtype_size(in.type.dtype) > 4 ? TILE / 2 : TILE;
    struct source source = {transpose_cl};
    source_dtype(&source, "IN", bits_of(in.type.dtype));
    source_number(&source, "TILE", tile);
    source_number(&source, "OTHERS", others);
    uint64_t tiles = divide_up(rows, tile) * divide_up(columns, tile);
    LAUNCH(run, run_build(run, &source), "transpose", in.type.count / rows / columns * tiles,
           BUFFER(out), BUFFER(in), ULONG(rows), ULONG(columns), ULONG(axes->strides[last]),
           ULONG(out_pitch), {sizeof lengths, &lengths}, {sizeof from, &from}, {sizeof to, &to});
}

void transpose_into(struct run *run, struct tensor out, struct tensor in, const size_t *order) {
    if (run->stopped || !in.type.count)
        return;
    struct permutation axes = permute(&in.type, order);
    for (size_t i = 0; i + 1 < axes.rank; i++) {
        if (axes.strides[i] == 1 &&
            LESSER(axes.shape[i], axes.shape[axes.rank - 1]) >= LEAST_TILED) {
            transpose_tiles(run, out, in, &axes, i);
            return;
        }
    }
    array_type_init(&out.type, in.type.dtype, axes.rank, axes.shape, &run->error);
    gather_into(run, out, in, axes.strides);
}

void swap_into(struct run *run, struct tensor out, struct tensor in, struct around shape) {
    if (run->stopped)
        return;
    array_type_init(&in.type, in.type.dtype, 3,
                    (uint64_t[]){shape.outer, shape.length, shape.inner}, &run->error);
    transpose_into(run, out, in, (size_t[CLS_MAX_DIMS]){0, 2, 1});
}

static bool is_rows(struct around shape) {
    return shape.inner == 1 || shape.length == 1;
}

struct tensor swapped(struct run *run, struct tensor in, struct around shape) {
    struct tensor out = rows_for(run, in, shape);
    if (!is_rows(shape))
        swap_into(run, out, in, shape);
    return out;
}

struct tensor rows_for(struct run *run, struct tensor out, struct around shape) {
    return is_rows(shape) ? out : run_scratch(run, out.type.dtype, out.type.count);
}

void rows_deliver(struct run *run, struct tensor out, struct tensor rows, struct around shape) {
    if (!is_rows(shape))
        swap_into(run, out, rows, (struct around){shape.outer, shape.inner, shape.length});
}

void fit_into(struct run *run, struct tensor out, struct tensor in, struct fit fit) {
    struct source source = {fit_cl};
    struct element scale = element_of(accumulator_of(dtype_component(out.type.dtype)), fit.scale);
    source_dtype(&source, "IN", in.type.dtype);
    source_dtype(&source, "OUT", out.type.dtype);
    LAUNCH(run, run_build(run, &source), "fit", divide_up(fit.rows * fit.to, GROUP), BUFFER(out),
           BUFFER(in), ULONG(fit.rows), ULONG(fit.from), ULONG(fit.to), UINT(fit.mirror),
           ELEMENT(scale));
}

void run_transpose(struct run *run) {
    transpose_into(run, run->result, run->inputs[0], run->plan->axes);
}

void run_reshape(struct run *run) {
    copy_into(run, run->result, (struct tensor){run->inputs[0].memory, run->result.type});
}
