/* The local fast path: a stream over two rings in shared memory, with data slots beside them. The
 * socket stays open as a doorbell, to carry descriptors, and to show that the peer is alive. */
#pragma once

#include "common/os/socket.h"

#include <stdatomic.h>
#include <stdint.h>

#define RING_VERSION 1
#define RING_BYTES MIB
#define SLOT_BYTES (2 * MIB)
#define SLOT_COUNT 16

/* Each word has its own pair of cache lines. The peer can write anything to any of them. */
struct ring_words {
    _Alignas(128) _Atomic uint32_t written;
    _Alignas(128) _Atomic uint32_t consumed;
    _Alignas(128) _Atomic uint32_t reader_asleep;
};

/* What the client may tell the worker. Zeros cost only speed. */
struct ring_hints {
    _Atomic uint32_t is_done;  /* it will not touch this memory again */
    _Atomic uint32_t core;     /* one more than the core that sent the latest request */
    _Atomic uint32_t sleepers; /* threads of the program that sleep until a reply comes */
};

static inline int ring_hinted_core(const struct ring_hints *hints) {
    return (int)(hints->core % INT32_MAX) - 1;
}

enum ring_direction { RING_REQUESTS, RING_REPLIES };

struct ring_memory {
    struct ring_words words[2];
    struct ring_hints hints;
    _Alignas(4096) char bytes[2][RING_BYTES];
    char slots[SLOT_COUNT][SLOT_BYTES];
};

struct ring_stream {
    struct stream stream;
    struct socket_stream *socket;
    struct ring_words *in, *out;
    const char *in_bytes;
    char *out_bytes;
    _Atomic uint32_t consumed;
    bool ended;
    _Alignas(64) uint32_t written, peer_consumed, claimed;
};

void ring_stream_init(struct ring_stream *ring, struct ring_memory *memory,
                      enum ring_direction reads, struct socket_stream *socket);

/* For a reader and writer who carry on from where others stopped. */
void ring_stream_catch_up(struct ring_stream *ring);

/* Safe from any thread. Asking for the next bytes too lets their cache miss overlap with the
 * count's. */
static inline bool ring_readable(struct ring_stream *ring) {
    uint32_t consumed = atomic_load_explicit(&ring->consumed, memory_order_relaxed);
    __builtin_prefetch(ring->in_bytes + consumed % RING_BYTES);
    __builtin_prefetch(ring->in_bytes + (consumed + 64) % RING_BYTES);
    return atomic_load_explicit(&ring->in->written, memory_order_acquire) != consumed;
}

/* Asks the peer to ring the doorbell at its next write. False if there are bytes already. */
bool ring_arm(struct ring_stream *ring);
void ring_disarm(struct ring_stream *ring);
/* A ring cannot carry a descriptor, so that goes on a socket with one byte. With `fd` -1, the byte
 * goes alone, and so ends a list of them. False if it cannot be sent in time. */
bool ring_pass_descriptor(struct socket_stream *socket, int fd, uint64_t deadline);
/* Reads what has come on the socket: doorbells, descriptors, or its end. */
void ring_answer(struct ring_stream *ring);
