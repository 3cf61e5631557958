/* A small cache of decoded launches. */
#include "repeats.h"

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

static bool holds(const struct repeat *place, struct bytes frame) {
    const struct bytes *held = place->launch ? &place->launch->message.frame : NULL;
    return held && held->size == frame.size && !memcmp(held->data, frame.data, frame.size);
}

cls_status repeats_decode(struct repeats *repeats, struct bytes frame, msgpack_zone *zone,
                          struct message *message, uint64_t *identity, struct error *error) {
    *identity = 0;
    if (frame.size < sizeof(uint64_t) || frame.size > MAX_REPEAT_BYTES)
        return message_decode(frame, zone, message, error);
    uint64_t hash = hash_of(frame);
    struct repeat *place = &repeats->places[(hash >> 32) % REPEAT_PLACES];
    if (holds(place, frame)) {
        *message = place->launch->message;
        *identity = place->identity;
        place->candidate = 0;
        return CLS_OK;
    }
    cls_status status = message_decode(frame, zone, message, error);
    if (status || message->op != OP_launch || message->tag)
        return status;
    /* To keep one costs a second decoding, so it must have come twice. */
    if (place->candidate == hash) {
        message_destroy(place->launch);
        place->launch = message_keep(message);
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
