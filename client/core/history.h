/* What this client has sent to daemons' stores, by the first bytes of its digests. It only decides
 * whether a piece is first offered or sent, so a wrong guess costs time and never a wrong result.
 *
 * One file in the client's cache serves all sessions and daemons. Nothing here takes a lock. */
#pragma once

#include "protocol/wire/digest.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Start it zeroed. */
struct history {
    bool is_open;
    bool was_empty; /* when it was opened */
    FILE *file;     /* NULL if there can be none */
    struct sending *recent;
    uint64_t sendings; /* how many pieces this session has sent */
};

/* The others need this first. Later calls do nothing. */
void history_open(struct history *history);
/* Whether a store has probably got the piece. */
bool history_has(struct history *history, const struct digest *digest);
/* Whether this session has sent it since `history->sendings` had that value. */
bool history_sent_since(const struct history *history, const struct digest *digest,
                        uint64_t sendings);
/* For a piece that has just been sent, or that a store has been found to have. */
void history_add(struct history *history, const struct digest *digest, bool was_sent);
void history_release(struct history *history);
