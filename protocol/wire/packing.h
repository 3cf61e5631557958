/* Packed bytes: those of a transfer with their blocks of zeros left out, and perhaps compressed.
 * docs/internals/protocol.md gives the format. */
#pragma once

#include "message.h"

#define ZERO_BLOCK_BYTES KIB
#define MAX_PLANES 8

/* It can be used again and again. Start it zeroed. */
struct packed_bytes {
    struct msg_packing packing;
    struct bytes data; /* the caller's own bytes, or those of a buffer below */
    struct buffer zeros, dense, compressed;
};

bool bytes_are_zero(const void *bytes, size_t size);

/* The two steps of packing up to MAX_CHUNK_BYTES. Each leaves `data` as it is if that would gain
 * nothing, or memory runs out. The first starts afresh, and `bytes` must outlast `data`. */
void packed_drop_zeros(struct packed_bytes *packed, const void *bytes, size_t size);
/* `planes` is 1, 2, 4 or 8: the size of an element. `context` is a ZSTD_CCtx. */
void packed_compress(struct packed_bytes *packed, void *context, size_t planes);
/* For a message's field; NULL if `data` is the plain bytes. */
field_packing packed_field(const struct packed_bytes *packed);
void packed_bytes_release(struct packed_bytes *packed);

/* How many bytes a message's `data` stands for. A peer may claim any number. */
static inline uint64_t unpacked_size(field_packing packing, struct bytes data) {
    return packing ? packing->size : data.size;
}

/* Writes unpacked_size() bytes, of which there may be up to MAX_CHUNK_BYTES. After a failure, `to`
 * holds nothing of use. */
cls_status unpack(field_packing packing, struct bytes data, void *to, struct error *error);
