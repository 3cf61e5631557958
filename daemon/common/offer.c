/* Answers a client's `offer` from the store. */
#include "offer.h"

#include "protocol/wire/packing.h"
#include "store.h"

#include <string.h>

cls_status offer_check(const struct msg_offer *offer, struct error *error) {
    bool has_size = offer->size && offer->size <= MAX_OFFERED_PIECES * PIECE_BYTES;
    if (has_size && offer->digests.size == offer_count(offer) * DIGEST_BYTES &&
        offer->offset <= UINT64_MAX - offer->size)
        return CLS_OK;
    return error_set(error, CLS_E_PROTOCOL,
                     "offer: it needs a digest of %d bytes for each %zu KiB of its size, and may "
                     "have 1 to %d",
                     DIGEST_BYTES, PIECE_BYTES / KIB, MAX_OFFERED_PIECES);
}

size_t offer_count(const struct msg_offer *offer) {
    return (offer->size + PIECE_BYTES - 1) / PIECE_BYTES;
}

size_t offer_piece_size(const struct msg_offer *offer, size_t index) {
    return LESSER(offer->size - index * PIECE_BYTES, PIECE_BYTES);
}

bool offer_find_piece(const struct msg_offer *offer, size_t index, void *to) {
    struct digest digest;
    memcpy(&digest, (const char *)offer->digests.data + index * DIGEST_BYTES, DIGEST_BYTES);
    if (!bytes_are_zero(&digest, sizeof digest))
        return store_get(&digest, to, offer_piece_size(offer, index));
    memset(to, 0, offer_piece_size(offer, index));
    return true;
}
