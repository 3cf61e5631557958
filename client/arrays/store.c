/* Writes to arrays, without changing what deferred values have read. */
#include "store.h"

#include "evaluate.h"
#include "variable.h"

#include <string.h>

/* A launch takes about as long as moving so many bytes. */
#define LAUNCH_BYTES (256 * KIB)

static bool may_read(const struct edge *edge, const struct layout *region) {
    bool is_taken = edge->reader->kind == NODE_TAKE && edge == edge->reader->edges;
    return is_taken || layout_may_overlap(&edge->source.layout, region);
}

/* The value to store so that an edge is no longer needed: the furthest that alone depends on it. */
static struct value *dependent_of(const struct edge *edge) {
    struct value *value = edge->reader;
    while (!value->variable && !value->holds && value->reader_count == 1)
        value = LIST_FIRST_OF(&value->readers, struct edge, in_readers)->reader;
    return value;
}

/* Some deferred reader of the region, or NULL. With `in_program`, those that the prepared program
 * leaves no need of do not count. `*bytes` grows by what storing all such would write. */
static struct value *find_dependent(const struct work *work, struct source region, bool in_program,
                                    uint64_t *bytes) {
    struct value *found = NULL;
    LIST_EACH (struct edge, edge, &region.value->readers, in_readers) {
        if ((in_program && !evaluate_leaves(work, edge)) || !may_read(edge, &region.layout))
            continue;
        struct value *dependent = dependent_of(edge);
        *bytes += dependent == found ? 0 : dependent->type.bytes + LAUNCH_BYTES;
        found = dependent;
    }
    return found;
}

size_t layout_word_size(const struct layout *layout) {
    uint64_t bits = sizeof(uint64_t) | dtype_size(layout->type.dtype) | (uint64_t)layout->offset;
    for (size_t axis = 0; axis < layout->type.ndim; axis++)
        bits |= layout->type.shape[axis] > 1 ? (uint64_t)layout->strides[axis] : 0;
    return bits & -bits;
}

cls_status layout_as_words(struct layout *layout, size_t unit) {
    struct array_type *type = &layout->type;
    size_t words = dtype_size(type->dtype) / unit;
    if (words > 1 && type->ndim == CLS_MAX_DIMS)
        return fail(CLS_E_LIMIT, "a view of %s has too many dimensions to be moved as bytes",
                    array_type_name(type).text);
    if (words > 1) {
        layout->strides[type->ndim] = (int64_t)unit;
        type->shape[type->ndim++] = words;
    }
    type->dtype = CLS_UINT8 + (cls_dtype)__builtin_ctzl(unit);
    type->count *= words;
    return CLS_OK;
}

static bool kernels_can_use(const struct layout *layout) {
    return dtype_kind(layout->type.dtype) != 'V' && layout_is_aligned(layout);
}

/* Gives two sources of one type a dtype that kernels can use. */
static cls_status as_words(struct source *a, struct source *b) {
    if (layout_is_contiguous(&a->layout) && layout_is_contiguous(&b->layout)) {
        struct array_type flat = {.ndim = 1, .shape = {a->layout.type.count}, a->layout.type.count};
        layout_reshape(&a->layout, &flat);
        layout_reshape(&b->layout, &flat);
    }
    size_t unit = LESSER(layout_word_size(&a->layout), layout_word_size(&b->layout));
    return layout_as_words(&a->layout, unit) ? thread_error()->code
                                             : layout_as_words(&b->layout, unit);
}

static cls_status send_assignment(struct work *work, struct source target, size_t step) {
    work->program.outputs[0] = (struct program_operand){target, .step = step};
    return evaluate_send(work, &(struct msg_fused){0});
}

/* To a stored target that nothing reads, from one of the same type. */
static cls_status copy_bytes(struct work *work, struct source target, struct source from) {
    if (!target.layout.type.count)
        return CLS_OK;
    if (as_words(&target, &from))
        return thread_error()->code;
    size_t step = 0;
    struct value *root =
        value_convert(work->session, from, from.layout.type.dtype, &from.layout.type);
    cls_status status = root ? evaluate_prepare(work, &root, 1, &step) : thread_error()->code;
    if (!status)
        status = send_assignment(work, target, step);
    value_drop(work->session, root);
    return status;
}

static cls_status create_zeros(struct work *work, const struct array_type *type,
                               struct value **out) {
    struct value *value = *out = value_create(NODE_ARRAY, type);
    if (!value || !(value->id = id_take(work->session)))
        return thread_error()->code;
    struct dtype_text dtype = dtype_name(type->dtype);
    struct msg_array request = {
        value->id, context_id(work->context), dtype.text, {type->shape, type->ndim}};
    return request_send(work->session, OP_array, &request, NULL, -1);
}

cls_status store_stand_in(struct work *work, struct source from, bool copies, struct value **copy) {
    const struct array_type *type = &from.layout.type;
    cls_status status;
    if (copies && kernels_can_use(&from.layout)) {
        *copy = value_convert(work->session, from, type->dtype, type);
        status = *copy ? evaluate(work, *copy) : thread_error()->code;
    } else if (!(status = create_zeros(work, type, copy)) && copies) {
        status = copy_bytes(work, value_whole(*copy), from);
    }
    if (status) {
        value_drop(work->session, *copy);
        *copy = NULL;
    }
    return status;
}

cls_status store_align(struct work *work, struct source *source, struct value **copy) {
    *copy = NULL;
    if (layout_is_aligned(&source->layout))
        return CLS_OK;
    cls_status status = store_stand_in(work, *source, true, copy);
    if (!status)
        *source = value_whole(*copy);
    return status;
}

/* Takes one step toward leaving the target without readers: stores a dependent, or gives all the
 * readers a copy if that moves about as few bytes as storing the dependents would. */
static cls_status relieve(struct work *work, struct value *target, struct value *dependent,
                          uint64_t dependents_bytes) {
    struct value *copy = NULL;
    cls_status status;
    if (target->type.bytes + LAUNCH_BYTES > dependents_bytes + dependents_bytes / 2) {
        status = evaluate(work, copy = value_hold(dependent));
    } else if (!(status = store_stand_in(work, value_whole(target), true, &copy))) {
        value_move_readers(target, copy);
    }
    value_drop(work->session, copy);
    return status;
}

cls_status store_protect(struct work *work, struct source target) {
    cls_status status = evaluate(work, target.value);
    while (!status) {
        uint64_t bytes = 0;
        struct value *dependent = find_dependent(work, target, false, &bytes);
        if (!dependent)
            break;
        status = relieve(work, target.value, dependent, bytes);
    }
    return status;
}

/* Whether the prepared program reads elements of the target other than the one that it writes. */
static bool reads_elsewhere(const struct program *program, struct source target) {
    for (size_t i = 0; i < program->input_count; i++) {
        const struct program_operand *input = &program->inputs[i];
        if (input->source.value != target.value)
            continue;
        if (input->is_taken || (layout_may_overlap(&input->source.layout, &target.layout) &&
                                !layout_equal(&input->source.layout, &target.layout)))
            return true;
    }
    return false;
}

/* The target's variable gets new memory, and its old value stays for those who read it. */
static cls_status replace(struct work *work, struct source target, struct value *root,
                          bool may_defer) {
    struct variable *variable = target.value->variable;
    struct value *value =
        root->variable || root->reader_count
            ? value_convert(work->session, value_whole(root), root->type.dtype, &root->type)
            : value_hold(root);
    if (!value)
        return thread_error()->code;
    variable_set(work->session, variable, value);
    cls_status status = may_defer ? evaluate_unless_deferred(work, value) : evaluate(work, value);
    evaluate_note_new(work, value);
    value_drop(work->session, value);
    return status;
}

/* `root` has the target's type. */
static cls_status assign_value(struct work *work, struct source target, struct value *root) {
    bool may_replace = layout_is_whole(&target.layout, &target.value->type) &&
                       !list_linked(&target.value->in_kept);
    /* Updates of what no kernel has needed yet stay deferred, as a sum of many terms is built up.
     */
    bool is_unused =
        !target.value->was_used && (!value_is_stored(target.value) || target.value->was_cut);
    if (may_replace && (is_unused || !value_is_stored(target.value)))
        return replace(work, target, root, is_unused);
    cls_status status = evaluate(work, target.value);
    size_t step = 0;
    while (!status && !(status = evaluate_prepare(work, &root, 1, &step))) {
        uint64_t bytes = 0;
        struct value *dependent = find_dependent(work, target, true, &bytes);
        if (reads_elsewhere(&work->program, target)) {
            dependent = root;
            bytes += root->type.bytes + LAUNCH_BYTES;
        }
        if (!dependent)
            break;
        if (may_replace)
            return replace(work, target, root, false);
        status = relieve(work, target.value, dependent, bytes);
    }
    if (status || (status = send_assignment(work, target, step)))
        return status;
    /* Its inputs may just have been overwritten, but the target now has its elements. */
    if (root->edge_count)
        value_set_copy(work->session, root, target);
    return CLS_OK;
}

static cls_status assign_numbers(struct work *work, struct source target, struct source from) {
    const struct array_type *type = &target.layout.type;
    bool is_root = layout_is_whole(&from.layout, &from.value->type) &&
                   array_type_equal(&from.value->type, type) && from.value->edge_count &&
                   from.value != target.value;
    struct value *root =
        is_root ? value_hold(from.value) : value_convert(work->session, from, type->dtype, type);
    cls_status status = root ? assign_value(work, target, root) : thread_error()->code;
    value_drop(work->session, root);
    return status;
}

cls_status store_assign(struct work *work, struct source target, struct source from) {
    const struct array_type *type = &target.layout.type;
    bool converts = from.layout.type.dtype != type->dtype;
    if (!type->count ||
        (!converts && from.value == target.value && layout_equal(&from.layout, &target.layout)))
        return CLS_OK;
    struct value *aligned = NULL, *converted = NULL;
    cls_status status = converts ? store_align(work, &from, &aligned) : CLS_OK;
    if (!status && converts && !kernels_can_use(&target.layout)) {
        if ((converted = value_convert(work->session, from, type->dtype, type)))
            from = value_whole(converted);
        else
            status = thread_error()->code;
    }
    layout_broadcast(&from.layout, type);
    if (!status && (!kernels_can_use(&target.layout) || !kernels_can_use(&from.layout)))
        status = as_words(&target, &from);
    if (!status)
        status = assign_numbers(work, target, from);
    value_drop(work->session, aligned);
    value_drop(work->session, converted);
    return status;
}

cls_status store_reduce(struct work *work, struct value *values, enum operation_id reduction,
                        unsigned axes, const struct array_type *type, struct value **result) {
    static const unsigned char zero[sizeof values->constant];
    uint64_t listed[CLS_MAX_DIMS];
    struct msg_fused request = {.reduce = operations[reduction].name, .axes = {listed}};
    for (size_t axis = 0; axis < values->type.ndim; axis++)
        if (axes >> axis & 1)
            listed[request.axes.count++] = axis;
    struct value *root =
        values->type.count ? value_hold(values) : value_constant(&values->type, zero);
    value_drop(work->session, values);
    size_t step = 0;
    *result = root ? value_create(NODE_ARRAY, type) : NULL;
    cls_status status = *result ? evaluate_prepare(work, &root, 1, &step) : thread_error()->code;
    if (!status) {
        work->program.outputs[0] =
            (struct program_operand){value_whole(*result), .step = step, .made = *result};
        status = evaluate_send(work, &request);
    }
    value_drop(work->session, root);
    return status;
}

cls_status store_scatter(struct work *work, struct source target, struct source reach,
                         struct value *values, struct value *offsets, const char *combine) {
    size_t steps[2];
    if (store_protect(work, reach) ||
        evaluate_prepare(work, (struct value *[]){values, offsets}, 2, steps))
        return thread_error()->code;
    work->program.outputs[0] = (struct program_operand){target, .step = steps[0]};
    return evaluate_send(work, &(struct msg_fused){.scatter = combine, .offsets = steps[1]});
}

void store_let_go(cls_session *session, struct value *value) {
    if (!value_is_stored(value) || !value->reader_count || value->type.bytes < MIB)
        return;
    struct work work;
    struct error saved = *thread_error();
    work_init(&work, session);
    for (;;) {
        uint64_t bytes = 0;
        struct value *dependent = find_dependent(&work, value_whole(value), false, &bytes);
        if (!dependent || 2 * bytes > value->type.bytes)
            break;
        cls_status status = evaluate(&work, value_hold(dependent));
        value_drop(session, dependent);
        if (status)
            break;
    }
    *thread_error() = saved;
}
