/* A layer that counts a stream's bytes and keeps the latest that were written. After a dropped
 * link, each side says how many it has received and the other sends the rest again, so the frames
 * above carry on exactly where they stopped. */
#pragma once

#include "common/base/buffer.h"
#include "common/os/socket.h"

#include <stdint.h>

/* More than the sockets, a gateway and ssh can have in flight between them. */
#define REPLAY_BYTES (32 * MIB)

struct replay {
    uint64_t received, sent;
    uint64_t kept_from; /* the oldest byte that is still here */
    char *kept;
    /* For a link that is only ever closed in order. Then only a write that comes after the peer's
     * end can be lost, and large ones are not kept unless they do. */
    bool only_counts;
};

/* False when memory runs out. */
bool replay_init(struct replay *replay);
void replay_release(struct replay *replay);

/* inner->read and inner->write, counted. */
ssize_t replay_read(struct replay *replay, struct stream *inner, void *bytes, size_t size);
ssize_t replay_write(struct replay *replay, struct stream *inner, const struct iovec *parts,
                     int count);

/* Counts and keeps bytes as if they had been written. */
void replay_keep(struct replay *replay, const char *bytes, size_t size);
/* Whether all that a peer with `received` bytes is missing is still kept. */
bool replay_has(const struct replay *replay, uint64_t received);
/* The next of those bytes, as far as they lie together. */
struct iovec replay_peek(const struct replay *replay, uint64_t received);
/* Appends what a peer that has `received` bytes is missing, and counts that as not yet sent. False
 * if it is no longer kept, or the peer claims more than was sent. */
bool replay_rewind(struct replay *replay, uint64_t received, struct buffer *missing);
