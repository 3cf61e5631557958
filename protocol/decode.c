/* Reads a frame into a message, checking each field's type. */
#include "scan.h"
#include "schema.h"

#include <string.h>

struct decoder {
    msgpack_zone *zone;
    struct error *error;
};

static const char *const expected[] = {
    [KIND_UINT] = "a non-negative integer",
    [KIND_INT] = "an integer",
    [KIND_BOOL] = "true or false",
    [KIND_STR] = "a string without NUL",
    [KIND_BYTES] = "bin or a string",
    [KIND_NUMBER] = "a number",
    [KIND_UINTS] = "an array of non-negative integers",
    [KIND_STRS] = "an array of strings without NUL",
    [KIND_RECORD] = "a map",
    [KIND_RECORDS] = "an array of maps",
};

static cls_status mismatch(struct decoder *decoder, const struct field *field) {
    return error_set(decoder->error, CLS_E_INVALID, "\"%s\" must be %s", field->name,
                     expected[field->type->kind]);
}

static bool is_key(const msgpack_object *key, const char *name, size_t size) {
    return key->type == MSGPACK_OBJECT_STR && key->via.str.size == size &&
           !memcmp(key->via.str.ptr, name, size);
}

static cls_status take_text(struct decoder *decoder, const struct field *field,
                            const msgpack_object *object, const char **text) {
    const msgpack_object_str *str = &object->via.str;
    if (object->type != MSGPACK_OBJECT_STR || (str->size && memchr(str->ptr, 0, str->size)))
        return mismatch(decoder, field);
    char *copy = msgpack_zone_malloc(decoder->zone, (size_t)str->size + 1);
    if (!copy)
        return error_no_memory(decoder->error);
    if (str->size)
        memcpy(copy, str->ptr, str->size);
    copy[str->size] = '\0';
    *text = copy;
    return CLS_OK;
}

static bool take_number(const msgpack_object *object, struct number *number) {
    if (object->type == MSGPACK_OBJECT_POSITIVE_INTEGER)
        *number = (struct number){.kind = NUMBER_NATURAL, .natural = object->via.u64};
    else if (object->type == MSGPACK_OBJECT_NEGATIVE_INTEGER)
        *number = number_from_int(object->via.i64);
    else if (object->type == MSGPACK_OBJECT_FLOAT32 || object->type == MSGPACK_OBJECT_FLOAT64)
        *number = number_from_real(object->via.f64);
    return number->kind != NUMBER_NONE;
}

static cls_status take_fields(struct decoder *decoder, const struct schema *schema,
                              const msgpack_object_map *map, char *body);

/* Decodes the elements of a list, or one record as a list of one. */
static cls_status take_items(struct decoder *decoder, const struct field *field,
                             const msgpack_object *objects, size_t count, const char **items) {
    const struct schema *record = field->type->record ? field->type->record() : NULL;
    size_t size = record ? record->size : field->type->kind == KIND_STRS ? sizeof(char *) : 8;
    char *item = msgpack_zone_malloc(decoder->zone, count * size + 1);
    if (!item)
        return error_no_memory(decoder->error);
    *items = item;
    cls_status status = CLS_OK;
    for (size_t i = 0; i < count && !status; i++, item += size) {
        if (field->type->kind == KIND_STRS)
            status = take_text(decoder, field, &objects[i], (const char **)(void *)item);
        else if (record && objects[i].type == MSGPACK_OBJECT_MAP)
            status = take_fields(decoder, record, &objects[i].via.map, item);
        else if (!record && objects[i].type == MSGPACK_OBJECT_POSITIVE_INTEGER)
            memcpy(item, &objects[i].via.u64, size);
        else
            status = mismatch(decoder, field);
    }
    return status;
}

static cls_status take_value(struct decoder *decoder, const struct field *field,
                             const msgpack_object *object, void *value) {
    bool natural = object->type == MSGPACK_OBJECT_POSITIVE_INTEGER;
    bool matches = false;
    switch (field->type->kind) {
    case KIND_UINT:
        if ((matches = natural))
            *(uint64_t *)value = object->via.u64;
        break;
    case KIND_INT:
        matches = natural ? object->via.i64 >= 0 : object->type == MSGPACK_OBJECT_NEGATIVE_INTEGER;
        if (matches)
            *(int64_t *)value = object->via.i64;
        break;
    case KIND_BOOL:
        if ((matches = object->type == MSGPACK_OBJECT_BOOLEAN))
            *(bool *)value = object->via.boolean;
        break;
    case KIND_STR:
        return take_text(decoder, field, object, value);
    case KIND_BYTES:
        if ((matches = object->type == MSGPACK_OBJECT_BIN || object->type == MSGPACK_OBJECT_STR))
            *(struct bytes *)value = (struct bytes){object->via.bin.ptr, object->via.bin.size};
        break;
    case KIND_NUMBER:
        matches = take_number(object, value);
        break;
    case KIND_RECORD:
        return take_items(decoder, field, object, 1, value);
    default:
        if (object->type != MSGPACK_OBJECT_ARRAY)
            break;
        struct records *list = value;
        list->count = object->via.array.size;
        return take_items(decoder, field, object->via.array.ptr, list->count, &list->items);
    }
    return matches ? CLS_OK : mismatch(decoder, field);
}

static cls_status take_fields(struct decoder *decoder, const struct schema *schema,
                              const msgpack_object_map *map, char *body) {
    memset(body, 0, schema->size);
    for (size_t i = 0; i < schema->count; i++)
        if (schema->fields[i].type->kind == KIND_STR)
            *(field_str *)(void *)(body + schema->fields[i].offset) = "";

    uint64_t seen = 0;
    for (size_t entry = 0; entry < map->size; entry++) {
        const msgpack_object_kv *pair = &map->ptr[entry];
        size_t i = 0;
        while (i < schema->count &&
               !is_key(&pair->key, schema->fields[i].name, schema->fields[i].name_size))
            i++;
        if (i == schema->count || pair->val.type == MSGPACK_OBJECT_NIL)
            continue;
        const struct field *field = &schema->fields[i];
        if (seen >> i & 1)
            return error_set(decoder->error, CLS_E_INVALID, "\"%s\" is given twice", field->name);
        seen |= UINT64_C(1) << i;
        cls_status status = take_value(decoder, field, &pair->val, body + field->offset);
        if (status)
            return status;
    }
    return CLS_OK;
}

static cls_status take_envelope(struct decoder *decoder, const msgpack_object_map *map,
                                struct message *message) {
    const msgpack_object *op = NULL, *tag = NULL;
    for (size_t i = 0; i < map->size; i++) {
        const msgpack_object_kv *pair = &map->ptr[i];
        const msgpack_object **slot = is_key(&pair->key, "op", 2)    ? &op
                                      : is_key(&pair->key, "tag", 3) ? &tag
                                                                     : NULL;
        if (slot && *slot)
            return error_set(decoder->error, CLS_E_PROTOCOL, "\"op\" or \"tag\" is given twice");
        if (slot && pair->val.type != MSGPACK_OBJECT_NIL)
            *slot = &pair->val;
    }
    if (!op || op->type != MSGPACK_OBJECT_STR)
        return error_set(decoder->error, CLS_E_PROTOCOL, "a frame needs the string \"op\"");
    if (tag && tag->type != MSGPACK_OBJECT_POSITIVE_INTEGER)
        return error_set(decoder->error, CLS_E_PROTOCOL, "\"tag\" must be a positive integer");
    message->tag = tag ? tag->via.u64 : 0;
    message->op = op_parse(op->via.str.ptr, op->via.str.size);
    message->name = op_name(message->op);
    static const struct field_type text = {KIND_STR, NULL};
    static const struct field op_field = {"op", 2, 0, &text};
    return message->op ? CLS_OK : take_text(decoder, &op_field, op, &message->name);
}

cls_status message_decode(struct bytes frame, msgpack_zone *zone, struct message *message,
                          struct error *error) {
    cls_status status = scan_frame(frame.data, frame.size, error);
    if (status)
        return status;
    msgpack_object root;
    size_t used = 0;
    if (msgpack_unpack(frame.data, frame.size, &used, zone, &root) != MSGPACK_UNPACK_SUCCESS)
        return error_set(error, CLS_E_PROTOCOL,
                         "malformed frame: not msgpack, or nested more than 32 deep");
    if (root.type != MSGPACK_OBJECT_MAP)
        return error_set(error, CLS_E_PROTOCOL, "malformed frame: it must be a msgpack map");

    struct decoder decoder = {zone, error};
    message->frame = frame;
    status = take_envelope(&decoder, &root.via.map, message);
    if (status || !message->op)
        return status;
    status = take_fields(&decoder, schema_of(message->op), &root.via.map, (char *)&message->as);
    return status ? error_prefix(error, "%s", message->name) : CLS_OK;
}
