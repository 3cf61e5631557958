/* Answers a client's `offer` from the store, for a worker or a job's recorder. */
#pragma once

#include "protocol/wire/message.h"

/* Whether its size, its digests and its offset fit each other and the protocol's limits. */
cls_status offer_check(const struct msg_offer *offer, struct error *error);

/* These are for a checked offer, and an index below offer_count(). */
size_t offer_count(const struct msg_offer *offer);
size_t offer_piece_size(const struct msg_offer *offer, size_t index);
/* Writes the piece's bytes. False: the client must send them. */
bool offer_find_piece(const struct msg_offer *offer, size_t index, void *to);
