/* The relay's end of an ssh login, whose client sends anything, in pieces of any size. */
#include "fuzz.h"
#include "protocol/transport/mux.h"

#include <errno.h>

#define MAX_OPENED 8

static struct bytes input;
static size_t piece_size;
static int daemon_ends[MAX_OPENED];
static size_t opened;

static ssize_t read_input(struct stream *stream, void *bytes, size_t room) {
    size_t size = LESSER(LESSER(room, piece_size), input.size);
    take(&input, bytes, size);
    return (ssize_t)size;
}

static ssize_t take_output(struct stream *stream, const struct iovec *parts, int count) {
    return (ssize_t)parts->iov_len;
}

static int connect_daemon(void) {
    int ends[2];
    if (opened == MAX_OPENED || socket_pair(ends))
        return -1;
    daemon_ends[opened++] = ends[1];
    socket_send(ends[1], "reply", 5);
    if (opened % 3 == 0)
        socket_shut(ends[1], SOCKET_READ | SOCKET_WRITE);
    return ends[0];
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static int always_ready[2] = {-1, -1};
    if (always_ready[0] < 0) {
        REQUIRE(!socket_pair(always_ready));
        socket_send(always_ready[1], "", 1);
    }
    input = (struct bytes){bytes, size};
    piece_size = 1 + GREATER(take_byte(&input), size / 64);
    struct stream trunk = {read_input, take_output, always_ready[0]};
    struct mux mux = {&trunk, always_ready[0], connect_daemon};
    while (mux.state == MUX_OPEN)
        mux_step(&mux, NULL, 0, 0);
    REQUIRE(mux.channel_count <= opened);
    mux_step(&mux, NULL, 0, 0);
    mux_release(&mux);
    size_t delivered = 0;
    while (opened) {
        char received[4096];
        ssize_t got;
        int fd = daemon_ends[--opened];
        while ((got = socket_receive(fd, received, sizeof received)) > 0)
            delivered += (size_t)got;
        REQUIRE(!got || errno != EAGAIN); /* every channel has been closed */
        descriptor_close(fd);
    }
    REQUIRE(delivered <= size);
    return 0;
}
