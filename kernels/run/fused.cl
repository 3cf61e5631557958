/* Fused work. Its axes are KEPT_RANK that a reduction keeps, and then those that work-items walk.
 *
 * Arrays that have the same strides share a pattern, for which a place is worked out once. LOADS
 * and STORES list (number, tag, bytes in WIDTH elements, pattern, whether it moves along the last
 * axis), and STORES adds the value. STEPS computes the values of element `i` of run `b`. */
#define REDUCES (ENDING == 1)
#define SCATTERS (ENDING == 2)

/* Each array's first element and its storage's last, and then the scalars. */
typedef struct {
    ulong at[WORDS];
} word_list;

typedef struct {
    INDEX count, units, span, chunk, lane_bits;
    INDEX length[RANK], multiplier[RANK], shift[RANK];
    OFFSET stride[PATTERNS][RANK];
} geometry;

#define START(n) ((long)words.at[2 * n])
#define LAST(n) words.at[2 * n + 1]
#define ARRAY_PARAMETER(n, tag) , global STORED(tag) *array##n
#define SCALAR(name, tag, word)                                                                    \
    union {                                                                                        \
        ulong bits[2];                                                                             \
        STORED(tag) value;                                                                         \
    } name = {{words.at[word], words.at[word + 1]}};

/* A fault is an index and the length that it is outside, or an integer's exponent and -1. */
INLINE void check_exponent(long exponent, global long2 *fault) {
    if (exponent < 0)
        *fault = (long2)(exponent, -1);
}

/* Each turns an index into an offset. */
INLINE long offset_raise(long index, long length, long stride, global long2 *fault) {
    long at = index < 0 ? index + length : index;
    if ((ulong)at < (ulong)length)
        return at * stride;
    *fault = (long2)(index, length);
    return 0;
}

INLINE long offset_wrap(long index, long length, long stride) {
    long at = index < 0 ? index + length : index - (index < length ? 0 : length);
    if ((ulong)at >= (ulong)length) { /* a division is slow, and seldom needed */
        at = index % max(length, 1L);
        at += at < 0 ? length : 0;
    }
    return at * stride;
}

INLINE long offset_clip(long index, long length, long stride) {
    return max(min(index, length - 1), 0L) * stride;
}

/* An offset that no storage reaches. */
INLINE long offset_drop(long index, long length, long stride) {
    return (ulong)index < (ulong)length ? index * stride : 1L << 62;
}

#if IS_WIDE
#define QUOTIENT(index, axis) ((index) / g.length[axis])
#else
#define QUOTIENT(index, axis) ((mul_hi(index, g.multiplier[axis]) + (index)) >> g.shift[axis])
#endif

/* Moves each pattern's place to a row-major index along the axes from `first` up to `end`. */
#define LOCATE(places, index, first, end)                                                          \
    {                                                                                              \
        INDEX rest = index;                                                                        \
        UNROLL for (int axis = end - 1; axis >= first; axis--) {                                   \
            INDEX outer = axis > first ? QUOTIENT(rest, axis) : 0;                                 \
            OFFSET along = rest - outer * g.length[axis];                                          \
            rest = outer;                                                                          \
            UNROLL for (int p = 0; p < PATTERNS; p++)                                              \
                places[p] += along * g.stride[p][axis];                                            \
        }                                                                                          \
    }

#define ADDRESS(n, pattern) (array##n + START(n) + place[b][pattern])
#define LOADED(n, tag, moves) OF(tag, load)(run##n[b].at[moves ? i : 0])
#define POSITION(n, pattern) (START(n) + place[b][pattern] + (OFFSET)i * g.stride[pattern][RANK - 1])
#define TAKEN(n, tag, pattern, offset)                                                             \
    OF(tag, load)(array##n[min((ulong)(POSITION(n, pattern) + offset), LAST(n))])

#define LOAD(n, tag, bytes, pattern, moves)                                                        \
    if (width > 1 && moves)                                                                        \
        run##n[b].bits = *(global const BITS(bytes) *)ADDRESS(n, pattern);                         \
    else                                                                                           \
        run##n[b].at[0] = *ADDRESS(n, pattern);
#define DECLARE_LOAD(n, tag, bytes, pattern, moves) RUN(tag, bytes) run##n[batch];
#define DECLARE_STORE(n, tag, bytes, pattern, value) RUN(tag, bytes) run##n[batch];
#define HOLD(n, tag, bytes, pattern, value) run##n[b].at[i] = OF(tag, store)(value);
#define STORE(n, tag, bytes, pattern, value)                                                       \
    if (width > 1)                                                                                 \
        *(global BITS(bytes) *)ADDRESS(n, pattern) = run##n[b].bits;                               \
    else                                                                                           \
        *ADDRESS(n, pattern) = run##n[b].at[0];

#if SCATTERS
#define END(index)                                                                                 \
    {                                                                                              \
        ulong target = POSITION(TARGET, TARGET_PATTERN) + OFFSETS;                                 \
        if (target <= LAST(TARGET))                                                                \
            scatter(JOIN(array, TARGET), target, RESULT);                                          \
    }
#elif !REDUCES
#define END(index)
#elif FINDS_PLACE
INLINE bool beats(VALUE(ACC) a, VALUE(ACC) b) {
    return !OF(ACC, isnan)(b) && (OF(ACC, isnan)(a) || COMBINE(a, b));
}

#define NOWHERE ((INDEX)-1)
#define END(index)                                                                                 \
    if (best_at == NOWHERE || beats(RESULT, best)) {                                               \
        best = RESULT;                                                                             \
        best_at = index;                                                                           \
    }
#else
#define END(index) best = COMBINE(best, CAST(IN, ACC, RESULT));
#endif

/* Works on `runs` runs of `elements` neighbours, `step` apart. All the loads start before the first
 * is used, which a GPU needs to reach its bandwidth. */
#define VISIT(elements, runs, first, step)                                                         \
    {                                                                                              \
        enum { width = elements, batch = runs };                                                   \
        OFFSET place[batch][PATTERNS];                                                             \
        LOADS(DECLARE_LOAD)                                                                        \
        STORES(DECLARE_STORE)                                                                      \
        UNROLL for (uint b = 0; b < batch; b++) {                                                  \
            UNROLL for (int p = 0; p < PATTERNS; p++)                                              \
                place[b][p] = origin[p];                                                           \
            LOCATE(place[b], first + b * (step), KEPT_RANK, RANK)                                  \
            LOADS(LOAD)                                                                            \
        }                                                                                          \
        UNROLL for (uint b = 0; b < batch; b++)                                                    \
            UNROLL for (uint i = 0; i < width; i++) {                                              \
                STEPS                                                                              \
                STORES(HOLD)                                                                       \
                END(first + b * (step) + i)                                                        \
            }                                                                                      \
        UNROLL for (uint b = 0; b < batch; b++) {                                                  \
            STORES(STORE)                                                                          \
        }                                                                                          \
    }

#define PARAMETERS word_list words, geometry g ARRAYS(ARRAY_PARAMETER) MORE_PARAMETERS

#if !REDUCES
KERNEL fused(PARAMETERS) {
    SCALARS(SCALAR)
    const OFFSET origin[PATTERNS] = {0};
    INDEX first = (INDEX)get_group_id(0) * (GROUP * WIDTH * BATCH), id = get_local_id(0);
#if WIDTH * BATCH == 1
    if (first + id < g.count)
        VISIT(1, 1, first + id, 0)
#else
    if (g.count - first >= GROUP * WIDTH * BATCH)
        VISIT(WIDTH, BATCH, first + id * WIDTH, GROUP * WIDTH)
    else
        UNROLL_BY(1) for (INDEX index = first + id; index < g.count; index += GROUP)
            VISIT(1, 1, index, 0)
#endif
}
#else
/* Each unit is one element of the result, and has `count` values. So many lanes share a chunk of
 * them, and the chunks' results are [parts, units]. BY_COLUMN: neighbouring work-items have
 * neighbouring units, and not neighbouring values of one. */
KERNEL fused(PARAMETERS) {
    SCALARS(SCALAR)
    uint id = get_local_id(0), lanes = 1u << g.lane_bits, columns = GROUP >> g.lane_bits;
    uint lane = BY_COLUMN ? id >> (31 - clz(columns)) : id & (lanes - 1);
    uint column = BY_COLUMN ? id & (columns - 1) : id >> g.lane_bits;
    INDEX unit = (INDEX)get_group_id(0) * columns + column, part = 0;
    if (unit >= g.span) {
        part = unit / g.span;
        unit -= part * g.span;
    }
    INDEX index = part * g.chunk;
    bool is_idle = unit >= g.units || (part && index >= g.count);
    INDEX end = is_idle ? index : min(index + g.chunk, g.count);
    OFFSET origin[PATTERNS] = {0};
    LOCATE(origin, is_idle ? 0 : unit, 0, KEPT_RANK)

    VALUE(ACC) best = OF(ACC, load)(identity.value);
#if FINDS_PLACE
    INDEX best_at = NOWHERE;
#endif
#if WIDTH * BATCH > 1
    UNROLL_BY(1) for (; end - index >= lanes * WIDTH * BATCH; index += lanes * WIDTH * BATCH)
        VISIT(WIDTH, BATCH, index + lane * WIDTH, lanes * WIDTH)
#endif
    UNROLL_BY(1) for (index += lane; index < end; index += lanes)
        VISIT(1, 1, index, 0)

#if ON_GPU
    local VALUE(ACC) bests[GROUP];
#if FINDS_PLACE
    local INDEX places[GROUP];
#endif
    for (uint half_way = lanes / 2; half_way; half_way /= 2) {
        if (lane >= half_way && lane < 2 * half_way) {
            bests[id] = best;
#if FINDS_PLACE
            places[id] = best_at;
#endif
        }
        SYNC();
        if (lane < half_way) {
            uint partner = id + half_way * (BY_COLUMN ? columns : 1);
            VALUE(ACC) other = bests[partner];
#if FINDS_PLACE
            if (beats(other, best) || (!beats(best, other) && places[partner] < best_at)) {
                best = other;
                best_at = places[partner];
            }
#else
            best = COMBINE(best, other);
#endif
        }
    }
#endif

    if (lane || is_idle)
        return;
    ulong result = START(TARGET) + (ulong)part * g.units + unit;
#if FINDS_PLACE
    JOIN(array, TARGET)[result] = in_places ? in_places[(ulong)best_at * g.units + unit] : best_at;
    if (out_values)
        out_values[result] = OF(ACC, store)(best);
#else
#if DIVIDES && OF(ACC, emulated)
    best = OF(ACC, divide_parts)(best, divisor.value);
#elif DIVIDES
    best /= divisor.value;
#endif
    JOIN(array, TARGET)[result] = WRITE(ACC, OUT, best);
#endif
}
#endif
