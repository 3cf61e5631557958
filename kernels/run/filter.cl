/* Slides weights over a batch of matrices; struct filter in filter.c gives the sum. In each pair of
 * sizes, s0 counts rows and s1 columns. With TAPS_DOWN and TAPS_ACROSS, it works in tiles. */
enum { EDGE_CONSTANT, EDGE_REFLECT, EDGE_WRAP, EDGE_NEAREST, EDGE_MIRROR };

/* The element that stands in for one beyond the edge, or -1 for the constant. */
INLINE long resolve(long at, long length, uint edge) {
    if (at >= 0 && at < length)
        return at;
    if (edge == EDGE_CONSTANT)
        return -1;
    if (edge == EDGE_NEAREST || length == 1)
        return at < 0 ? 0 : length - 1;
    long period = edge == EDGE_WRAP ? length : 2 * length - (edge == EDGE_MIRROR ? 2 : 0);
    at %= period;
    at += at < 0 ? period : 0;
    return at < length ? at : period - at - (edge == EDGE_REFLECT);
}

INLINE VALUE(ACC) pixel(global const STORED(IN) *in, long2 size, long y, long x, uint edge,
                        VALUE(ACC) outside) {
    y = resolve(y, size.s0, edge);
    x = resolve(x, size.s1, edge);
    return y < 0 || x < 0 ? outside : READ(IN, ACC, in[y * size.s1 + x]);
}

INLINE VALUE(ACC) weight(global const STORED(ACC) *weights, long count, long at, uint flip) {
    VALUE(ACC) value = OF(ACC, load)(weights[flip ? count - 1 - at : at]);
    return flip ? value : OF(ACC, conjugate)(value);
}

#define ADD_PRODUCT(sum, a, b) sum = OF(ACC, add)(sum, OF(ACC, multiply)(a, b))

KERNEL filter(global STORED(OUT) *restrict out, global const STORED(IN) *restrict in,
              global const STORED(ACC) *restrict weights, long batch, long2 in_size, long2 out_size,
              long2 size, long2 before, uint flip, uint edge, VALUE(ACC) outside) {
#ifdef TAPS_DOWN
#define ROWS 32
#define COLUMNS 64
#define EACH (ROWS * COLUMNS / GROUP)
#define TAPS (TAPS_DOWN * TAPS_ACROSS)
#define HEIGHT (ROWS + TAPS_DOWN - 1)
#define WIDTH (COLUMNS + TAPS_ACROSS - 1)
    local VALUE(ACC) tile[HEIGHT * WIDTH], taps[TAPS];
    uint id = get_local_id(0), group = get_group_id(0), x = id % COLUMNS, y = id / COLUMNS * EACH;
    uint down = (out_size.s0 + ROWS - 1) / ROWS, across = (out_size.s1 + COLUMNS - 1) / COLUMNS;
    long left = (long)(group % across) * COLUMNS, top = (long)(group / across % down) * ROWS;
    long matrix = group / across / down, from_y = top - before.s0, from_x = left - before.s1;
    in += matrix * in_size.s0 * in_size.s1;
    for (uint i = id; i < TAPS; i += GROUP)
        taps[i] = weight(weights, TAPS, i, flip);
    if (from_y >= 0 && from_x >= 0 && from_y + HEIGHT <= in_size.s0 &&
        from_x + WIDTH <= in_size.s1) {
        in += from_y * in_size.s1 + from_x;
        UNROLL_BY(8) for (uint i = id; i < HEIGHT * WIDTH; i += GROUP)
            tile[i] = READ(IN, ACC, in[i / WIDTH * in_size.s1 + i % WIDTH]);
    } else {
        for (uint i = id; i < HEIGHT * WIDTH; i += GROUP)
            tile[i] = pixel(in, in_size, from_y + i / WIDTH, from_x + i % WIDTH, edge, outside);
    }
    SYNC();

    /* A work-item makes a column of results, which share most of their pixels. */
    VALUE(ACC) sums[EACH];
    UNROLL for (uint row = 0; row < EACH; row++)
        sums[row] = NUMBER(ACC, 0);
    for (uint i = 0; i < TAPS_ACROSS; i++)
        UNROLL for (uint j = 0; j < TAPS_DOWN; j++)
            UNROLL for (uint row = 0; row < EACH; row++)
                ADD_PRODUCT(sums[row], taps[j * TAPS_ACROSS + i],
                            tile[(y + row + j) * WIDTH + x + i]);
    out += (matrix * out_size.s0 + top + y) * out_size.s1 + left + x;
    UNROLL for (uint row = 0; row < EACH; row++)
        if (left + x < out_size.s1 && top + y + row < out_size.s0)
            out[row * out_size.s1] = WRITE(ACC, OUT, sums[row]);
#else
    long at = GLOBAL_ID, line = at / out_size.s1, matrix = line / out_size.s0;
    if (matrix >= batch)
        return;
    long2 from = (long2)(line - matrix * out_size.s0, at - line * out_size.s1) - before;
    long2 first = 0, end = size;
    in += matrix * in_size.s0 * in_size.s1;
    if (edge == EDGE_CONSTANT && OF(ACC, equal)(outside, NUMBER(ACC, 0))) {
        first = max(first, -from);
        end = min(end, in_size - from);
    }
    bool inside = all(from + first >= 0) && all(from + end <= in_size);
    VALUE(ACC) sum = NUMBER(ACC, 0);
    for (long j = first.s0; j < end.s0; j++) {
        long y = from.s0 + j, count = size.s0 * size.s1;
        if (inside) {
            UNROLL_BY(4) for (long i = first.s1; i < end.s1; i++)
                ADD_PRODUCT(sum, weight(weights, count, j * size.s1 + i, flip),
                            READ(IN, ACC, in[y * in_size.s1 + from.s1 + i]));
        } else {
            for (long i = first.s1; i < end.s1; i++)
                ADD_PRODUCT(sum, weight(weights, count, j * size.s1 + i, flip),
                            pixel(in, in_size, y, from.s1 + i, edge, outside));
        }
    }
    out[at] = WRITE(ACC, OUT, sum);
#endif
}
