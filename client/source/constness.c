/* Follows a `const` pointer through a kernel's text. */
#include "constness.h"

#include "common/base/macros.h"
#include "common/base/text.h"
#include "declarations.h"

#include <ctype.h>
#include <stdint.h>

#define MAX_FOLLOWED 64
#define MAX_STEPS (1 << 22)

struct trace {
    const char *program;
    struct types types;
    struct {
        const char *function;
        struct token name;
    } followed[MAX_FOLLOWED];
    size_t count, steps;
};

/* A variable that holds the pointer. */
struct holder {
    struct trace *trace;
    const struct definition *function;
    struct declaration variable;
};

/* The name after `.` or `->`, which may follow closing parentheses; else an empty token. */
static struct token member_at(struct token token) {
    while (token_is(token, ")"))
        token = token_next(token);
    if (text_starts_with(token.text, "->"))
        return token_next(token_next(token));
    return token_is(token, ".") ? token_next(token) : (struct token){token.text, 0};
}

/* Whether a name gives an address, with the stars before it and the subscripts and members after
 * it, as in `*a[i].v`. */
static bool gives_address(const struct types *types, struct token name, unsigned depth,
                          unsigned stars) {
    for (struct token token = token_next(name);;) {
        struct token member = member_at(token);
        bool leaves_parentheses = token_is(token, ")");
        if (token_is(token, "[")) {
            depth -= depth > 0;
            token = token_next(token_closing(token));
        } else if (!member.size || (leaves_parentheses && depth > stars)) {
            return depth > stars;
        } else {
            stars = leaves_parentheses ? 0 : stars;
            depth = types_member_depth(types, member);
            token = token_next(member);
        }
    }
}

/* From the star of a read such as `*(const int *)(a + i)` to its last token. It stays at the star
 * if there are members, which may be arrays. */
static struct token skip_read(struct token star) {
    struct token last = star;
    while (token_is(token_next(last), "("))
        last = token_closing(token_next(last));
    if (token_is(last, ")") && token_is_name(token_next(last)))
        last = token_next(last);
    SPAN_EACH (token, ((struct token_span){star, token_next(last)}))
        if (member_at(token_next(token)).size)
            return star;
    return last;
}

/* Whether the expression has an address within the argument, and not only values from it. */
static bool has_pointer(const struct holder *holder, struct token_span expression) {
    bool takes_address = false, follows_value = false;
    unsigned stars = 0;
    SPAN_EACH (token, expression) {
        if (token_equal(token, holder->variable.name) &&
            (takes_address ||
             gives_address(&holder->trace->types, token, holder->variable.depth, stars)))
            return true;
        bool is_address = token_is(token, "&") && !follows_value;
        takes_address = is_address || (takes_address && token_is_one_of(token, "(*"));
        follows_value = isalnum((unsigned char)*token.text) || token_is_one_of(token, "]&");
        if (token_is_name(token) && token_is(token_next(token), "("))
            token = token_closing(token_next(token)); /* a call is looked at by itself */
        else if (token_is(token, "*") && !takes_address && holder->variable.depth == 1)
            token = skip_read(token);
        stars = token_is(token, "*") ? stars + 1 : 0;
    }
    return false;
}

static bool is_dropped_in(const struct holder *holder);

/* For a variable or parameter that is given the pointer. */
static bool is_dropped_by(struct trace *trace, const struct definition *function,
                          struct token name) {
    for (size_t i = 0; i < trace->count; i++)
        if (trace->followed[i].function == function->body.text &&
            token_equal(trace->followed[i].name, name))
            return false;
    struct holder holder = {trace, function, declaration_find(&trace->types, function, name)};
    bool keeps_const = holder.variable.depth && holder.variable.is_const;
    if (!keeps_const || trace->count == MAX_FOLLOWED)
        return true;
    trace->followed[trace->count].function = function->body.text;
    trace->followed[trace->count++].name = name;
    return is_dropped_in(&holder);
}

/* The built-in functions that write through a pointer or return it. */
static bool is_dropped_by_builtin(struct token callee, size_t index) {
    static const struct {
        const char *prefix;
        size_t first, last; /* argument */
    } builtins[] = {{"atom", 0, 1},      {"async_work_group", 0, 0},
                    {"vstore", 2, 2},    {"fract", 1, 1},
                    {"frexp", 1, 1},     {"lgamma_r", 1, 1},
                    {"modf", 1, 1},      {"remquo", 2, 2},
                    {"sincos", 1, 1},    {"to_global", 0, 0},
                    {"__", 0, SIZE_MAX}, {"intel_sub_group_block_write", 0, 0}};
    for (size_t i = 0; i < COUNT_OF(builtins); i++)
        if (text_starts_with(callee.text, builtins[i].prefix))
            return builtins[i].first <= index && index <= builtins[i].last;
    return false;
}

static bool is_dropped_by_callee(struct trace *trace, struct token callee, size_t index) {
    struct definition function;
    for (struct token at = token_first(trace->program); scan_function(at, &function);
         at = function.end) {
        if (!token_equal(function.name, callee))
            continue;
        struct token_span parameter = span_of_item(function.parameters, index);
        if (is_dropped_by(trace, &function, declaration_read(&trace->types, parameter).name))
            return true;
    }
    return is_dropped_by_builtin(callee, index);
}

static bool is_dropped_by_call(const struct holder *holder, struct token callee) {
    size_t index = 0;
    ITEMS_EACH (argument, token_next(token_next(callee))) {
        if (has_pointer(holder, argument) && is_dropped_by_callee(holder->trace, callee, index))
            return true;
        index++;
    }
    return false;
}

static bool may_be_type(struct token_span text) {
    SPAN_EACH (token, text) {
        if (token_is(token, "["))
            token = token_closing(token);
        else if (!token_is_name(token) && !token_is_one_of(token, "*()"))
            return false;
    }
    return token_is_name(text.first);
}

/* With any further casts and prefix operators. */
static struct token_span operand_from(struct token first) {
    struct token last = first;
    for (; token_is_one_of(last, "&*+-({"); last = token_next(last))
        last = token_closing(last);
    return (struct token_span){first, token_is_name(last) ? token_next(last) : last};
}

/* A cast to a pointer to arrays is followed no further. */
static bool is_dropped_by_cast(const struct holder *holder, struct token open) {
    struct token_span type = {token_next(open), token_closing(open)};
    if (!may_be_type(type) || !has_pointer(holder, operand_from(token_next(type.end))))
        return false;
    struct declaration result = declaration_read(&holder->trace->types, type);
    return !result.is_const || result.depth != 1;
}

/* A pointer that is stored in an array, a struct or through a pointer is followed no further. */
static bool is_dropped_by_assignment(const struct holder *holder, struct token previous,
                                     struct token name) {
    const struct types *types = &holder->trace->types;
    struct token sign = token_next(name);
    bool is_whole = token_is(sign, "="), is_member = token_is_one_of(previous, ".>");
    sign = token_is(sign, ")") ? token_next(sign) : sign; /* as in `(*rows)[4] =` */
    while (token_is(sign, "["))
        sign = token_next(token_closing(sign));
    if (!token_is(sign, "=") || sign.text[1] == '=')
        return false;
    struct token_span value = span_from(token_next(sign));
    if (!has_pointer(holder, value))
        return false;
    unsigned depth = declaration_find(types, holder->function, name).depth;
    if (is_whole)
        return is_member || depth > 1 || is_dropped_by(holder->trace, holder->function, name);
    depth = GREATER(depth, types_member_depth(types, name));
    return token_is(value.first, "{") || gives_address(types, name, depth, 0);
}

/* These can do anything with what they are given. */
static bool is_dropped_by_escape(const struct holder *holder, struct token keyword) {
    if (!token_is(keyword, "asm") && !text_starts_with(keyword.text, "__asm") &&
        !token_is(keyword, "const_cast"))
        return false;
    SPAN_EACH (token, span_from(keyword))
        if (token_equal(token, holder->variable.name))
            return true;
    return false;
}

static bool is_dropped_at(const struct holder *holder, struct token previous, struct token token) {
    if (token_is(token, "("))
        return (!token_is_name(previous) || token_precedes_expression(previous)) &&
               is_dropped_by_cast(holder, token);
    if (token_is(token, "return"))
        return has_pointer(holder, span_from(token_next(token)));
    return token_is_name(token) &&
           (is_dropped_by_escape(holder, token) ||
            is_dropped_by_assignment(holder, previous, token) ||
            (token_is(token_next(token), "(") && is_dropped_by_call(holder, token)));
}

static bool is_dropped_in(const struct holder *holder) {
    struct token previous = holder->function->body;
    SPAN_EACH (token, ((struct token_span){holder->function->body, holder->function->end})) {
        if (++holder->trace->steps > MAX_STEPS || is_dropped_at(holder, previous, token))
            return true;
        previous = token;
    }
    return false;
}

bool constness_may_be_dropped(const char *program, const char *kernel, const char *parameter) {
    struct trace trace = {program};
    struct definition function;
    bool is_dropped = !types_read(&trace.types, program);
    for (struct token at = token_first(program); !is_dropped && scan_function(at, &function);
         at = function.end)
        is_dropped = token_is(function.name, kernel) &&
                     is_dropped_by(&trace, &function, token_first(parameter));
    types_release(&trace.types);
    return is_dropped;
}
