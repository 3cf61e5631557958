/* Requests for built-in operations, and their listing. */
#include "client/core/core.h"
#include "kernels/plan/operation.h"

static struct listed {
    cls_op_info info;
    cls_op_setting settings[MAX_SETTINGS];
} listing[OPERATION_COUNT];

static void fill_listing(void) {
    static const char *const inputs[] = {[ANY_INPUTS] = "...", "a", "a, b", "a, b, c"};
    for (size_t i = 0; i < OPERATION_COUNT; i++) {
        const struct operation *operation = &operations[i];
        bool any = operation->inputs == ANY_INPUTS;
        listing[i].info = (cls_op_info){.name = operation->name,
                                        .family = operation->family,
                                        .inputs = inputs[operation->inputs],
                                        .summary = operation->summary,
                                        .min_inputs = any ? 1 : operation->inputs,
                                        .max_inputs = any ? MAX_OPERANDS : operation->inputs};
        for (size_t j = 0; j < MAX_SETTINGS && operation->takes[j].fallback; j++) {
            const struct setting *setting = &settings[operation->takes[j].id];
            listing[i].settings[j] =
                (cls_op_setting){setting->name, operation->takes[j].fallback, setting->summary};
        }
    }
}

const cls_op_info *cls_op_at(size_t index) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_listing);
    return index < OPERATION_COUNT ? &listing[index].info : NULL;
}

const cls_op_setting *cls_op_setting_at(const cls_op_info *op, size_t index) {
    const struct listed *listed = (const struct listed *)op;
    return op && index < MAX_SETTINGS && listed->settings[index].name ? &listed->settings[index]
                                                                      : NULL;
}

struct call {
    struct msg_operation request;
    struct msg_arg inputs[MAX_OPERANDS];
    struct dtype_text names[MAX_OPERANDS];
    cls_array *out;
};

/* Fills the request, and creates the array for the result unless the caller has one. */
static cls_status prepare(struct call *call, const struct order *order, const cls_arg *inputs) {
    const struct array_type *types[MAX_OPERANDS] = {0};
    const struct msg_operation *request = &call->request;
    struct error *error = thread_error();
    for (size_t i = 0; i < request->settings.count; i++)
        if (!request->settings.items || !request->settings.items[i])
            return fail(CLS_E_INVALID, "%s: setting %zu is NULL", request->name, i + 1);
    for (size_t i = 0; i < request->inputs.count && i < MAX_OPERANDS; i++) {
        call->inputs[i] = arg_to_message(&inputs[i], &call->names[i]);
        const cls_array *array = call->inputs[i].array ? inputs[i].pointer : NULL;
        if (array && handle_check(&array->handle, order->session, order->context, "array"))
            return error_prefix(error, "%s: input %zu", request->name, i + 1);
        types[i] = array ? &array->type : NULL;
    }
    if (call->out && handle_check(&call->out->handle, order->session, order->context, "array"))
        return error_prefix(error, "%s: out", request->name);
    struct plan plan;
    cls_status status =
        plan_init(&plan, request, types, call->out ? &call->out->type : NULL, error);
    if (status || call->out)
        return status;
    size_t shape[CLS_MAX_DIMS];
    for (size_t i = 0; i < plan.result.ndim; i++)
        shape[i] = plan.result.shape[i];
    return cls_array_create(
        order->session, plan.result.dtype, plan.result.ndim, shape,
        CLS_OPTIONS(cls_array_options, .context = order->context, .flags = CLS_ARRAY_NO_WAIT),
        &call->out);
}

static cls_status submit(cls_session *session, const char *name, const cls_arg *inputs,
                         size_t count, const cls_op_options *given, cls_array **result,
                         const cls_order *given_order, bool blocking, cls_event **event) {
    cls_op_options options;
    struct order order;
    if (result)
        *result = NULL;
    if (event)
        *event = NULL;
    if (options_read(&options, sizeof options, given))
        return thread_error()->code;
    if (!name || (count && !inputs) || (!result && !options.out))
        return fail(CLS_E_INVALID, "an operation needs a name, inputs and a place for its result");
    if (order_init(&order, session, given_order))
        return thread_error()->code;
    struct call call = {.request = {.queue = order.queue_id,
                                    .after = order.after,
                                    .name = name,
                                    .inputs = {call.inputs, count},
                                    .settings = {options.settings, options.setting_count}},
                        .out = options.out};
    cls_status status = prepare(&call, &order, inputs);
    if (status) {
        order_release(&order);
        return status;
    }
    call.request.result = call.out->handle.id;
    status = order_submit(&order, OP_operation, &call.request, NULL, blocking, event);
    if (!status && blocking)
        status = event_await(*event, &(*event)->done);
    if (status && !options.out)
        cls_array_destroy(call.out);
    else if (!status && result)
        *result = call.out;
    return status;
}

cls_status cls_enqueue_op(cls_session *session, const char *name, const cls_arg *inputs,
                          size_t count, const cls_op_options *options, cls_array **result,
                          const cls_order *order, cls_event **event) {
    return submit(session, name, inputs, count, options, result, order, false, event);
}

cls_status cls_op_run(cls_session *session, const char *name, const cls_arg *inputs, size_t count,
                      const cls_op_options *options, cls_array **result) {
    cls_event *event;
    cls_status status = submit(session, name, inputs, count, options, result, NULL, true, &event);
    cls_event_destroy(event);
    return status;
}
