/* Offers: pieces of a write that the client has named by their digests. Each is answered once its
 * pieces are in memory and checked, so the store can lose nothing that a write counts on. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/list.h"

#include <stdbool.h>
#include <stdint.h>

struct session;
struct transfer;

struct offers {
    struct list waiting; /* for an answer, oldest first */
    uint64_t asked;      /* bytes that answers have asked for, and that have not come */
};

/* Answers the oldest offer, if the backlog has room for its bytes. The link then stays busy while
 * a write waits for its turn. */
void offers_answer_early(struct session *session);
/* Answers the oldest offer of a write that is running. False if it has none. */
bool offers_answer_for(struct transfer *transfer);
void offers_note_arrival(struct transfer *transfer, uint64_t size);
/* Appends the frames of a write's offers that have had no answer. */
void offers_encode(const struct transfer *transfer, struct buffer *frames);
/* For a write that has ended. */
void offers_release(struct transfer *transfer);
