/* Scales an image of [rows, columns, channels], with pixel centres at half steps. With ACC it is
 * bilinear. Positions are fractions of whole numbers, so they are exact at any size. */
#ifdef ACC
typedef struct {
    long first, second;
    VALUE(ACC) share; /* of the second */
} neighbours;

/* Oclgrind cannot run an inlined function that returns a struct. */
INLINE void find_neighbours(neighbours *found, long at, long from, long to) {
    long position = clamp((2 * at + 1) * from - to, 0L, 2 * to * (from - 1));
    long first = position / (2 * to), rest = position - first * 2 * to;
    found->first = first;
    found->second = first + (rest > 0);
    found->share = OF(ACC, divide)(NUMBER(ACC, rest), NUMBER(ACC, 2 * to));
}

#if OF(ACC, emulated)
INLINE ulong blend(ulong a, ulong b, ulong share) {
    ulong of_a = f64_multiply(a, f64_subtract(F64_ONE, share));
    return f64_equal(a, b) ? a : f64_add(of_a, f64_multiply(b, share));
}

INLINE ulong nearest(ulong a) {
    bool goes_away = F64_SIZE(f64_subtract(a, f64_trunc(a))) >= F64_HALF;
    return f64_add(f64_trunc(a), (a & F64_SIGN) | (goes_away ? F64_ONE : 0));
}
#else
INLINE VALUE(ACC) blend(VALUE(ACC) a, VALUE(ACC) b, VALUE(ACC) share) {
    return a == b ? a : a * (1 - share) + b * share;
}

#define nearest round
#endif
#endif

KERNEL resize(global STORED(IN) *restrict out, global const STORED(IN) *restrict in, long in_rows,
              long in_columns, long rows, long columns, long channels) {
    long at = GLOBAL_ID, place = at / channels, row = place / columns, column = place % columns;
    if (row >= rows)
        return;
    in += at - place * channels;
#define PIXEL(y, x) in[((y) * in_columns + (x)) * channels]
#ifdef ACC
    neighbours y, x;
    find_neighbours(&y, row, in_rows, rows);
    find_neighbours(&x, column, in_columns, columns);
#define ALONG(y) blend(READ(IN, ACC, PIXEL(y, x.first)), READ(IN, ACC, PIXEL(y, x.second)), x.share)
    VALUE(ACC) value = blend(ALONG(y.first), ALONG(y.second), y.share);
    out[at] = WRITE(ACC, IN, ROUNDS ? nearest(value) : value);
#else
    out[at] = PIXEL((2 * row + 1) * in_rows / (2 * rows),
                    (2 * column + 1) * in_columns / (2 * columns));
#endif
}
