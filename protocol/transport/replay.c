/* Counts a stream's bytes and keeps the latest that were written. */
#include "replay.h"

#include <stdlib.h>
#include <string.h>

/* To keep this much costs less than to ask whether it has to be kept. */
#define SMALL_WRITE_BYTES (32 * 1024)

bool replay_init(struct replay *replay) {
    *replay = (struct replay){.kept = malloc(REPLAY_BYTES)};
    return replay->kept;
}

void replay_release(struct replay *replay) {
    free(replay->kept);
    replay->kept = NULL;
}

ssize_t replay_read(struct replay *replay, struct stream *inner, void *bytes, size_t size) {
    ssize_t got = inner->read(inner, bytes, size);
    if (got > 0)
        replay->received += (size_t)got;
    return got;
}

void replay_keep(struct replay *replay, const char *bytes, size_t size) {
    for (size_t piece; size; bytes += piece, size -= piece, replay->sent += piece) {
        size_t at = replay->sent % REPLAY_BYTES;
        piece = LESSER(size, REPLAY_BYTES - at);
        memcpy(replay->kept + at, bytes, piece);
    }
    if (replay->sent - replay->kept_from > REPLAY_BYTES)
        replay->kept_from = replay->sent - REPLAY_BYTES;
}

ssize_t replay_write(struct replay *replay, struct stream *inner, const struct iovec *parts,
                     int count) {
    ssize_t sent = inner->write(inner, parts, count);
    bool is_safe =
        replay->only_counts && sent > SMALL_WRITE_BYTES && !socket_wait(inner->fd, SOCKET_END, 0);
    if (is_safe || !replay->kept) {
        replay->kept_from = replay->sent += (size_t)GREATER(sent, 0);
        return sent;
    }
    for (size_t left = sent > 0 ? (size_t)sent : 0, piece; left; left -= piece, parts++)
        replay_keep(replay, parts->iov_base, piece = LESSER(left, parts->iov_len));
    return sent;
}

bool replay_has(const struct replay *replay, uint64_t received) {
    return received >= replay->kept_from && received <= replay->sent;
}

struct iovec replay_peek(const struct replay *replay, uint64_t received) {
    size_t at = received % REPLAY_BYTES;
    return (struct iovec){replay->kept + at, LESSER(replay->sent - received, REPLAY_BYTES - at)};
}

bool replay_rewind(struct replay *replay, uint64_t received, struct buffer *missing) {
    if (!replay_has(replay, received))
        return false;
    for (uint64_t at = received; at < replay->sent;) {
        struct iovec part = replay_peek(replay, at);
        buffer_append(missing, part.iov_base, part.iov_len);
        at += part.iov_len;
    }
    if (!missing->failed)
        replay->sent = received;
    return !missing->failed;
}
