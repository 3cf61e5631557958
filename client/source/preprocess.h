/* Preprocesses a program as it was sent, to read from it what its signatures do not tell. What the
 * compiler itself defines is not known here, so the result is never given to one. */
#pragma once

#include "sources.h"

struct program_source {
    const char *text, *options;
    const struct source_header *headers; /* each text ends in a NUL */
    size_t header_count;
};

/* Appends the program without directives, comments or macros. With `extensions`, those of the
 * device, a conditional that depends on the compiler is guessed; with NULL, all its branches are
 * kept. False if some of the text could not be expanded. */
bool preprocess(const struct program_source *source, const char *extensions, struct buffer *out);
