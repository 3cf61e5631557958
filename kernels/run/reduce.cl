/* Reduces [outer, length, inner] to [outer, parts, inner], where a part is `chunk` elements and
 * each result is a unit of work for `lanes` work-items.
 *
 * COMBINE joins two values. With FINDS_PLACE it says which one wins instead, and `in_places`,
 * unless it is null, has the places that an earlier pass found. */
#if FINDS_PLACE
INLINE bool beats(VALUE(ACC) a, VALUE(ACC) b) {
    return !OF(ACC, isnan)(b) && (OF(ACC, isnan)(a) || COMBINE(a, b));
}

#define TAKE(stored, index)                                                                        \
    {                                                                                              \
        VALUE(ACC) value = READ(IN, ACC, stored);                                                  \
        if (beats(value, best)) {                                                                  \
            best = value;                                                                          \
            place = index;                                                                         \
        }                                                                                          \
    }
#else
#define TAKE(stored, index) best = COMBINE(best, READ(IN, ACC, stored));
#endif

/* Several loads start before the first is used, which a GPU needs to reach its bandwidth. */
#define TAKE_VECTORS(batch)                                                                        \
    {                                                                                              \
        RUN(IN, 16) runs[batch];                                                                   \
        UNROLL for (uint k = 0; k < batch; k++)                                                    \
            runs[k].bits = ((global const uint4 *)in)[i + k * lanes];                              \
        UNROLL for (uint k = 0; k < batch; k++)                                                    \
            UNROLL for (uint j = 0; j < WIDTH; j++)                                                \
                TAKE(runs[k].at[j], (i + k * lanes) * WIDTH + j)                                   \
    }

#define TAKE_ELEMENTS(batch)                                                                       \
    {                                                                                              \
        STORED(IN) held[batch];                                                                    \
        UNROLL for (uint k = 0; k < batch; k++)                                                    \
            held[k] = in[(i + k * lanes) * inner];                                                 \
        UNROLL for (uint k = 0; k < batch; k++)                                                    \
            TAKE(held[k], i + k * lanes)                                                           \
    }

KERNEL reduce(global STORED(OUT) *restrict out, global long *restrict out_places,
              global const STORED(IN) *restrict in, global const long *restrict in_places,
              ulong units, ulong length, ulong inner, ulong parts, ulong chunk, uint lanes,
              uint aligned, OF(ACC, part) divisor) {
    local VALUE(ACC) bests[GROUP];
    uint id = get_local_id(0), lane = id & (lanes - 1), place = 0;
    ulong unit = GLOBAL_ID >> (31 - clz(lanes)), line = unit / inner, outer = line / parts;
    ulong start = (line - outer * parts) * chunk;
    ulong base = (outer * length + start) * inner + (unit - line * inner);
    uint count = unit < units ? min(length - start, chunk) : 0;
    uint vectors = aligned ? count / WIDTH : 0;
    in += base;

#ifdef IDENTITY
    VALUE(ACC) best = NUMBER(ACC, IDENTITY);
#else
    VALUE(ACC) best = count ? READ(IN, ACC, in[0]) : NUMBER(ACC, 0);
#endif
    uint i = lane;
    for (; ON_GPU && i + 3 * lanes < vectors; i += 4 * lanes)
        TAKE_VECTORS(4)
    for (; i < vectors; i += lanes)
        TAKE_VECTORS(1)
    for (i = vectors * WIDTH + lane; ON_GPU && i + 7 * lanes < count; i += 8 * lanes)
        TAKE_ELEMENTS(8)
    for (; i < count; i += lanes)
        TAKE_ELEMENTS(1)

#if ON_GPU
#if FINDS_PLACE
    local uint places[GROUP];
#endif
    for (uint half_way = lanes / 2; half_way; half_way /= 2) {
        if (lane >= half_way && lane < 2 * half_way) {
            bests[id] = best;
#if FINDS_PLACE
            places[id] = place;
#endif
        }
        SYNC();
        if (lane < half_way) {
            VALUE(ACC) other = bests[id + half_way];
#if FINDS_PLACE
            if (beats(other, best) || (!beats(best, other) && places[id + half_way] < place)) {
                best = other;
                place = places[id + half_way];
            }
#else
            best = COMBINE(best, other);
#endif
        }
    }
#endif

    if (lane || unit >= units)
        return;
#if DIVIDES
    best /= divisor;
#endif
#if FINDS_PLACE
    out_places[unit] = in_places ? in_places[base + place * inner] : (long)(start + place);
#endif
    if (out)
        out[unit] = WRITE(ACC, OUT, best);
}
