/* Writes messages as frames. */
#include "common/base/text.h"
#include "schema.h"

#include <string.h>

struct encoder {
    msgpack_packer packer;
    struct buffer *out;
    const struct field *omitted; /* the field whose contents the caller sends */
    size_t omitted_size;
};

static int append(void *context, const char *bytes, size_t size) {
    struct buffer *out = context;
    if (out->data && size <= out->capacity - out->size) {
        memcpy(out->data + out->size, bytes, size);
        out->size += size;
    } else {
        buffer_append(out, bytes, size);
    }
    return 0;
}

static void put_key(struct encoder *encoder, const char *name, size_t size) {
    msgpack_pack_str(&encoder->packer, size);
    append(encoder->out, name, size);
}

/* Other languages' decoders reject a whole frame for one bad byte in a string. */
static void put_text(struct encoder *encoder, const char *text) {
    size_t size = strlen(text);
    put_key(encoder, text, size);
    if (!encoder->out->failed)
        text_repair(encoder->out->data + encoder->out->size - size, size);
}

static void put_number(struct encoder *encoder, const struct number *number) {
    if (number->kind == NUMBER_REAL)
        msgpack_pack_double(&encoder->packer, number->real);
    else if (number->kind == NUMBER_NEGATIVE)
        msgpack_pack_int64(&encoder->packer, number->negative);
    else
        msgpack_pack_uint64(&encoder->packer, number->natural);
}

static void put_record(struct encoder *encoder, const struct schema *schema, const char *body);

static void put_value(struct encoder *encoder, const struct field *field, const void *value) {
    msgpack_packer *packer = &encoder->packer;
    const struct records *list = value;
    switch (field->type->kind) {
    case KIND_UINT:
        msgpack_pack_uint64(packer, *(const uint64_t *)value);
        break;
    case KIND_INT:
        msgpack_pack_int64(packer, *(const int64_t *)value);
        break;
    case KIND_BOOL:
        msgpack_pack_true(packer);
        break;
    case KIND_STR:
        put_text(encoder, *(const field_str *)value);
        break;
    case KIND_BYTES:
        msgpack_pack_bin(packer, list->count);
        if (field == encoder->omitted)
            encoder->omitted_size = list->count;
        else
            append(encoder->out, list->items, list->count);
        break;
    case KIND_NUMBER:
        put_number(encoder, value);
        break;
    case KIND_UINTS:
        msgpack_pack_array(packer, list->count);
        for (size_t i = 0; i < list->count; i++)
            msgpack_pack_uint64(packer, ((const struct uints *)value)->items[i]);
        break;
    case KIND_INTS:
        msgpack_pack_array(packer, list->count);
        for (size_t i = 0; i < list->count; i++)
            msgpack_pack_int64(packer, ((const struct ints *)value)->items[i]);
        break;
    case KIND_STRS:
        msgpack_pack_array(packer, list->count);
        for (size_t i = 0; i < list->count; i++)
            put_text(encoder, ((const struct strs *)value)->items[i]);
        break;
    case KIND_RECORD:
        put_record(encoder, field->type->record(), *(const char *const *)value);
        break;
    case KIND_RECORDS: {
        const struct schema *record = field->type->record();
        msgpack_pack_array(packer, list->count);
        for (size_t i = 0; i < list->count; i++)
            put_record(encoder, record, list->items + i * record->size);
        break;
    }
    }
}

/* One bit for each field that is set. */
static uint64_t set_fields(const struct schema *schema, const char *body) {
    uint64_t set = 0;
    for (size_t i = 0; i < schema->count; i++)
        set |= (uint64_t)field_is_set(&schema->fields[i], body + schema->fields[i].offset) << i;
    return set;
}

static void put_fields(struct encoder *encoder, const struct schema *schema, const char *body,
                       uint64_t set) {
    for (; set; set &= set - 1) {
        const struct field *field = &schema->fields[__builtin_ctzll(set)];
        put_key(encoder, field->name, field->name_size);
        put_value(encoder, field, body + field->offset);
    }
}

static void put_record(struct encoder *encoder, const struct schema *schema, const char *body) {
    uint64_t set = set_fields(schema, body);
    msgpack_pack_map(&encoder->packer, (size_t)__builtin_popcountll(set));
    put_fields(encoder, schema, body, set);
}

void message_encode(struct buffer *out, enum op op, uint64_t tag, const void *body,
                    bool omit_data) {
    const struct schema *schema = schema_of(op);
    struct encoder encoder = {.out = out};
    if (omit_data)
        encoder.omitted = &schema->fields[schema->count - 1];
    msgpack_packer_init(&encoder.packer, out, append);
    size_t start = out->size;
    append(out, "\0\0\0", FRAME_HEADER_BYTES);

    uint64_t set = set_fields(schema, body);
    msgpack_pack_map(&encoder.packer, (size_t)__builtin_popcountll(set) + 1 + (tag != 0));
    put_key(&encoder, "op", 2);
    put_key(&encoder, schema->name, strlen(schema->name));
    if (tag) {
        put_key(&encoder, "tag", 3);
        msgpack_pack_uint64(&encoder.packer, tag);
    }
    put_fields(&encoder, schema, body, set);

    uint32_t length = (uint32_t)(out->size - start - FRAME_HEADER_BYTES + encoder.omitted_size);
    if (!out->failed)
        memcpy(out->data + start, &length, sizeof length);
}
