/* How the channels of a trunk end, which tells a daemon whether to keep their sessions. */
#include "common/os/clock.h"
#include "protocol/transport/mux.h"
#include "unit.h"

static struct socket_stream trunk;
static struct mux mux;
static int trunks_far_end, daemons_end;

static void open_a_channel(void) {
    int trunk_ends[2], channel_ends[2];
    assert_int_equal(socket_pair(trunk_ends), 0);
    assert_int_equal(socket_pair(channel_ends), 0);
    socket_stream_init(&trunk, trunk_ends[0], false);
    trunks_far_end = trunk_ends[1];
    daemons_end = channel_ends[1];
    mux = (struct mux){.trunk = &trunk.stream, .output_fd = trunk_ends[0]};
    mux_open(&mux, channel_ends[0]);
}

static bool daemon_sees_an_end(void) {
    return socket_wait(daemons_end, SOCKET_END, 0) > 0;
}

static void close_all(void) {
    mux_release(&mux);
    socket_stream_release(&trunk);
    descriptor_close(trunks_far_end);
    descriptor_close(daemons_end);
}

static void a_trunk_that_cannot_be_written_looks_like_a_lost_link(void **state) {
    open_a_channel();
    socket_shut(trunks_far_end, SOCKET_READ);
    mux_step(&mux, NULL, 0, NEVER);
    assert_int_equal(mux.state, MUX_BROKEN);
    assert_false(daemon_sees_an_end());
    mux_release(&mux);
    assert_true(socket_was_lost(daemons_end));
    close_all();
}

static void steps_after_the_trunks_end_look_like_a_client_that_closed(void **state) {
    open_a_channel();
    socket_shut(trunks_far_end, SOCKET_WRITE);
    mux_step(&mux, NULL, 0, NEVER);
    assert_int_equal(mux.state, MUX_ENDED);
    assert_false(daemon_sees_an_end());
    mux_step(&mux, NULL, 0, NEVER);
    assert_true(daemon_sees_an_end());
    assert_false(socket_was_lost(daemons_end));
    close_all();
}

RUN_TESTS(TEST(a_trunk_that_cannot_be_written_looks_like_a_lost_link),
          TEST(steps_after_the_trunks_end_look_like_a_client_that_closed))
