/* A non-blocking byte stream: a socket, a pair of rings, or a layer over another stream. One thread
 * may read while another writes. */
#pragma once

#include "common/base/macros.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

#define MAX_WAITING_DESCRIPTORS 64
#define MAX_WATCHES 2100 /* in one wait */

struct stream {
    /* Like read(2) and writev(2): 0 from read is the end, and -1 sets errno, to EAGAIN when the
     * call would block. */
    ssize_t (*read)(struct stream *stream, void *bytes, size_t size);
    ssize_t (*write)(struct stream *stream, const struct iovec *parts, int count);
    /* What to poll after EAGAIN. */
    int fd;
};

/* A stream on a socket. Descriptors that arrive with the bytes wait in line until taken. */
struct socket_stream {
    struct stream stream;
    int received[MAX_WAITING_DESCRIPTORS];
    size_t received_count;
    int attached; /* borrowed; goes out with the next write, or -1 */
    bool accepts_descriptors;
};

/* Takes over `fd` and makes it non-blocking. */
void socket_stream_init(struct socket_stream *socket, int fd, bool accepts_descriptors);
/* The oldest received descriptor, now the caller's, or -1. */
int socket_stream_take(struct socket_stream *socket);
void socket_stream_release(struct socket_stream *socket);

/* SOCKET_END is for waiting only: the peer will send no more, though bytes may be left to read. */
enum { SOCKET_READ = 1, SOCKET_WRITE = 2, SOCKET_END = 4 };

/* One with no `events` is ready only when it has hung up. One whose `fd` is -1 never is. */
struct socket_watch {
    int fd;
    unsigned events;
    bool is_ready, has_hung_up;
};

/* These wait until a socket is ready or the deadline has come, and return as poll(2) does. */
int socket_wait(int fd, unsigned events, uint64_t deadline);
int socket_wait_for_any(struct socket_watch *watches, size_t count, uint64_t deadline);
/* Waits until the other end of a pair has read all that was written to this one. */
void socket_await_taken(int fd, uint64_t deadline);
/* Like recv(2) and send(2). They neither block nor raise a signal. */
ssize_t socket_receive(int fd, void *bytes, size_t size);
ssize_t socket_send(int fd, const void *bytes, size_t size);
/* Ends reading, writing or both, for every holder of the socket. */
void socket_shut(int fd, unsigned directions);
/* Two connected sockets, tuned. Returns 0 or an errno value. */
int socket_pair(int ends[2]);
/* For a socket or shared memory. Accepts -1. */
void descriptor_close(int fd);

/* Sets a connected socket up for small frames and large transfers. */
void socket_tune(int fd);
/* Whether a connected socket is TCP with a round trip of a millisecond or more. */
bool socket_is_distant(int fd);
/* While `on`, small TCP writes share a packet, which leaves once the one before is acknowledged.
 * Turning it off sends them. */
void socket_gather(int fd, bool on);
/* Whether a TCP peer has sent nothing for so many seconds, with bytes or probes on their way to it.
 * After SILENCE_SECONDS, an idle connection to such a peer fails by itself. */
bool socket_is_silent(int fd, unsigned seconds);
#define SILENCE_SECONDS 20
/* For a connection that has ended: whether its link was lost, and not closed by a peer that was in
 * reach. On TCP, packets then went unanswered. On a UNIX socket, a go-between says so by closing,
 * where for a peer that closed it would only have shut down its sending side. */
bool socket_was_lost(int fd);
/* Makes closing it drop what is unsent, so that nothing reaches the peer late. */
void socket_abandon(int fd);
