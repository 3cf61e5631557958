/* A user's store: bytes that they have sent, found by their digests.
 *
 * It is a folder in the user's cache, which must be the current folder. Any file may vanish or be
 * damaged at any time, and is then simply not found. The supervisor deletes those that have gone
 * unused the longest. These calls block on the disk, and are safe from any thread. */
#pragma once

#include "common/base/buffer.h"
#include "protocol/wire/digest.h"
#include "protocol/wire/message.h"

#define STORE_FOLDER "store"

/* Until this is called, or with a `size` of 0, the store keeps and finds nothing. Files are
 * named under the user's secret `key`, since any worker can test whether a path exists. */
void store_configure(const struct msg_store_setup *setup);
bool store_is_on(void);

/* Keeps the bytes under their own digest, if the disk has room to spare. */
void store_put(const void *bytes, size_t size);
/* Whether it has a file for this digest, which store_get may still find damaged. */
bool store_may_have(const struct digest *digest);
/* Reads the `size` bytes with this digest, and checks them against it. False: the store lacks them,
 * and `bytes` holds nothing of use. */
bool store_get(const struct digest *digest, void *bytes, size_t size);
/* The same for up to `limit` bytes whose number is not known. It appends them to `buffer`. */
bool store_load(const struct digest *digest, struct buffer *buffer, size_t limit);

/* The bytes that the disk of `path` has free beyond what a store must leave; negative if it has
 * less than that. */
int64_t store_room(const char *path, uint64_t keep_free);
