/* The table of built-in operations, and the reading of a request's inputs and settings. */
#include "operation.h"

#include "common/os/system.h"

#include <math.h>
#include <string.h>

const struct setting all_settings[SETTING_COUNT] = {
#define SETTING(id, name, form, choices, summary) {name, FORM_##form, choices, summary},
#include "operations.def"
};

const struct operation operations[OPERATION_COUNT] = {
#define TAKES(id, fallback) {SETTING_##id, fallback},
#define FUNCTION(name, arity, rule, kinds, summary)                                                \
    {#name, "elementwise", summary, arity, plan_function},
#define OPERATION(name, family, inputs, planner, runner, summary, ...)                             \
    {#name, family, summary, inputs, plan_##planner, {__VA_ARGS__{0}}},
#include "operations.def"
};

const struct operation *operation_find(const char *name, struct error *error) {
    for (size_t i = 0; i < OPERATION_COUNT; i++)
        if (*operations[i].name == *name && !strcmp(operations[i].name, name))
            return &operations[i];
    error_format(error, CLS_E_NOT_FOUND, 0,
                 "there is no operation \"%.200s\"; `clserve op --list` names them all", name);
    return NULL;
}

bool operation_is_elementwise(const struct operation *operation) {
    return !strcmp(operation->family, "elementwise");
}

static bool read_numbers(const struct setting *setting, struct setting_value *value) {
    bool whole = setting->form == FORM_INTEGER || setting->form == FORM_INTEGERS;
    size_t most = setting->form == FORM_INTEGER || setting->form == FORM_REAL ? 1 : CLS_MAX_DIMS;
    for (const char *at = value->text; *at;) {
        char *end;
        double number = system_parse_real(at, &end);
        bool is_exact_integer = number == trunc(number) && fabs(number) < 0x1p53;
        if (end == at || value->count == most || (whole && !is_exact_integer))
            return false;
        value->numbers[value->count++] = number;
        at = end + strspn(end, " ");
        if (*at && *at++ != ',')
            return false;
    }
    return value->count || setting->form == FORM_INTEGERS;
}

static bool read_choice(const char *choices, struct setting_value *value) {
    for (size_t size; (size = strcspn(choices, " ")); value->choice++) {
        if (strlen(value->text) == size && !strncasecmp(choices, value->text, size))
            return true;
        choices += size + (choices[size] != '\0');
    }
    return false;
}

static cls_status read_value(struct plan *plan, enum setting_id id, const char *text,
                             struct error *error) {
    static const char *const forms[] = {
        [FORM_INTEGER] = "a whole number", [FORM_INTEGERS] = "up to 8 whole numbers with commas",
        [FORM_REAL] = "a number",          [FORM_REALS] = "up to 8 numbers with commas",
        [FORM_CHOICE] = "one of: ",        [FORM_DTYPE] = "a numeric dtype such as float32"};
    const struct setting *setting = &all_settings[id];
    struct setting_value *value = &plan->settings[id];
    *value = (struct setting_value){.text = text};
    bool good = true;
    if ((id == SETTING_AXIS || id == SETTING_REDUCED) && !strcasecmp(text, "none"))
        value->text = NULL;
    else if (setting->form == FORM_CHOICE)
        good = read_choice(setting->choices, value);
    else if (setting->form == FORM_DTYPE)
        good = (value->dtype = dtype_parse(text)) && dtype_kind(value->dtype) != 'V';
    else if (setting->form != FORM_TEXT)
        good = read_numbers(setting, value);
    return good ? CLS_OK
                : error_set(error, CLS_E_INVALID, "%s is \"%.200s\", but must be %s%s",
                            setting->name, text, forms[setting->form], setting->choices);
}

static cls_status read_setting(struct plan *plan, const char *text, struct error *error) {
    const struct taken_setting *takes = operations[plan->id].takes;
    size_t size = strcspn(text, "=");
    for (const struct taken_setting *taken = takes; taken->fallback; taken++) {
        const char *name = all_settings[taken->id].name;
        if (text[size] && strlen(name) == size && !memcmp(name, text, size))
            return read_value(plan, taken->id, text + size + 1, error);
    }
    struct buffer names = {0};
    for (const struct taken_setting *taken = takes; taken->fallback; taken++)
        buffer_printf(&names, "%s%s=", taken == takes ? "" : ", ", all_settings[taken->id].name);
    error_format(error, CLS_E_INVALID, 0, "the setting \"%.200s\" is unknown; it takes %s", text,
                 names.size ? buffer_text(&names) : "none");
    buffer_release(&names);
    return CLS_E_INVALID;
}

static cls_status read_input(struct operand *input, const struct msg_arg *given,
                             const struct array_type *array, bool may_be_scalar,
                             struct error *error) {
    *input = (struct operand){.kind = OPERAND_ARRAY, .type = {.count = 1}};
    if (array) {
        input->type = *array;
    } else if (!may_be_scalar) {
        return error_set(error, CLS_E_TYPE, "it must be an array");
    } else if (given->number.kind != NUMBER_NONE) {
        input->kind = OPERAND_NUMBER;
        input->number = given->number;
        return CLS_OK;
    } else if (!given->value.size || array_type_parse(&input->type, given->dtype, 0, NULL, error) ||
               given->value.size != input->type.bytes) {
        return error_set(error, CLS_E_TYPE, "it must be an array, a number or one element");
    }
    if (dtype_kind(input->type.dtype) == 'V')
        return error_set(error, CLS_E_TYPE, "expects numbers, got %s",
                         array_type_name(&input->type).text);
    if (!array) {
        input->kind = OPERAND_VALUE;
        memcpy(input->value, given->value.data, given->value.size);
    }
    return CLS_OK;
}

static cls_status read_request(struct plan *plan, const struct msg_operation *request,
                               const struct array_type *const *arrays, struct error *error) {
    const struct operation *operation = &operations[plan->id];
    size_t count = plan->count = request->inputs.count;
    if (operation->inputs == ANY_INPUTS && (!count || count > MAX_OPERANDS))
        return error_set(error, CLS_E_INVALID, "takes 1 to %d inputs, got %zu", MAX_OPERANDS,
                         count);
    if (operation->inputs != ANY_INPUTS && count != operation->inputs)
        return error_set(error, CLS_E_INVALID, "takes %zu input%s, got %zu", operation->inputs,
                         operation->inputs > 1 ? "s" : "", count);
    for (size_t i = 0; i < count; i++)
        if (read_input(&plan->inputs[i], &request->inputs.items[i], arrays[i],
                       operation_is_elementwise(operation), error))
            return error_prefix(error, "input %zu", i + 1);
    for (const struct taken_setting *taken = operation->takes; taken->fallback; taken++)
        if (*taken->fallback && read_value(plan, taken->id, taken->fallback, error))
            return error->code;
    for (size_t i = 0; i < request->settings.count; i++)
        if (read_setting(plan, request->settings.items[i], error))
            return error->code;
    return CLS_OK;
}

cls_status plan_init(struct plan *plan, const struct msg_operation *request,
                     const struct array_type *const *arrays, const struct array_type *result,
                     struct error *error) {
    const struct operation *operation = operation_find(request->name, error);
    if (!operation)
        return error->code;
    plan->id = (enum operation_id)(operation - operations);
    plan->axis_count = plan->expression.count = 0;
    memset(plan->settings, 0, sizeof plan->settings);
    if (read_request(plan, request, arrays, error) || operation->plan(plan, error))
        return error_prefix(error, "%s", operation->name);
    if (result && !array_type_equal(result, &plan->result))
        return error_set(error, CLS_E_TYPE, "%s: the result is %s, but the array for it is %s",
                         operation->name, array_type_name(&plan->result).text,
                         array_type_name(result).text);
    return CLS_OK;
}
