/* Reads and checks a `fused` request, and finds what of it can run without some operands. */
#include "fused.h"

#include <string.h>

cls_status layout_from_message(struct layout *layout, const struct msg_layout *message,
                               uint64_t storage_bytes, struct error *error) {
    struct array_type type;
    if (array_type_parse(&type, message->dtype, message->shape.count, message->shape.items, error))
        return error->code;
    layout_init(layout, &type);
    layout->offset = message->offset;
    if (message->strides.count && message->strides.count != type.ndim)
        return error_set(error, CLS_E_INVALID, "a view of %s has %zu strides",
                         array_type_name(&type).text, message->strides.count);
    for (size_t i = 0; i < message->strides.count; i++)
        layout->strides[i] = message->strides.items[i];
    return layout_check(layout, storage_bytes, error);
}

cls_status numbers_from_message(struct layout *layout, const struct msg_layout *message,
                                uint64_t storage_bytes, struct error *error) {
    *layout = (struct layout){0};
    if (layout_from_message(layout, message, storage_bytes, error))
        return error->code;
    if (dtype_kind(layout->type.dtype) == 'V' || !layout_is_aligned(layout))
        return error_set(error, CLS_E_TYPE,
                         "expects numbers whose offset and strides are whole elements, got %s",
                         array_type_name(&layout->type).text);
    return CLS_OK;
}

struct msg_layout layout_to_message(const struct layout *layout, struct dtype_text *dtype) {
    size_t ndim = layout->type.ndim;
    *dtype = dtype_name(layout->type.dtype);
    return (struct msg_layout){dtype->text,
                               {layout->type.shape, ndim},
                               layout->offset,
                               {layout->strides, layout_is_contiguous(layout) ? 0 : ndim}};
}

cls_status scatter_parse(const char *name, cls_dtype dtype, enum operation_id *combine,
                         struct error *error) {
    bool is_ordered = dtype_kind(dtype) != 'c';
    if (!strcmp(name, "assign"))
        *combine = OPERATION_astype;
    else if (!strcmp(name, "add"))
        *combine = OPERATION_add;
    else if (is_ordered && !strcmp(name, "minimum"))
        *combine = OPERATION_minimum;
    else if (is_ordered && !strcmp(name, "maximum"))
        *combine = OPERATION_maximum;
    else
        return error_set(error, CLS_E_INVALID,
                         "\"%.80s\" cannot combine %s; there are assign, add and, for real "
                         "numbers, minimum and maximum",
                         name, dtype_name(dtype).text);
    return CLS_OK;
}

struct reader {
    const struct msg_fused *request;
    struct fused *fused;
    struct expression *expression;
    const char *at;
    size_t values_read;
    bool is_bad;
};

static bool take_word(struct reader *reader, const char *word) {
    if (*reader->at != *word)
        return false;
    size_t size = strlen(word);
    if (strncmp(reader->at, word, size) != 0 || !strchr(" ;", reader->at[size]))
        return false;
    reader->at += size;
    return true;
}

static void take_blank(struct reader *reader) {
    reader->is_bad |= *reader->at != ' ';
    reader->at += !reader->is_bad;
}

static size_t take_number_below(struct reader *reader, size_t end) {
    size_t number = 0;
    take_blank(reader);
    const char *start = reader->at;
    for (; *reader->at >= '0' && *reader->at <= '9' && number < end; reader->at++)
        number = 10 * number + (size_t)(*reader->at - '0');
    reader->is_bad |= reader->at == start || number >= end;
    return reader->is_bad ? 0 : number;
}

static size_t take_step(struct reader *reader) {
    return take_number_below(reader, reader->expression->count);
}

static size_t take_int64_step(struct reader *reader) {
    size_t step = take_step(reader);
    reader->is_bad = reader->is_bad || reader->expression->nodes[step].dtype != CLS_INT64;
    return step;
}

static cls_dtype take_dtype(struct reader *reader) {
    struct dtype_text name = {0};
    take_blank(reader);
    size_t size = LESSER(strcspn(reader->at, " ;"), sizeof name.text - 1);
    memcpy(name.text, reader->at, size);
    reader->at += size;
    cls_dtype dtype = dtype_parse(name.text);
    reader->is_bad |= dtype_kind(dtype) == 'V';
    return reader->is_bad ? CLS_BOOL : dtype;
}

static struct node take_input(struct reader *reader, enum node_kind kind) {
    struct node node = {kind, .input = take_number_below(reader, reader->fused->input_count)};
    if (reader->is_bad)
        return node;
    node.dtype = reader->fused->operands[node.input].dtype;
    reader->is_bad = (kind == NODE_POSITION) != !reader->request->inputs.items[node.input].array;
    if (kind == NODE_TAKE)
        node.args[0] = take_int64_step(reader);
    return node;
}

static struct node take_value(struct reader *reader) {
    struct node node = {NODE_SCALAR, take_dtype(reader)};
    struct bytes values = reader->request->values;
    size_t size = dtype_size(node.dtype);
    reader->is_bad |= size > values.size - reader->values_read;
    if (!reader->is_bad) {
        memcpy(node.value, (const char *)values.data + reader->values_read, size);
        reader->values_read += size;
    }
    return node;
}

static struct node take_offset(struct reader *reader) {
    struct node node = {NODE_OFFSET, CLS_INT64};
    take_blank(reader);
    while (node.mode < INDEX_MODE_COUNT && !take_word(reader, index_modes[node.mode]))
        node.mode++;
    reader->is_bad |= node.mode == INDEX_MODE_COUNT;
    for (size_t i = 0; i < COUNT_OF(node.args); i++)
        node.args[i] = take_int64_step(reader);
    return node;
}

static cls_status read_call(struct reader *reader, struct error *error) {
    size_t id = 0, args[3];
    while (id < FUNCTION_COUNT && !take_word(reader, functions[id].name))
        id++;
    reader->is_bad |= id == FUNCTION_COUNT;
    for (size_t i = 0; !reader->is_bad && i < functions[id].arity; i++)
        args[i] = take_step(reader);
    return reader->is_bad ? CLS_OK
                          : expression_call(reader->expression, (enum function_id)id, args, error);
}

static cls_status read_step(struct reader *reader, struct error *error) {
    struct node node;
    if (take_word(reader, "load")) {
        node = take_input(reader, NODE_ARRAY);
    } else if (take_word(reader, "value")) {
        node = take_value(reader);
    } else if (take_word(reader, "position")) {
        node = take_input(reader, NODE_POSITION);
    } else if (take_word(reader, "take")) {
        node = take_input(reader, NODE_TAKE);
    } else if (take_word(reader, "offset")) {
        node = take_offset(reader);
    } else if (take_word(reader, "cast")) {
        node = (struct node){NODE_CAST, .args = {take_step(reader)}};
        node.dtype = take_dtype(reader);
    } else {
        return read_call(reader, error);
    }
    return expression_append(reader->expression, node, error);
}

static cls_status read_steps(struct reader *reader, struct error *error) {
    reader->expression->count = 0;
    do {
        const char *start = reader->at;
        if (read_step(reader, error))
            return error->code;
        if (reader->is_bad || *reader->at++ != ';')
            return error_set(error, CLS_E_INVALID, "the step \"%.*s\" makes no sense here",
                             (int)LESSER(strcspn(start, ";"), 80), start);
    } while (*reader->at);
    return CLS_OK;
}

/* `shape` is that of the view. */
static cls_status read_operand(struct fused_operand *operand, const struct msg_operand *given,
                               struct uints shape, uint64_t storage_bytes, bool is_stored,
                               struct error *error) {
    struct layout layout;
    struct msg_layout view = {given->dtype, shape, given->offset, given->strides};
    if (!given->array) { /* positions are the offsets of bytes, in a storage of any size */
        view.dtype = "uint8";
        view.offset = INT64_C(1) << 57;
    }
    if (numbers_from_message(&layout, &view, given->array ? storage_bytes : UINT64_MAX, error))
        return error->code;
    operand->is_whole =
        is_stored && layout.type.bytes == storage_bytes && !layout_may_repeat(&layout);
    int64_t item = (int64_t)dtype_size(layout.type.dtype);
    operand->dtype = given->array ? layout.type.dtype : CLS_INT64;
    operand->offset = given->offset / item;
    operand->capacity = storage_bytes / (uint64_t)item;
    operand->node = given->step;
    for (size_t axis = 0; axis < layout.type.ndim; axis++)
        operand->strides[axis] = layout.strides[axis] / item;
    return CLS_OK;
}

/* Leaves the result's shape in `kept`. */
static cls_status read_reduction(struct fused *fused, const struct msg_fused *request,
                                 struct array_type *kept, struct error *error) {
    const struct operation *operation = operation_find(request->reduce, error);
    if (!operation)
        return error->code;
    fused->ending = ENDING_REDUCE;
    fused->combine = (enum operation_id)(operation - operations);
    bool is_good = operation_is_reduction(fused->combine) && !*request->scatter &&
                   !request->outputs.items[0].strides.count;
    for (size_t i = 0; is_good && i < request->axes.count; i++) {
        uint64_t axis = request->axes.items[i];
        is_good = axis < kept->ndim && (kept->shape[axis] || operation_is_total(fused->combine));
        if (is_good) {
            fused->reduced_axes |= 1u << axis;
            kept->shape[axis] = 1;
        }
    }
    return is_good ? CLS_OK
                   : error_set(error, CLS_E_INVALID, "%s cannot reduce along these axes",
                               operation->name);
}

static cls_status check_outputs(struct fused *fused, const struct msg_fused *request,
                                struct error *error) {
    const struct expression *expression = fused->expression;
    const struct fused_operand *first = &fused->operands[fused->input_count];
    for (const struct fused_operand *out = first; out < fused->operands + fused->count; out++) {
        if (out->node >= expression->count)
            return error_set(error, CLS_E_INVALID, "an output names no step");
        cls_dtype expected = expression->nodes[out->node].dtype;
        bool is_reduced = out == first && fused->ending == ENDING_REDUCE;
        if (is_reduced && operation_finds_place(fused->combine))
            expected = CLS_INT64;
        else if (is_reduced && operation_is_total(fused->combine))
            expected = out->dtype;
        if (out->dtype != expected)
            return error_set(error, CLS_E_TYPE, "an output is %s, but its values are %s",
                             dtype_name(out->dtype).text, dtype_name(expected).text);
    }
    if (!*request->scatter)
        return CLS_OK;
    fused->ending = ENDING_SCATTER;
    fused->offsets_node = request->offsets;
    if (request->offsets >= expression->count ||
        expression->nodes[request->offsets].dtype != CLS_INT64)
        return error_set(error, CLS_E_INVALID, "a scatter needs offsets of int64");
    return scatter_parse(request->scatter, first->dtype, &fused->combine, error);
}

cls_status fused_init(struct fused *fused, struct expression *expression,
                      const struct msg_fused *request, const uint64_t *storage_bytes,
                      struct error *error) {
    size_t inputs = fused->input_count = request->inputs.count;
    fused->expression = expression;
    fused->count = inputs + request->outputs.count;
    fused->ending = ENDING_STORE;
    fused->combine = OPERATION_astype;
    fused->reduced_axes = 0;
    fused->offsets_node = 0;
    if (!request->outputs.count)
        return error_set(error, CLS_E_INVALID, "it has no output");
    if (array_type_init(&fused->shape, CLS_UINT8, request->shape.count, request->shape.items,
                        error))
        return error->code;
    struct array_type kept = fused->shape;
    if (*request->reduce && read_reduction(fused, request, &kept, error))
        return error->code;
    for (size_t i = 0; i < fused->count; i++) {
        const struct msg_operand *given =
            i < inputs ? &request->inputs.items[i] : &request->outputs.items[i - inputs];
        struct uints shape = {i == inputs ? kept.shape : fused->shape.shape, kept.ndim};
        bool is_stored = i > inputs || (i == inputs && !*request->scatter);
        if (read_operand(&fused->operands[i], given, shape, storage_bytes[i], is_stored, error))
            return error_prefix(error, "%s %zu", i < inputs ? "input" : "output",
                                i < inputs ? i : i - inputs);
    }
    struct reader reader = {request, fused, expression, request->steps};
    return read_steps(&reader, error) ? error->code : check_outputs(fused, request, error);
}

static size_t count_arguments(const struct node *node) {
    switch (node->kind) {
    case NODE_CALL:
        return functions[node->function].arity;
    case NODE_OFFSET:
        return COUNT_OF(node->args);
    default:
        return node->kind == NODE_CAST || node->kind == NODE_TAKE;
    }
}

uint64_t fused_keep_unspoiled(struct fused *fused, struct expression *expression,
                              uint64_t spoiled) {
    bool is_spoiled[MAX_NODES] = {0};
    for (size_t i = 0; i < expression->count; i++) {
        struct node *node = &expression->nodes[i];
        bool reads = node->kind == NODE_ARRAY || node->kind == NODE_TAKE;
        is_spoiled[i] = reads && spoiled >> node->input & 1;
        for (size_t arg = 0; arg < count_arguments(node); arg++)
            is_spoiled[i] |= is_spoiled[node->args[arg]];
        if (is_spoiled[i]) /* a zero keeps the numbers of the steps, and reads nothing */
            *node = (struct node){NODE_SCALAR, node->dtype};
    }
    uint64_t kept = 0;
    size_t count = fused->input_count;
    for (size_t i = fused->input_count + 1; i < fused->count; i++) {
        struct fused_operand output = fused->operands[i];
        if (output.is_whole && !is_spoiled[output.node] && !(spoiled >> i & 1)) {
            fused->operands[count++] = output;
            kept |= UINT64_C(1) << i;
        }
    }
    fused->count = count;
    fused->ending = ENDING_STORE;
    fused->combine = OPERATION_astype;
    fused->reduced_axes = 0;
    return kept;
}
