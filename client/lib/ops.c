/* Requests for built-in operations, and their listing. */
#include "client/arrays/operate.h"
#include "client/arrays/store.h"
#include "client/arrays/variable.h"

#include <string.h>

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
            const struct setting *setting = &all_settings[operation->takes[j].id];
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

struct arguments {
    struct msg_arg inputs[MAX_OPERANDS];
    struct dtype_text names[MAX_OPERANDS];
    struct value *aligned[MAX_OPERANDS]; /* held, or NULL */
};

static cls_status plan_call(struct work *work, struct call *call, struct arguments *arguments,
                            const cls_arg *inputs, cls_array *out) {
    const struct array_type *types[MAX_OPERANDS] = {0};
    const struct msg_operation *request = &call->request;
    struct error *error = thread_error();
    for (size_t i = 0; i < request->settings.count; i++)
        if (!request->settings.items || !request->settings.items[i])
            return fail(CLS_E_INVALID, "%s: setting %zu is NULL", request->name, i + 1);
    for (size_t i = 0; i < request->inputs.count && i < MAX_OPERANDS; i++) {
        arguments->inputs[i] = arg_to_message(&inputs[i], &arguments->names[i]);
        cls_array *array = inputs[i].kind == ARG_ARRAY ? (cls_array *)inputs[i].pointer : NULL;
        call->sources[i].value = NULL;
        if (array && array_source(work, array, "array", &call->sources[i]))
            return error_prefix(error, "%s: input %zu", request->name, i + 1);
        types[i] = array ? &array->type : NULL;
    }
    if (plan_init(&call->plan, request, types, out ? &out->type : NULL, error))
        return error->code;
    for (size_t i = 0; i < request->inputs.count; i++)
        if (call->sources[i].value && store_align(work, &call->sources[i], &arguments->aligned[i]))
            return error->code;
    return CLS_OK;
}

static cls_status run(struct work *work, const char *name, const cls_arg *inputs, size_t count,
                      const cls_op_options *options, cls_array **result) {
    struct arguments arguments;
    struct call call;
    struct source target;
    struct value *value = NULL;
    memset(arguments.aligned, 0, sizeof arguments.aligned);
    call.request = (struct msg_operation){.name = name,
                                          .inputs = {arguments.inputs, count},
                                          .settings = {options->settings, options->setting_count}};
    if (options->out && array_target(work, options->out, &target))
        return error_prefix(thread_error(), "%s: out", name);
    cls_status status = plan_call(work, &call, &arguments, inputs, options->out);
    if (!status)
        status = operate(work, &call, options->out ? &target : NULL, &value);
    if (!status && value)
        status = options->out ? store_assign(work, target, value_whole(value))
                              : array_create_result(work, value, result);
    value_drop(work->session, value);
    for (size_t i = 0; i < count && i < MAX_OPERANDS; i++)
        value_drop(work->session, arguments.aligned[i]);
    return status;
}

static cls_status submit(cls_session *session, const char *name, const cls_arg *inputs,
                         size_t count, const cls_op_options *given, cls_array **result,
                         const cls_order *order, bool blocking, cls_event **event) {
    cls_op_options options;
    struct work work;
    cls_array *made = NULL;
    if (result)
        *result = NULL;
    if (event)
        *event = NULL;
    if (options_read(&options, sizeof options, given))
        return thread_error()->code;
    if (!name || (count && !inputs) || (!result && !options.out))
        return fail(CLS_E_INVALID, "an operation needs a name, inputs and a place for its result");
    if (work_begin(&work, session, order, event))
        return thread_error()->code;
    work.is_awaited = blocking;
    cls_status status = run(&work, name, inputs, count, &options, &made);
    status = work_end(&work, status, event);
    if (!status && blocking)
        status = event_await(*event, &(*event)->done);
    if (status)
        cls_array_destroy(made);
    else if (result)
        *result = options.out ? options.out : made;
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
