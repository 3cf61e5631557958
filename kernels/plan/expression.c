/* Builds elementwise expressions and works out their types. */
#include "expression.h"

#include "protocol/wire/bounds.h"

#include <math.h>
#include <string.h>

const struct function functions[FUNCTION_COUNT] = {
#define FUNCTION(name, arity, rule, kinds, ...) {#name, arity, RULE_##rule, kinds},
#include "operations.def"
};

#define INDEX_MODE_NAME(name) #name,
const char *const index_modes[INDEX_MODE_COUNT] = {INDEX_MODES(INDEX_MODE_NAME)};

bool dtype_is_inexact(cls_dtype dtype) {
    return dtype_kind(dtype) == 'f' || dtype_kind(dtype) == 'c';
}

cls_dtype dtype_complex(cls_dtype dtype) {
    return dtype_component(dtype) == CLS_FLOAT64 ? CLS_COMPLEX128 : CLS_COMPLEX64;
}

static cls_dtype smallest_inexact(cls_dtype dtype) {
    if (dtype_is_inexact(dtype))
        return dtype;
    size_t size = dtype_size(dtype);
    if (size == 1)
        return CLS_FLOAT16;
    return size == 2 ? CLS_FLOAT32 : CLS_FLOAT64;
}

/* Within a kind, the constants rise with the size. */
cls_dtype dtype_promote(cls_dtype a, cls_dtype b) {
    cls_dtype low = LESSER(a, b), high = GREATER(a, b);
    if (low == CLS_BOOL || dtype_kind(low) == dtype_kind(high))
        return high;
    if (dtype_kind(high) == 'u')
        return high == CLS_UINT64 ? CLS_FLOAT64 : GREATER(low, CLS_INT16 + (high - CLS_UINT8));
    cls_dtype part = GREATER(smallest_inexact(low), dtype_component(high));
    return dtype_kind(high) == 'c' ? dtype_complex(part) : part;
}

cls_status expression_append(struct expression *expression, struct node node, struct error *error) {
    if (expression->count == MAX_NODES)
        return error_set(error, CLS_E_LIMIT,
                         "an expression may have at most %d values and operators", MAX_NODES);
    expression->nodes[expression->count++] = node;
    return CLS_OK;
}

cls_status expression_number(struct expression *expression, struct number number, bool imaginary,
                             struct error *error) {
    struct node node = {
        .kind = NODE_SCALAR, .weak = true, .imaginary = imaginary, .number = number};
    if (imaginary)
        node.dtype = CLS_COMPLEX128;
    else if (number.kind == NUMBER_REAL)
        node.dtype = CLS_FLOAT64;
    else
        node.dtype = number.kind == NUMBER_NATURAL && number.negative < 0 ? CLS_UINT64 : CLS_INT64;
    return expression_append(expression, node, error);
}

cls_status expression_input(struct expression *expression, const struct operand *inputs,
                            size_t index, struct error *error) {
    const struct operand *input = &inputs[index];
    if (input->kind == OPERAND_NUMBER)
        return expression_number(expression, input->number, false, error);
    struct node node = {.kind = input->kind == OPERAND_ARRAY ? NODE_ARRAY : NODE_SCALAR,
                        .dtype = input->type.dtype,
                        .input = index};
    memcpy(node.value, input->value, sizeof node.value);
    return expression_append(expression, node, error);
}

static bool is_number(const struct node *node) {
    return node->kind == NODE_SCALAR && node->weak;
}

/* Gives a number its type, if it fits. Other nodes are converted on the device. */
static cls_status settle(struct node *node, cls_dtype dtype, struct error *error) {
    if (!is_number(node))
        return CLS_OK;
    cls_dtype part = dtype_component(dtype);
    struct number number = node->number;
    if (dtype == CLS_BOOL)
        number = number_from_int(number_to_real(number) != 0);
    size_t offset = node->imaginary && part != dtype ? dtype_size(part) : 0;
    cls_status status = number_store(number, part, node->value + offset, error);
    if (!status) {
        node->dtype = dtype;
        node->weak = false;
    }
    return status;
}

cls_status expression_cast(struct expression *expression, cls_dtype dtype, struct error *error) {
    size_t last = expression->count - 1;
    struct node *node = &expression->nodes[last];
    if (settle(node, node->dtype, error))
        return error->code;
    return expression_append(
        expression, (struct node){.kind = NODE_CAST, .dtype = dtype, .args = {last}}, error);
}

static __int128 as_wide(struct number number) {
    return number.kind == NUMBER_NEGATIVE ? (__int128)number.negative : (__int128)number.natural;
}

/* The result must be within 2^65. So only 0, 1 and -1 come with a larger exponent than that, and
 * for them its parity is enough. */
static __int128 whole_power(__int128 base, __int128 exponent) {
    __int128 result = 1;
    for (__int128 left = exponent > 66 ? 66 + exponent % 2 : exponent; left > 0; left--)
        result *= base;
    return result;
}

/* Plain arithmetic on numbers happens here, as in Python, so that the result is still a number. */
static bool fold(enum function_id function, struct number a, struct number b, struct number *out) {
    double x = number_to_real(a), y = number_to_real(b), real;
    __int128 i = as_wide(a), j = as_wide(b), whole = 0;
    bool is_real = a.kind == NUMBER_REAL || b.kind == NUMBER_REAL;
    switch (function) {
    case FUNCTION_negative:
        real = -x, whole = -i;
        break;
    case FUNCTION_add:
        real = x + y, whole = i + j;
        break;
    case FUNCTION_subtract:
        real = x - y, whole = i - j;
        break;
    case FUNCTION_multiply:
        real = x * y;
        is_real |= fabs(real) > 0x1p65;
        whole = is_real ? 0 : i * j;
        break;
    case FUNCTION_divide:
        real = x / y, is_real = true;
        break;
    case FUNCTION_power:
        real = pow(x, y);
        is_real |= j < 0 || !(fabs(real) <= 0x1p65);
        whole = is_real ? 0 : whole_power(i, j);
        break;
    default:
        return false;
    }
    if (is_real || whole < INT64_MIN || whole > UINT64_MAX)
        *out = number_from_real(real);
    else
        *out = (struct number){.kind = whole < 0 ? NUMBER_NEGATIVE : NUMBER_NATURAL,
                               .natural = (uint64_t)whole};
    return true;
}

static cls_dtype promote_weak(cls_dtype strong, const struct node *weak) {
    if (dtype_is_inexact(strong))
        return dtype_kind(weak->dtype) == 'c' ? dtype_complex(strong) : strong;
    /* An integer that the device works out cannot be checked against a narrower type. */
    if (strong == CLS_BOOL || dtype_is_inexact(weak->dtype) || !is_number(weak))
        return dtype_promote(strong, weak->dtype);
    return strong;
}

static cls_dtype common_type(struct node *const *args, size_t count, enum rule rule) {
    cls_dtype strong = 0, weak = 0, inexact = CLS_FLOAT16;
    for (size_t i = 0; i < count; i++) {
        cls_dtype *sum = args[i]->weak ? &weak : &strong;
        *sum = *sum ? dtype_promote(*sum, args[i]->dtype) : args[i]->dtype;
        if (!args[i]->weak)
            inexact = dtype_promote(inexact, smallest_inexact(args[i]->dtype));
    }
    cls_dtype common = strong ? strong : weak;
    for (size_t i = 0; i < count && strong; i++)
        if (args[i]->weak)
            common = promote_weak(common, args[i]);
    if (rule == RULE_INEXACT)
        return weak ? smallest_inexact(common) : inexact;
    if (rule == RULE_QUOTIENT && !dtype_is_inexact(common))
        return CLS_FLOAT64;
    if (rule == RULE_NUMERIC && common == CLS_BOOL)
        return CLS_INT8;
    return rule == RULE_LOGIC ? CLS_BOOL : common;
}

/* Integers compare exactly, even where no one integer type holds both. */
static void type_comparison(struct node *call, struct node *const *args) {
    struct error ignored;
    if (dtype_is_inexact(args[0]->dtype) || dtype_is_inexact(args[1]->dtype))
        return;
    cls_dtype common = call->arg_dtypes[0];
    if (dtype_is_inexact(common) || settle(args[0], common, &ignored) ||
        settle(args[1], common, &ignored))
        for (size_t i = 0; i < 2; i++)
            call->arg_dtypes[i] = args[i]->dtype == CLS_UINT64 ? CLS_UINT64 : CLS_INT64;
}

cls_status expression_call(struct expression *expression, enum function_id id, const size_t *places,
                           struct error *error) {
    const struct function *function = &functions[id];
    struct node call = {.kind = NODE_CALL, .function = id, .weak = true}, *args[3];
    size_t last = function->arity - 1, first = function->rule == RULE_SELECT;
    bool numbers = true;
    for (size_t i = 0; i < COUNT_OF(args); i++) {
        args[i] = &expression->nodes[call.args[i] = places[LESSER(i, last)]];
        call.weak &= args[i]->weak;
        numbers &= is_number(args[i]) && !args[i]->imaginary;
    }
    struct number folded;
    if (numbers && fold(id, args[0]->number, args[1]->number, &folded)) {
        expression->count = places[0];
        return expression_number(expression, folded, false, error);
    }

    cls_dtype common = common_type(args + first, function->arity - first, function->rule);
    if (!strchr(function->kinds, dtype_kind(common)))
        return error_set(error, CLS_E_TYPE, "%s is not defined for %s%s%s", function->name,
                         dtype_name(args[0]->dtype).text, last ? " and " : "",
                         last ? dtype_name(args[1]->dtype).text : "");
    if (id == FUNCTION_power && !dtype_is_inexact(common) && is_number(args[1]) &&
        args[1]->number.kind == NUMBER_NEGATIVE)
        return error_set(error, CLS_E_TYPE, "%s cannot be raised to a negative integer power",
                         dtype_name(common).text);
    for (size_t i = 0; i <= last; i++)
        call.arg_dtypes[i] = i < first ? CLS_BOOL : common;
    if (function->rule == RULE_TEST && last)
        type_comparison(&call, args);
    for (size_t i = 0; i < function->arity && i < COUNT_OF(args); i++)
        if (settle(args[i], call.arg_dtypes[i], error))
            return error->code;
    if (function->rule == RULE_TEST)
        call.dtype = CLS_BOOL;
    else if (function->rule == RULE_PART)
        call.dtype = dtype_component(common);
    else
        call.dtype = common;
    call.weak &= call.dtype != CLS_BOOL;
    return expression_append(expression, call, error);
}
