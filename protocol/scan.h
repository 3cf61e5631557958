/* Walks msgpack without building anything. msgpack-c allocates for a claimed count before the
 * elements arrive, so every frame passes through here first. */
#pragma once

#include "error.h"

#include <stddef.h>

/* Checks that `size` bytes are exactly one value, of at most MAX_FRAME_VALUES parts. */
cls_status scan_frame(const unsigned char *frame, size_t size, struct error *error);

/* Given the first `have` bytes of a frame of `size`: if the frame ends in a bin32, the offset of
 * that bin's header; otherwise, or if it is too early to tell, 0. */
size_t scan_trailing_bin(const unsigned char *frame, size_t have, size_t size);

#define BIN32_HEADER_BYTES 5
