/* The system's own sockets, on Windows. */
#include "common/os/clock.h"
#include "common/os/portable/native.h"
#include "win32.h"

#include <mstcpip.h>
#include <pthread.h>

/* Windows takes all of a send or none, however large, so this bounds what it holds. */
#define MAX_SEND_BYTES MIB
#define MAX_SEND_PARTS 16

static void start_winsock(void) {
    WSAStartup(MAKEWORD(2, 2), &(WSADATA){0});
}

void network_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_winsock);
}

system_socket native_open(int family, int type) {
    network_start();
    SOCKET opened =
        WSASocketW(family, type, 0, NULL, 0, WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
    if (win32_check(opened != INVALID_SOCKET))
        ioctlsocket(opened, FIONBIO, &(u_long){1});
    return opened;
}

int native_connect(system_socket socket, const struct sockaddr *address, socklen_t size) {
    if (win32_check(!connect(socket, address, size)))
        return 0;
    return errno == EAGAIN ? EINPROGRESS : errno;
}

int native_outcome(system_socket socket) {
    DWORD code = 0;
    if (getsockopt(socket, SOL_SOCKET, SO_ERROR, (char *)&code, &(int){sizeof code}))
        code = GetLastError();
    return code ? win32_problem(code) : 0;
}

ssize_t native_receive(system_socket socket, void *bytes, size_t size, int flags) {
    int got = recv(socket, bytes, (int)LESSER(size, INT_MAX), flags);
    return win32_check(got >= 0) ? got : -1;
}

ssize_t native_send(system_socket socket, const struct iovec *parts, int count) {
    WSABUF buffers[MAX_SEND_PARTS];
    DWORD used = 0, sent = 0;
    for (size_t room = MAX_SEND_BYTES; (int)used < LESSER(count, MAX_SEND_PARTS) && room; used++) {
        buffers[used] = (WSABUF){(ULONG)LESSER(parts[used].iov_len, room), parts[used].iov_base};
        room -= buffers[used].len;
    }
    return win32_check(!WSASend(socket, buffers, used, &sent, 0, NULL, NULL)) ? (ssize_t)sent : -1;
}

void native_close(system_socket socket) {
    closesocket(socket);
}

/* Before Windows 10 version 2004, WSAPoll misses a refused connection. */
void native_wait(struct native_watch *watches, size_t count, uint64_t deadline) {
    fd_set reading = {0}, writing = {0}, failing = {0};
    for (size_t i = 0; i < count; i++) {
        if (watches[i].events & SOCKET_READ)
            FD_SET(watches[i].socket, &reading);
        if (watches[i].events & SOCKET_WRITE) {
            FD_SET(watches[i].socket, &writing);
            FD_SET(watches[i].socket, &failing);
        }
    }
    int timeout = clock_poll_timeout(deadline);
    struct timeval span = {timeout / 1000, timeout % 1000 * 1000};
    select(0, &reading, &writing, &failing, timeout < 0 ? NULL : &span);
    for (size_t i = 0; i < count; i++) {
        SOCKET own = watches[i].socket;
        watches[i].is_ready =
            FD_ISSET(own, &reading) || FD_ISSET(own, &writing) || FD_ISSET(own, &failing);
    }
}

/* SIO_TCP_INFO and TCP_INFO_v0, from Windows 10 version 1703, which mingw-w64 10 lacks. */
#define TCP_INFO_CONTROL _WSAIORW(IOC_VENDOR, 39)
enum { STATE_CLOSED = 0, STATE_CLOSE_WAIT = 7 };

struct connection_info {
    ULONG state, segment_size;
    ULONG64 age_ms;
    BOOLEAN has_timestamps;
    ULONG round_trip_us, least_round_trip_us, bytes_in_flight;
    ULONG congestion_window, send_window, receive_window, receive_buffer;
    ULONG64 bytes_out, bytes_in;
    ULONG bytes_reordered, bytes_resent, fast_resends, duplicate_acks, timeouts;
    UCHAR syn_resends;
};

bool native_describe(system_socket socket, struct tcp_facts *facts) {
    struct connection_info info;
    DWORD version = 0, size;
    if (WSAIoctl(socket, TCP_INFO_CONTROL, &version, sizeof version, &info, sizeof info, &size,
                 NULL, NULL))
        return false;
    *facts = (struct tcp_facts){.round_trip = info.round_trip_us * MICROSECOND,
                                .progress = info.bytes_in + info.bytes_out - info.bytes_resent,
                                .awaits_peer = info.bytes_in_flight && info.send_window,
                                .has_ended =
                                    info.state == STATE_CLOSED || info.state == STATE_CLOSE_WAIT};
    return true;
}
