/* The layout of each message, as the encoder, decoder and tracer walk it. */
#pragma once

#include "message.h"

enum field_kind {
    KIND_UINT,
    KIND_INT,
    KIND_BOOL,
    KIND_STR,
    KIND_BYTES,
    KIND_NUMBER,
    KIND_UINTS,
    KIND_INTS,
    KIND_STRS,
    KIND_RECORD,
    KIND_RECORDS
};

struct field_type {
    enum field_kind kind;
    const struct schema *(*record)(void);
};

struct field {
    const char *name;
    size_t name_size, offset;
    const struct field_type *type;
};

struct schema {
    const char *name;
    size_t size, count;
    const struct field *fields;
};

/* The layout that every field_list_<record> has. */
struct records {
    const char *items;
    size_t count;
};

const struct schema *schema_of(enum op op);
enum op op_parse(const char *name, size_t size);
/* Whether the field at `value` differs from what its absence means. */
static inline bool field_is_set(const struct field *field, const void *value) {
    switch (field->type->kind) {
    case KIND_UINT:
    case KIND_INT:
        return *(const uint64_t *)value != 0;
    case KIND_BOOL:
        return *(const bool *)value;
    case KIND_STR:
        return *(const field_str *)value && **(const field_str *)value;
    case KIND_NUMBER:
        return ((const struct number *)value)->kind != NUMBER_NONE;
    case KIND_RECORD:
        return *(const void *const *)value != NULL;
    default: /* a pointer and a count */
        return ((const struct records *)value)->count != 0;
    }
}
