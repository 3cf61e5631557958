/* Decides what each kernel computes and stores. */
#include "evaluate.h"

/* Past so many deferred arrays, the oldest is computed. */
#define MAX_DEFERRED 256
/* Less memory than this is not worth a launch. */
#define NOTABLE_BYTES MIB
/* A value is computed again each time that it is needed if it costs no more than the first, or no
 * more than the second while its inputs are far smaller than it is. */
#define CHEAP_COST 8
#define EXPANSION_COST 32

/* What a kernel does with the values in it that are still needed afterwards. */
enum keeping {
    KEEP_REUSED, /* stores those that it is not the first to compute: the others may be temporaries
                  */
    KEEP_ALL,
    KEEP_CUT /* the same, where nothing needs them yet */
};

static cls_status store(struct work *work, struct value *value, enum keeping keeping);

static struct value *largest_source(struct value *const *roots, size_t count) {
    struct value *largest = NULL;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < roots[i]->edge_count; j++) {
            struct value *source = roots[i]->edges[j].source.value;
            if (source->edge_count && (!largest || source->size > largest->size))
                largest = source;
        }
    }
    return largest;
}

static bool is_worth_storing(const struct program *program, const struct step *step,
                             enum keeping keeping) {
    const struct value *value = step->value;
    if (program->output_count == MAX_FUSED_OUTPUTS ||
        (keeping == KEEP_REUSED && !value->was_used) || !program_covers(program, step))
        return false;
    uint64_t read = program_input_bytes(program, step);
    unsigned cost = value_cost(value, EXPANSION_COST);
    if (2 * read <= value->type.bytes && cost <= EXPANSION_COST)
        return false;
    /* However cheap a loop's value is, its chain would grow with each turn. */
    return keeping != KEEP_REUSED || value->is_loop_carried || read > value->type.bytes ||
           cost > CHEAP_COST;
}

static void end_edges(struct program *program, const struct value *value) {
    for (size_t i = 0; i < value->edge_count; i++) {
        struct value *source = value->edges[i].source.value;
        if (source->stamp == program->stamp)
            source->ending_edges++;
    }
}

static bool outlasts_program(const struct value *value) {
    return value->variable || value->holds || value->ending_edges < value->reader_count;
}

static bool is_first_step_of_its_value(const struct program *program, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (program->steps[i].value == program->steps[index].value)
            return false;
    return true;
}

/* A value's first step comes after those of all its sources, so this sees its readers first. */
static void choose_outputs(struct program *program, struct value *const *roots, size_t count,
                           enum keeping keeping) {
    program->output_count = 1;
    for (size_t i = program->step_count; i--;) {
        const struct step *step = &program->steps[i];
        struct value *value = step->value;
        if (!value->edge_count || !is_first_step_of_its_value(program, i))
            continue;
        bool is_root = value == roots[0] || value == roots[count - 1];
        if (!is_root && outlasts_program(value)) {
            value->stays_deferred = !is_worth_storing(program, step, keeping);
            if (value->stays_deferred)
                continue;
            /* A failed check poisons every output, so each must depend on all the checks. */
            if (step->checks != program->checks) {
                program->obstacle = value;
                return;
            }
            struct program_operand *output = &program->outputs[program->output_count++];
            *output = (struct program_operand){{value}, .step = step->result, .made = value};
            struct array_type type = program->shape;
            type.dtype = value->type.dtype;
            layout_init(&output->source.layout, &type);
        }
        end_edges(program, value);
    }
}

static cls_status prepare(struct work *work, struct value *const *roots, size_t count,
                          size_t *steps, enum keeping keeping) {
    struct program *program = &work->program;
    for (;;) {
        program_begin(program, work->session, &roots[0]->type);
        for (size_t i = 0; i < count; i++)
            steps[i] = program_add(program, roots[i]);
        if (!program_is_stuck(program))
            choose_outputs(program, roots, count, keeping);
        if (!program_is_stuck(program))
            return CLS_OK;
        bool is_cut = !program->obstacle;
        struct value *obstacle =
            value_hold(is_cut ? largest_source(roots, count) : program->obstacle);
        cls_status status = store(work, obstacle, is_cut ? KEEP_ALL : keeping);
        value_drop(work->session, obstacle);
        if (status)
            return status;
    }
}

cls_status evaluate_prepare(struct work *work, struct value *const *roots, size_t count,
                            size_t *steps) {
    cls_status status = evaluate_to_save_memory(work, roots[0]->type.bytes);
    return status ? status : prepare(work, roots, count, steps, KEEP_REUSED);
}

bool evaluate_leaves(const struct work *work, const struct edge *edge) {
    return edge->reader->stamp != work->program.stamp || edge->reader->stays_deferred;
}

/* Whether the program reads this stored value only where it is about to write the output. */
static bool reads_in_step(const struct program *program, const struct value *value,
                          const struct program_operand *output) {
    for (size_t i = 0; i < program->input_count; i++) {
        const struct program_operand *input = &program->inputs[i];
        if (input->source.value == value &&
            (input->is_taken || !layout_equal(&input->source.layout, &output->source.layout)))
            return false;
    }
    for (size_t i = 0; i < program->output_count; i++)
        if (program->outputs[i].source.value == value)
            return false;
    return true;
}

/* An input that nothing needs afterwards, and whose memory the output can take over; or NULL. */
static struct value *find_donor(const struct program *program,
                                const struct program_operand *output) {
    for (size_t i = 0; i < program->input_count; i++) {
        struct value *value = program->inputs[i].source.value;
        if (value_is_stored(value) && value->stamp == program->stamp &&
            !list_linked(&value->in_kept) && !outlasts_program(value) &&
            array_type_equal(&value->type, &output->made->type) &&
            reads_in_step(program, value, output))
            return value;
    }
    return NULL;
}

static cls_status place_outputs(struct program *program, bool reduces) {
    for (size_t i = 0; i < program->output_count; i++) {
        struct program_operand *output = &program->outputs[i];
        struct value *donor = output->made && (i || !reduces) ? find_donor(program, output) : NULL;
        if (donor)
            output->source.value = donor;
        else if (output->made && !(output->new_id = id_take(program->session)))
            return thread_error()->code;
    }
    return CLS_OK;
}

/* Storing one value may free others of the program, so all are held until each has its memory. */
static void note_sent(struct program *program) {
    for (size_t i = 0; i < program->step_count; i++)
        program->steps[i].value->was_used = true;
    for (size_t i = 0; i < program->output_count; i++) {
        struct program_operand *output = &program->outputs[i];
        if (output->made && !output->new_id) {
            output->new_id = output->source.value->id;
            output->source.value->id = 0;
        }
        if (output->made)
            value_hold(output->made);
    }
    for (size_t i = 0; i < program->output_count; i++) {
        struct program_operand *output = &program->outputs[i];
        if (output->made)
            value_set_stored(program->session, output->made, output->new_id);
        value_drop(program->session, output->made);
    }
}

cls_status evaluate_send(struct work *work, struct msg_fused *request) {
    struct program *program = &work->program;
    struct program_message room;
    cls_status status = place_outputs(program, request->reduce != NULL);
    if (!status) {
        program_to_message(program, &room, request);
        status = WORK_SEND(work, OP_fused, request);
    }
    for (size_t i = 0; status && i < program->output_count; i++)
        if (program->outputs[i].new_id)
            id_release(work->session, program->outputs[i].new_id, false);
    if (!status)
        note_sent(program);
    return status;
}

static cls_status store(struct work *work, struct value *value, enum keeping keeping) {
    static const unsigned char zero[sizeof value->constant];
    if (value_is_stored(value))
        return CLS_OK;
    /* An empty value has no element to follow to its sources, and a blank one needs none. */
    struct array_type none = {value->type.dtype, 1};
    bool has_elements = value->type.count && !value->is_blank;
    struct value *root = has_elements ? value_hold(value) : value_constant(&none, zero);
    size_t step;
    cls_status status = root ? prepare(work, &root, 1, &step, keeping) : thread_error()->code;
    if (!status && !value_is_stored(value)) {
        struct program *program = &work->program;
        program->outputs[0] = (struct program_operand){
            {value, value_whole(root).layout}, .step = step, .made = value};
        for (size_t i = 0; i < program->output_count; i++)
            program->outputs[i].made->was_cut = keeping == KEEP_CUT;
        status = evaluate_send(work, &(struct msg_fused){0});
    }
    value_drop(work->session, root);
    return status;
}

cls_status evaluate(struct work *work, struct value *value) {
    if (value_is_stored(value))
        return CLS_OK;
    cls_status status = evaluate_to_save_memory(work, value_hold(value)->type.bytes);
    if (!status)
        status = store(work, value, KEEP_REUSED);
    value_drop(work->session, value);
    return status;
}

static struct value *oldest_deferred(const struct work *work) {
    return LIST_FIRST_OF(&work->session->deferred.values, struct value, in_deferred);
}

void evaluate_note_new(struct work *work, struct value *value) {
    if (value->edge_count && value_is_due(work->session, value))
        work->session->deferred.due = value;
}

cls_status evaluate_due(struct work *work) {
    const struct deferred *deferred = &work->session->deferred;
    if (deferred->due)
        return store(work, deferred->due, KEEP_CUT);
    return deferred->count > MAX_DEFERRED ? store(work, oldest_deferred(work), KEEP_ALL) : CLS_OK;
}

/* The newest goes first, since its kernel can store the older ones that it reads. */
cls_status evaluate_deferred(struct work *work) {
    struct list *values = &work->session->deferred.values;
    cls_status status = CLS_OK;
    while (!status && !list_empty(values))
        status = store(work, LIST_LAST_OF(values, struct value, in_deferred), KEEP_ALL);
    return status;
}

cls_status evaluate_to_save_memory(struct work *work, uint64_t bytes) {
    struct list *values = &work->session->deferred.values;
    struct value *value = bytes >= NOTABLE_BYTES ? oldest_deferred(work) : NULL;
    while (value) {
        uint64_t own = value->type.bytes;
        /* What is read by another is looked at with that one, or is about to be used. */
        if (value->holds || value->reader_count ||
            value_retained_bytes(work->session, value) < own + own / 4 + NOTABLE_BYTES / 2) {
            value = LIST_NEXT_OF(values, value, struct value, in_deferred);
            continue;
        }
        cls_status status = store(work, value, KEEP_ALL);
        if (status)
            return status;
        value = oldest_deferred(work);
    }
    return CLS_OK;
}
