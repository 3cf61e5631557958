/* Finds the tokens and preprocessor directives in OpenCL C text. */
#pragma once

#include "protocol/buffer.h"

#include <limits.h>

#define BLANKS " \t\n\r"

struct include {
    char name[PATH_MAX];
    bool quoted;
};

/* If a file's name in quotes or angle brackets starts at `at`, returns its end. */
const char *scan_name(const char *at, struct include *include);
/* The end of the comment, literal, spliced line break or single character at `at`. */
const char *scan_token(const char *at);
/* From the start of a line or of a directive's operand: the next '#' that opens a directive. */
const char *scan_next_directive(const char *at, bool line_start);
/* If the directive at `at` is this one, returns its operand. */
const char *scan_directive(const char *at, const char *word);
/* Copies the rest of a directive without its comments and line breaks. Returns its end. */
const char *scan_operand(const char *at, struct buffer *operand);
/* The text after its byte-order mark, which is allowed only where we put a line of our own. */
const char *scan_start(struct buffer *text);
