/* Walks msgpack without building anything. */
#include "scan.h"

#include "bounds.h"

#include <stdbool.h>

#define BIN32 0xc6

/* The formats 0xc0 to 0xdf: the size of the count that follows the first byte, the fixed bytes
 * after that, and how many values each counted thing is (0 where bytes are counted). */
static const struct {
    unsigned char count_size, fixed, values;
} formats[32] = {
    [0x04] = {1, 0, 0},  [0x05] = {2, 0, 0}, [0x06] = {4, 0, 0}, [0x07] = {1, 1, 0},
    [0x08] = {2, 1, 0},  [0x09] = {4, 1, 0}, [0x0a] = {0, 4, 0}, [0x0b] = {0, 8, 0},
    [0x0c] = {0, 1, 0},  [0x0d] = {0, 2, 0}, [0x0e] = {0, 4, 0}, [0x0f] = {0, 8, 0},
    [0x10] = {0, 1, 0},  [0x11] = {0, 2, 0}, [0x12] = {0, 4, 0}, [0x13] = {0, 8, 0},
    [0x14] = {0, 2, 0},  [0x15] = {0, 3, 0}, [0x16] = {0, 5, 0}, [0x17] = {0, 9, 0},
    [0x18] = {0, 17, 0}, [0x19] = {1, 0, 0}, [0x1a] = {2, 0, 0}, [0x1b] = {4, 0, 0},
    [0x1c] = {2, 0, 1},  [0x1d] = {4, 0, 1}, [0x1e] = {2, 0, 2}, [0x1f] = {4, 0, 2},
};

struct walk {
    uint64_t at;   /* may pass the end of the bytes */
    uint64_t owed; /* values that containers have announced and that have not come yet */
    uint64_t seen;
    size_t last; /* where the latest value began */
};

/* Steps over headers until the value is complete or the bytes run out. */
static struct walk walk(const unsigned char *frame, size_t have) {
    struct walk walk = {.owed = 1};
    while (walk.owed && walk.at < have) {
        size_t start = walk.at;
        unsigned first = frame[walk.at++];
        if (first >= 0xc0 && first < 0xe0) {
            size_t format = first - 0xc0;
            if (formats[format].count_size > have - walk.at)
                break;
            uint64_t count = 0;
            for (unsigned i = 0; i < formats[format].count_size; i++)
                count = count << 8 | frame[walk.at++];
            walk.owed += count * formats[format].values;
            walk.at += formats[format].fixed + (formats[format].values ? 0 : count);
        } else if (first >= 0xa0 && first < 0xc0) {
            walk.at += first & 31;
        } else if (first >= 0x80 && first < 0xa0) {
            walk.owed += (uint64_t)(first & 15) * (first < 0x90 ? 2 : 1);
        }
        walk.last = start;
        walk.owed--;
        walk.seen++;
    }
    return walk;
}

cls_status scan_frame(const unsigned char *frame, size_t size, struct error *error) {
    struct walk end = walk(frame, size);
    if (end.owed || end.at > size)
        return error_set(error, CLS_E_PROTOCOL,
                         "malformed frame: its msgpack value needs more than its %zu bytes", size);
    if (end.at < size)
        return error_set(error, CLS_E_PROTOCOL,
                         "malformed frame: %zu bytes follow its msgpack value",
                         size - (size_t)end.at);
    if (end.seen > MAX_FRAME_VALUES)
        return error_set(error, CLS_E_PROTOCOL, "a frame may hold at most %zu msgpack values",
                         MAX_FRAME_VALUES);
    return CLS_OK;
}

size_t scan_trailing_bin(const unsigned char *frame, size_t have, size_t size) {
    struct walk end = walk(frame, have);
    return !end.owed && end.at == size && frame[end.last] == BIN32 ? end.last : 0;
}
