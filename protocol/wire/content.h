/* A program's content: its source and headers, its binary or its SPIR-V. Both sides name it by the
 * digest of a `program` message that has those fields and no others. */
#pragma once

#include "digest.h"
#include "message.h"

/* Leaves room for the `supply` around it. */
#define MAX_CONTENT_BYTES (MAX_FRAME_BYTES - MIB)

bool content_is_given(const struct msg_program *request);
/* Gives `to` the content of `from`. */
void content_assign(struct msg_program *to, const struct msg_program *from);
/* Fills the empty buffer with the msgpack map of the request's content. */
void content_encode(struct buffer *out, const struct msg_program *request);

static inline struct bytes digest_bytes(const struct digest *digest) {
    return (struct bytes){digest->bytes, sizeof digest->bytes};
}

bool digest_matches(const struct digest *digest, struct bytes bytes);
