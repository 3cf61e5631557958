/* Remembers launches that come again and again, byte for byte but for their tag, as those of a
 * simulation's step do. A GPU's driver takes launches more slowly than a client sends them, so
 * whatever the worker adds to each is added to the step. */
#pragma once

#include "protocol/wire/message.h"

#define REPEAT_PLACES 256

struct frame_parts {
    unsigned char map; /* its first byte */
    uint64_t tag;
    struct bytes rest; /* what follows the tag, or with none the whole frame */
};

/* Start it zeroed. */
struct repeats {
    struct repeat {
        struct kept_message *launch;
        struct frame_parts parts; /* of that */
        uint64_t identity;
        uint64_t candidate; /* the hash of the last frame to come here, if it was another */
    } places[REPEAT_PLACES];
    uint64_t last_identity;
};

/* message_decode. Frames with the same `identity` differ only in their tag; 0 says nothing. */
cls_status repeats_decode(struct repeats *repeats, struct bytes frame, msgpack_zone *zone,
                          struct message *message, uint64_t *identity, struct error *error);
/* Forgets them all. It can be used again. */
void repeats_release(struct repeats *repeats);
