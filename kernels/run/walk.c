/* Orders and joins the axes of fused work, and chooses its kernel's recipe. */
#include "walk.h"

#include <stdlib.h>
#include <string.h>

#define VECTOR_BYTES 16
/* Below this many elements the launch takes longer than the work, so the plainest kernel serves. */
#define LARGE_WORK (128 * KIB)
/* Indices below this leave room in 32 bits for a work-group past the end, and for a sign. */
#define NARROW_LIMIT (UINT64_C(1) << 30)

static bool has_strides(const struct recipe *recipe, size_t operand) {
    enum role role = recipe->operands[operand].role;
    return role != ROLE_UNUSED && !(role == ROLE_TARGET && recipe->ending == ENDING_REDUCE);
}

static bool may_be_negative(const struct node *node) {
    return dtype_kind(node->dtype) == 'i' &&
           (node->kind != NODE_SCALAR ||
            number_load(node->dtype, node->value).kind == NUMBER_NEGATIVE);
}

static void take_step(struct recipe *recipe, size_t index, const struct expression *expression) {
    static const uint8_t roles[] = {
        [NODE_ARRAY] = ROLE_LOADED, [NODE_POSITION] = ROLE_POSITION, [NODE_TAKE] = ROLE_TAKEN};
    const struct node *node = &expression->nodes[index];
    struct recipe_step *step = &recipe->steps[index];
    *step = (struct recipe_step){(uint8_t)node->kind, (uint8_t)node->dtype};
    for (size_t i = 0; i < COUNT_OF(step->args); i++) {
        step->args[i] = (uint8_t)node->args[i];
        step->arg_dtypes[i] = (uint8_t)node->arg_dtypes[i];
    }
    if (node->kind == NODE_CALL) {
        step->detail = (uint8_t)node->function;
        recipe->may_fault |=
            recipe_step_is_signed_power(step) && may_be_negative(&expression->nodes[node->args[1]]);
    } else if (node->kind == NODE_OFFSET) {
        step->detail = (uint8_t)node->mode;
        recipe->may_fault |= node->mode == INDEX_raise;
    } else if (roles[node->kind]) {
        step->detail = (uint8_t)node->input;
        if (recipe->operands[node->input].role != ROLE_LOADED)
            recipe->operands[node->input].role = roles[node->kind];
    }
}

static void take_steps(struct recipe *recipe, const struct fused *fused) {
    memset(recipe, 0, offsetof(struct recipe, steps));
    recipe->ending = (uint8_t)fused->ending;
    /* A mean is a sum with another divisor. */
    recipe->combine = (uint8_t)(fused->combine == OPERATION_mean ? OPERATION_sum : fused->combine);
    recipe->result_step = (uint8_t)fused->operands[fused->input_count].node;
    recipe->offsets_step = (uint8_t)fused->offsets_node;
    recipe->operand_count = (uint8_t)fused->count;
    recipe->step_count = (uint8_t)fused->expression->count;
    for (size_t i = 0; i < fused->expression->count; i++)
        take_step(recipe, i, fused->expression);
    for (size_t i = 0; i < fused->count; i++) {
        struct recipe_operand *operand = &recipe->operands[i];
        if (i >= fused->input_count) {
            bool ends = i == fused->input_count && fused->ending != ENDING_STORE;
            operand->role = ends ? ROLE_TARGET : ROLE_STORED;
            operand->step = (uint8_t)fused->operands[i].node;
        }
        operand->dtype = operand->role ? (uint8_t)fused->operands[i].dtype : 0;
    }
    if (recipe_only_stores(recipe, NODE_ARRAY)) /* a copy keeps every bit, and needs no float64 */
        recipe->steps[0].dtype = recipe->operands[0].dtype = recipe->operands[1].dtype =
            (uint8_t)bits_of(recipe->steps[0].dtype);
}

/* The operand whose order in memory the walk follows: the output, or else the largest input. */
static const struct fused_operand *leader_of(const struct recipe *recipe,
                                             const struct fused *fused) {
    const struct fused_operand *leader = &fused->operands[fused->input_count];
    uint64_t most = 0;
    for (size_t i = 0; fused->ending != ENDING_STORE && i < fused->input_count; i++) {
        uint64_t distinct = recipe->operands[i].role == ROLE_LOADED;
        for (size_t axis = 0; axis < fused->shape.ndim; axis++)
            distinct *= fused->operands[i].strides[axis] ? fused->shape.shape[axis] : 1;
        if (distinct > most) {
            most = distinct;
            leader = &fused->operands[i];
        }
    }
    return leader;
}

/* An axis that the leader does not move along counts as the outermost. */
static uint64_t distance_along(const struct fused_operand *leader, size_t axis) {
    return leader->strides[axis] ? (uint64_t)llabs(leader->strides[axis]) : UINT64_MAX;
}

/* Lists the axes in the mask that are longer than 1: by falling stride of `leader`, if given. */
static size_t list_axes(const struct fused *fused, unsigned mask,
                        const struct fused_operand *leader, size_t *axes) {
    size_t count = 0;
    for (size_t axis = 0; axis < fused->shape.ndim; axis++) {
        if (!(mask >> axis & 1) || fused->shape.shape[axis] == 1)
            continue;
        size_t at = count++;
        for (; leader && at && distance_along(leader, axes[at - 1]) < distance_along(leader, axis);
             at--)
            axes[at] = axes[at - 1];
        axes[at] = axis;
    }
    return count;
}

/* Appends the axes, and joins neighbours that every operand runs through evenly. Until patterns are
 * shared, each operand has its own. Returns the number of elements. */
static uint64_t append_axes(struct walk *walk, const struct fused *fused, const size_t *axes,
                            size_t count) {
    struct recipe *recipe = &walk->recipe;
    uint64_t elements = 1;
    for (size_t k = 0; k < count; k++) {
        uint64_t length = fused->shape.shape[axes[k]];
        bool joins = k > 0;
        for (size_t i = 0; i < fused->count && joins; i++)
            joins = !has_strides(recipe, i) ||
                    walk->patterns[i][recipe->rank - 1] ==
                        fused->operands[i].strides[axes[k]] * (int64_t)length;
        if (!joins)
            walk->lengths[recipe->rank++] = 1;
        walk->lengths[recipe->rank - 1] *= length;
        for (size_t i = 0; i < fused->count; i++)
            walk->patterns[i][recipe->rank - 1] = fused->operands[i].strides[axes[k]];
        elements *= length;
    }
    return elements;
}

static void choose_axes(struct walk *walk, const struct fused *fused) {
    struct recipe *recipe = &walk->recipe;
    const struct fused_operand *leader = leader_of(recipe, fused);
    unsigned walked = fused->ending == ENDING_REDUCE ? fused->reduced_axes : ~0u;
    size_t kept[CLS_MAX_DIMS], axes[CLS_MAX_DIMS];
    size_t kept_count = list_axes(fused, ~walked, NULL, kept);
    size_t count =
        list_axes(fused, walked, operation_finds_place(fused->combine) ? NULL : leader, axes);
    walk->units = append_axes(walk, fused, kept, kept_count);
    recipe->kept_rank = recipe->rank;
    walk->count = append_axes(walk, fused, axes, count);
    if (!count) {
        for (size_t i = 0; i < fused->count; i++)
            walk->patterns[i][recipe->rank] = 1;
        walk->lengths[recipe->rank++] = 1;
    }
    recipe->by_column =
        kept_count && count &&
        distance_along(leader, kept[kept_count - 1]) < distance_along(leader, axes[count - 1]);
}

/* Whether runs of `width` neighbours are aligned for one access, or are one repeated element. */
static bool suits_runs(const struct walk *walk, const struct fused *fused, size_t operand,
                       int64_t width) {
    const struct recipe *recipe = &walk->recipe;
    const int64_t *strides = walk->patterns[operand];
    enum role role = recipe->operands[operand].role;
    if (!has_strides(recipe, operand) || role == ROLE_POSITION)
        return true;
    if (role != ROLE_LOADED && role != ROLE_STORED)
        return false;
    if (!strides[recipe->rank - 1])
        return role == ROLE_LOADED;
    bool aligned = strides[recipe->rank - 1] == 1 && fused->operands[operand].offset % width == 0;
    for (size_t axis = 0; axis + 1 < recipe->rank; axis++)
        aligned &= strides[axis] % width == 0;
    return aligned;
}

static uint8_t choose_width(const struct walk *walk, const struct fused *fused) {
    const struct recipe *recipe = &walk->recipe;
    size_t widest = 1;
    for (size_t i = 0; i < fused->count; i++)
        if (has_strides(recipe, i) && recipe->operands[i].role != ROLE_POSITION)
            widest = GREATER(widest, dtype_size(fused->operands[i].dtype));
    size_t width = VECTOR_BYTES / widest;
    while (width > 2 &&
           width * recipe->step_count > 256) /* each element has its copy of the code */
        width /= 2;
    bool has_one_axis = recipe->rank - recipe->kept_rank == 1;
    bool suits =
        !recipe->by_column && (has_one_axis || walk->lengths[recipe->rank - 1] % width == 0);
    for (size_t i = 0; suits && i < fused->count; i++)
        suits = suits_runs(walk, fused, i, (int64_t)width);
    return suits ? (uint8_t)width : 1;
}

/* As many runs as put about 64 bytes of loads under way for a reduction, and half that for other
 * work, which has more work-items. Long expressions keep a GPU busy without that. */
static uint8_t choose_batch(const struct recipe *recipe) {
    size_t batch = recipe->width > 1 ? 2 : 4;
    if (recipe->ending == ENDING_REDUCE)
        batch = recipe->width > 1 ? 4 : 8;
    while (batch > 1 &&
           (batch * recipe->width > 32 || batch * recipe->width * recipe->step_count > 128))
        batch /= 2;
    return (uint8_t)batch;
}

static void share_patterns(struct walk *walk, const struct fused *fused) {
    struct recipe *recipe = &walk->recipe;
    size_t size = recipe->rank * sizeof **walk->patterns;
    recipe->is_wide = GREATER(walk->count, 1) * walk->units >= NARROW_LIMIT;
    for (size_t i = 0; i < fused->count; i++) {
        struct recipe_operand *operand = &recipe->operands[i];
        if (!has_strides(recipe, i))
            continue;
        uint64_t extent = 0;
        for (size_t axis = 0; axis < recipe->rank; axis++)
            extent += (uint64_t)llabs(walk->patterns[i][axis]) * walk->lengths[axis];
        recipe->is_wide |= extent >= 2 * NARROW_LIMIT;
        operand->moves = recipe->width > 1 && walk->patterns[i][recipe->rank - 1];
        while (operand->pattern < recipe->pattern_count &&
               memcmp(walk->patterns[operand->pattern], walk->patterns[i], size) != 0)
            operand->pattern++;
        if (operand->pattern == recipe->pattern_count)
            memmove(walk->patterns[recipe->pattern_count++], walk->patterns[i], size);
    }
    if (!recipe->pattern_count)
        memset(walk->patterns[recipe->pattern_count++], 0, size);
}

void walk_init(struct walk *walk, const struct engine *engine, const struct fused *fused) {
    struct recipe *recipe = &walk->recipe;
    take_steps(recipe, fused);
    choose_axes(walk, fused);
    bool is_large = walk->units * walk->count >= LARGE_WORK;
    bool has_long_rows = walk->count >= 16;
    recipe->width = is_large && has_long_rows ? choose_width(walk, fused) : 1;
    /* A small reduction has few work-items, so it too needs several loads under way. */
    bool needs_batches = fused->ending == ENDING_REDUCE || is_large;
    recipe->batch = engine->is_gpu && needs_batches ? choose_batch(recipe) : 1;
    share_patterns(walk, fused);
}
