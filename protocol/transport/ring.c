/* A stream over two rings in shared memory. */
#include "ring.h"

#include <errno.h>
#include <string.h>

#define CACHE_LINE 64
#define CLAIMED_BYTES (8 * KIB)

static ssize_t refuse(int problem) {
    errno = problem;
    return -1;
}

static ssize_t ring_read(struct stream *stream, void *bytes, size_t size) {
    struct ring_stream *ring = (struct ring_stream *)stream;
    uint32_t consumed = atomic_load_explicit(&ring->consumed, memory_order_relaxed);
    uint32_t waiting = atomic_load_explicit(&ring->in->written, memory_order_acquire) - consumed;
    if (!waiting)
        return ring->ended ? 0 : refuse(EAGAIN);
    if (waiting > RING_BYTES)
        return refuse(EPROTO);
    size = LESSER(size, waiting);
    size_t at = consumed % RING_BYTES;
    size_t first = LESSER(size, RING_BYTES - at);
    memcpy(bytes, ring->in_bytes + at, first);
    memcpy((char *)bytes + first, ring->in_bytes, size - first);
    consumed += (uint32_t)size;
    atomic_store_explicit(&ring->consumed, consumed, memory_order_relaxed);
    atomic_store_explicit(&ring->in->consumed, consumed, memory_order_release);
    return (ssize_t)size;
}

/* The reader had these cache lines last. Taking them over now, while the peer works on what was
 * just written, saves the next write from waiting for each. */
static void claim_ahead(struct ring_stream *ring) {
    if (ring->claimed - ring->written > CLAIMED_BYTES + CACHE_LINE)
        ring->claimed = ring->written;
    for (; ring->claimed - ring->written < CLAIMED_BYTES; ring->claimed += CACHE_LINE) {
        const char *line = ring->out_bytes + ring->claimed % RING_BYTES;
#if defined(__x86_64__)
        __asm__ volatile("prefetchw %0" : : "m"(*line)); /* the builtin needs -mprfchw for this */
#else
        __builtin_prefetch(line, 1);
#endif
    }
}

static ssize_t ring_write(struct stream *stream, const struct iovec *parts, int count) {
    struct ring_stream *ring = (struct ring_stream *)stream;
    size_t total = 0;
    for (int i = 0; i < count; i++) {
        /* Reading the peer's position misses the cache, so do it only when the ring seems full. */
        if (ring->written - ring->peer_consumed + parts[i].iov_len > RING_BYTES)
            ring->peer_consumed = atomic_load_explicit(&ring->out->consumed, memory_order_acquire);
        uint32_t used = ring->written - ring->peer_consumed;
        if (used > RING_BYTES)
            return refuse(EPROTO);
        size_t size = LESSER(parts[i].iov_len, RING_BYTES - used);
        size_t at = ring->written % RING_BYTES;
        size_t first = LESSER(size, RING_BYTES - at);
        memcpy(ring->out_bytes + at, parts[i].iov_base, first);
        memcpy(ring->out_bytes, (const char *)parts[i].iov_base + first, size - first);
        ring->written += (uint32_t)size;
        total += size;
        if (size < parts[i].iov_len)
            break;
    }
    if (!total)
        return refuse(EAGAIN);
    /* Sequentially consistent, like ring_arm: one of the two sides must see the other's store. */
    atomic_store(&ring->out->written, ring->written);
    if (atomic_load(&ring->out->reader_asleep) && atomic_exchange(&ring->out->reader_asleep, 0))
        socket_send(stream->fd, "", 1);
    claim_ahead(ring);
    return (ssize_t)total;
}

void ring_stream_init(struct ring_stream *ring, struct ring_memory *memory,
                      enum ring_direction reads, struct socket_stream *socket) {
    *ring = (struct ring_stream){.stream = {ring_read, ring_write, socket->stream.fd},
                                 .socket = socket,
                                 .in = &memory->words[reads],
                                 .out = &memory->words[!reads],
                                 .in_bytes = memory->bytes[reads],
                                 .out_bytes = memory->bytes[!reads]};
}

void ring_stream_catch_up(struct ring_stream *ring) {
    ring->consumed = ring->in->consumed;
    ring->claimed = ring->written = ring->out->written;
    ring->peer_consumed = ring->out->consumed;
}

bool ring_arm(struct ring_stream *ring) {
    atomic_store(&ring->in->reader_asleep, 1);
    return atomic_load(&ring->in->written) == ring->consumed && !ring->ended;
}

void ring_disarm(struct ring_stream *ring) {
    atomic_store_explicit(&ring->in->reader_asleep, 0, memory_order_relaxed);
}

void ring_answer(struct ring_stream *ring) {
    char bells[256];
    ssize_t got;
    while ((got = ring->socket->stream.read(&ring->socket->stream, bells, sizeof bells)) > 0)
        continue;
    if (got == 0 || errno != EAGAIN)
        ring->ended = true;
}

bool ring_pass_descriptor(struct socket_stream *socket, int fd, uint64_t deadline) {
    ssize_t sent;
    socket->attached = fd;
    while ((sent = socket->stream.write(&socket->stream, &(struct iovec){"", 1}, 1)) < 0 &&
           errno == EAGAIN && socket_wait(socket->stream.fd, SOCKET_WRITE, deadline))
        continue;
    socket->attached = -1;
    return sent > 0;
}
