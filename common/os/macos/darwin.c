/* The calls that only macOS has. This is the one file that a build for macOS does not share with
 * the portable build on Linux. */
#include "common/os/clock.h"
#include "common/os/files.h"
#include "common/os/portable/native.h"

#include <dlfcn.h>

/* From <netinet/tcp_fsm.h>, which zig lacks. */
enum { STATE_CLOSED = 0, STATE_CLOSE_WAIT = 5 };

bool native_describe(system_socket socket, struct tcp_facts *facts) {
    struct tcp_connection_info info;
    if (getsockopt(socket, IPPROTO_TCP, TCP_CONNECTION_INFO, &info, &(socklen_t){sizeof info}))
        return false;
    *facts = (struct tcp_facts){
        .round_trip = info.tcpi_srtt * MILLISECOND,
        .progress = info.tcpi_rxbytes + info.tcpi_txbytes - info.tcpi_txretransmitbytes,
        .awaits_peer = info.tcpi_snd_sbbytes && info.tcpi_snd_wnd,
        .has_ended = info.tcpi_state == STATE_CLOSED || info.tcpi_state == STATE_CLOSE_WAIT};
    return true;
}

bool files_find_own_code(char path[PATH_MAX]) {
    Dl_info own;
    return dladdr((void *)files_find_own_code, &own) && realpath(own.dli_fname, path);
}
