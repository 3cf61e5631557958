/* Frames over a stream that moves only a few bytes at a time. */
#include "protocol/wire/link.h"
#include "unit.h"

#include <errno.h>

/* What is written can be read back. Every second call would block. */
struct trickle {
    struct stream stream;
    struct buffer bytes;
    size_t taken, step, calls;
    bool closed;
};

static struct trickle trickle;
static struct link both_ends;
static struct message message;
static char payload[200000], landing[sizeof payload];

static ssize_t trickle_read(struct stream *stream, void *bytes, size_t size) {
    size = LESSER(size, LESSER(trickle.step, trickle.bytes.size - trickle.taken));
    errno = EAGAIN;
    if (!size || trickle.calls++ % 2)
        return !size && trickle.closed ? 0 : -1;
    memcpy(bytes, trickle.bytes.data + trickle.taken, size);
    trickle.taken += size;
    return (ssize_t)size;
}

static ssize_t trickle_write(struct stream *stream, const struct iovec *parts, int count) {
    size_t total = 0;
    errno = EAGAIN;
    if (trickle.calls++ % 2)
        return -1;
    for (int i = 0; i < count; i++) {
        size_t size = LESSER(parts[i].iov_len, trickle.step - total);
        buffer_append(&trickle.bytes, parts[i].iov_base, size);
        total += size;
    }
    return (ssize_t)total;
}

static void begin(size_t step) {
    trickle = (struct trickle){.stream = {trickle_read, trickle_write, -1}, .step = step};
    assert_true(link_init(&both_ends, &trickle.stream, 64 * MIB));
    for (size_t i = 0; i < sizeof payload; i++)
        payload[i] = (char)(i % 127);
}

static void end(void) {
    link_release(&both_ends);
    buffer_release(&trickle.bytes);
}

static void flush(void) {
    while (link_flush(&both_ends, &error) == CLS_E_BUSY)
        continue;
    assert_int_equal(link_unsent(&both_ends), 0);
}

static cls_status receive(void) {
    cls_status status;
    do
        status = link_receive(&both_ends, &message, &error);
    while (status == CLS_E_BUSY && trickle.taken < trickle.bytes.size);
    return status;
}

static void *place(struct link *link, const struct message *head, size_t size) {
    assert_true(head->tag == 2 && head->as.data.offset == 9 && size == sizeof landing);
    return memset(landing, 0, size);
}

static void lent_and_placed_bytes_keep_their_place_in_the_order(void **state) {
    const size_t steps[] = {1, 3, 7, 4096, 70001, MIB};
    for (size_t i = 0; i < 2 * COUNT_OF(steps); i++) {
        begin(steps[i / 2]);
        both_ends.place = i % 2 ? place : NULL;
        link_send(&both_ends, OP_ping, 1, &(struct msg_ping){{payload, 100000}});
        link_send_borrowed(&both_ends, 2,
                           &(struct msg_data){.offset = 9, .data = {payload, sizeof payload}});
        link_flush(&both_ends, &error);
        link_send(&both_ends, OP_release, 3, &(struct msg_release){4});
        flush();
        assert_false(link_is_borrowing(&both_ends));

        assert_true(!receive() && message.tag == 1 && message.as.ping.padding.size == 100000);
        assert_true(!receive() && message.tag == 2 && message.as.data.data.size == sizeof payload);
        assert_memory_equal(message.as.data.data.data, payload, sizeof payload);
        assert_int_equal(message.as.data.data.data == landing, i % 2);
        assert_true(!receive() && message.tag == 3 && message.as.release.id == 4);
        assert_int_equal(receive(), CLS_E_BUSY);
        end();
    }
}

static void an_exact_link_leaves_the_next_frame_in_the_stream(void **state) {
    begin(MIB);
    both_ends.exact = true;
    link_send(&both_ends, OP_hello, 0, &(struct msg_hello){.version = 1});
    size_t first = link_unsent(&both_ends);
    link_send(&both_ends, OP_ping, 1, &(struct msg_ping){0});
    flush();
    assert_true(!receive() && message.op == OP_hello);
    assert_int_equal(trickle.taken, first);
    end();
}

static void a_claimed_length_reserves_nothing(void **state) {
    begin(MIB);
    buffer_append(&trickle.bytes, "\0\0\0\4some bytes", 14);
    assert_int_equal(receive(), CLS_E_BUSY);
    assert_in_range(both_ends.in.capacity, 14, MIB);
    trickle.closed = true;
    assert_int_equal(receive(), CLS_E_DISCONNECTED);
    end();
}

static void a_frame_over_the_limit_is_refused_from_its_header(void **state) {
    begin(MIB);
    buffer_append(&trickle.bytes, "\1\0\0\4", 4);
    assert_int_equal(receive(), CLS_E_PROTOCOL);
    assert_error_says("67108865 bytes is over the limit of 67108864");
    end();
}

RUN_TESTS(TEST(lent_and_placed_bytes_keep_their_place_in_the_order),
          TEST(an_exact_link_leaves_the_next_frame_in_the_stream),
          TEST(a_claimed_length_reserves_nothing),
          TEST(a_frame_over_the_limit_is_refused_from_its_header))
