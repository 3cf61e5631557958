/* The writes of a job that is being recorded. One is open until all its bytes have come. */
#pragma once

#include "common/base/list.h"
#include "recording.h"

/* Zeroed and given its `recording`, it has none. */
struct writes {
    struct recording *recording;
    struct list open;
    size_t count; /* of those */
    /* Tags whose `done` would tell the client that the open writes' memory is free. */
    struct buffer held;
    char plain[MAX_CHUNK_BYTES]; /* bytes that came packed, or from the store */
};

/* These handle the client's `write`, `data` and `offer`. A failure ends the recording. */
cls_status writes_begin(struct writes *writes, struct message *message, struct error *error);
cls_status writes_take_data(struct writes *writes, const struct message *message,
                            struct error *error);
cls_status writes_take_offer(struct writes *writes, const struct message *message,
                             struct error *error);
/* Confirms a queued request, as soon as no write is open. */
cls_status writes_confirm_behind(struct writes *writes, uint64_t tag, struct error *error);
