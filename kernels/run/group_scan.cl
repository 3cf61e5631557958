/* A running sum over a work-group, in segments of 16 work-items. COMBINE, if it is defined,
 * takes the place of addition. */
#ifndef COMBINE
#define COMBINE OF(ACC, add)
#endif
#define SEGMENTS (GROUP / 16)
#define SCAN_CELLS (SEGMENTS * 17)

/* Returns the sum of the earlier work-items' values, and sets `total` to that of all. A barrier
 * must come between two calls with the same cells. */
INLINE VALUE(ACC) group_scan(local VALUE(ACC) *cells, VALUE(ACC) value, VALUE(ACC) identity,
                             VALUE(ACC) *total) {
    uint id = get_local_id(0), segment = id / 16;
    cells[id + segment] = value;
    SYNC();
    if (id < SEGMENTS) {
        VALUE(ACC) held[16], sum = identity;
        UNROLL for (uint i = 0; i < 16; i++)
            held[i] = cells[id * 17 + i];
        UNROLL for (uint i = 0; i < 16; i++) {
            cells[id * 17 + i] = sum;
            sum = COMBINE(sum, held[i]);
        }
        cells[id * 17 + 16] = sum;
    }
    SYNC();
    VALUE(ACC) before = identity, sum = before;
    UNROLL for (uint i = 0; i < SEGMENTS; i++) {
        before = i == segment ? sum : before;
        sum = COMBINE(sum, cells[i * 17 + 16]);
    }
    *total = sum;
    return COMBINE(before, cells[id + segment]);
}
