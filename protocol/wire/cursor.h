/* The one place that reads msgpack. It builds nothing and never passes the end of its bytes.
 *
 * msgpack-c's unpacker is not used: it allocates for a claimed count before the elements arrive,
 * and guarding it and walking its tree took three passes over each frame, which showed in the
 * launch rate. */
#pragma once

#include "bounds.h"

#include <stdbool.h>
#include <stdint.h>

enum token_kind {
    TOKEN_BAD, /* the bytes ran out, or are no msgpack; so is every later token */
    TOKEN_NIL,
    TOKEN_BOOL,
    TOKEN_NATURAL,
    TOKEN_NEGATIVE,
    TOKEN_REAL,
    TOKEN_STR,
    TOKEN_BIN,
    TOKEN_EXT,
    TOKEN_ARRAY,
    TOKEN_MAP
};

struct token {
    enum token_kind kind;
    /* A number's bits (a real's as a double), the size of a string, or the count of a container,
     * which is never more than the bytes left. A string's bytes end at the cursor. */
    uint64_t value;
};

struct cursor {
    const unsigned char *at, *end;
    size_t values; /* that containers have announced */
    bool bad;
};

struct token cursor_next_long(struct cursor *cursor);

/* Frames are mostly short keys and small numbers. */
static inline struct token cursor_next(struct cursor *cursor) {
    size_t left = (size_t)(cursor->end - cursor->at);
    unsigned first = left ? *cursor->at : 0xc1;
    if (first < 0x80) {
        cursor->at++;
        return (struct token){TOKEN_NATURAL, first};
    }
    if (first >> 5 == 5 && (first & 31) < left) {
        cursor->at += 1 + (first & 31);
        return (struct token){TOKEN_STR, first & 31};
    }
    return cursor_next_long(cursor);
}

/* The bytes of the string that was just read. */
static inline const char *cursor_bytes(const struct cursor *cursor, struct token token) {
    return (const char *)cursor->at - token.value;
}

/* Steps over what is inside the token that was just read, if it is a container. */
void cursor_skip_inside(struct cursor *cursor, struct token token);

/* Given the first `have` bytes of a frame of `size`: if the frame's map ends in a bin32, the offset
 * of that bin's header; otherwise, or if it is too early to tell, 0. */
size_t cursor_find_trailing_bin(const unsigned char *frame, size_t have, size_t size);

#define BIN32_HEADER_BYTES 5
