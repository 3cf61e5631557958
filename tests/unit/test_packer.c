/* Packing, and the gauge of a link on a clock of the test's own. */
#include "common/os/clock.h"
#include "protocol/wire/packer.h"
#include "unit.h"

#define SOCKET_BUFFER_BYTES (4 * MIB)

struct simulated_link {
    double rate;
    uint64_t now, drained_at;
};

/* A send returns when the socket's buffer has room for it. */
static void send_burst(struct simulated_link *link, struct gauge *gauge, size_t bytes) {
    uint64_t buffer_time = (uint64_t)(SOCKET_BUFFER_BYTES / link->rate * SECOND);
    for (size_t sent = 0; sent < bytes; sent += PIECE_BYTES) {
        link->now += 250 * MICROSECOND * (link->rate < 1e9);
        gauge_note(gauge, link->now, 0, PIECE_BYTES, sent > 0);
        link->drained_at =
            GREATER(link->drained_at, link->now) + (uint64_t)(PIECE_BYTES / link->rate * SECOND);
        link->now = GREATER(link->now, link->drained_at - buffer_time);
    }
}

static void the_gauge_finds_a_links_rate_from_either_side(void **state) {
    static const double rates[] = {1e6, 12e6, 120e6, 3e9};
    for (size_t i = 0; i < 2 * COUNT_OF(rates); i++) {
        struct simulated_link link = {.rate = rates[i / 2], .now = 100 * SECOND};
        struct packer packer;
        packer_init(&packer, i % 2);
        send_burst(&link, &packer.gauge, 1024 * MIB);
        assert_in_range(packer.gauge.rate, 0.9 * link.rate, 1.1 * link.rate);
    }
}

static void bursts_that_a_buffer_swallows_do_not_make_a_link_seem_fast(void **state) {
    struct simulated_link link = {.rate = 12e6, .now = 100 * SECOND};
    struct packer packer;
    packer_init(&packer, false);
    for (int i = 0; i < 1000; i++, link.now += SECOND)
        send_burst(&link, &packer.gauge, 3 * MIB);
    assert_true(packer_finds_link_slow(&packer));
}

/* The size that travels, after checking that it unpacks to the same. */
static size_t size_sent(double rate, const void *bytes, size_t size) {
    struct packer packer;
    struct packed_bytes packed = {0};
    struct msg_data part = {.data = {bytes, size}};
    char *again = malloc(size);
    packer_init(&packer, false);
    packer.gauge.rate = rate;
    packer_pack(&packer, &part, false, &packed);
    assert_int_equal(unpack(part.packing, part.data, again, &error), CLS_OK);
    assert_memory_equal(again, bytes, size);
    free(again);
    packed_bytes_release(&packed);
    packer_release(&packer);
    return part.data.size;
}

static void data_is_compressed_only_where_the_saving_is_worth_the_time(void **state) {
    static uint32_t numbers[PIECE_BYTES / sizeof(uint32_t)];
    static const uint32_t masks[] = {0xFFFFFFFF, 0x0FFFFFFF, 0xFF};
    static const bool pays[][3] = {
        {false, false, false}, {true, false, false}, {true, true, false}};
    static const double rates[] = {12e6, 120e6, 1200e6};
    uint64_t random = 1;
    for (size_t kind = 0; kind < COUNT_OF(masks); kind++) {
        for (size_t i = 0; i < COUNT_OF(numbers); i++) {
            random = random * 6364136223846793005U + 1442695040888963407U;
            numbers[i] = (uint32_t)(random >> 32) & masks[kind];
        }
        size_t size = sizeof numbers - 3;
        for (size_t i = 0; i < COUNT_OF(rates); i++)
            assert_int_equal(size_sent(rates[i], numbers, size) < size, pays[kind][i]);
    }
    memset(numbers + 1000, 0, 100 * KIB);
    assert_int_equal(size_sent(1200e6, numbers, sizeof numbers), sizeof numbers - 99 * KIB);
}

RUN_TESTS(TEST(the_gauge_finds_a_links_rate_from_either_side),
          TEST(bursts_that_a_buffer_swallows_do_not_make_a_link_seem_fast),
          TEST(data_is_compressed_only_where_the_saving_is_worth_the_time))
