/* Finds the tokens, functions and preprocessor directives in OpenCL C text whose lines end in "\n".
 */
#pragma once

#include "common/base/buffer.h"

#include <limits.h>

#define BLANKS " \t\n\r\f\v"

/* Drops a byte-order mark, and gives every line the same end. */
void scan_normalise(struct buffer *text);

struct include {
    char name[PATH_MAX];
    bool quoted;
};

/* If a file's name in quotes or angle brackets starts at `at`, returns its end. */
const char *scan_name(const char *at, struct include *include);
/* The end of the comment, literal, spliced line break or single character at `at`. */
const char *scan_piece(const char *at);

struct directive {
    const char *start, *end; /* `end` is its line's */
    char name[16];
    struct buffer operand; /* without comments and line breaks */
};

/* Finds the next one from `at`, which is the start of a line or the end of a directive. Start
 * `directive` zeroed; it is released when there is none. */
bool scan_directive(const char *at, struct directive *directive);
bool directive_is(const struct directive *directive, const char *name);
/* Copies text without its comments and spliced line breaks, and with blanks for its line ends. */
void scan_copy(const char *at, const char *end, struct buffer *out);

/* A word, a literal or one other character; empty at the end. */
struct token {
    const char *text;
    size_t size;
};

/* These are for text without comments. */
struct token token_first(const char *text);
struct token token_next(struct token token);
bool token_is(struct token token, const char *word);
bool token_equal(struct token a, struct token b);
bool token_is_name(struct token token);
bool token_is_one_of(struct token token, const char *characters);
/* Whether it is a keyword that stands before an expression as a type stands before a name. */
bool token_precedes_expression(struct token token);
/* From an opening bracket of any kind: the one that closes it. Any other token gives itself. */
struct token token_closing(struct token open);
struct token token_skip_attributes(struct token token);

/* The tokens from `first` up to, but without, `end`. */
struct token_span {
    struct token first, end;
};

/* An argument, a declarator or the right side of an assignment: up to a comma, a semicolon or a
 * bracket that it has not opened. */
struct token_span span_from(struct token first);
/* Of the list that `open` starts; empty past its end. */
struct token_span span_of_item(struct token open, size_t index);
/* The item after this one. After the last, its `first` has no text. */
struct token_span span_next(struct token_span item);

/* NOLINTBEGIN(bugprone-macro-parentheses): `each` is declared. */
#define SPAN_EACH(each, span)                                                                      \
    for (struct token each = (span).first, each##_end = (span).end; each.text < each##_end.text;   \
         each = token_next(each))
#define ITEMS_EACH(each, start)                                                                    \
    for (struct token_span each = span_from(start); each.first.text; each = span_next(each))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Of a function. */
struct definition {
    struct token name, parameters, body, end; /* the last three are brackets */
};

/* Finds the next definition from `token`, which is outside any function. */
bool scan_function(struct token token, struct definition *function);
