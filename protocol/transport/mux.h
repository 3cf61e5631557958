/* Many connections, here called channels, over one stream, the trunk: what an ssh login carries
 * between the library and `clserve relay`. Each channel ends in a socket on either side, and has
 * its own flow control, so one that is not read holds up no other. One thread at a time uses it.
 * docs/internals/protocol.md has the format. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/list.h"
#include "common/os/socket.h"

/* A client's first bytes, which no frame starts with. */
#define MUX_PREAMBLE "\xff\xff\xff\xff"
#define MUX_BEAT_SECONDS 5

struct mux_header {
    uint32_t kind, channel, size;
};

/* Start it zeroed, but for the first four. */
struct mux {
    struct stream *trunk;
    int output_fd; /* to poll for room; the trunk's own is for input */
    /* The relay's: returns a socket for a channel that the client opens, or -1. */
    int (*connect)(void);
    /* Set where the sockets lead to a relay, whose lost links the other side must hear of. */
    bool passes_on_losses;

    enum mux_state { MUX_OPEN, MUX_ENDED, MUX_BROKEN } state; /* the trunk's */
    uint64_t heard_at;
    struct list channels;
    size_t channel_count;
    uint32_t last_channel;
    struct buffer in, out, watches;
    struct mux_header arriving; /* of the data that is coming in, with the size that is left */
};

/* The client's: opens a channel, and takes over its socket. */
void mux_open(struct mux *mux, int fd);
/* Waits until bytes can move, one of a few `others` is ready or the deadline has come, and moves
 * them. The step that finds the trunk ended or broken leaves the channels open. Later steps only
 * hand on what has already come, and end them in good order. */
void mux_step(struct mux *mux, struct socket_watch *others, size_t count, uint64_t deadline);
/* Shows the other side that the trunk is alive. */
void mux_beat(struct mux *mux);
/* Closes every channel's socket at once. The trunk stays the caller's. */
void mux_release(struct mux *mux);
