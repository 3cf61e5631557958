/* An elementwise expression. Each work-item computes WIDTH neighbouring results.
 *
 * ARRAYS lists (number, tag, bytes in WIDTH elements, reading), SCALARS lists (number, tag), and
 * STEPS computes RESULT from them for element `i`. */
enum { READ_ONE, READ_VECTOR, READ_STRIDED };

typedef struct {
    ulong at[RANK];
} axes;

#define ARRAY_PARAMETERS(n, tag, bytes, reading)                                                   \
    , global const STORED(tag) *array##n, axes strides##n
#define SCALAR_PARAMETER(n, tag) , STORED(tag) scalar##n

#define LOAD(n, tag, bytes, reading)                                                               \
    RUN(tag, bytes) run##n;                                                                        \
    UNROLL for (int axis = 0; axis < RANK; axis++)                                                 \
        array##n += index[axis] * (INDEX)strides##n.at[axis];                                      \
    if (reading == READ_VECTOR && last == WIDTH - 1) {                                             \
        run##n.bits = *(global const BITS(bytes) *)array##n;                                       \
    } else {                                                                                       \
        INDEX step = reading == READ_STRIDED ? (INDEX)strides##n.at[RANK - 1] : reading;           \
        UNROLL for (uint i = 0; i < WIDTH; i++)                                                    \
            run##n.at[i] = array##n[min(i, last) * step];                                          \
    }

KERNEL map(global STORED(OUT) *out, ulong count,
           axes shape ARRAYS(ARRAY_PARAMETERS) SCALARS(SCALAR_PARAMETER)) {
    ulong first = GLOBAL_ID * WIDTH;
    if (first >= count)
        return;
    uint last = min(count - first, (ulong)WIDTH) - 1;
    INDEX index[RANK], rest = first;
    UNROLL for (int axis = RANK - 1; axis > 0; axis--) {
        INDEX whole = rest / (INDEX)shape.at[axis];
        index[axis] = rest - whole * (INDEX)shape.at[axis];
        rest = whole;
    }
    index[0] = rest;

    ARRAYS(LOAD)
    RUN(OUT, OUT_BYTES) results;
    UNROLL for (uint i = 0; i < WIDTH; i++) {
        STEPS
        results.at[i] = OF(OUT, store)(RESULT);
    }
    if (last == WIDTH - 1) {
        *(global BITS(OUT_BYTES) *)(out + first) = results.bits;
    } else {
        UNROLL for (uint i = 0; i < WIDTH; i++)
            if (i <= last)
                out[first + i] = results.at[i];
    }
}
