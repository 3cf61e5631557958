/* Reads from a kernel's text which dimensions it uses, and what its images hold. */
#include "usage.h"

#include "scan.h"

#include <string.h>

#define MAX_CALLS_FOLLOWED 1024

static bool asks_for_other_dimension(struct token token) {
    if (!token_is(token, "get_global_id") && !token_is(token, "get_local_id") &&
        !token_is(token, "get_group_id"))
        return false;
    struct token open = token_next(token), close = token_closing(open);
    bool is_zero = false;
    for (token = open; token.text < close.text; token = token_next(token)) {
        is_zero |= *token.text == '0';
        if (strspn(token.text, "()0uUlL") < token.size)
            return true;
    }
    return !is_zero;
}

static bool holds_other_dimension(const char *start, const char *end) {
    for (struct token token = token_first(start); token.text < end; token = token_next(token))
        if (asks_for_other_dimension(token))
            return true;
    return false;
}

struct trace {
    const char *program;
    size_t calls_left;
};

static bool may_reach(struct trace *trace, const char *kernel, const struct definition *function);

/* Whether the kernel may come to this place in the program. */
static bool may_come_to(struct trace *trace, const char *kernel, const char *place) {
    struct definition function;
    for (struct token at = token_first(trace->program); scan_function(at, &function);
         at = function.end)
        if (function.body.text < place && place < function.end.text)
            return may_reach(trace, kernel, &function);
    return true;
}

/* True, too, where the text leaves that open. */
static bool may_reach(struct trace *trace, const char *kernel, const struct definition *function) {
    if (token_is(function->name, kernel) || !function->end.size || !trace->calls_left)
        return true;
    trace->calls_left--;
    struct token before = {trace->program, 0};
    for (struct token token = token_first(trace->program); token.size;
         before = token, token = token_next(token)) {
        bool follows_type = token_is_name(before) && !token_precedes_expression(before);
        bool is_call = token_equal(token, function->name) && token_is(token_next(token), "(") &&
                       !follows_type && token.text != function->name.text;
        if (is_call && may_come_to(trace, kernel, token.text))
            return true;
    }
    return false;
}

/* All the text counts, except the functions that the kernel cannot reach. */
bool usage_has_more_dimensions(const char *program, const char *kernel) {
    struct trace trace = {program, MAX_CALLS_FOLLOWED};
    const char *start = program;
    struct definition function;
    for (struct token at = token_first(program); scan_function(at, &function); at = function.end) {
        if (!holds_other_dimension(function.body.text, function.end.text) ||
            may_reach(&trace, kernel, &function))
            continue;
        if (holds_other_dimension(start, function.body.text))
            return true;
        start = function.end.text;
    }
    return holds_other_dimension(start, strchr(start, '\0'));
}

/* If the expression at `token` is get_global_id(...), perhaps after a cast: the token after it. */
static struct token skip_global_id(struct token token) {
    if (token_is(token, "("))
        token = token_next(token_closing(token));
    if (!token_is(token, "get_global_id"))
        return (struct token){token.text, 0};
    return token_next(token_closing(token_next(token)));
}

static bool is_set_to_global_id(const struct definition *function, struct token name) {
    for (struct token token = function->body; token.text < function->end.text;
         token = token_next(token)) {
        if (!token_equal(token, name) || !token_is(token_next(token), "="))
            continue;
        struct token after = skip_global_id(token_next(token_next(token)));
        if (token_is(after, ";") || token_is(after, ","))
            return true;
    }
    return false;
}

static bool indexes_by_global_id(const struct definition *function, const char *array) {
    for (struct token token = function->body; token.text < function->end.text;
         token = token_next(token)) {
        if (!token_is(token, array) || !token_is(token_next(token), "["))
            continue;
        struct token index = token_next(token_next(token));
        if (token_is(skip_global_id(index), "]") ||
            (token_is(token_next(index), "]") && is_set_to_global_id(function, index)))
            return true;
    }
    return false;
}

bool usage_is_indexed_by_id(const char *program, const char *kernel, const char *parameter) {
    struct definition function;
    for (struct token at = token_first(program); scan_function(at, &function); at = function.end)
        if (token_is(function.name, kernel) && indexes_by_global_id(&function, parameter))
            return true;
    return false;
}

static unsigned kind_of_call(struct token name) {
    static const struct {
        const char *read, *write;
        unsigned kind;
    } calls[] = {{"read_imagef", "write_imagef", PIXELS_FLOAT},
                 {"read_imageh", "write_imageh", PIXELS_FLOAT},
                 {"read_imagei", "write_imagei", PIXELS_INT},
                 {"read_imageui", "write_imageui", PIXELS_UINT}};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (token_is(name, calls[i].read) || token_is(name, calls[i].write))
            return calls[i].kind;
    return 0;
}

/* Empty if there is none. `count` gets how many there are. */
static struct token last_name_in(struct token_span item, size_t *count) {
    struct token name = {item.first.text, 0};
    *count = 0;
    SPAN_EACH (token, item)
        if (token_is_name(token) && ++*count)
            name = token;
    return name;
}

static unsigned trace_into(struct trace *trace, struct token callee, size_t index,
                           struct token image);

static unsigned trace_body(struct trace *trace, const struct definition *function,
                           struct token image) {
    unsigned kinds = 0;
    SPAN_EACH (token, ((struct token_span){function->body, function->end})) {
        struct token open = token_next(token);
        size_t names, index = 0;
        if (!token_is_name(token) || !token_is(open, "("))
            continue;
        ITEMS_EACH (argument, token_next(open)) {
            if (token_equal(last_name_in(argument, &names), image) && names == 1)
                kinds |= kind_of_call(token) | trace_into(trace, token, index, (struct token){0});
            index++;
        }
    }
    return kinds;
}

/* The image is the parameter with this name or, if that is empty, with this index. */
static unsigned trace_into(struct trace *trace, struct token callee, size_t index,
                           struct token image) {
    unsigned kinds = 0;
    struct definition function;
    size_t ignored;
    if (kind_of_call(callee) || !trace->calls_left)
        return 0;
    trace->calls_left--;
    for (struct token at = token_first(trace->program); scan_function(at, &function);
         at = function.end) {
        if (!token_equal(function.name, callee))
            continue;
        struct token_span parameter = span_of_item(function.parameters, index);
        kinds |=
            trace_body(trace, &function, image.size ? image : last_name_in(parameter, &ignored));
    }
    return kinds;
}

unsigned usage_of_image(const char *program, const char *kernel, const char *parameter) {
    struct trace trace = {program, MAX_CALLS_FOLLOWED};
    return trace_into(&trace, token_first(kernel), 0, token_first(parameter));
}
