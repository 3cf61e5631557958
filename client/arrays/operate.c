/* From an operation's plan to values. */
#include "operate.h"

#include "evaluate.h"
#include "store.h"

static bool squares(const struct expression *expression, const struct node *node) {
    const struct node *exponent = &expression->nodes[node->args[1]];
    return node->kind == NODE_CALL && node->function == FUNCTION_power &&
           exponent->kind == NODE_SCALAR && !exponent->imaginary &&
           exponent->number.kind != NUMBER_NONE && number_to_real(exponent->number) == 2 &&
           expression->nodes[node->args[0]].dtype == node->dtype;
}

/* The worker works each step's types out from its arguments', and knows of no weak ones. */
static struct value *compute_node(cls_session *session, const struct plan *plan,
                                  const struct node *node, const struct source *made) {
    const struct expression *expression = &plan->expression;
    struct node step = *node;
    if (squares(expression, node))
        step.function = FUNCTION_square;
    size_t count = node->kind == NODE_CAST ? 1 : functions[step.function].arity;
    struct source args[3];
    struct value *casts[3] = {0}, *value = NULL;
    bool has_args = true;
    for (size_t i = 0; has_args && i < count && i < COUNT_OF(args); i++) {
        args[i] = made[node->args[i]];
        if (node->kind == NODE_CAST || !expression->nodes[node->args[i]].weak)
            continue;
        has_args = (casts[i] = value_convert(session, args[i], node->arg_dtypes[i], &plan->result));
        if (has_args)
            args[i] = value_whole(casts[i]);
    }
    if (has_args)
        value = value_compute(session, &step, &plan->result, args, count);
    for (size_t i = 0; i < COUNT_OF(casts); i++)
        value_drop(session, casts[i]);
    return value;
}

/* Returns a hold on the source's value. If work of this shape would read scattered elements over
 * and over, the source first becomes a copy, which program.c will have stored. */
static struct value *hold_input(cls_session *session, struct source *source,
                                const struct array_type *shape) {
    const struct array_type *type = &source->layout.type;
    if (!is_widely_broadcast(type, shape) || !is_scattered(&source->layout))
        return value_hold(source->value);
    struct value *copy = value_convert(session, *source, type->dtype, type);
    if (copy)
        *source = value_whole(copy);
    return copy;
}

static cls_status defer_expression(cls_session *session, const struct call *call,
                                   struct value **result) {
    const struct expression *expression = &call->plan.expression;
    struct source made[MAX_NODES];
    size_t count = 0;
    struct value *value = NULL;
    for (; count < expression->count; count++) {
        const struct node *node = &expression->nodes[count];
        struct array_type one = {node->dtype, .count = 1, .bytes = dtype_size(node->dtype)};
        if (node->kind == NODE_ARRAY) {
            made[count] = call->sources[node->input];
            value = hold_input(session, &made[count], &call->plan.result);
        } else {
            value = node->kind == NODE_SCALAR ? value_constant(&one, node->value)
                                              : compute_node(session, &call->plan, node, made);
            if (value)
                made[count] = value_whole(value);
        }
        if (!value)
            break;
    }
    bool is_an_input = value && expression->nodes[count - 1].kind == NODE_ARRAY;
    if (is_an_input)
        value =
            value_convert(session, made[count - 1], call->plan.result.dtype, &call->plan.result);
    else if (value)
        value_hold(value);
    while (count)
        value_drop(session, made[--count].value);
    *result = value;
    return value ? CLS_OK : thread_error()->code;
}

/* A product with a vector reads each element of the matrix once, so it is a sum that can be fused
 * with whatever feeds it. */
static bool has_a_vector(const struct plan *plan) {
    const struct array_type *a = &plan->inputs[0].type, *b = &plan->inputs[1].type;
    if ((plan->id != OPERATION_matmul && plan->id != OPERATION_dot) || !a->ndim || !b->ndim ||
        a->ndim > 2 || b->ndim > 2 || plan->result.dtype == CLS_BOOL)
        return false;
    return a->ndim == 1 || b->ndim == 1 || a->shape[0] == 1 || b->shape[1] == 1;
}

static struct value *make_factor(cls_session *session, struct source source, cls_dtype dtype,
                                 const struct array_type *shape) {
    struct value *input = hold_input(session, &source, shape);
    struct value *factor = input ? value_convert(session, source, dtype, shape) : NULL;
    value_drop(session, input);
    return factor;
}

static cls_status sum_products(struct work *work, const struct call *call, struct value **result) {
    struct source a = call->sources[0], b = call->sources[1];
    cls_dtype dtype =
        call->plan.result.dtype == CLS_FLOAT16 ? CLS_FLOAT32 : call->plan.result.dtype;
    /* [m, k] by [k, n] runs over [m, k, n]. */
    a.layout.type.shape[a.layout.type.ndim++] = 1;
    if (b.layout.type.ndim == 1)
        b.layout.type.shape[b.layout.type.ndim++] = 1;
    struct array_type shape = a.layout.type;
    shape_broadcast(&shape, &b.layout.type, 2);
    shape.count = GREATER(shape.count, b.layout.type.count);
    struct value *factors[] = {make_factor(work->session, a, dtype, &shape),
                               make_factor(work->session, b, dtype, &shape)};
    struct value *products = NULL;
    if (factors[0] && factors[1])
        products = value_compute(
            work->session, &(struct node){NODE_CALL, dtype, .function = FUNCTION_multiply}, &shape,
            (struct source[]){value_whole(factors[0]), value_whole(factors[1])}, 2);
    value_drop(work->session, factors[0]);
    value_drop(work->session, factors[1]);
    if (!products)
        return thread_error()->code;
    return store_reduce(work, products, OPERATION_sum, 1u << (shape.ndim - 2), &call->plan.result,
                        result);
}

static cls_status reduce(struct work *work, const struct call *call, struct value **result) {
    struct source from = call->sources[0];
    struct value *copy =
        value_convert(work->session, from, from.layout.type.dtype, &from.layout.type);
    if (!copy)
        return thread_error()->code;
    return store_reduce(work, copy, call->plan.id, plan_axis_bits(&call->plan), &call->plan.result,
                        result);
}

static cls_status send_operation(struct work *work, struct call *call, const struct source *target,
                                 struct value **result) {
    struct msg_operation *request = &call->request;
    const struct array_type *type = &call->plan.result;
    size_t count = request->inputs.count;
    struct msg_arg inputs[MAX_OPERANDS];
    struct msg_layout views[MAX_OPERANDS];
    struct dtype_text dtypes[MAX_OPERANDS], dtype = dtype_name(type->dtype);
    for (size_t i = 0; i < count; i++)
        if (evaluate(work, call->sources[i].value))
            return thread_error()->code;
    bool writes_target = target && value_is_stored(target->value) &&
                         layout_is_whole(&target->layout, &target->value->type);
    if (writes_target ? store_protect(work, *target) : evaluate_to_save_memory(work, type->bytes))
        return thread_error()->code;
    for (size_t i = 0; i < count; i++) {
        const struct source *source = &call->sources[i];
        inputs[i] = (struct msg_arg){.array = source->value->id};
        views[i] = (struct msg_layout){0};
        if (!layout_is_whole(&source->layout, &source->value->type)) {
            views[i] = layout_to_message(&source->layout, &dtypes[i]);
            request->views = (field_list_layout){views, count};
        }
    }
    struct msg_layout created = {dtype.text, {type->shape, type->ndim}};
    request->inputs.items = inputs;
    if (writes_target) {
        request->result = target->value->id;
    } else {
        if (!(*result = value_create(NODE_ARRAY, type)) ||
            !((*result)->id = id_take(work->session)))
            return thread_error()->code;
        request->result = (*result)->id;
        request->create = &created;
    }
    cls_status status = WORK_SEND(work, OP_operation, request);
    *request = (struct msg_operation){0};
    return status;
}

cls_status operate(struct work *work, struct call *call, const struct source *target,
                   struct value **result) {
    const struct plan *plan = &call->plan;
    *result = NULL;
    if (plan->expression.count)
        return defer_expression(work->session, call, result);
    if (operation_is_reduction(plan->id))
        return reduce(work, call, result);
    return has_a_vector(plan) ? sum_products(work, call, result)
                              : send_operation(work, call, target, result);
}
