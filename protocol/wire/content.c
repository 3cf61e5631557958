/* A program's content. */
#include "content.h"

#include <string.h>

bool content_is_given(const struct msg_program *request) {
    return request->source.size || request->binary.size || request->il.size;
}

void content_assign(struct msg_program *to, const struct msg_program *from) {
    to->source = from->source;
    to->headers = from->headers;
    to->binary = from->binary;
    to->il = from->il;
}

void content_encode(struct buffer *out, const struct msg_program *request) {
    struct msg_program content = {0};
    content_assign(&content, request);
    message_encode(out, OP_program, 0, &content, false);
    if (!out->failed)
        buffer_drop_front(out, FRAME_HEADER_BYTES);
}

bool digest_matches(const struct digest *digest, struct bytes bytes) {
    return bytes.size == sizeof digest->bytes && !memcmp(digest->bytes, bytes.data, bytes.size);
}
