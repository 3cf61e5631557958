/* What the client relies on sockets to do. Linux's own and the portable ones pass the same tests.
 */
#include "common/os/clock.h"
#include "common/os/connect.h"
#include "common/os/network.h"
#include "common/os/socket.h"
#include "common/os/thread.h"
#include "unit.h"

#include <errno.h>
#include <stdio.h>

#define PATIENCE_SECONDS 30

static bool becomes(int fd, unsigned events) {
    return socket_wait(fd, events, clock_after(PATIENCE_SECONDS)) > 0;
}

static bool is_now(int fd, unsigned events) {
    return socket_wait(fd, events, 0) > 0;
}

static void assert_receives(int fd, const char *text) {
    char got[16] = "";
    assert_true(becomes(fd, SOCKET_READ));
    assert_int_equal(socket_receive(fd, got, sizeof got - 1), strlen(text));
    assert_string_equal(got, text);
}

/* Returns a descriptor, and gives the system's socket at its other end. */
static int connect_to_self(system_socket *far_end) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    char port[8];
    const char *why_unknown;
    network_start();
    system_socket listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_false(bind(listener, (struct sockaddr *)&address, size) || listen(listener, 1) ||
                 getsockname(listener, (struct sockaddr *)&address, &size));
    snprintf(port, sizeof port, "%u", ntohs(address.sin_port));
    int fd = connect_to_host("127.0.0.1", port, clock_after(PATIENCE_SECONDS), &why_unknown);
    assert_true(fd >= 0);
    *far_end = accept(listener, NULL, NULL);
    return fd;
}

static void a_pair_is_half_closed_before_it_hangs_up(void **state) {
    int ends[2];
    assert_int_equal(socket_pair(ends), 0);
    assert_false(is_now(ends[1], SOCKET_READ | SOCKET_END));
    assert_int_equal(socket_send(ends[0], "last", 4), 4);
    socket_shut(ends[0], SOCKET_WRITE);
    assert_true(is_now(ends[1], SOCKET_END));
    assert_false(socket_was_lost(ends[1]));
    assert_receives(ends[1], "last");
    assert_receives(ends[1], "");
    assert_int_equal(socket_send(ends[1], "back", 4), 4);
    assert_receives(ends[0], "back");
    descriptor_close(ends[0]);
    assert_true(socket_was_lost(ends[1]));
    assert_true(socket_send(ends[1], "x", 1) < 0 && errno == EPIPE);
    descriptor_close(ends[1]);
}

static void a_full_pair_takes_more_once_it_is_read(void **state) {
    static unsigned char block[4093], got[sizeof block];
    int ends[2];
    size_t sent = 0, received = 0;
    assert_int_equal(socket_pair(ends), 0);
    for (ssize_t size = 0; size >= 0; sent += (size_t)GREATER(size, 0)) {
        for (size_t i = 0; i < sizeof block; i++)
            block[i] = (unsigned char)((sent + i) % 251);
        size = socket_send(ends[0], block, sizeof block);
    }
    assert_int_equal(errno, EAGAIN);
    assert_false(is_now(ends[0], SOCKET_WRITE));
    for (ssize_t size; (size = socket_receive(ends[1], got, sizeof got)) > 0;)
        for (ssize_t i = 0; i < size; i++)
            assert_int_equal(got[i], received++ % 251);
    assert_int_equal(received, sent);
    assert_true(is_now(ends[0], SOCKET_WRITE));
    descriptor_close(ends[0]);
    descriptor_close(ends[1]);
}

static void *shut_reading_soon(void *fd) {
    clock_sleep_until(clock_now() + 50 * MILLISECOND);
    socket_shut(*(int *)fd, SOCKET_READ);
    return NULL;
}

static void to_end_reading_wakes_a_thread_and_keeps_what_came(void **state) {
    system_socket far_end;
    pthread_t thread;
    int fd = connect_to_self(&far_end);
    assert_int_equal(thread_start_masked(&thread, shut_reading_soon, &fd), 0);
    assert_receives(fd, "");
    pthread_join(thread, NULL);
    descriptor_close(fd);

    fd = connect_to_self(&far_end);
    assert_int_equal(send(far_end, "kept", 4, 0), 4);
    assert_true(becomes(fd, SOCKET_READ));
    socket_shut(fd, SOCKET_READ);
    assert_receives(fd, "kept");
    assert_receives(fd, "");
    descriptor_close(fd);
}

static void a_closed_connection_ends_and_was_not_lost(void **state) {
    system_socket far_end;
    int fd = connect_to_self(&far_end);
    assert_false(is_now(fd, SOCKET_END));
    assert_false(socket_is_silent(fd, 0));
    shutdown(far_end, SHUT_WR);
    assert_true(becomes(fd, SOCKET_END));
    assert_false(is_now(fd, 0));
    assert_false(socket_was_lost(fd));
    descriptor_close(fd);
}

static void one_wait_covers_both_kinds(void **state) {
    system_socket far_end;
    pthread_t thread;
    int ends[2];
    assert_int_equal(socket_pair(ends), 0);
    struct socket_watch watches[] = {
        {connect_to_self(&far_end), SOCKET_READ}, {-1, SOCKET_READ}, {ends[0], SOCKET_READ}};
    assert_int_equal(thread_start_masked(&thread, shut_reading_soon, &ends[0]), 0);
    assert_int_equal(socket_wait_for_any(watches, 3, clock_after(PATIENCE_SECONDS)), 1);
    assert_true(watches[2].is_ready);
    pthread_join(thread, NULL);
    assert_int_equal(send(far_end, "x", 1, 0), 1);
    assert_true(becomes(watches[0].fd, SOCKET_READ));
    assert_int_equal(socket_wait_for_any(watches, 3, 0), 2);
    descriptor_close(watches[0].fd);
    descriptor_close(ends[0]);
    descriptor_close(ends[1]);
}

RUN_TESTS(TEST(a_pair_is_half_closed_before_it_hangs_up),
          TEST(a_full_pair_takes_more_once_it_is_read),
          TEST(to_end_reading_wakes_a_thread_and_keeps_what_came),
          TEST(a_closed_connection_ends_and_was_not_lost), TEST(one_wait_covers_both_kinds))
