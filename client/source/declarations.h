/* Reads from declarations which names are pointers or arrays, and which of those lead to `const`.
 * Scopes are not told apart: a name has the greatest depth of all its declarations, and is `const`
 * only if it is in all. */
#pragma once

#include "scan.h"

struct declaration {
    struct token name;
    unsigned depth; /* how many subscripts lead to a value that is neither pointer nor array */
    bool is_const;  /* of that value */
    bool has_star;
};

/* Each is a list of `struct declaration`. */
struct types {
    struct buffer typedefs, members;
};

/* False for lack of memory. Release them either way. */
bool types_read(struct types *types, const char *program);
void types_release(struct types *types);
unsigned types_member_depth(const struct types *types, struct token member);

/* Of a parameter, or of the type in a cast. */
struct declaration declaration_read(const struct types *types, struct token_span text);
/* Of a function's parameter or variable. An unknown name is a plain value. */
struct declaration declaration_find(const struct types *types, const struct definition *function,
                                    struct token name);
