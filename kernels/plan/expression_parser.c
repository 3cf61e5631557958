/* Reads an elementwise expression in Python's syntax. */
#include "common/os/system.h"
#include "expression.h"
#include "protocol/wire/bounds.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define DIGITS "0123456789"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

enum level { COMPARE = 1, OR, XOR, AND, SHIFT, SUM, PRODUCT, UNARY, POWER };

/* A symbol stands before any that it starts with. */
static const struct symbol {
    const char *text;
    enum level level;
    enum function_id function;
} symbols[] = {
    {"**", POWER, FUNCTION_power},        {"//", PRODUCT, FUNCTION_floor_divide},
    {"<<", SHIFT, FUNCTION_left_shift},   {">>", SHIFT, FUNCTION_right_shift},
    {"<=", COMPARE, FUNCTION_less_equal}, {">=", COMPARE, FUNCTION_greater_equal},
    {"==", COMPARE, FUNCTION_equal},      {"!=", COMPARE, FUNCTION_not_equal},
    {"<", COMPARE, FUNCTION_less},        {">", COMPARE, FUNCTION_greater},
    {"|", OR, FUNCTION_bitwise_or},       {"^", XOR, FUNCTION_bitwise_xor},
    {"&", AND, FUNCTION_bitwise_and},     {"+", SUM, FUNCTION_add},
    {"-", SUM, FUNCTION_subtract},        {"*", PRODUCT, FUNCTION_multiply},
    {"/", PRODUCT, FUNCTION_divide},      {"%", PRODUCT, FUNCTION_remainder},
};

struct name {
    const char *text;
    int size;
};

struct parser {
    struct expression *expression;
    const char *at;
    const struct operand *inputs;
    size_t input_count, name_count, depth;
    struct name names[MAX_OPERANDS];
    bool named, used[MAX_OPERANDS];
    struct error *error;
};

static struct name name_of(const char *text, size_t size) {
    return (struct name){text, (int)LESSER(size, 4096)};
}

static bool name_is(struct name name, const char *text, size_t size) {
    return (size_t)name.size == size && !memcmp(name.text, text, size);
}

static bool take(struct parser *parser, char letter) {
    parser->at += strspn(parser->at, BLANKS);
    if (*parser->at != letter)
        return false;
    parser->at++;
    return true;
}

static cls_status expected(struct parser *parser, const char *what) {
    return error_set(parser->error, CLS_E_INVALID, "expected %s", what);
}

static cls_status parse_level(struct parser *parser, enum level level);

static cls_status parse_number(struct parser *parser) {
    const char *start = parser->at;
    char *end, *whole_end;
    struct number number = number_from_real(system_parse_real(start, &end));
    errno = 0;
    uint64_t whole = strtoull(start, &whole_end, start[1] == 'x' ? 16 : 10);
    if (end == start)
        return expected(parser, "a number");
    if (whole_end == end && !errno)
        number = (struct number){.kind = NUMBER_NATURAL, .natural = whole};
    parser->at = end + (*end == 'j');
    return expression_number(parser->expression, number, *end == 'j', parser->error);
}

static cls_status parse_call(struct parser *parser, struct name name) {
    char word[32] = "";
    if ((size_t)name.size < sizeof word)
        memcpy(word, name.text, (size_t)name.size);
    const char *full = word;
    if (!strcmp(word, "abs"))
        full = "absolute";
    else if (!strcmp(word, "conj"))
        full = "conjugate";
    cls_dtype dtype = dtype_parse(word);
    bool casts = dtype && dtype_kind(dtype) != 'V';
    enum function_id id = 0;
    while (id < FUNCTION_COUNT && strcmp(functions[id].name, full) != 0)
        id++;
    if (id == FUNCTION_COUNT && !casts)
        return error_set(parser->error, CLS_E_NOT_FOUND,
                         "there is no elementwise function \"%.*s\"", name.size, name.text);
    size_t args[3], arity = casts ? 1 : functions[id].arity;
    for (size_t i = 0; i < arity; i++) {
        if (parse_level(parser, COMPARE))
            return parser->error->code;
        args[i] = parser->expression->count - 1;
        if (!take(parser, i + 1 < arity ? ',' : ')'))
            return error_set(parser->error, CLS_E_INVALID,
                             "expected \"%c\": %s takes %zu argument%s", i + 1 < arity ? ',' : ')',
                             word, arity, arity > 1 ? "s" : "");
    }
    return casts ? expression_cast(parser->expression, dtype, parser->error)
                 : expression_call(parser->expression, id, args, parser->error);
}

static cls_status parse_variable(struct parser *parser, struct name name) {
    static const struct {
        const char *name;
        double value;
    } constants[] = {{"pi", M_PI}, {"inf", INFINITY}, {"nan", NAN}};
    size_t index = 0;
    while (index < parser->name_count && !name_is(parser->names[index], name.text, name.size))
        index++;
    if (index == parser->name_count) {
        for (size_t i = 0; i < COUNT_OF(constants); i++)
            if (name_is(name, constants[i].name, strlen(constants[i].name)))
                return expression_number(parser->expression, number_from_real(constants[i].value),
                                         false, parser->error);
        if (parser->named || index == parser->input_count)
            return error_set(parser->error, CLS_E_INVALID, "no input is given for \"%.*s\"",
                             name.size, name.text);
        parser->names[parser->name_count++] = name;
    }
    parser->used[index] = true;
    return expression_input(parser->expression, parser->inputs, index, parser->error);
}

static cls_status parse_unary(struct parser *parser, enum function_id function) {
    if (parse_level(parser, UNARY))
        return parser->error->code;
    size_t arg = parser->expression->count - 1;
    return expression_call(parser->expression, function, &arg, parser->error);
}

static cls_status parse_value(struct parser *parser) {
    if (take(parser, '-'))
        return parse_unary(parser, FUNCTION_negative);
    if (take(parser, '+'))
        return parse_unary(parser, FUNCTION_positive);
    if (take(parser, '~'))
        return parse_unary(parser, FUNCTION_invert);
    if (take(parser, '(')) {
        if (parse_level(parser, COMPARE))
            return parser->error->code;
        return take(parser, ')') ? CLS_OK : expected(parser, "\")\"");
    }
    if (strspn(parser->at, DIGITS "."))
        return parse_number(parser);
    struct name name = name_of(parser->at, strspn(parser->at, NAME_LETTERS));
    if (!name.size)
        return expected(parser, "a name, a number or \"(\"");
    parser->at += name.size;
    return take(parser, '(') ? parse_call(parser, name) : parse_variable(parser, name);
}

static const struct symbol *next_symbol(struct parser *parser) {
    parser->at += strspn(parser->at, BLANKS);
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        if (!strncmp(parser->at, symbols[i].text, strlen(symbols[i].text)))
            return &symbols[i];
    return NULL;
}

/* Reads a value and the operators that bind at least as tightly as `level`. */
static cls_status parse_level(struct parser *parser, enum level level) {
    if (++parser->depth > MAX_NODES)
        return error_set(parser->error, CLS_E_LIMIT, "an expression may nest at most %d deep",
                         MAX_NODES);
    if (parse_value(parser))
        return parser->error->code;
    bool compared = false;
    for (const struct symbol *symbol; (symbol = next_symbol(parser)) && symbol->level >= level;) {
        if (compared && symbol->level == COMPARE)
            return expected(parser, "one comparison at a time, as in (a < b) & (b < c)");
        compared = symbol->level == COMPARE;
        size_t args[2] = {parser->expression->count - 1};
        parser->at += strlen(symbol->text);
        if (parse_level(parser, symbol->level == POWER ? UNARY : symbol->level + 1))
            return parser->error->code;
        args[1] = parser->expression->count - 1;
        if (expression_call(parser->expression, symbol->function, args, parser->error))
            return parser->error->code;
    }
    parser->depth--;
    return CLS_OK;
}

static cls_status read_names(struct parser *parser, const char *names) {
    parser->at = names;
    parser->named = true;
    do {
        parser->at += strspn(parser->at, BLANKS);
        struct name name = name_of(parser->at, strspn(parser->at, NAME_LETTERS));
        parser->at += name.size;
        parser->names[parser->name_count++] = name;
    } while (parser->name_count < parser->input_count && take(parser, ','));
    if (parser->name_count != parser->input_count || !take(parser, '\0'))
        return error_set(parser->error, CLS_E_INVALID,
                         "names=%.200s must list a name for each of the %zu inputs", names,
                         parser->input_count);
    return CLS_OK;
}

cls_status expression_parse(struct expression *expression, const char *text, const char *names,
                            const struct operand *inputs, size_t count, struct error *error) {
    struct parser parser = {
        .expression = expression, .inputs = inputs, .input_count = count, .error = error};
    expression->count = 0;
    if (names && read_names(&parser, names))
        return error->code;
    parser.at = text;
    if (parse_level(&parser, COMPARE) || (*parser.at && expected(&parser, "an operator")))
        return error_prefix(error, "\"%.200s\", at character %zu", text,
                            (size_t)(parser.at - text) + 1);
    for (size_t i = 0; i < count; i++)
        if (!parser.used[i])
            return error_set(error, CLS_E_INVALID, "\"%.200s\" does not use input %zu of %zu", text,
                             i + 1, count);
    return CLS_OK;
}
