/* Reads a frame into a message in one pass, checking each field's type. */
#include "cursor.h"
#include "schema.h"

#include <string.h>

struct decoder {
    struct cursor cursor;
    msgpack_zone *zone;
    struct error *error;
    struct message *message;
    bool op_seen, tag_seen;
};

static const char *const expected[] = {
    [KIND_UINT] = "a non-negative integer",
    [KIND_INT] = "an integer",
    [KIND_BOOL] = "true or false",
    [KIND_STR] = "a string without NUL",
    [KIND_BYTES] = "bin or a string",
    [KIND_NUMBER] = "a number",
    [KIND_UINTS] = "an array of non-negative integers",
    [KIND_INTS] = "an array of integers",
    [KIND_STRS] = "an array of strings without NUL",
    [KIND_RECORD] = "a map",
    [KIND_RECORDS] = "an array of maps",
};

static cls_status mismatch(struct decoder *decoder, const struct field *field) {
    return error_set(decoder->error, CLS_E_INVALID, "\"%s\" must be %s", field->name,
                     expected[field->type->kind]);
}

/* A key that is no string reads as empty, which nothing is called. */
static inline struct bytes take_key(struct cursor *cursor) {
    struct token token = cursor_next(cursor);
    if (token.kind == TOKEN_STR)
        return (struct bytes){cursor_bytes(cursor, token), token.value};
    cursor_skip_inside(cursor, token);
    return (struct bytes){"", 0};
}

/* Keys are so short that a call of memcmp costs more than the comparison. */
static bool is_key(struct bytes key, const char *name, size_t size) {
    if (key.size != size)
        return false;
    while (size && ((const char *)key.data)[size - 1] == name[size - 1])
        size--;
    return !size;
}

static cls_status take_text(struct decoder *decoder, const struct field *field, struct token token,
                            const char **text) {
    if (token.kind != TOKEN_STR || memchr(cursor_bytes(&decoder->cursor, token), 0, token.value))
        return mismatch(decoder, field);
    char *copy = msgpack_zone_malloc(decoder->zone, token.value + 1);
    if (!copy)
        return error_no_memory(decoder->error);
    *(char *)mempcpy(copy, cursor_bytes(&decoder->cursor, token), token.value) = '\0';
    *text = copy;
    return CLS_OK;
}

static cls_status take_fields(struct decoder *decoder, const struct schema *schema, uint64_t count,
                              char *body);

static bool is_int(struct token token) {
    return token.kind == ((int64_t)token.value < 0 ? TOKEN_NEGATIVE : TOKEN_NATURAL);
}

/* Decodes the elements of a list, or with `only`, one record as a list of one. */
static cls_status take_items(struct decoder *decoder, const struct field *field, size_t count,
                             const struct token *only, const char **items) {
    const struct schema *record = field->type->record ? field->type->record() : NULL;
    size_t size = 8;
    if (record)
        size = record->size;
    else if (field->type->kind == KIND_STRS)
        size = sizeof(char *);
    char *item = msgpack_zone_malloc(decoder->zone, count * size + 1);
    if (!item)
        return error_no_memory(decoder->error);
    *items = item;
    cls_status status = CLS_OK;
    for (size_t i = 0; i < count && !status; i++, item += size) {
        struct token token = only ? *only : cursor_next(&decoder->cursor);
        if (field->type->kind == KIND_STRS)
            status = take_text(decoder, field, token, (const char **)(void *)item);
        else if (record && token.kind == TOKEN_MAP)
            status = take_fields(decoder, record, token.value, item);
        else if (field->type->kind == KIND_INTS ? is_int(token)
                                                : !record && token.kind == TOKEN_NATURAL)
            memcpy(item, &token.value, sizeof token.value);
        else
            status = mismatch(decoder, field);
    }
    return status;
}

static struct number number_of(struct token token) {
    struct number number = {.kind = NUMBER_NEGATIVE, .natural = token.value};
    if (token.kind == TOKEN_REAL)
        number.kind = NUMBER_REAL;
    else if (token.kind == TOKEN_NATURAL)
        number.kind = NUMBER_NATURAL;
    return number;
}

static cls_status take_value(struct decoder *decoder, const struct field *field, struct token token,
                             void *value) {
    bool matches = false;
    switch (field->type->kind) {
    case KIND_UINT:
        matches = token.kind == TOKEN_NATURAL;
        *(uint64_t *)value = token.value;
        break;
    case KIND_INT:
        matches = is_int(token);
        *(int64_t *)value = (int64_t)token.value;
        break;
    case KIND_BOOL:
        matches = token.kind == TOKEN_BOOL;
        *(bool *)value = token.value;
        break;
    case KIND_STR:
        return take_text(decoder, field, token, value);
    case KIND_BYTES:
        if ((matches = token.kind == TOKEN_BIN || token.kind == TOKEN_STR))
            *(struct bytes *)value =
                (struct bytes){cursor_bytes(&decoder->cursor, token), token.value};
        break;
    case KIND_NUMBER:
        matches = token.kind >= TOKEN_NATURAL && token.kind <= TOKEN_REAL;
        *(struct number *)value = number_of(token);
        break;
    case KIND_RECORD:
        return take_items(decoder, field, 1, &token, value);
    default:
        if (token.kind != TOKEN_ARRAY)
            break;
        struct records *list = value;
        list->count = token.value;
        return take_items(decoder, field, list->count, NULL, &list->items);
    }
    return matches ? CLS_OK : mismatch(decoder, field);
}

/* For a key of the message itself that is not a field. */
static cls_status take_envelope(struct decoder *decoder, struct bytes key, struct token token) {
    bool *seen = NULL;
    if (is_key(key, "op", 2))
        seen = &decoder->op_seen;
    else if (is_key(key, "tag", 3))
        seen = &decoder->tag_seen;
    if (!seen)
        return CLS_OK;
    if (*seen)
        return error_set(decoder->error, CLS_E_PROTOCOL, "\"op\" or \"tag\" is given twice");
    *seen = true;
    if (seen == &decoder->op_seen)
        return CLS_OK;
    decoder->message->tag = token.value;
    return token.kind == TOKEN_NATURAL
               ? CLS_OK
               : error_set(decoder->error, CLS_E_PROTOCOL, "\"tag\" must be a positive integer");
}

/* Senders mostly keep the table's order, so the search starts at `from`, after the last match. */
static size_t find_field(const struct schema *schema, struct bytes key, size_t from) {
    for (size_t i = from; i < schema->count; i++)
        if (is_key(key, schema->fields[i].name, schema->fields[i].name_size))
            return i;
    for (size_t i = 0; i < from; i++)
        if (is_key(key, schema->fields[i].name, schema->fields[i].name_size))
            return i;
    return schema->count;
}

static cls_status take_fields(struct decoder *decoder, const struct schema *schema, uint64_t count,
                              char *body) {
    memset(body, 0, schema->size);
    for (size_t i = 0; i < schema->count; i++)
        if (schema->fields[i].type->kind == KIND_STR)
            *(field_str *)(void *)(body + schema->fields[i].offset) = "";

    cls_status status = CLS_OK;
    bool outermost = body == (char *)&decoder->message->as;
    size_t next = 0;
    for (uint64_t seen = 0; count-- && !status && !decoder->cursor.bad;) {
        struct bytes key = take_key(&decoder->cursor);
        struct token token = cursor_next(&decoder->cursor);
        if (token.kind == TOKEN_NIL)
            continue;
        bool is_envelope = outermost && (is_key(key, "op", 2) || is_key(key, "tag", 3));
        size_t i = is_envelope ? schema->count : find_field(schema, key, next);
        if (i == schema->count) {
            status = outermost ? take_envelope(decoder, key, token) : CLS_OK;
            cursor_skip_inside(&decoder->cursor, token);
        } else if (seen >> i & 1) {
            status = error_set(decoder->error, CLS_E_INVALID, "\"%s\" is given twice",
                               schema->fields[i].name);
        } else {
            seen |= UINT64_C(1) << i;
            next = i + 1;
            status =
                take_value(decoder, &schema->fields[i], token, body + schema->fields[i].offset);
        }
    }
    return status;
}

/* The op says which fields there are, so it is found first. Senders mostly put it there, and then
 * it counts as seen. */
static cls_status find_op(struct decoder *decoder, uint64_t count) {
    static const struct field_type text = {KIND_STR, NULL};
    static const struct field op_field = {"op", 2, 0, &text};
    struct message *message = decoder->message;
    for (uint64_t i = 0; i < count && !decoder->cursor.bad; i++) {
        struct bytes key = take_key(&decoder->cursor);
        struct token token = cursor_next(&decoder->cursor);
        if (is_key(key, "op", 2) && token.kind == TOKEN_STR && token.value) {
            decoder->op_seen = !i;
            message->op = op_parse(cursor_bytes(&decoder->cursor, token), token.value);
            message->name = op_name(message->op);
            /* An unknown op keeps the name that it came with. */
            if (message->op || !take_text(decoder, &op_field, token, &message->name))
                return CLS_OK;
            decoder->error->code = CLS_E_PROTOCOL;
            return CLS_E_PROTOCOL;
        }
        cursor_skip_inside(&decoder->cursor, token);
    }
    return error_set(decoder->error, CLS_E_PROTOCOL, "a frame needs the string \"op\"");
}

static cls_status check_end(const struct cursor *cursor, size_t size, struct error *error) {
    if (cursor->values > MAX_FRAME_VALUES)
        return error_set(error, CLS_E_PROTOCOL, "a frame may hold at most %zu msgpack values",
                         MAX_FRAME_VALUES);
    if (cursor->bad)
        return error_set(error, CLS_E_PROTOCOL,
                         "malformed frame: not msgpack, or its value needs more than its %zu bytes",
                         size);
    if (cursor->at < cursor->end)
        return error_set(error, CLS_E_PROTOCOL,
                         "malformed frame: %zu bytes follow its msgpack value",
                         (size_t)(cursor->end - cursor->at));
    return CLS_OK;
}

cls_status message_decode(struct bytes frame, msgpack_zone *zone, struct message *message,
                          struct error *error) {
    static const struct schema no_fields;
    const unsigned char *bytes = frame.data;
    struct decoder decoder = {
        {bytes, bytes + frame.size, 0, false}, zone, error, message, false, false};
    struct token root = cursor_next(&decoder.cursor);
    const struct decoder start = decoder;
    message->frame = frame;
    message->tag = 0;
    cls_status status =
        root.kind == TOKEN_MAP
            ? find_op(&decoder, root.value)
            : error_set(error, CLS_E_PROTOCOL, "malformed frame: it must be a msgpack map");
    if (!status) {
        if (!decoder.op_seen)
            decoder = start;
        status = take_fields(&decoder, message->op ? schema_of(message->op) : &no_fields,
                             root.value - decoder.op_seen, (char *)&message->as);
    }
    if (status == CLS_E_INVALID) { /* the refusal needs the tag, which may come later */
        error_prefix(error, "%s", message->name);
        decoder = start;
        if (take_fields(&decoder, &no_fields, root.value, (char *)&message->as))
            status = CLS_E_PROTOCOL;
    }
    if (status) { /* if the msgpack itself is broken, that is the cause to give */
        decoder = start;
        cursor_skip_inside(&decoder.cursor, root);
    }
    return check_end(&decoder.cursor, frame.size, error) ? CLS_E_PROTOCOL : status;
}
