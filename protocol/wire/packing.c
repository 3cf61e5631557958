/* Packs and unpacks a transfer's bytes. */
#include "packing.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#define ZSTD_LEVEL 1

bool bytes_are_zero(const void *bytes, size_t size) {
    const char *first = bytes;
    return !size || (!*first && !memcmp(first, first + 1, size - 1));
}

static size_t block_size(size_t block, size_t total) {
    return LESSER(total - block * ZERO_BLOCK_BYTES, ZERO_BLOCK_BYTES);
}

static size_t count_blocks(size_t size) {
    return (size + ZERO_BLOCK_BYTES - 1) / ZERO_BLOCK_BYTES;
}

static bool is_marked(struct bytes bits, size_t block) {
    return block / 8 < bits.size && ((const unsigned char *)bits.data)[block / 8] >> block % 8 & 1;
}

static char *empty_with_room(struct buffer *buffer, size_t size) {
    buffer->size = 0;
    buffer->failed = false;
    return buffer_reserve(buffer, size);
}

void packed_drop_zeros(struct packed_bytes *packed, const void *bytes, size_t size) {
    const char *from = bytes;
    size_t blocks = count_blocks(size), first = 0;
    packed->packing = (struct msg_packing){.size = size};
    packed->data = (struct bytes){bytes, size};
    while (first < blocks &&
           !bytes_are_zero(from + first * ZERO_BLOCK_BYTES, block_size(first, size)))
        first++;
    if (first == blocks)
        return;
    size_t bit_bytes = (blocks + 7) / 8, kept = 0;
    unsigned char *bits = (unsigned char *)empty_with_room(&packed->zeros, bit_bytes);
    char *dense = empty_with_room(&packed->dense, size);
    if (!bits || !dense)
        return;
    memset(bits, 0, bit_bytes);
    for (size_t block = 0; block < blocks; block++, from += ZERO_BLOCK_BYTES) {
        size_t part = block_size(block, size);
        if (bytes_are_zero(from, part)) {
            bits[block / 8] |= (unsigned char)(1 << block % 8);
        } else {
            memcpy(dense + kept, from, part);
            kept += part;
        }
    }
    packed->packing.zeros = (struct bytes){bits, bit_bytes};
    packed->data = (struct bytes){dense, kept};
}

/* With a constant `planes`, the compiler turns these two into vector shuffles. */
static inline void split(char *restrict to, const char *restrict from, size_t count,
                         size_t planes) {
    for (size_t i = 0; i < count; i++)
        for (size_t plane = 0; plane < planes; plane++)
            to[plane * count + i] = from[i * planes + plane];
}

static inline void join(char *restrict to, const char *restrict from, size_t count, size_t planes) {
    for (size_t i = 0; i < count; i++)
        for (size_t plane = 0; plane < planes; plane++)
            to[i * planes + plane] = from[plane * count + i];
}

/* Bytes past the last whole element stay where they are. */
static void transpose(char *to, const char *from, size_t size, size_t planes, bool splits) {
    size_t count = size / planes;
    if (planes == 2)
        splits ? split(to, from, count, 2) : join(to, from, count, 2);
    else if (planes == 4)
        splits ? split(to, from, count, 4) : join(to, from, count, 4);
    else
        splits ? split(to, from, count, 8) : join(to, from, count, 8);
    memcpy(to + count * planes, from + count * planes, size % planes);
}

/* Each plane is a zstd frame, so that it gets its own statistics. */
void packed_compress(struct packed_bytes *packed, void *context, size_t planes) {
    size_t size = packed->data.size, used = 0;
    const char *from = packed->data.data;
    char *to = size ? empty_with_room(&packed->compressed, 2 * size) : NULL;
    if (!to)
        return;
    if (planes > 1) {
        transpose(to + size, from, size, planes, true);
        from = to + size;
    }
    for (size_t plane = 0, start = 0; plane < planes; plane++) {
        size_t part = plane + 1 < planes ? size / planes : size - start;
        size_t result =
            ZSTD_compressCCtx(context, to + used, size - used, from + start, part, ZSTD_LEVEL);
        if (ZSTD_isError(result))
            return;
        used += result;
        start += part;
    }
    packed->packing.planes = planes;
    packed->data = (struct bytes){to, used};
}

field_packing packed_field(const struct packed_bytes *packed) {
    return packed->packing.zeros.size || packed->packing.planes ? &packed->packing : NULL;
}

void packed_bytes_release(struct packed_bytes *packed) {
    buffer_release(&packed->zeros);
    buffer_release(&packed->dense);
    buffer_release(&packed->compressed);
}

static cls_status malformed(struct error *error) {
    return error_set(error, CLS_E_PROTOCOL, "packed bytes do not fit their \"packing\"");
}

/* One call of zstd writes only into the memory that it is given, whatever a frame claims. */
static cls_status decompress(struct bytes data, size_t planes, char *to, size_t size,
                             struct error *error) {
    char *split_bytes = planes > 1 ? malloc(size) : NULL;
    if (planes > 1 && !split_bytes)
        return error_no_memory(error);
    size_t result = ZSTD_decompress(split_bytes ? split_bytes : to, size, data.data, data.size);
    if (result == size && split_bytes)
        transpose(to, split_bytes, size, planes, false);
    free(split_bytes);
    return result == size ? CLS_OK : malformed(error);
}

/* `dense` may lie at the end of `to`. */
static void insert_zeros(field_packing packing, const char *dense, char *to) {
    for (size_t block = 0; block < count_blocks(packing->size); block++, to += ZERO_BLOCK_BYTES) {
        size_t part = block_size(block, packing->size);
        if (is_marked(packing->zeros, block)) {
            memset(to, 0, part);
        } else {
            memmove(to, dense, part);
            dense += part;
        }
    }
}

cls_status unpack(field_packing packing, struct bytes data, void *to, struct error *error) {
    if (!packing) {
        if (data.size)
            memcpy(to, data.data, data.size);
        return CLS_OK;
    }
    uint64_t size = packing->size, planes = packing->planes, dense_size = size;
    if (!size || size > MAX_CHUNK_BYTES || planes > MAX_PLANES || planes & (planes - 1))
        return malformed(error);
    for (size_t block = 0; block < count_blocks(size); block++)
        dense_size -= is_marked(packing->zeros, block) ? block_size(block, size) : 0;
    if (planes ? !dense_size : data.size != dense_size)
        return malformed(error);
    char *end = (char *)to + size - dense_size;
    if (planes && decompress(data, planes, end, dense_size, error))
        return error->code;
    if (!planes || dense_size < size)
        insert_zeros(packing, planes ? end : data.data, to);
    return CLS_OK;
}
