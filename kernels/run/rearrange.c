/* Transposes, reshapes, cuts and pads arrays. */
#include "steps.h"
#include "walk.h"

#define TILE 64
/* Below this along either axis, most of a tile would be empty. */
#define LEAST_TILED 8
/* NVIDIA's fill goes out of bounds from an offset of 2^31. */
#define MAX_DRIVER_FILL (1024 * MIB)

/* `across` is the axis along which the input is contiguous. */
static void transpose_tiles(struct run *run, const struct walk *walk, const struct fused *fused,
                            size_t across) {
    const struct fused_operand *in = &fused->operands[0], *out = &fused->operands[1];
    const int64_t *in_strides = walk->patterns[walk->recipe.operands[0].pattern];
    const int64_t *out_strides = walk->patterns[walk->recipe.operands[1].pattern];
    size_t last = walk->recipe.rank - 1u, others = 0;
    cl_ulong8 lengths = {0}, from = {0}, to = {0};
    uint64_t rows = walk->lengths[last], columns = walk->lengths[across];
    for (size_t i = last; i--;) {
        if (i == across)
            continue;
        lengths.s[others] = walk->lengths[i];
        from.s[others] = (cl_ulong)in_strides[i];
        to.s[others++] = (cl_ulong)out_strides[i];
    }
    uint64_t tile = dtype_size(in->dtype) > 4 ? TILE / 2 : TILE;
    struct source source = {transpose_cl, .may_emulate = true};
    source_dtype(&source, "IN", bits_of(in->dtype));
    source_number(&source, "TILE", tile);
    source_number(&source, "OTHERS", others);
    uint64_t tiles = divide_up(rows, tile) * divide_up(columns, tile);
    LAUNCH(run, run_build(run, &source), "transpose", walk->count / rows / columns * tiles,
           BUFFER(*out), BUFFER(*in), ULONG((cl_ulong)out->offset), ULONG((cl_ulong)in->offset),
           ULONG(rows), ULONG(columns), ULONG((cl_ulong)in_strides[last]),
           ULONG((cl_ulong)out_strides[across]), {sizeof lengths, &lengths}, {sizeof from, &from},
           {sizeof to, &to});
}

bool walk_uses_driver(struct run *run, const struct walk *walk, const struct fused *fused) {
    const struct recipe *recipe = &walk->recipe;
    if (recipe->rank > 1 || recipe->pattern_count > 1 || walk->patterns[0][0] != 1)
        return false;
    const struct fused_operand *in = fused->operands, *out = &fused->operands[fused->input_count];
    size_t item = dtype_size(out->dtype), size = walk->count * item;
    size_t from = (size_t)in->offset * item, to = (size_t)out->offset * item;
    bool fills = recipe_only_stores(recipe, NODE_SCALAR) && to + size <= MAX_DRIVER_FILL;
    bool copies =
        recipe_only_stores(recipe, NODE_ARRAY) && (in->memory != out->memory || from != to);
    if (fills || copies)
        run_mark_start(run);
    if (fills)
        run_check(run, "clEnqueueFillBuffer",
                  clEnqueueFillBuffer(run->queue, out->memory, fused->expression->nodes[0].value,
                                      item, to, size, 0, NULL, NULL));
    if (copies)
        run_check(run, "clEnqueueCopyBuffer",
                  clEnqueueCopyBuffer(run->queue, in->memory, out->memory, from, to, size, 0, NULL,
                                      NULL));
    return fills || copies;
}

bool walk_transposes_tiles(struct run *run, const struct walk *walk, const struct fused *fused) {
    const struct recipe *recipe = &walk->recipe;
    size_t last = recipe->rank - 1u;
    if (!recipe_only_stores(recipe, NODE_ARRAY) ||
        walk->patterns[recipe->operands[1].pattern][last] != 1)
        return false;
    const int64_t *in_strides = walk->patterns[recipe->operands[0].pattern];
    for (size_t i = 0; i < last && in_strides[last] > 1; i++) {
        if (in_strides[i] == 1 && LESSER(walk->lengths[i], walk->lengths[last]) >= LEAST_TILED) {
            transpose_tiles(run, walk, fused, i);
            return true;
        }
    }
    return false;
}

static struct strided permuted(struct strided in, const size_t *order) {
    struct strided out = in;
    for (size_t i = 0; i < in.type.ndim; i++) {
        out.type.shape[i] = in.type.shape[order[i]];
        out.strides[i] = in.strides[order[i]];
    }
    return out;
}

/* From [outer, length, inner] to [outer, inner, length]. */
static void swap_into(struct run *run, struct tensor out, struct tensor in, struct around shape) {
    if (run->stopped)
        return;
    array_type_init(&in.type, in.type.dtype, 3,
                    (uint64_t[]){shape.outer, shape.length, shape.inner}, &run->error);
    gather_into(run, out, permuted(strided_of(in), (size_t[CLS_MAX_DIMS]){0, 2, 1}));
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
    gather_into(run, run->result, permuted(run->views[0], run->plan->axes));
}

void run_reshape(struct run *run) {
    gather_into(run, run->result, run->views[0]);
}
