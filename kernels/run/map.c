/* Elementwise operations: writes an expression as the definitions for map.cl, and launches it. */
#include "steps.h"

#include <string.h>

#define VECTOR_BYTES 16

/* map.cl's ways to read an array along the last axis. */
enum reading { READ_ONE, READ_VECTOR, READ_STRIDED };

/* The output's axes, and each input's steps along them in elements. */
struct layout {
    size_t rank, inputs;
    uint64_t shape[CLS_MAX_DIMS], strides[MAX_OPERANDS][CLS_MAX_DIMS];
};

static void layout_init(struct layout *layout, const struct array_type *out,
                        const struct tensor *inputs, size_t count) {
    *layout = (struct layout){.rank = out->ndim, .inputs = count};
    memcpy(layout->shape, out->shape, sizeof out->shape);
    for (size_t i = 0; i < count; i++) {
        const struct array_type *type = &inputs[i].type;
        uint64_t stride = 1;
        for (size_t axis = type->ndim; axis--; stride *= type->shape[axis])
            layout->strides[i][out->ndim - type->ndim + axis] = type->shape[axis] == 1 ? 0 : stride;
    }
}

/* Joins neighbouring axes that every input runs through evenly, which usually leaves one. */
static void layout_simplify(struct layout *layout) {
    size_t rank = 0;
    for (size_t axis = 0; axis < layout->rank; axis++) {
        uint64_t length = layout->shape[axis];
        if (length == 1)
            continue;
        bool joins = rank > 0;
        for (size_t i = 0; i < layout->inputs && joins; i++)
            joins = layout->strides[i][rank - 1] == layout->strides[i][axis] * length;
        rank += !joins;
        layout->shape[rank - 1] = joins ? layout->shape[rank - 1] * length : length;
        for (size_t i = 0; i < layout->inputs; i++)
            layout->strides[i][rank - 1] = layout->strides[i][axis];
    }
    if (!rank) {
        layout->shape[rank++] = 1;
        for (size_t i = 0; i < layout->inputs; i++)
            layout->strides[i][0] = 1;
    }
    layout->rank = rank;
}

static enum reading reading_of(const struct layout *layout, size_t input, uint64_t width) {
    const uint64_t *strides = layout->strides[input];
    uint64_t step = strides[layout->rank - 1];
    bool aligned = step == 1;
    for (size_t axis = 0; axis + 1 < layout->rank; axis++)
        aligned &= strides[axis] % width == 0;
    if (aligned)
        return READ_VECTOR;
    return step ? READ_STRIDED : READ_ONE;
}

static void write_cast(struct source *source, const struct expression *expression, size_t node,
                       cls_dtype dtype) {
    cls_dtype from = expression->nodes[node].dtype;
    if (from == dtype)
        buffer_printf(&source->definitions, "v%zu", node);
    else
        buffer_printf(&source->definitions, "CAST(%s, %s, v%zu)", source_tag(source, from),
                      source_tag(source, dtype), node);
}

static void write_call(struct source *source, const struct expression *expression,
                       const struct node *node) {
    struct buffer *text = &source->definitions;
    const struct function *function = &functions[node->function];
    const cls_dtype *dtypes = node->arg_dtypes;
    bool mixed_signs =
        function->rule == RULE_TEST && function->arity == 2 && dtypes[0] != dtypes[1];
    if (mixed_signs)
        buffer_printf(text, "%s_%s(ORDER(", function->name, source_tag(source, CLS_INT64));
    else
        buffer_printf(text, "%s(%s_%s(", node->dtype == CLS_FLOAT16 ? "half_of_float" : "",
                      function->name, source_tag(source, dtypes[function->arity - 1]));
    for (size_t i = 0; i < function->arity; i++) {
        buffer_printf(text, "%s", i ? ", " : "");
        write_cast(source, expression, node->args[i], dtypes[i]);
    }
    buffer_printf(text, "%s", mixed_signs ? "), 0)" : "))");
}

static void write_steps(struct source *source, const struct expression *expression) {
    struct buffer *text = &source->definitions;
    buffer_printf(text, "\n#define STEPS");
    for (size_t i = 0; i < expression->count; i++) {
        const struct node *node = &expression->nodes[i];
        const char *tag = source_tag(source, node->dtype);
        buffer_printf(text, " value_%s v%zu = ", tag, i);
        if (node->kind == NODE_ARRAY)
            buffer_printf(text, "load_%s(run%zu.at[i])", tag, node->input);
        else if (node->kind == NODE_SCALAR)
            buffer_printf(text, "load_%s(scalar%zu)", tag, i);
        else if (node->kind == NODE_CAST)
            write_cast(source, expression, node->args[0], node->dtype);
        else
            write_call(source, expression, node);
        buffer_printf(text, ";");
    }
    buffer_printf(text, "\n#define RESULT v%zu\n", expression->count - 1);
}

/* An input without memory is a scalar. */
static void map(struct run *run, struct tensor out, const struct expression *expression,
                const struct tensor *inputs, struct layout *layout) {
    if (run->stopped || !out.type.count)
        return;
    layout_simplify(layout);
    size_t widest = dtype_size(out.type.dtype), rank = layout->rank, width = 1;
    uint64_t largest = out.type.count;
    for (size_t i = 0; i < layout->inputs; i++) {
        widest = GREATER(widest, inputs[i].memory ? dtype_size(inputs[i].type.dtype) : 0);
        largest = GREATER(largest, inputs[i].type.count);
    }
    while (width < VECTOR_BYTES && width * widest < VECTOR_BYTES)
        width *= 2;
    if (rank > 1 && layout->shape[rank - 1] % width)
        width = 1;

    struct source source = {map_cl};
    struct buffer *text = &source.definitions;
    struct argument arguments[3 + 2 * MAX_OPERANDS + MAX_NODES] = {
        BUFFER(out), {sizeof(cl_ulong), &out.type.count}, {rank * sizeof(cl_ulong), layout->shape}};
    size_t count = 3;
    source_dtype(&source, "OUT", out.type.dtype);
    source_number(&source, "WIDTH", width);
    source_number(&source, "OUT_BYTES", width * dtype_size(out.type.dtype));
    source_number(&source, "RANK", rank);
    buffer_printf(text, "#define INDEX %s\n#define ARRAYS(X)", largest >> 31 ? "ulong" : "uint");
    for (size_t i = 0; i < layout->inputs; i++) {
        cls_dtype dtype = inputs[i].type.dtype;
        if (!inputs[i].memory)
            continue;
        buffer_printf(text, " X(%zu, %s, %zu, %d)", i, source_tag(&source, dtype),
                      width * dtype_size(dtype), reading_of(layout, i, width));
        arguments[count++] = BUFFER(inputs[i]);
        arguments[count++] = (struct argument){rank * sizeof(cl_ulong), layout->strides[i]};
    }
    buffer_printf(text, "\n#define SCALARS(X)");
    for (size_t i = 0; i < expression->count; i++) {
        const struct node *node = &expression->nodes[i];
        if (node->kind != NODE_SCALAR)
            continue;
        buffer_printf(text, " X(%zu, %s)", i, source_tag(&source, node->dtype));
        arguments[count++] = (struct argument){dtype_size(node->dtype), node->value};
    }
    write_steps(&source, expression);
    run_launch(run, run_build(run, &source), "map", divide_up(out.type.count, GROUP * width),
               arguments, count);
}

void run_map(struct run *run) {
    struct layout layout;
    layout_init(&layout, &run->result.type, run->inputs, run->plan->count);
    map(run, run->result, &run->plan->expression, run->inputs, &layout);
}

static void map_copy(struct run *run, struct tensor out, struct tensor in, struct layout *layout) {
    if (out.type.dtype == in.type.dtype)
        out.type.dtype = in.type.dtype = bits_of(in.type.dtype);
    struct expression copy = {
        2, {{NODE_ARRAY, in.type.dtype}, {NODE_CAST, out.type.dtype, .args = {0}}}};
    map(run, out, &copy, &in, layout);
}

void copy_into(struct run *run, struct tensor out, struct tensor in) {
    struct layout layout;
    layout_init(&layout, &out.type, &in, 1);
    map_copy(run, out, in, &layout);
}

struct tensor converted(struct run *run, struct tensor in, cls_dtype dtype) {
    if (in.type.dtype == dtype)
        return in;
    struct tensor out = run_scratch_like(run, dtype, in);
    copy_into(run, out, in);
    return out;
}

void gather_into(struct run *run, struct tensor out, struct tensor in, const uint64_t *strides) {
    struct layout layout;
    layout_init(&layout, &out.type, NULL, 0);
    layout.inputs = 1;
    memcpy(layout.strides[0], strides, out.type.ndim * sizeof *strides);
    map_copy(run, out, in, &layout);
}

void multiply_into(struct run *run, struct tensor out, struct tensor a, struct tensor b) {
    cls_dtype dtype = out.type.dtype;
    struct tensor inputs[] = {a, b};
    struct layout layout = {1, 2, {out.type.count}, {{1}, {1}}};
    struct expression product = {3,
                                 {{NODE_ARRAY, a.type.dtype, .input = 0},
                                  {NODE_ARRAY, b.type.dtype, .input = 1},
                                  {NODE_CALL, dtype, .function = FUNCTION_multiply, .args = {0, 1},
                                   .arg_dtypes = {dtype, dtype}}}};
    map(run, out, &product, inputs, &layout);
}
