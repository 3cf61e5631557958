/* Reads msgpack, one token at a time. */
#include "cursor.h"

#include <string.h>

#define BIN32 0xc6

/* The formats 0xc0 to 0xdf: the size of the big-endian number after the first byte, and for an
 * extension, the bytes that follow besides those it counts. */
static const struct {
    unsigned char kind, number_size, fixed;
} formats[32] = {
    {TOKEN_NIL, 0, 0},      {TOKEN_BAD, 0, 0},      {TOKEN_BOOL, 0, 0},     {TOKEN_BOOL, 0, 0},
    {TOKEN_BIN, 1, 0},      {TOKEN_BIN, 2, 0},      {TOKEN_BIN, 4, 0},      {TOKEN_EXT, 1, 1},
    {TOKEN_EXT, 2, 1},      {TOKEN_EXT, 4, 1},      {TOKEN_REAL, 4, 0},     {TOKEN_REAL, 8, 0},
    {TOKEN_NATURAL, 1, 0},  {TOKEN_NATURAL, 2, 0},  {TOKEN_NATURAL, 4, 0},  {TOKEN_NATURAL, 8, 0},
    {TOKEN_NEGATIVE, 1, 0}, {TOKEN_NEGATIVE, 2, 0}, {TOKEN_NEGATIVE, 4, 0}, {TOKEN_NEGATIVE, 8, 0},
    {TOKEN_EXT, 0, 2},      {TOKEN_EXT, 0, 3},      {TOKEN_EXT, 0, 5},      {TOKEN_EXT, 0, 9},
    {TOKEN_EXT, 0, 17},     {TOKEN_STR, 1, 0},      {TOKEN_STR, 2, 0},      {TOKEN_STR, 4, 0},
    {TOKEN_ARRAY, 2, 0},    {TOKEN_ARRAY, 4, 0},    {TOKEN_MAP, 2, 0},      {TOKEN_MAP, 4, 0},
};

static struct token give_up(struct cursor *cursor) {
    cursor->bad = true;
    cursor->at = cursor->end;
    return (struct token){TOKEN_BAD, 0};
}

static size_t left(const struct cursor *cursor) {
    return (size_t)(cursor->end - cursor->at);
}

static struct token container(struct cursor *cursor, enum token_kind kind, uint64_t count) {
    uint64_t values = kind == TOKEN_MAP ? 2 * count : count;
    if (values > left(cursor) || (cursor->values += values) > MAX_FRAME_VALUES)
        return give_up(cursor);
    return (struct token){kind, count};
}

static uint64_t widen_float(uint32_t bits) {
    float single;
    uint64_t wide;
    memcpy(&single, &bits, sizeof single);
    memcpy(&wide, &(double){single}, sizeof wide);
    return wide;
}

struct token cursor_next_long(struct cursor *cursor) {
    unsigned first = left(cursor) ? *cursor->at++ : 0xc1;
    if (first >= 0xe0)
        return (struct token){TOKEN_NEGATIVE, first - UINT64_C(256)};
    if (first < 0xa0)
        return container(cursor, first < 0x90 ? TOKEN_MAP : TOKEN_ARRAY, first & 15);
    if (first < 0xc0 || first == 0xc1 || formats[first - 0xc0].number_size > left(cursor))
        return give_up(cursor);
    size_t size = formats[first - 0xc0].number_size;
    struct token token = {formats[first - 0xc0].kind, first == 0xc3};
    bool negative = token.kind == TOKEN_NEGATIVE && *cursor->at & 0x80;
    if (negative)
        token.value = UINT64_MAX;
    for (size_t i = 0; i < size; i++)
        token.value = token.value << 8 | *cursor->at++;

    if (token.kind >= TOKEN_ARRAY)
        return container(cursor, token.kind, token.value);
    if (token.kind >= TOKEN_STR) {
        token.value += formats[first - 0xc0].fixed;
        if (token.value > left(cursor))
            return give_up(cursor);
        cursor->at += token.value;
    } else if (token.kind == TOKEN_NEGATIVE && !negative) {
        token.kind = TOKEN_NATURAL;
    } else if (token.kind == TOKEN_REAL && size == sizeof(float)) {
        token.value = widen_float((uint32_t)token.value);
    }
    return token;
}

void cursor_skip_inside(struct cursor *cursor, struct token token) {
    for (uint64_t owed = 0;; owed--, token = cursor_next(cursor)) {
        if (token.kind >= TOKEN_ARRAY)
            owed += token.kind == TOKEN_MAP ? 2 * token.value : token.value;
        if (!owed || cursor->bad)
            return;
    }
}

size_t cursor_find_trailing_bin(const unsigned char *frame, size_t have, size_t size) {
    struct cursor cursor = {frame, frame + have, 0, false};
    struct token map = cursor_next(&cursor);
    if (map.kind != TOKEN_MAP || !map.value)
        return 0;
    cursor_skip_inside(&cursor, (struct token){TOKEN_ARRAY, 2 * map.value - 1});
    if (left(&cursor) < BIN32_HEADER_BYTES || *cursor.at != BIN32)
        return 0;
    size_t start = (size_t)(cursor.at - frame), length = 0;
    for (size_t i = 1; i < BIN32_HEADER_BYTES; i++)
        length = length << 8 | cursor.at[i];
    return start + BIN32_HEADER_BYTES + length == size ? start : 0;
}
