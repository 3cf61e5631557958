/* Writes a recipe as the definitions for fused.cl. */
#include "recipe.h"

_Static_assert(OPERATION_COUNT <= UINT8_MAX && MAX_NODES <= UINT8_MAX, "a recipe holds bytes");

static void write_cast(struct source *source, const struct recipe *recipe, size_t step,
                       cls_dtype dtype) {
    cls_dtype from = recipe->steps[step].dtype;
    if (from == dtype)
        buffer_printf(&source->definitions, "v%zu", step);
    else
        buffer_printf(&source->definitions, "CAST(%s, %s, v%zu)", source_tag(source, from),
                      source_tag(source, dtype), step);
}

static void write_call(struct source *source, const struct recipe *recipe,
                       const struct recipe_step *step) {
    struct buffer *text = &source->definitions;
    const struct function *function = &functions[step->detail];
    const uint8_t *dtypes = step->arg_dtypes;
    bool mixed_signs =
        function->rule == RULE_TEST && function->arity == 2 && dtypes[0] != dtypes[1];
    if (mixed_signs)
        buffer_printf(text, "%s_%s(ORDER(", function->name, source_tag(source, CLS_INT64));
    else
        buffer_printf(text, "%s(%s_%s(", step->dtype == CLS_FLOAT16 ? "half_of_float" : "",
                      function->name, source_tag(source, dtypes[function->arity - 1]));
    for (size_t i = 0; i < function->arity; i++) {
        buffer_printf(text, "%s", i ? ", " : "");
        write_cast(source, recipe, step->args[i], dtypes[i]);
    }
    buffer_printf(text, "%s", mixed_signs ? "), 0)" : "))");
}

static void write_step(struct source *source, const struct recipe *recipe, size_t index) {
    struct buffer *text = &source->definitions;
    const struct recipe_step *step = &recipe->steps[index];
    const char *tag = source_tag(source, step->dtype);
    unsigned input = step->detail;
    if (recipe->may_fault && recipe_step_is_signed_power(step))
        buffer_printf(text, " check_exponent(v%u, fault);", step->args[1]);
    buffer_printf(text, " value_%s v%zu = ", tag, index);
    switch ((enum node_kind)step->kind) {
    case NODE_ARRAY:
        buffer_printf(text, "LOADED(%u, %s, %d)", input, tag, recipe->operands[input].moves);
        break;
    case NODE_SCALAR:
        buffer_printf(text, "load_%s(scalar%zu.value)", tag, index);
        break;
    case NODE_CALL:
        write_call(source, recipe, step);
        break;
    case NODE_CAST:
        write_cast(source, recipe, step->args[0], step->dtype);
        break;
    case NODE_POSITION:
        buffer_printf(text, "POSITION(%u, %u)", input, recipe->operands[input].pattern);
        break;
    case NODE_OFFSET:
        buffer_printf(text, "offset_%s(v%u, v%u, v%u%s)", index_modes[step->detail], step->args[0],
                      step->args[1], step->args[2], step->detail == INDEX_raise ? ", fault" : "");
        break;
    case NODE_TAKE:
        buffer_printf(text, "TAKEN(%u, %s, %u, v%u)", input, tag, recipe->operands[input].pattern,
                      step->args[0]);
        break;
    }
    buffer_printf(text, ";");
}

static void write_arrays(struct source *source, const struct recipe *recipe, enum role role) {
    for (size_t i = 0; i < recipe->operand_count; i++) {
        const struct recipe_operand *operand = &recipe->operands[i];
        bool is_loaded = role == ROLE_LOADED;
        if (operand->role == role)
            buffer_printf(&source->definitions, " X(%zu, %s, %zu, %u, %s%d)", i,
                          source_tag(source, operand->dtype),
                          recipe->width * dtype_size(operand->dtype), operand->pattern,
                          is_loaded ? "" : "v", is_loaded ? operand->moves : operand->step);
    }
}

static void write_parameters(struct source *source, const struct recipe *recipe) {
    struct buffer *text = &source->definitions;
    size_t word = 2 * (size_t)recipe->operand_count;
    buffer_printf(text, "#define SCALARS(X)");
    for (size_t i = 0; i < recipe->step_count; i++) {
        cls_dtype dtype = recipe->steps[i].dtype;
        if (recipe->steps[i].kind != NODE_SCALAR)
            continue;
        buffer_printf(text, " X(scalar%zu, %s, %zu)", i, source_tag(source, dtype), word);
        word += words_of(dtype);
    }
    if (recipe->ending == ENDING_REDUCE) {
        cls_dtype divisor = accumulator_of(dtype_component(recipe->accumulator));
        buffer_printf(text, " X(identity, ACC, %zu) X(divisor, %s, %zu)", word,
                      source_tag(source, divisor), word + 2);
        word += 4;
    }
    buffer_printf(text, "\n#define WORDS %zu\n#define ARRAYS(X)", word + 1);
    for (size_t i = 0; i < recipe->operand_count; i++)
        if (recipe_passes_array(&recipe->operands[i]))
            buffer_printf(text, " X(%zu, %s)", i, source_tag(source, recipe->operands[i].dtype));
    bool finds_place = operation_finds_place(recipe->combine);
    buffer_printf(
        text, "\n#define MORE_PARAMETERS%s%s\n", recipe->may_fault ? " , global long2 *fault" : "",
        finds_place ? " , global const long *in_places, global STORED(ACC) *out_values" : "");
}

static void write_reduction(struct source *source, const struct recipe *recipe) {
    static const char *const combiners[OPERATION_COUNT] = {
        [OPERATION_sum] = "add",       [OPERATION_mean] = "add",    [OPERATION_prod] = "multiply",
        [OPERATION_min] = "minimum",   [OPERATION_max] = "maximum", [OPERATION_argmin] = "less",
        [OPERATION_argmax] = "greater"};
    source_dtype(source, "IN", recipe->steps[recipe->result_step].dtype);
    source_dtype(source, "ACC", recipe->accumulator);
    source_number(source, "BY_COLUMN", recipe->by_column);
    source_number(source, "FINDS_PLACE", operation_finds_place(recipe->combine));
    source_number(source, "DIVIDES",
                  recipe->combine == OPERATION_sum && dtype_is_inexact(recipe->accumulator));
    buffer_printf(&source->definitions, "#define COMBINE %s_%s\n", combiners[recipe->combine],
                  source_tag(source, recipe->accumulator));
}

static void write_scatter(struct run *run, struct source *source, const struct recipe *recipe,
                          cls_dtype dtype) {
    cls_dtype part = dtype_component(dtype);
    bool adds_whole_words = recipe->combine == OPERATION_add && dtype_size(part) >= 4;
    bool in_halves = recipe->combine != OPERATION_astype && dtype_size(part) == 8 &&
                     !run->engine->has_wide_atomics;
    if (in_halves && (!adds_whole_words || dtype_is_inexact(part)))
        run_fail(run, CLS_E_UNSUPPORTED,
                 "%s.at on %s needs 64-bit atomics, which %s lacks; use a narrower dtype",
                 operations[recipe->combine].name, dtype_name(dtype).text,
                 run->engine->about->name);
    source_number(source, "IN_HALVES", in_halves);
    source_dtype(source, "PART", part);
    source_number(source, "PARTS", dtype_size(dtype) / dtype_size(part));
    source_number(source, "PART_BYTES", dtype_size(part));
    source_number(source, "ADDS_WORDS", adds_whole_words && !dtype_is_inexact(part));
    source_number(source, "ADDS_FLOATS", adds_whole_words && dtype_is_inexact(part));
    if (recipe->combine != OPERATION_astype)
        buffer_printf(&source->definitions, "#define COMBINE %s_%s\n",
                      operations[recipe->combine].name, source_tag(source, part));
    buffer_printf(&source->definitions, "#define OFFSETS v%u\n%s", recipe->offsets_step,
                  scatter_cl);
}

static void write_ending(struct run *run, struct source *source, const struct recipe *recipe) {
    source_number(source, "ENDING", recipe->ending);
    for (size_t i = 0; i < recipe->operand_count; i++) {
        const struct recipe_operand *target = &recipe->operands[i];
        if (target->role != ROLE_TARGET)
            continue;
        source_number(source, "TARGET", i);
        source_number(source, "TARGET_PATTERN", target->pattern);
        source_dtype(source, "OUT", target->dtype);
        buffer_printf(&source->definitions, "#define RESULT v%u\n", recipe->result_step);
        if (recipe->ending == ENDING_REDUCE)
            write_reduction(source, recipe);
        else
            write_scatter(run, source, recipe, target->dtype);
    }
}

/* Whether element.cl has the function for a type that emulated.cl stands in for. */
static bool is_emulated(const struct function *function, cls_dtype dtype) {
    static const char of_both[] = " add subtract multiply negative positive absolute square "
                                  "minimum maximum fmin fmax clip where real imag conjugate ";
    static const char of_reals[] =
        " divide reciprocal sign copysign floor ceil trunc rint sqrt log log1p ";
    char word[32];
    snprintf(word, sizeof word, " %s ", function->name);
    return function->rule == RULE_TEST || strstr(of_both, word) ||
           (dtype == CLS_FLOAT64 && strstr(of_reals, word));
}

static void check_functions(struct run *run, const struct recipe *recipe) {
    for (const struct recipe_step *step = recipe->steps; step < recipe->steps + recipe->step_count;
         step++) {
        if (step->kind != NODE_CALL)
            continue;
        const struct function *function = &functions[step->detail];
        cls_dtype dtype = step->arg_dtypes[function->arity - 1];
        if (run_lacks(run, dtype) && !is_emulated(function, dtype))
            run_fail(run, CLS_E_UNSUPPORTED,
                     "%s of %s needs float64, which %s lacks; convert its inputs to float32 or "
                     "complex64",
                     function->name, dtype_name(dtype).text, run->engine->about->name);
    }
}

struct built *recipe_build(struct run *run, const struct recipe *recipe) {
    size_t size = offsetof(struct recipe, steps) + recipe->step_count * sizeof *recipe->steps;
    struct source source = {fused_cl, .key = {recipe, size}, .rounds_each_step = true,
                            .may_emulate = true};
    struct built *built = run_find_built(run, &source);
    if (!built)
        check_functions(run, recipe);
    if (built || run->stopped)
        return built;
    struct buffer *text = &source.definitions;
    source_number(&source, "WIDTH", recipe->width);
    source_number(&source, "BATCH", recipe->batch);
    source_number(&source, "KEPT_RANK", recipe->kept_rank);
    source_number(&source, "RANK", recipe->rank);
    source_number(&source, "PATTERNS", recipe->pattern_count);
    source_number(&source, "IS_WIDE", recipe->is_wide);
    buffer_printf(text, "#define INDEX %s\n#define OFFSET %s\n", recipe->is_wide ? "ulong" : "uint",
                  recipe->is_wide ? "long" : "int");
    write_parameters(&source, recipe);
    buffer_printf(text, "#define LOADS(X)");
    write_arrays(&source, recipe, ROLE_LOADED);
    buffer_printf(text, "\n#define STORES(X)");
    write_arrays(&source, recipe, ROLE_STORED);
    buffer_printf(text, "\n#define STEPS");
    for (size_t i = 0; i < recipe->step_count; i++)
        write_step(&source, recipe, i);
    buffer_printf(text, "\n");
    write_ending(run, &source, recipe);
    return run_build(run, &source);
}
