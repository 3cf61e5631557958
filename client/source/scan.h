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
/* From an opening bracket of any kind: the one that closes it. */
struct token token_closing(struct token open);

/* Of a function. */
struct definition {
    struct token name, parameters, body, end; /* the last three are brackets */
};

/* Finds the next definition from `token`, which is outside any function. */
bool scan_function(struct token token, struct definition *function);
