/* One end of a ring, whose peer writes anything to the shared words at any time. */
#include "fuzz.h"
#include "protocol/transport/ring.h"

#include <sanitizer/asan_interface.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static struct ring_memory memory;
    static char own[2 * RING_BYTES];
    struct bytes input = {bytes, size};
    struct socket_stream socket;
    struct ring_stream ring;
    memset(memory.words, 0, sizeof memory.words);
    socket_stream_init(&socket, -1, false);
    ring_stream_init(&ring, &memory, RING_REQUESTS, &socket);
    ASAN_POISON_MEMORY_REGION(memory.slots, RING_BYTES);
    /* Each step may copy a whole ring. */
    for (int steps = 0; input.size && steps < 16; steps++) {
        uint8_t step = take_byte(&input) % 6;
        uint32_t number;
        take(&input, &number, sizeof number);
        size_t wanted = number % sizeof own;
        char *end = own + sizeof own;
        if (step == 0) {
            memory.words[RING_REQUESTS].written += number;
        } else if (step == 1) {
            memory.words[RING_REPLIES].consumed += number;
        } else if (step == 2) {
            memory.words[RING_REQUESTS].consumed = memory.words[RING_REPLIES].written = number;
        } else if (step == 3) {
            ssize_t got = ring.stream.read(&ring.stream, end - wanted, wanted);
            REQUIRE(got <= (ssize_t)LESSER(wanted, RING_BYTES));
        } else if (step == 4) {
            struct iovec parts[] = {{end - wanted / 3, wanted / 3}, {end - wanted, wanted}};
            ssize_t put = ring.stream.write(&ring.stream, parts, 2);
            REQUIRE(put <= (ssize_t)(wanted + wanted / 3));
        } else {
            REQUIRE(ring_arm(&ring) != ring_readable(&ring) || ring.ended);
            ring_disarm(&ring);
        }
    }
    return 0;
}
