/* Stands in for macos/darwin.c, so that the rest of macOS's files can be tested on Linux. */
#include "common/os/clock.h"
#include "common/os/portable/native.h"

bool native_describe(system_socket socket, struct tcp_facts *facts) {
    /* glibc's struct ends before the kernel's does. */
    struct {
        struct tcp_info start;
        uint64_t pacing_rates[2], bytes_acked, bytes_received;
    } info = {0};
    if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}))
        return false;
    uint8_t state = info.start.tcpi_state;
    *facts = (struct tcp_facts){.round_trip = info.start.tcpi_rtt * MICROSECOND,
                                .progress = info.bytes_acked + info.bytes_received,
                                .awaits_peer = info.start.tcpi_unacked,
                                .has_ended = state == TCP_CLOSE || state == TCP_CLOSE_WAIT};
    return true;
}
