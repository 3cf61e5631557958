/* Expands the message table into schemas. */
#include "schema.h"

#include "bounds.h"

#include <string.h>

static const struct field_type type_uint = {KIND_UINT, NULL}, type_int = {KIND_INT, NULL},
                               type_bool = {KIND_BOOL, NULL}, type_str = {KIND_STR, NULL},
                               type_bytes = {KIND_BYTES, NULL}, type_number = {KIND_NUMBER, NULL},
                               type_uints = {KIND_UINTS, NULL}, type_ints = {KIND_INTS, NULL},
                               type_strs = {KIND_STRS, NULL};

/* Each schema sits in a function so that FIELD can name its struct as `self`. */
#define FIELD(type, name) {#name, sizeof #name - 1, offsetof(self, name), &type_##type},
#define MESSAGE(name, ...)                                                                         \
    static const struct schema *schema_##name(void) {                                              \
        typedef struct msg_##name self;                                                            \
        static const struct field fields[] = {__VA_ARGS__};                                        \
        _Static_assert(COUNT_OF(fields) <= 64, "the decoder marks seen fields in 64 bits");        \
        static const struct schema schema = {#name, sizeof(self), COUNT_OF(fields), fields};       \
        return &schema;                                                                            \
    }
#define RECORD(name, ...)                                                                          \
    MESSAGE(name, __VA_ARGS__)                                                                     \
    __attribute__((                                                                                \
        unused)) static const struct field_type type_##name = {KIND_RECORD, schema_##name},        \
                                                type_list_##name = {KIND_RECORDS, schema_##name};
#include "messages/table.def"

static const struct {
    const char *name;
    const struct schema *(*schema)(void);
} ops[OP_COUNT] = {
    [OP_UNKNOWN] = {"unknown", NULL},
#define MESSAGE(name, ...) [OP_##name] = {#name, schema_##name},
#include "messages/table.def"
};

const struct schema *schema_of(enum op op) {
    return ops[op].schema();
}

unsigned op_flags(enum op op) {
    static const unsigned char flags[OP_COUNT] = {
#define REQUEST(name, request_flags, ...) [OP_##name] = (request_flags),
#include "messages/table.def"
    };
    return flags[op];
}

struct uints *request_order(struct message *request, uint64_t *queue) {
    if (!(op_flags(request->op) & QUEUED))
        return NULL;
    const struct field *order = schema_of(request->op)->fields;
    char *body = (char *)&request->as;
    memcpy(queue, body + order[0].offset, sizeof *queue);
    return (struct uints *)(void *)(body + order[1].offset);
}

const char *op_name(enum op op) {
    return ops[op].name;
}

enum op op_parse(const char *name, size_t size) {
#define MESSAGE(op, ...)                                                                           \
    if (size == sizeof #op - 1 && !memcmp(name, #op, sizeof #op - 1))                              \
        return OP_##op;
#include "messages/table.def"
    return OP_UNKNOWN;
}
