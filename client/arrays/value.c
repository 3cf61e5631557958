/* The graph of values. */
#include "value.h"

#include <stdlib.h>
#include <string.h>

/* A loop that never needs its values is cut into kernels of between so many steps. */
#define FEWEST_STEPS 40
#define MOST_STEPS 96
/* Work on so many elements takes longer than a launch. */
#define LARGE_WORK (2 * MIB)
#define MANY_USES 16
#define CACHE_LINE 128

static struct value *allocate_value(enum node_kind kind, const struct array_type *type,
                                    size_t edges) {
    struct value *value = malloc(sizeof *value + edges * sizeof *value->edges);
    if (!value) {
        (void)fail_no_memory();
        return NULL;
    }
    *value = (struct value){*type, kind, .holds = 1, .size = 1, .least_shape = UINT32_MAX};
    return value;
}

struct value *value_create(enum node_kind kind, const struct array_type *type) {
    return allocate_value(kind, type, 0);
}

struct value *value_constant(const struct array_type *type, const void *element) {
    struct value *value = value_create(NODE_SCALAR, type);
    if (value)
        memcpy(value->constant, element, dtype_size(type->dtype));
    return value;
}

static void add_edge(struct value *value, struct source source) {
    struct edge *edge = &value->edges[value->edge_count++];
    *edge = (struct edge){.reader = value, .source = source};
    layout_broadcast(&edge->source.layout, &value->type);
    edge->is_whole = layout_is_whole(&edge->source.layout, &source.value->type);
    list_append(&source.value->readers, &edge->in_readers);
    source.value->reader_count++;
}

static uint32_t mix(uint32_t hash, uint32_t more) {
    hash = (hash ^ more) * 0x9e3779b1u;
    return hash ^ hash >> 15;
}

static void measure(struct value *value) {
    uint32_t own = mix(mix(value->kind, value->function), value->type.dtype);
    value->shapes[0] = value->shapes[1] = value->shapes[2] = own;
    for (size_t i = 0; i < value->edge_count; i++) {
        const struct value *source = value->edges[i].source.value;
        value->shapes[1] = mix(value->shapes[1], source->shapes[0]);
        value->shapes[2] = mix(value->shapes[2], source->shapes[1]);
        if (!i || source != value->edges[i - 1].source.value)
            value->size += source->edge_count ? source->size : 1;
        if (source->edge_count)
            value->least_shape =
                LESSER(value->least_shape, LESSER(source->least_shape, source->shapes[2]));
    }
}

struct value *value_compute(cls_session *session, const struct node *step,
                            const struct array_type *shape, const struct source *sources,
                            size_t count) {
    struct array_type type;
    if (array_type_init(&type, step->dtype, shape->ndim, shape->shape, thread_error()))
        return NULL;
    struct value *value = allocate_value(step->kind, &type, count);
    if (!value)
        return NULL;
    value->function = step->function;
    value->mode = step->mode;
    for (size_t i = 0; i < count; i++)
        add_edge(value, sources[i]);
    measure(value);
    return value;
}

struct value *value_convert(cls_session *session, struct source source, cls_dtype dtype,
                            const struct array_type *shape) {
    return value_compute(session, &(struct node){NODE_CAST, dtype}, shape, &source, 1);
}

static void remove_edges(cls_session *session, struct value *value) {
    while (value->edge_count) {
        struct edge *edge = &value->edges[--value->edge_count];
        list_remove(&edge->in_readers);
        edge->source.value->reader_count--;
        value_drop(session, value_hold(edge->source.value));
    }
}

void value_drop(cls_session *session, struct value *value) {
    if (!value || --value->holds || value->variable || value->reader_count)
        return;
    remove_edges(session, value);
    list_remove(&value->in_kept);
    if (value->id)
        id_release(session, value->id, true);
    free(value);
}

struct source value_whole(struct value *value) {
    struct source source = {value};
    layout_init(&source.layout, &value->type);
    return source;
}

void value_unlist(cls_session *session, struct value *value) {
    session->deferred.count -= list_linked(&value->in_deferred);
    list_remove(&value->in_deferred);
    if (session->deferred.due == value)
        session->deferred.due = NULL;
}

void value_set_stored(cls_session *session, struct value *value, uint32_t id) {
    value->kind = NODE_ARRAY;
    value->id = id;
    value->was_used = false;
    value_unlist(session, value);
    remove_edges(session, value);
}

void value_set_copy(cls_session *session, struct value *value, struct source source) {
    remove_edges(session, value);
    value->kind = NODE_CAST;
    value->size = 2;
    value->least_shape = UINT32_MAX;
    value->was_used = false;
    add_edge(value, source);
}

void value_move_readers(struct value *from, struct value *to) {
    LIST_EACH (struct edge, edge, &from->readers, in_readers) {
        list_remove(&edge->in_readers);
        list_append(&to->readers, &edge->in_readers);
        edge->source.value = to;
    }
    to->reader_count += from->reader_count;
    from->reader_count = 0;
}

static unsigned step_cost(const struct value *value) {
    if (value->kind == NODE_OFFSET && value->mode == INDEX_raise)
        return 100; /* the worker waits for its kernel */
    if (value->kind == NODE_TAKE || value->kind == NODE_OFFSET)
        return 3;
    if (value->kind != NODE_CALL)
        return value->kind == NODE_CAST;
    switch (value->function) {
    case FUNCTION_divide:
    case FUNCTION_sqrt:
        return DIVISION_COST;
    case FUNCTION_power:
    case FUNCTION_remainder:
    case FUNCTION_floor_divide:
    case FUNCTION_philox:
        return 40;
    default:
        return functions[value->function].rule == RULE_INEXACT ? 20 : 1;
    }
}

unsigned value_cost(const struct value *value, unsigned limit) {
    unsigned cost = step_cost(value);
    for (size_t i = 0; i < value->edge_count && cost <= limit; i++)
        if (!i || value->edges[i].source.value != value->edges[i - 1].source.value)
            cost += value_cost(value->edges[i].source.value, limit - cost);
    return cost;
}

bool is_widely_broadcast(const struct array_type *type, const struct array_type *shape) {
    return shape->count >= LARGE_WORK && type->count > 1 && type->count <= shape->count / MANY_USES;
}

bool is_scattered(const struct layout *layout) {
    bool moves = false;
    for (size_t axis = 0; axis < layout->type.ndim; axis++) {
        if (layout->type.shape[axis] == 1 || !layout->strides[axis])
            continue;
        if (llabs(layout->strides[axis]) < CACHE_LINE)
            return false;
        moves = true;
    }
    return moves;
}

bool value_gathers(const struct value *value) {
    for (size_t i = 0; i < value->edge_count; i++) {
        const struct source *source = &value->edges[i].source;
        if (is_scattered(&source->layout) || value_gathers(source->value))
            return true;
    }
    return false;
}

/* Adds the steps behind `value` that have not been seen to the measures of `top`. */
static void count_steps(struct value *top, const struct value *value) {
    for (size_t i = 0; i < value->edge_count; i++) {
        struct value *source = value->edges[i].source.value;
        if (source->stamp == top->stamp)
            continue;
        source->stamp = top->stamp;
        top->size++;
        if (source->edge_count)
            top->least_shape = LESSER(top->least_shape, source->shapes[2]);
        count_steps(top, source);
    }
}

/* Cutting where the least shape comes again cuts a loop at the same place of its body each time, so
 * that the pieces are one kernel. */
static bool looks_due(const struct value *value) {
    return value->size >= MOST_STEPS ||
           (value->size >= FEWEST_STEPS && value->shapes[2] == value->least_shape);
}

bool value_is_due(cls_session *session, struct value *value) {
    if (!looks_due(value))
        return false;
    value->stamp = ++session->deferred.stamp;
    value->size = 1;
    value->least_shape = UINT32_MAX;
    count_steps(value, value);
    return looks_due(value);
}

static uint64_t count_retained(struct value *value, uint64_t stamp) {
    if (value->stamp == stamp)
        return 0;
    value->stamp = stamp;
    uint64_t bytes = value_is_stored(value) && !value->variable ? value->type.bytes : 0;
    for (size_t i = 0; i < value->edge_count; i++)
        bytes += count_retained(value->edges[i].source.value, stamp);
    return bytes;
}

uint64_t value_retained_bytes(cls_session *session, struct value *value) {
    return count_retained(value, ++session->deferred.stamp);
}
