/* Follows a `const` pointer through a kernel's text. */
#include "constness.h"

#include "common/base/text.h"
#include "scan.h"

#include <string.h>

#define MAX_FOLLOWED 64
#define MAX_STEPS (1 << 22)

/* The tokens from `first` up to, but without, `end`. */
struct span {
    struct token first, end;
};

#define SPAN_EACH(each, span)                                                                      \
    for (struct token each = (span).first; (each).text < (span).end.text; (each) = token_next(each))

struct trace {
    const char *program;
    const char *followed[MAX_FOLLOWED]; /* where each pointer so far is declared */
    size_t count, steps;
};

/* A name where it is declared. */
struct declaration {
    struct token name;
    bool is_pointer, is_const;
};

static bool is_one_of(struct token token, const char *characters) {
    return token.size == 1 && strchr(characters, *token.text);
}

/* An argument, a parameter, or the right side of an assignment. */
static struct span item_from(struct token first) {
    struct token end = first;
    for (; end.size && !is_one_of(end, ",;)]}"); end = token_next(end))
        if (is_one_of(end, "([{"))
            end = token_closing(end);
    return (struct span){first, end};
}

/* Whether the expression has the pointer's own value, and not only what it points to. */
static bool has_pointer(struct span expression, struct token name) {
    bool takes_address = false, follows_star = false;
    SPAN_EACH (token, expression) {
        struct token next = token_next(token);
        bool is_read = follows_star || token_is(next, "[") || text_starts_with(next.text, "->");
        if (token_equal(token, name) && (takes_address || !is_read))
            return true;
        takes_address = token_is(token, "&") || (takes_address && token_is(token, "("));
        follows_star = token_is(token, "*");
        if (token_is_name(token) && token_is(next, "(")) /* a call is looked at by itself */
            token = token_closing(next);
    }
    return false;
}

/* Whether it has a member of a struct that `name` points to. One that is an array is a pointer. */
static bool has_member(struct span expression, struct token name) {
    SPAN_EACH (token, expression) {
        if (!token_equal(token, name))
            continue;
        struct token next = token_next(token);
        bool has_dot = token_is(next, "[") && token_is(token_next(token_closing(next)), ".");
        if (has_dot || text_starts_with(next.text, "->"))
            return true;
    }
    return false;
}

/* The first `name` in the span. A `const` after the star is the pointer's own. */
static struct declaration find_declaration(struct span span, struct token name) {
    struct declaration found = {0};
    bool is_in_parameters = true;
    SPAN_EACH (token, span) {
        if (token_equal(token, name)) {
            found.name = token;
            break;
        }
        is_in_parameters &= !token_is(token, "{");
        if (is_one_of(token, ";{}") || (is_in_parameters && token_is(token, ",")))
            found = (struct declaration){0};
        found.is_const |= token_is(token, "const") && !found.is_pointer;
        found.is_pointer |= token_is(token, "*");
    }
    return found;
}

static bool is_dropped_in(struct trace *trace, const struct definition *function,
                          struct token name);

/* For the variable or parameter that is given the pointer, or else a member. */
static bool is_dropped_by(struct trace *trace, const struct definition *function, struct token name,
                          bool gets_pointer) {
    struct declaration declared =
        find_declaration((struct span){function->parameters, function->end}, name);
    if (!gets_pointer && !declared.is_pointer)
        return false;
    for (size_t i = 0; i < trace->count; i++)
        if (trace->followed[i] == declared.name.text)
            return false;
    if (!declared.is_const || trace->count == MAX_FOLLOWED)
        return true;
    trace->followed[trace->count++] = declared.name.text;
    return is_dropped_in(trace, function, name);
}

static bool is_dropped_by_callee(struct trace *trace, struct token callee, size_t index,
                                 bool gets_pointer) {
    struct definition function;
    for (struct token at = token_first(trace->program); scan_function(at, &function);
         at = function.end) {
        if (!token_equal(function.name, callee))
            continue;
        struct span parameter = item_from(token_next(function.parameters));
        for (size_t i = 0; i < index && token_is(parameter.end, ","); i++)
            parameter = item_from(token_next(parameter.end));
        struct token name = parameter.first;
        SPAN_EACH (token, parameter)
            name = token_is_name(token) ? token : name;
        if (is_dropped_by(trace, &function, name, gets_pointer))
            return true;
    }
    bool writes_first =
        text_starts_with(callee.text, "atom") || text_starts_with(callee.text, "async_work_group");
    return index ? text_starts_with(callee.text, "vstore") : writes_first;
}

static bool is_dropped_by_call(struct trace *trace, struct token callee, struct token name) {
    struct token before = token_next(callee);
    for (size_t index = 0; !index || token_is(before, ","); index++) {
        struct span argument = item_from(token_next(before));
        bool is_pointer = has_pointer(argument, name);
        if ((is_pointer || has_member(argument, name)) &&
            is_dropped_by_callee(trace, callee, index, is_pointer))
            return true;
        before = argument.end;
    }
    return false;
}

static bool is_dropped_by_cast(struct token open, struct token name) {
    struct token close = token_next(open);
    bool is_const = false, is_pointer = false;
    for (; token_is_name(close) || token_is(close, "*"); close = token_next(close)) {
        is_const |= token_is(close, "const");
        is_pointer = token_is(close, "*");
    }
    if (!token_is(close, ")") || is_const)
        return false;
    struct span operand = {token_next(close), token_next(close)};
    if (token_is(operand.end, "&"))
        operand.end = token_next(operand.end);
    if (token_is(operand.end, "("))
        operand.end = token_closing(operand.end);
    operand.end = token_next(operand.end);
    return has_pointer(operand, name) || (is_pointer && has_member(operand, name));
}

static bool is_dropped_by_assignment(struct trace *trace, const struct definition *function,
                                     struct token variable, struct token name) {
    struct span value = item_from(token_next(token_next(variable)));
    bool is_pointer = has_pointer(value, name);
    return (is_pointer || has_member(value, name)) &&
           is_dropped_by(trace, function, variable, is_pointer);
}

static bool is_keyword_of_condition(struct token token) {
    return token_is(token, "if") || token_is(token, "while");
}

static bool is_dropped_in(struct trace *trace, const struct definition *function,
                          struct token name) {
    struct token previous = function->body;
    SPAN_EACH (token, ((struct span){function->body, function->end})) {
        struct token next = token_next(token);
        bool is_assigned = token_is_name(token) && token_is(next, "=") && next.text[1] != '=';
        bool is_call = token_is_name(token) && token_is(next, "(");
        bool may_be_cast = token_is(token, "(") && !is_keyword_of_condition(previous);
        if (++trace->steps > MAX_STEPS || (is_call && is_dropped_by_call(trace, token, name)) ||
            (token_is(token, "return") && has_pointer(item_from(next), name)) ||
            (may_be_cast && is_dropped_by_cast(token, name)) ||
            (is_assigned && is_dropped_by_assignment(trace, function, token, name)))
            return true;
        previous = token;
    }
    return false;
}

bool constness_may_be_dropped(const char *program, const char *kernel, const char *parameter) {
    struct trace trace = {program};
    struct definition function;
    for (struct token at = token_first(program); scan_function(at, &function); at = function.end)
        if (token_is(function.name, kernel) &&
            is_dropped_in(&trace, &function, token_first(parameter)))
            return true;
    return false;
}
