/* The arithmetic of boxes. */
#include "box.h"

struct box box_from_message(const struct msg_box *message) {
    struct box box = {.row_pitch = message->row_pitch, .slice_pitch = message->slice_pitch};
    for (size_t i = 0; i < 3; i++) {
        box.origin[i] = i < message->origin.count ? message->origin.items[i] : 0;
        box.region[i] = i < message->region.count ? message->region.items[i] : 1;
    }
    if (message->origin.count > 3 || message->region.count > 3)
        box.region[0] = 0;
    return box;
}

struct msg_box box_to_message(const struct box *box, uint64_t room[6]) {
    for (size_t i = 0; i < 3; i++) {
        room[i] = box->origin[i];
        room[3 + i] = box->region[i];
    }
    return (struct msg_box){{room, 3}, {room + 3, 3}, box->row_pitch, box->slice_pitch};
}

static bool add_product(uint64_t *sum, uint64_t a, uint64_t b) {
    uint64_t product;
    return !__builtin_mul_overflow(a, b, &product) && !__builtin_add_overflow(*sum, product, sum);
}

bool box_measure(struct box *box, uint64_t *first, uint64_t *end) {
    const size_t *region = box->region;
    uint64_t slice = 0;
    if (!box->row_pitch)
        box->row_pitch = region[0];
    if (!region[0] || !region[1] || !region[2] || box->row_pitch < region[0] ||
        !add_product(&slice, box->row_pitch, region[1]))
        return false;
    if (!box->slice_pitch)
        box->slice_pitch = slice;
    *first = box->origin[0];
    if (box->slice_pitch < slice || !add_product(first, box->origin[1], box->row_pitch) ||
        !add_product(first, box->origin[2], box->slice_pitch))
        return false;
    *end = *first;
    return add_product(end, region[0], 1) && add_product(end, region[1] - 1, box->row_pitch) &&
           add_product(end, region[2] - 1, box->slice_pitch);
}

bool box_is_inside(const struct box *box, const uint64_t size[3]) {
    for (size_t i = 0; i < 3; i++)
        if (!box->region[i] || box->origin[i] > size[i] ||
            box->region[i] > size[i] - box->origin[i])
            return false;
    return true;
}
