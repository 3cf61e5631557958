/* What the fuzz targets share. */
#pragma once

#include "protocol/wire/message.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Unlike assert, it holds in every build. */
#define REQUIRE(condition)                                                                         \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), abort()))

/* Takes `size` bytes off the input's front, with zeros for those that it lacks. */
static inline void take(struct bytes *input, void *out, size_t size) {
    size_t there = size < input->size ? size : input->size;
    memset(out, 0, size);
    if (!there)
        return;
    memcpy(out, input->data, there);
    *input = (struct bytes){(const char *)input->data + there, input->size - there};
}

static inline uint8_t take_byte(struct bytes *input) {
    uint8_t byte;
    take(input, &byte, 1);
    return byte;
}

/* Between the parts of an input that is a script for several peers. */
#define SEPARATOR "\xff\xff\xff\xff"

/* Takes what comes before `mark`, or all, and drops the mark. */
static inline struct bytes take_until(struct bytes *input, const char *mark) {
    struct bytes part = *input;
    const char *end = part.size ? memmem(part.data, part.size, mark, strlen(mark)) : NULL;
    *input = (struct bytes){0};
    if (end) {
        size_t before = (size_t)(end - (const char *)part.data);
        *input = (struct bytes){end + strlen(mark), part.size - before - strlen(mark)};
        part.size = before;
    }
    return part;
}

/* The caller frees it. */
static inline char *as_text(struct bytes input) {
    char *text = strndup(input.size ? input.data : "", input.size);
    REQUIRE(text);
    return text;
}
