/* The two ends of a pair of rings, and their doorbell. */
#include "protocol/transport/ring.h"
#include "unit.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/socket.h>

#define MESSAGES 3000

static struct ring_memory memory;
static struct socket_stream sockets[2];
static struct ring_stream writer, reader;

static int open_ends(void **state) {
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds), 0);
    memset(memory.words, 0, sizeof memory.words);
    for (int i = 0; i < 2; i++)
        socket_stream_init(&sockets[i], fds[i], true);
    ring_stream_init(&writer, &memory, RING_REPLIES, &sockets[0]);
    ring_stream_init(&reader, &memory, RING_REQUESTS, &sockets[1]);
    return 0;
}

static int close_ends(void **state) {
    for (int i = 0; i < 2; i++)
        socket_stream_release(&sockets[i]);
    return 0;
}

static ssize_t put(const void *bytes, size_t size) {
    return writer.stream.write(&writer.stream, &(struct iovec){(void *)bytes, size}, 1);
}

static ssize_t take(void *bytes, size_t size) {
    return reader.stream.read(&reader.stream, bytes, size);
}

static bool bell_rings(int milliseconds) {
    return poll(&(struct pollfd){.fd = reader.stream.fd, .events = POLLIN}, 1, milliseconds) == 1;
}

static void the_layout_is_the_documented_one(void **state) {
    assert_int_equal(offsetof(struct ring_memory, words[RING_REQUESTS].consumed), 128);
    assert_int_equal(offsetof(struct ring_memory, words[RING_REPLIES].reader_asleep), 640);
    assert_int_equal(offsetof(struct ring_memory, bytes[RING_REPLIES]), 4096 + MIB);
    assert_int_equal(offsetof(struct ring_memory, slots), 4096 + 2 * MIB);
    assert_int_equal(sizeof memory, 4096 + 34 * MIB);
}

static void bytes_wrap_around_the_ring_and_its_counters(void **state) {
    static char sent[RING_BYTES + 1], got[sizeof sent];
    const uint32_t start = UINT32_MAX - 1000;
    writer.written = writer.peer_consumed = start;
    reader.consumed = reader.in->written = reader.in->consumed = start;
    for (size_t i = 0; i < sizeof sent; i++)
        sent[i] = (char)(i % 113);
    assert_int_equal(put(sent, sizeof sent), RING_BYTES);
    assert_true(put(sent, 1) == -1 && errno == EAGAIN);
    assert_int_equal(take(got, 5), 5);
    assert_int_equal(put(sent + RING_BYTES, 1), 1);
    assert_int_equal(take(got + 5, sizeof got - 5), sizeof got - 5);
    assert_memory_equal(got, sent, sizeof sent);
    assert_true(take(got, 1) == -1 && errno == EAGAIN);
}

static void the_bell_rings_once_and_only_for_a_sleeper(void **state) {
    char bytes[4];
    put("a", 1);
    assert_false(bell_rings(0));
    assert_false(ring_arm(&reader));
    take(bytes, 1);
    assert_true(ring_arm(&reader));
    put("b", 1);
    assert_true(bell_rings(0));
    ring_answer(&reader);
    put("c", 1);
    assert_false(bell_rings(0));
}

static void what_was_written_is_read_before_the_end(void **state) {
    char bytes[8];
    put("last", 4);
    socket_stream_release(&sockets[0]);
    ring_answer(&reader);
    assert_int_equal(take(bytes, sizeof bytes), 4);
    assert_int_equal(take(bytes, sizeof bytes), 0);
    assert_false(ring_arm(&reader));
}

static void a_peers_wild_counter_is_refused(void **state) {
    static char bytes[RING_BYTES + 1];
    reader.in->written = RING_BYTES + 1;
    assert_true(take(bytes, sizeof bytes) == -1 && errno == EPROTO);
    writer.out->consumed = 5;
    assert_true(put(bytes, sizeof bytes) == -1 && errno == EPROTO);
}

/* Each number goes out just as the reader, which has taken the last one, goes to sleep. */
static void *write_numbers(void *unused) {
    for (uint32_t number = 0; number < MESSAGES; number++) {
        put(&number, sizeof number);
        for (int turn = 0; writer.out->consumed != writer.written; turn++)
            if (turn > 1000)
                sched_yield();
    }
    return NULL;
}

static void no_wake_up_is_lost(void **state) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, write_numbers, NULL), 0);
    for (uint32_t wanted = 0, got; wanted < MESSAGES; wanted++) {
        while (take(&got, sizeof got) < 0) {
            assert_true(!ring_arm(&reader) || bell_rings(30000));
            ring_answer(&reader);
            ring_disarm(&reader);
        }
        assert_int_equal(got, wanted);
    }
    pthread_join(thread, NULL);
}

#define WITH_ENDS(test) cmocka_unit_test_setup_teardown(test, open_ends, close_ends)
RUN_TESTS(TEST(the_layout_is_the_documented_one),
          WITH_ENDS(bytes_wrap_around_the_ring_and_its_counters),
          WITH_ENDS(the_bell_rings_once_and_only_for_a_sleeper),
          WITH_ENDS(what_was_written_is_read_before_the_end),
          WITH_ENDS(a_peers_wild_counter_is_refused), WITH_ENDS(no_wake_up_is_lost))
