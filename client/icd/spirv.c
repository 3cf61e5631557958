/* Reads as much of a SPIR-V module as the calls that take one must check. */
#include "spirv.h"

#include <string.h>

#define MAGIC 0x07230203
#define HEADER_WORDS 5

enum {
    SPIRV_TYPE_INT = 21,
    SPIRV_TYPE_FLOAT = 22,
    SPIRV_SPEC_CONSTANT_TRUE = 48,
    SPIRV_SPEC_CONSTANT_FALSE = 49,
    SPIRV_SPEC_CONSTANT = 50,
    SPIRV_DECORATE = 71,
    DECORATION_SPEC_ID = 1
};

/* 0 past the end. A module may have either byte order. */
static uint32_t word_at(struct bytes module, size_t index) {
    uint32_t first, word;
    if (index >= module.size / sizeof word)
        return 0;
    memcpy(&first, module.data, sizeof first);
    memcpy(&word, (const char *)module.data + index * sizeof word, sizeof word);
    return first == MAGIC ? word : __builtin_bswap32(word);
}

/* In words, of the instruction that starts at this one. */
static size_t length_at(struct bytes module, size_t index) {
    return word_at(module, index) >> 16;
}

static unsigned opcode_at(struct bytes module, size_t index) {
    return word_at(module, index) & 0xffff;
}

bool spirv_is_module(struct bytes module) {
    size_t at = HEADER_WORDS;
    while (length_at(module, at))
        at += length_at(module, at);
    return word_at(module, 0) == MAGIC && at > HEADER_WORDS && at * sizeof(uint32_t) == module.size;
}

static size_t type_size(struct bytes module, uint32_t type) {
    for (size_t at = HEADER_WORDS; length_at(module, at); at += length_at(module, at)) {
        unsigned opcode = opcode_at(module, at);
        bool is_number = opcode == SPIRV_TYPE_INT || opcode == SPIRV_TYPE_FLOAT;
        if (is_number && word_at(module, at + 1) == type)
            return word_at(module, at + 2) / 8;
    }
    return 0;
}

/* Decorations come before the constants that they name. */
size_t spirv_constant_size(struct bytes module, uint32_t spec_id) {
    uint32_t constant = 0;
    for (size_t at = HEADER_WORDS; length_at(module, at); at += length_at(module, at)) {
        unsigned opcode = opcode_at(module, at);
        uint32_t first = word_at(module, at + 1), second = word_at(module, at + 2);
        if (opcode == SPIRV_DECORATE && second == DECORATION_SPEC_ID &&
            word_at(module, at + 3) == spec_id)
            constant = first;
        if (!constant || second != constant)
            continue;
        if (opcode == SPIRV_SPEC_CONSTANT_TRUE || opcode == SPIRV_SPEC_CONSTANT_FALSE)
            return 1;
        if (opcode == SPIRV_SPEC_CONSTANT)
            return type_size(module, first);
    }
    return 0;
}
