/* Boxes of up to three dimensions, in bytes that have pitches or in an image's pixels. */
#pragma once

#include "message.h"

struct box {
    size_t origin[3], region[3];
    size_t row_pitch, slice_pitch; /* of bytes only; 0: packed */
};

/* Missing coordinates are 0, and missing lengths 1. */
struct box box_from_message(const struct msg_box *message);
/* The result points into `room`. */
struct msg_box box_to_message(const struct box *box, uint64_t room[6]);

/* For bytes: fills in the pitches, and gives the offsets of the first byte and past the last.
 * False if the region is empty, a pitch is too small, or the end overflows. */
bool box_measure(struct box *box, uint64_t *first, uint64_t *end);
/* For pixels: whether the region is not empty and lies within `size`. */
bool box_is_inside(const struct box *box, const uint64_t size[3]);

static inline uint64_t box_volume(const struct box *box) {
    return (uint64_t)box->region[0] * box->region[1] * box->region[2];
}
