/* Keeping and describing messages, and errors as messages. */
#include "schema.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct kept_message *message_keep(const struct message *message) {
    struct kept_message *kept = malloc(sizeof *kept + message->frame.size);
    if (!kept || !msgpack_zone_init(&kept->zone, 512)) {
        free(kept);
        return NULL;
    }
    struct bytes frame = {memcpy(kept + 1, message->frame.data, message->frame.size),
                          message->frame.size};
    struct error error;
    if (message_decode(frame, &kept->zone, &kept->message, &error)) {
        message_destroy(kept);
        return NULL;
    }
    return kept;
}

struct kept_message *message_create(enum op op, const void *body) {
    struct buffer frame = {0};
    message_encode(&frame, op, 0, body, false);
    struct kept_message *kept = NULL;
    if (!frame.failed)
        kept = message_keep(&(struct message){
            .frame = {frame.data + FRAME_HEADER_BYTES, frame.size - FRAME_HEADER_BYTES}});
    buffer_release(&frame);
    return kept;
}

void message_destroy(struct kept_message *kept) {
    if (kept)
        msgpack_zone_destroy(&kept->zone);
    free(kept);
}

static void describe_fields(struct buffer *out, const struct schema *schema, const char *body) {
    for (size_t i = 0; i < schema->count; i++) {
        const struct field *field = &schema->fields[i];
        const void *value = body + field->offset;
        const struct records *list = value;
        if (!field_is_set(field, value))
            continue;
        buffer_printf(out, " %s=", field->name);
        switch (field->type->kind) {
        case KIND_UINT:
            buffer_printf(out, "%" PRIu64, *(const uint64_t *)value);
            break;
        case KIND_INT:
            buffer_printf(out, "%" PRId64, *(const int64_t *)value);
            break;
        case KIND_STR:
            buffer_printf(out, "\"%.80s\"", *(const field_str *)value);
            break;
        case KIND_NUMBER:
            buffer_printf(out, "%g", number_to_real(*(const struct number *)value));
            break;
        case KIND_UINTS:
            for (size_t j = 0; j < list->count && j < CLS_MAX_DIMS; j++)
                buffer_printf(out, "%s%" PRIu64, j ? "," : "",
                              ((const struct uints *)value)->items[j]);
            break;
        case KIND_BOOL:
        case KIND_RECORD:
            buffer_printf(out, "yes");
            break;
        default:
            buffer_printf(out, "<%zu>", list->count);
        }
    }
}

void message_describe(struct buffer *out, const struct message *message) {
    buffer_printf(out, "%.80s", message->name);
    if (message->tag)
        buffer_printf(out, " tag=%" PRIu64, message->tag);
    if (message->op)
        describe_fields(out, schema_of(message->op), (const char *)&message->as);
}

bool strs_contain(struct strs list, const char *text) {
    for (size_t i = 0; i < list.count; i++)
        if (!strcmp(list.items[i], text))
            return true;
    return false;
}

struct msg_error error_to_message(const struct error *error, bool fatal) {
    return (struct msg_error){.code = status_name(error->code),
                              .message = error->text,
                              .opencl = error->opencl,
                              .fatal = fatal};
}

cls_status error_from_message(struct error *error, const struct msg_error *message) {
    return error_set_opencl(error, status_parse(message->code), (int)message->opencl, "%s",
                            message->message);
}
