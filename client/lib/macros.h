/* Works out which files an `#include MACRO` can name. Conditionals are not evaluated, so a macro
 * with several definitions gives several answers. */
#pragma once

#include "protocol/buffer.h"

struct macros {
    struct buffer definitions; /* of struct macro */
};

/* `text` is what follows "#define", without comments. False: out of memory. */
bool macros_define(struct macros *macros, const char *text);
/* Appends each different expansion of `text` to `out`, with a NUL after it. Returns how many, or 0
 * if they are too many or do not end. */
size_t macros_expand(const struct macros *macros, const char *text, struct buffer *out);
void macros_release(struct macros *macros);
