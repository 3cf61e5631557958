/* A small cache of decoded launches. */
#include "repeats.h"

#include "protocol/wire/cursor.h"

#include <string.h>

#define MAX_REPEAT_BYTES (2 * KIB)

static uint64_t hash_of(struct bytes frame) {
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = frame.size, word;
    for (size_t at = 0; at < frame.size; at += sizeof word) {
        memcpy(&word, (const char *)frame.data + LESSER(at, frame.size - sizeof word), sizeof word);
        hash = (hash ^ hash >> 32 ^ word) * odd;
    }
    return (hash ^ hash >> 32) * odd;
}

/* The tag is set apart only if it comes where the library puts it. The frame is not empty. */
static struct frame_parts take_apart(struct bytes frame) {
    static const char before_tag[] = "\xa2op\xa6launch\xa3tag";
    const unsigned char *bytes = frame.data, *end = bytes + frame.size;
    struct frame_parts whole = {bytes[0], 0, frame};
    if (frame.size < sizeof before_tag || memcmp(bytes + 1, before_tag, sizeof before_tag - 1) != 0)
        return whole;
    struct cursor cursor = {bytes + sizeof before_tag, end};
    struct token tag = cursor_next(&cursor);
    struct bytes rest = {cursor.at, (size_t)(end - cursor.at)};
    bool is_valid = tag.kind == TOKEN_NATURAL && tag.value;
    return is_valid && rest.size >= sizeof(uint64_t)
               ? (struct frame_parts){bytes[0], tag.value, rest}
               : whole;
}

static bool holds(const struct repeat *place, const struct frame_parts *parts) {
    const struct frame_parts *held = &place->parts;
    return place->launch && held->map == parts->map && !held->tag == !parts->tag &&
           held->rest.size == parts->rest.size &&
           !memcmp(held->rest.data, parts->rest.data, parts->rest.size);
}

cls_status repeats_decode(struct repeats *repeats, struct bytes frame, msgpack_zone *zone,
                          struct message *message, uint64_t *identity, struct error *error) {
    *identity = 0;
    if (frame.size < sizeof(uint64_t) || frame.size > MAX_REPEAT_BYTES)
        return message_decode(frame, zone, message, error);
    struct frame_parts parts = take_apart(frame);
    uint64_t hash = hash_of(parts.rest);
    struct repeat *place = &repeats->places[(hash >> 32) % REPEAT_PLACES];
    if (holds(place, &parts)) {
        *message = place->launch->message;
        message->frame = frame;
        message->tag = parts.tag;
        *identity = place->identity;
        place->candidate = 0;
        return CLS_OK;
    }
    cls_status status = message_decode(frame, zone, message, error);
    if (status || message->op != OP_launch || message->tag != parts.tag)
        return status;
    /* To keep one costs a second decoding, so it must have come twice. */
    if (place->candidate == hash) {
        message_destroy(place->launch);
        if ((place->launch = message_keep(message)))
            place->parts = take_apart(place->launch->message.frame);
        place->identity = ++repeats->last_identity;
    }
    place->candidate = hash;
    return CLS_OK;
}

void repeats_release(struct repeats *repeats) {
    for (size_t i = 0; i < REPEAT_PLACES; i++) {
        message_destroy(repeats->places[i].launch);
        repeats->places[i] = (struct repeat){0};
    }
}
