/* Launches fused work. A long reduction is made in chunks, and then those are reduced. */
#include "steps.h"
#include "walk.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Few enough that rounding stays close to that of a pairwise sum. */
#define MOST_PER_LANE 128
#define LEAST_PER_LANE 32
#define WARP 32
/* About as many work-items as a large GPU runs at once. */
#define FULL_DEVICE (256 * KIB)

/* How a reduction is shared out: `lanes` work-items take `chunk` values of one unit. */
struct sharing {
    uint64_t lanes, chunk, parts;
    uint64_t span; /* the units, with any that pad a work-group */
};

/* What a pass of a reduction has beside its operands. */
struct pass {
    struct sharing sharing;
    double divisor;
    struct tensor in_places, out_values;
};

static uint64_t power_of_two_below(uint64_t count) {
    return count ? UINT64_C(1) << (63 - __builtin_clzll(count)) : 1;
}

/* On a GPU, neighbouring work-items must read neighbouring elements. On a CPU, each reads a run. */
static uint64_t choose_lanes(const struct engine *engine, const struct walk *walk) {
    const struct recipe *recipe = &walk->recipe;
    uint64_t rounds = walk->count / recipe->width / recipe->batch;
    if (!engine->is_gpu || (recipe->by_column && walk->units >= FULL_DEVICE))
        return 1;
    uint64_t most =
        recipe->by_column ? GROUP / LESSER(power_of_two_above(walk->units), WARP) : GROUP;
    bool has_work_to_spare = walk->units * rounds >= 2 * FULL_DEVICE;
    return LESSER(power_of_two_below(has_work_to_spare ? rounds / 2 : rounds), most);
}

static struct sharing share_out(const struct engine *engine, const struct walk *walk) {
    uint64_t lanes = choose_lanes(engine, walk), per_lane = MOST_PER_LANE;
    bool needs_second_pass = walk->count > lanes * MOST_PER_LANE / 2;
    while (engine->is_gpu && needs_second_pass && per_lane > LEAST_PER_LANE &&
           walk->units * walk->count / per_lane < FULL_DEVICE)
        per_lane /= 2;
    uint64_t columns = walk->recipe.by_column && lanes > 1 ? GROUP / lanes : 1;
    return (struct sharing){lanes, lanes * per_lane,
                            GREATER(divide_up(walk->count, lanes * per_lane), 1),
                            divide_up(walk->units, columns) * columns};
}

/* The value that changes nothing when it is combined with another. */
static void store_identity(enum operation_id combine, cls_dtype dtype, unsigned char *bytes) {
    cls_dtype part = dtype_component(dtype);
    size_t size = dtype_size(part);
    bool is_total = operation_is_total(combine);
    bool is_highest = combine == OPERATION_min || combine == OPERATION_argmin;
    struct number number = number_from_int(is_highest || combine == OPERATION_prod);
    struct error ignored;
    if (!is_total && dtype_is_inexact(dtype))
        number = number_from_real(is_highest ? INFINITY : -INFINITY);
    else if (!is_total && dtype_kind(dtype) == 'i')
        number = number_from_int((is_highest ? INT64_MAX : INT64_MIN) >> (64 - 8 * size));
    else if (is_highest && dtype_kind(dtype) == 'u')
        number.natural = UINT64_MAX >> (64 - 8 * size);
    number_store(number, part, bytes, &ignored);
    if (part != dtype && !is_total)
        memcpy(bytes + size, bytes, size);
}

/* Returns the size. */
static size_t pack_words(cl_ulong *words, const struct walk *walk, const struct fused *fused,
                         const struct pass *pass) {
    size_t count = 0;
    for (size_t i = 0; i < fused->count; i++) {
        words[count++] = (cl_ulong)fused->operands[i].offset;
        words[count++] = fused->operands[i].capacity - 1;
    }
    for (size_t i = 0; i < fused->expression->count; i++) {
        const struct node *node = &fused->expression->nodes[i];
        if (node->kind != NODE_SCALAR)
            continue;
        memcpy(words + count, node->value, sizeof node->value);
        count += words_of(node->dtype);
    }
    memset(words + count, 0, 5 * sizeof *words);
    if (pass) {
        cls_dtype accumulator = walk->recipe.accumulator;
        struct element divisor =
            element_of(accumulator_of(dtype_component(accumulator)), pass->divisor);
        store_identity(fused->combine, accumulator, (unsigned char *)(words + count));
        memcpy(words + count + 2, divisor.bytes, divisor.size);
        count += 4;
    }
    return (count + 1) * sizeof *words;
}

#define GEOMETRY_ENTRIES (5 + (3 + MAX_FUSED_OPERANDS) * (CLS_MAX_DIMS + 1))

union geometry {
    cl_uint narrow[GEOMETRY_ENTRIES];
    cl_ulong wide[GEOMETRY_ENTRIES];
};

static void append(union geometry *geometry, const struct walk *walk, size_t *count,
                   uint64_t value) {
    if (walk->recipe.is_wide)
        geometry->wide[(*count)++] = value;
    else
        geometry->narrow[(*count)++] = (cl_uint)value;
}

/* Returns the size. A narrow index is divided by a multiplication and a shift, after Granlund and
 * Montgomery. */
static size_t pack_geometry(union geometry *geometry, const struct walk *walk,
                            const struct sharing *sharing) {
    const struct recipe *recipe = &walk->recipe;
    uint64_t head[] = {walk->count, walk->units, sharing->span, sharing->chunk,
                       (uint64_t)__builtin_ctzll(sharing->lanes)};
    uint64_t lengths[CLS_MAX_DIMS + 1], powers[CLS_MAX_DIMS + 1];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(head); i++)
        append(geometry, walk, &count, head[i]);
    for (size_t axis = 0; axis < recipe->rank; axis++) {
        lengths[axis] = GREATER(walk->lengths[axis], 1);
        powers[axis] = lengths[axis] > 1 ? 2 * power_of_two_below(lengths[axis] - 1) : 1;
        append(geometry, walk, &count, lengths[axis]);
    }
    for (size_t axis = 0; axis < recipe->rank; axis++)
        append(geometry, walk, &count, ((powers[axis] - lengths[axis]) << 32) / lengths[axis] + 1);
    for (size_t axis = 0; axis < recipe->rank; axis++)
        append(geometry, walk, &count, (uint64_t)__builtin_ctzll(powers[axis]));
    for (size_t pattern = 0; pattern < recipe->pattern_count; pattern++)
        for (size_t axis = 0; axis < recipe->rank; axis++)
            append(geometry, walk, &count, (uint64_t)walk->patterns[pattern][axis]);
    return count * (recipe->is_wide ? sizeof(cl_ulong) : sizeof(cl_uint));
}

/* Where kernels note a bad index or exponent, as fused.cl says. It holds zeros between runs. */
static cl_mem *fault_of(struct run *run) {
    cl_int result = CL_SUCCESS;
    if (!run->engine->fault)
        run->engine->fault = clCreateBuffer(run->engine->context, CL_MEM_COPY_HOST_PTR,
                                            sizeof(cl_long2), &(cl_long2){0}, &result);
    run_check(run, "clCreateBuffer", result);
    return &run->engine->fault;
}

static void await_fault(struct run *run) {
    cl_long2 fault = {0};
    if (!run->stopped)
        run_check(run, "clEnqueueReadBuffer",
                  clEnqueueReadBuffer(run->queue, run->engine->fault, CL_TRUE, 0, sizeof fault,
                                      &fault, 0, NULL, NULL));
    if (!fault.s[1])
        return;
    if (fault.s[1] < 0)
        run_fail(run, CLS_E_INVALID,
                 "an integer cannot be raised to the negative integer power %" PRId64
                 "; convert it to a float",
                 fault.s[0]);
    else
        run_fail(run, CLS_E_INDEX,
                 "index %" PRId64 " is out of bounds for an axis with size %" PRId64, fault.s[0],
                 fault.s[1]);
    clReleaseMemObject(run->engine->fault);
    run->engine->fault = NULL;
}

/* `pass` is NULL unless it reduces. */
static void launch(struct run *run, const struct walk *walk, const struct fused *fused,
                   const struct pass *pass) {
    const struct recipe *recipe = &walk->recipe;
    const struct sharing *sharing = pass ? &pass->sharing : &(struct sharing){.lanes = 1};
    cl_ulong words[2 * MAX_FUSED_OPERANDS + 2 * MAX_NODES + 5];
    union geometry geometry;
    struct argument arguments[MAX_FUSED_OPERANDS + 5];
    size_t count = 0;
    arguments[count++] = (struct argument){pack_words(words, walk, fused, pass), words};
    arguments[count++] = (struct argument){pack_geometry(&geometry, walk, sharing), &geometry};
    for (size_t i = 0; i < fused->count; i++)
        if (recipe_passes_array(&recipe->operands[i]))
            arguments[count++] = BUFFER(fused->operands[i]);
    if (recipe->may_fault)
        arguments[count++] = (struct argument){sizeof(cl_mem), fault_of(run)};
    if (pass && operation_finds_place(fused->combine)) {
        arguments[count++] = BUFFER(pass->in_places);
        arguments[count++] = BUFFER(pass->out_values);
    }
    uint64_t groups = pass
                          ? divide_up(sharing->span * sharing->parts, GROUP / sharing->lanes)
                          : divide_up(walk->count, (uint64_t)GROUP * recipe->width * recipe->batch);
    run_launch(run, recipe_build(run, recipe), "fused", groups, arguments, count);
    if (recipe->may_fault)
        await_fault(run);
}

static void aim_at(struct fused *fused, struct walk *walk, struct tensor out) {
    struct fused_operand *target = &fused->operands[fused->input_count];
    target->memory = out.memory;
    target->offset = 0;
    target->dtype = out.type.dtype;
    walk->recipe.operands[fused->input_count].dtype = (uint8_t)out.type.dtype;
}

static void begin_reduction(struct walk *walk, const struct engine *engine,
                            const struct fused *fused) {
    const struct fused_operand *target = &fused->operands[fused->input_count];
    walk_init(walk, engine, fused);
    walk->recipe.accumulator = (uint8_t)(operation_is_total(fused->combine)
                                             ? accumulator_of(target->dtype)
                                             : fused->expression->nodes[target->node].dtype);
}

/* The results of a pass, for the next one. */
struct partials {
    struct tensor values, places;
};

static struct partials allocate_partials(struct run *run, const struct walk *walk, uint64_t parts) {
    uint64_t count = parts > 1 ? parts * walk->units : 0;
    struct partials partials = {run_scratch(run, walk->recipe.accumulator, count)};
    partials.places = operation_finds_place(walk->recipe.combine)
                          ? run_scratch(run, CLS_INT64, count)
                          : partials.values;
    return partials;
}

/* All the scratch comes first: a run that has to wait for memory starts again, and the first pass
 * may store over its inputs. */
static void reduce(struct run *run, const struct fused *given) {
    size_t mark = run->scratch_used;
    struct fused fused = *given;
    struct walk walk;
    struct expression load;
    begin_reduction(&walk, run->engine, &fused);
    if (!walk.units)
        return;
    const uint64_t units = walk.units, length = walk.count;
    struct pass pass = {share_out(run->engine, &walk), .divisor = 1};
    struct partials rooms[2];
    rooms[0] = allocate_partials(run, &walk, pass.sharing.parts);
    rooms[1] = allocate_partials(run, &walk, divide_up(pass.sharing.parts, LEAST_PER_LANE));
    for (size_t turn = 0; pass.sharing.parts > 1; turn ^= 1) {
        struct partials room = rooms[turn];
        uint64_t parts = pass.sharing.parts;
        pass.out_values = room.values;
        aim_at(&fused, &walk, room.places);
        launch(run, &walk, &fused, &pass);

        load.count = 1;
        load.nodes[0] = (struct node){NODE_ARRAY, room.values.type.dtype};
        fused.expression = &load;
        fused.shape = (struct array_type){CLS_UINT8, 2, {parts, units}, parts * units};
        fused.reduced_axes = 1;
        fused.input_count = 1;
        fused.count = 2;
        fused.operands[0] = (struct fused_operand){room.values.memory, room.values.type.dtype,
                                                   .strides = {(int64_t)units, 1}};
        fused.operands[1] = given->operands[given->input_count];
        fused.operands[1].node = 0;
        begin_reduction(&walk, run->engine, &fused);
        pass = (struct pass){share_out(run->engine, &walk), 1, .in_places = room.places};
    }
    if (fused.combine == OPERATION_mean)
        pass.divisor = (double)length;
    launch(run, &walk, &fused, &pass);
    run->scratch_used = mark;
}

void fused_run(struct run *run, const struct fused *fused) {
    struct walk walk;
    if (fused->ending == ENDING_REDUCE) {
        reduce(run, fused);
    } else if (fused->shape.count && !run->stopped) {
        walk_init(&walk, run->engine, fused);
        if (!walk_uses_driver(run, &walk, fused) && !walk_transposes_tiles(run, &walk, fused))
            launch(run, &walk, fused, NULL);
    }
}
