/* Writes the steps of deferred values, and carries views of them down to the stored arrays. */
#include "program.h"

#include <string.h>

/* A value that costs more is stored before it is broadcast, or read at several places. */
#define MAX_BROADCAST_COST 12
#define MAX_REPEATED_COST 4
/* Unless the work is so small that a further launch would take longer. */
#define SMALL_WORK (256 * KIB)
#define MAX_SMALL_BROADCAST_COST 32
/* One that costs more is stored once a second kernel needs a part of it. */
#define MAX_RECOMPUTED_COST 8

void program_begin(struct program *program, cls_session *session, const struct array_type *shape) {
    program->session = session;
    program->shape = *shape;
    program->stamp = ++session->deferred.stamp;
    program->obstacle = NULL;
    program->is_too_large = false;
    program->checks = 0;
    program->step_count = program->input_count = program->output_count = 0;
    program->request_steps = program->text_size = program->values_size = 0;
}

static void write_word(struct program *program, const char *word) {
    char *at = stpcpy(program->text + program->text_size, word);
    *at++ = ' ';
    program->text_size = (size_t)(at - program->text);
}

static void write_number(struct program *program, size_t number) {
    char digits[] = {(char)('0' + number / 100), (char)('0' + number / 10 % 10),
                     (char)('0' + number % 10), '\0'};
    write_word(program, digits + (number < 100) + (number < 10));
}

static size_t end_step(struct program *program) {
    program->text[program->text_size - 1] = ';';
    return program->request_steps++;
}

static struct layout layout_of(const struct program *program, const struct step *step) {
    struct layout layout = {program->shape, step->offset};
    layout.type.dtype = step->dtype;
    layout.type.bytes = layout.type.count * dtype_size(step->dtype);
    memcpy(layout.strides, step->strides, sizeof layout.strides);
    return layout;
}

bool program_covers(const struct program *program, const struct step *step) {
    struct layout layout = layout_of(program, step);
    const struct array_type *type = &step->value->type;
    return step->dtype == type->dtype && layout.type.count == type->count && !layout.offset &&
           layout_is_contiguous(&layout);
}

uint64_t program_input_bytes(const struct program *program, const struct step *step) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < program->input_count; i++) {
        const struct program_operand *input = &program->inputs[i];
        const struct value *value = input->source.value;
        if (step->inputs >> i & 1 && value_is_stored(value))
            bytes +=
                input->is_taken ? value->type.bytes : layout_distinct_bytes(&input->source.layout);
    }
    return bytes;
}

static size_t add_input(struct program *program, struct step *step, bool is_taken) {
    if (program->input_count == MAX_FUSED_INPUTS) {
        program->is_too_large = true;
        return 0;
    }
    program->inputs[program->input_count] =
        (struct program_operand){{step->value, layout_of(program, step)}, is_taken};
    step->inputs |= 1u << program->input_count;
    return program->input_count++;
}

static void unravel(const struct array_type *type, int64_t element, int64_t *index) {
    for (size_t axis = type->ndim; axis--; element /= (int64_t)type->shape[axis])
        index[axis] = element % (int64_t)type->shape[axis];
}

/* Follows an edge from a step of its reader. False if the step runs across the ends of the reader's
 * rows, as a reshaped view may, so that no strides lead to the source's elements. */
static bool follow(const struct program *program, const struct step *step, const struct edge *edge,
                   struct step *next) {
    const struct layout *layout = &edge->source.layout;
    const struct array_type *type = &step->value->type;
    int64_t item = (int64_t)dtype_size(type->dtype), first = step->offset / item;
    *next = (struct step){edge->source.value, layout->type.dtype};
    if (edge->is_whole) {
        int64_t next_item = (int64_t)dtype_size(next->dtype);
        next->offset = first * next_item;
        for (size_t k = 0; k < program->shape.ndim; k++)
            next->strides[k] = step->strides[k] / item * next_item;
        return true;
    }
    int64_t start[CLS_MAX_DIMS], lowest[CLS_MAX_DIMS], highest[CLS_MAX_DIMS], moved[CLS_MAX_DIMS];
    unravel(type, first, start);
    next->offset = layout->offset;
    for (size_t axis = 0; axis < type->ndim; axis++) {
        next->offset += start[axis] * layout->strides[axis];
        lowest[axis] = highest[axis] = start[axis];
    }
    for (size_t k = 0; k < program->shape.ndim; k++) {
        if (!step->strides[k])
            continue;
        unravel(type, first + step->strides[k] / item, moved);
        for (size_t axis = 0; axis < type->ndim; axis++) {
            int64_t change = moved[axis] - start[axis];
            next->strides[k] += change * layout->strides[axis];
            *(change < 0 ? &lowest[axis] : &highest[axis]) +=
                change * (int64_t)(program->shape.shape[k] - 1);
            if (lowest[axis] < 0 || highest[axis] >= (int64_t)type->shape[axis])
                return false;
        }
    }
    return true;
}

static const struct step *find_step(const struct program *program, const struct step *wanted) {
    for (size_t i = program->step_count; wanted->value->stamp == program->stamp && i--;) {
        const struct step *step = &program->steps[i];
        bool is_anywhere = step->value->kind == NODE_SCALAR;
        if (step->value == wanted->value && step->dtype == wanted->dtype &&
            (is_anywhere || (step->offset == wanted->offset &&
                             !memcmp(step->strides, wanted->strides, sizeof step->strides))))
            return step;
    }
    return NULL;
}

static bool is_better_stored(const struct program *program, const struct step *step) {
    const struct value *value = step->value;
    if (value->stamp == program->stamp)
        return value_cost(value, MAX_REPEATED_COST) > MAX_REPEATED_COST;
    if (program->shape.count > value->type.count) {
        unsigned most =
            program->shape.count < SMALL_WORK ? MAX_SMALL_BROADCAST_COST : MAX_BROADCAST_COST;
        unsigned cost = value_cost(value, most);
        if (value->is_loop_carried || cost > most)
            return true;
        bool divides = cost >= DIVISION_COST && dtype_is_inexact(value->type.dtype);
        return is_widely_broadcast(&value->type, &program->shape) &&
               (divides || value_gathers(value));
    }
    return value->was_used && !program_covers(program, step) &&
           value_cost(value, MAX_RECOMPUTED_COST) > MAX_RECOMPUTED_COST;
}

static const struct step *add_step(struct program *program, struct step step);

static const char *step_name(const struct value *computed) {
    switch (computed->kind) {
    case NODE_CAST:
        return "cast";
    case NODE_OFFSET:
        return "offset";
    case NODE_TAKE:
        return "take";
    default:
        return functions[computed->function].name;
    }
}

static bool checks_its_data(const struct value *computed) {
    if (computed->kind == NODE_OFFSET)
        return computed->mode == INDEX_raise;
    return computed->kind == NODE_CALL && computed->function == FUNCTION_power &&
           dtype_kind(computed->type.dtype) == 'i';
}

static void write_computed(struct program *program, struct step *step) {
    struct value *value = step->value;
    size_t args[3] = {0};
    for (size_t i = 0; i < value->edge_count; i++) {
        struct step next;
        bool is_taken = value->kind == NODE_TAKE && !i;
        if (!follow(program, step, &value->edges[i], &next))
            program->obstacle = value;
        else if (is_taken && !value_is_stored(next.value))
            program->obstacle = next.value;
        else if (is_taken)
            args[i] = add_input(program, &next, true);
        const struct step *added = is_taken ? &next : add_step(program, next);
        if (program_is_stuck(program))
            return;
        step->inputs |= added->inputs;
        step->checks |= added->checks;
        args[i] += added->result;
    }
    if (checks_its_data(value))
        step->checks |= (step_set)1 << program->step_count;
    program->checks |= step->checks;
    if (value->kind == NODE_CAST && value->edges[0].source.layout.type.dtype == step->dtype) {
        step->result = args[0];
        return;
    }
    write_word(program, step_name(value));
    if (value->kind == NODE_OFFSET)
        write_word(program, index_modes[value->mode]);
    for (size_t i = 0; i < value->edge_count; i++)
        write_number(program, args[i]);
    if (value->kind == NODE_CAST)
        write_word(program, dtype_name(step->dtype).text);
    step->result = end_step(program);
}

/* The step sees the real or imaginary parts of a deferred value. */
static void write_part(struct program *program, struct step *step) {
    struct step whole = *step;
    whole.dtype = step->value->type.dtype;
    whole.offset -= step->offset % (int64_t)dtype_size(whole.dtype);
    const struct step *added = add_step(program, whole);
    if (program_is_stuck(program))
        return;
    step->inputs = added->inputs;
    step->checks = added->checks;
    write_word(program, whole.offset == step->offset ? "real" : "imag");
    write_number(program, added->result);
    step->result = end_step(program);
}

/* Whether each element of the step is one of its value's, or a part of one. */
static bool keeps_elements(const struct program *program, const struct step *step) {
    cls_dtype dtype = step->value->type.dtype;
    bool keeps = step->dtype == dtype || step->dtype == dtype_component(dtype);
    for (size_t k = 0; k < program->shape.ndim; k++)
        keeps &= step->strides[k] % (int64_t)dtype_size(dtype) == 0;
    return keeps;
}

static void write_step(struct program *program, struct step *step) {
    struct value *value = step->value;
    bool is_part = step->dtype != value->type.dtype;
    bool is_computed = value->edge_count && !is_part;
    if ((!value_is_stored(value) && !keeps_elements(program, step)) ||
        (is_computed && is_better_stored(program, step))) {
        program->obstacle = value;
    } else if (!value_is_stored(value) && is_part) {
        write_part(program, step);
    } else if (value->kind == NODE_SCALAR) {
        size_t size = dtype_size(step->dtype);
        memcpy(program->values + program->values_size, value->constant, size);
        program->values_size += size;
        write_word(program, "value");
        write_word(program, dtype_name(step->dtype).text);
        step->result = end_step(program);
    } else if (!value->edge_count) {
        write_word(program, value_is_stored(value) ? "load" : "position");
        write_number(program, add_input(program, step, false));
        step->result = end_step(program);
    } else {
        write_computed(program, step);
    }
}

/* NULL if the program is stuck. */
static const struct step *add_step(struct program *program, struct step step) {
    const struct step *found = program_is_stuck(program) ? NULL : find_step(program, &step);
    if (found || program_is_stuck(program))
        return found;
    write_step(program, &step);
    /* One more may be written before this is looked at again. */
    program->is_too_large |= program->step_count == MAX_NODES - 1;
    if (program_is_stuck(program))
        return NULL;
    if (step.value->stamp != program->stamp) {
        step.value->stamp = program->stamp;
        step.value->ending_edges = 0;
        step.value->stays_deferred = false;
    }
    program->steps[program->step_count] = step;
    return &program->steps[program->step_count++];
}

size_t program_add(struct program *program, struct value *value) {
    struct layout whole = value_whole(value).layout;
    struct step step = {value, value->type.dtype};
    for (size_t axis = 0; axis < whole.type.ndim; axis++)
        step.strides[axis] = whole.type.shape[axis] > 1 ? whole.strides[axis] : 0;
    const struct step *added = add_step(program, step);
    return added ? added->result : 0;
}

static struct msg_operand to_message(struct program_operand *operand, struct dtype_text *dtype) {
    struct layout *layout = &operand->source.layout;
    const struct value *value = operand->source.value;
    if (!operand->made && value->kind == NODE_POSITION) {
        for (size_t axis = 0; axis < layout->type.ndim; axis++)
            layout->strides[axis] /= (int64_t)sizeof(int64_t);
        layout->offset /= (int64_t)sizeof(int64_t);
        layout->type.dtype = CLS_UINT8;
    }
    struct msg_layout view = layout_to_message(layout, dtype);
    return (struct msg_operand){operand->new_id ? operand->new_id : value->id,
                                view.dtype,
                                view.offset,
                                view.strides,
                                operand->step,
                                operand->new_id != 0,
                                {value->type.shape, operand->new_id ? value->type.ndim : 0}};
}

void program_to_message(struct program *program, struct program_message *room,
                        struct msg_fused *request) {
    size_t inputs = program->input_count;
    for (size_t i = 0; i < inputs + program->output_count; i++)
        room->operands[i] = to_message(
            i < inputs ? &program->inputs[i] : &program->outputs[i - inputs], &room->dtypes[i]);
    program->text[program->text_size] = '\0';
    request->shape = (struct uints){program->shape.shape, program->shape.ndim};
    request->steps = program->text;
    request->values = (struct bytes){program->values, program->values_size};
    request->inputs = (field_list_operand){room->operands, inputs};
    request->outputs = (field_list_operand){room->operands + inputs, program->output_count};
}
