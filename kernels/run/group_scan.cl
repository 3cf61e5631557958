/* A running sum over a work-group, in segments of 16 work-items. */
#define SEGMENTS (GROUP / 16)
#define SCAN_CELLS (SEGMENTS * 17)

/* Returns the sum of the earlier work-items' values, and sets `total` to that of all. A barrier
 * must come between two calls with the same cells. */
INLINE VALUE(ACC) group_scan(local VALUE(ACC) *cells, VALUE(ACC) value, VALUE(ACC) *total) {
    uint id = get_local_id(0), segment = id / 16;
    cells[id + segment] = value;
    SYNC();
    if (id < SEGMENTS) {
        VALUE(ACC) held[16], sum = NUMBER(ACC, 0);
        UNROLL for (uint i = 0; i < 16; i++)
            held[i] = cells[id * 17 + i];
        UNROLL for (uint i = 0; i < 16; i++) {
            cells[id * 17 + i] = sum;
            sum = OF(ACC, add)(sum, held[i]);
        }
        cells[id * 17 + 16] = sum;
    }
    SYNC();
    VALUE(ACC) before = NUMBER(ACC, 0), sum = before;
    UNROLL for (uint i = 0; i < SEGMENTS; i++) {
        before = i == segment ? sum : before;
        sum = OF(ACC, add)(sum, cells[i * 17 + 16]);
    }
    *total = sum;
    return OF(ACC, add)(before, cells[id + segment]);
}
