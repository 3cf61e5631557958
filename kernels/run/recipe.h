/* All that decides the text of a fused kernel, and nothing else. Its bytes are the key of its
 * program, so it has no padding, and what is unused is zero. */
#pragma once

#include "kernels/plan/fused.h"
#include "run.h"

enum role { ROLE_UNUSED, ROLE_LOADED, ROLE_POSITION, ROLE_TAKEN, ROLE_STORED, ROLE_TARGET };

struct recipe {
    uint8_t ending, combine, accumulator, result_step, offsets_step;
    uint8_t width, batch; /* a work-item takes `batch` runs of `width` neighbours at a time */
    uint8_t kept_rank, rank, pattern_count;
    bool is_wide; /* indices need 64 bits */
    bool by_column;
    bool may_fault; /* on an index or an exponent */
    uint8_t operand_count, step_count;
    struct recipe_operand {
        uint8_t role, dtype, pattern, step;
        bool moves; /* along a run */
    } operands[MAX_FUSED_OPERANDS];
    struct recipe_step {
        uint8_t kind, dtype, detail; /* the function, the mode or the input */
        uint8_t args[3], arg_dtypes[3];
    } steps[MAX_NODES];
};

static inline bool recipe_passes_array(const struct recipe_operand *operand) {
    return operand->role != ROLE_UNUSED && operand->role != ROLE_POSITION;
}

/* Whether all that it does is to store one array, or one scalar, in another array. */
static inline bool recipe_only_stores(const struct recipe *recipe, enum node_kind kind) {
    return recipe->ending == ENDING_STORE && recipe->step_count == 1 &&
           recipe->steps[0].kind == kind && recipe->operand_count == (kind == NODE_ARRAY ? 2 : 1);
}

static inline bool recipe_step_is_signed_power(const struct recipe_step *step) {
    return step->kind == NODE_CALL && step->detail == FUNCTION_power &&
           dtype_kind(step->dtype) == 'i';
}

/* The words that a scalar takes among the kernel's arguments. */
static inline size_t words_of(cls_dtype dtype) {
    return divide_up(dtype_size(dtype), sizeof(cl_ulong));
}

/* The program, which is built unless it is cached. NULL once the run has stopped.
 *
 * Its kernel takes the words (two for each operand, the scalars, four for a reduction's identity
 * and divisor, and one to spare), the geometry, and the arrays. Then come the fault, if it may have
 * one; and if it finds places, those of an earlier pass and the room for the values. */
struct built *recipe_build(struct run *run, const struct recipe *recipe);
