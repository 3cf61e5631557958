/* One of a session's two swap files, and which parts of it are in use. */
#pragma once

#include "protocol/wire/message.h"

/* Copies are written, read and summed in blocks of this size. */
#define SWAP_BLOCK_BYTES (4 * MIB)

struct space {
    int fd; /* -1 until it has a file */
    bool on_disk;
    uint64_t end, used;
    struct buffer gaps; /* the free parts before `end`, in their order */
    struct buffer claims;
};

void space_init(struct space *space, int fd, bool on_disk);
/* Finds a place for `size` bytes. */
struct msg_copy_place space_take(struct space *space, uint64_t size);
/* Does the slow part of the next, and is safe from any thread. */
void space_discard(const struct space *space, const struct msg_copy_place *place);
/* Frees it, for the file system too. */
void space_give_back(struct space *space, const struct msg_copy_place *place);
/* For a file that has been used before: claim all that is still needed, in any order and as often
 * as it comes up. space_settle then frees the rest. */
void space_claim(struct space *space, const struct msg_copy_place *place);
void space_settle(struct space *space);

/* These block, and are safe from any thread. They return false and set errno. `at` is where a block
 * starts within the place. The block's part of the place's checksum is added to `*sum`. */
bool space_write_block(const struct space *space, const struct msg_copy_place *place, uint64_t at,
                       const void *bytes, _Atomic uint64_t *sum);
bool space_read_block(const struct space *space, const struct msg_copy_place *place, uint64_t at,
                      void *bytes, _Atomic uint64_t *sum);
/* Writes to a file take turns, so threads fill host memory several times faster through a mapping.
 * NULL if the place is on disk, or cannot be mapped. */
char *space_map(const struct space *space, const struct msg_copy_place *place);
/* In place of space_write_block. The pages do not stay in this process. */
void space_write_mapped(char *mapped, const struct msg_copy_place *place, uint64_t at,
                        const void *bytes);
void space_unmap(char *mapped, const struct msg_copy_place *place);
/* space_write_block and space_read_block for a whole place. The first sets its checksum, and the
 * second fails with EBADMSG if that does not match. */
bool space_write(const struct space *space, struct msg_copy_place *place, const void *bytes);
bool space_read(const struct space *space, const struct msg_copy_place *place, void *bytes);

static inline size_t space_block_size(const struct msg_copy_place *place, uint64_t at) {
    return LESSER(place->size - at, SWAP_BLOCK_BYTES);
}
