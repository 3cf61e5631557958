/* Expands macros. One with several definitions, from branches of a conditional that cannot be
 * decided here, gives several answers. */
#pragma once

#include "scan.h"

struct macros {
    struct buffer definitions; /* of struct macro */
};

/* `text` is what follows "#define", without comments. False: out of memory. */
bool macros_define(struct macros *macros, const char *text);
void macros_undefine(struct macros *macros, const char *name);
bool macros_has(const struct macros *macros, struct token name);
/* Defines what the -D words of a compiler's options do. */
bool macros_define_options(struct macros *macros, const char *options);
/* Appends each different expansion of `text` to `out`, with a NUL after it. Returns how many, or 0
 * if they are too many or do not end. */
size_t macros_expand(const struct macros *macros, const char *text, struct buffer *out);
void macros_release(struct macros *macros);

/* The length of the word at `text` in a compiler's options, where double quotes keep blanks. */
size_t option_word_size(const char *text);
