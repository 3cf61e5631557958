/* Folds each row of a with each row of b by one of cdist's metrics. A work-group makes a tile of
 * 64x64 results, and a work-item 4x4 of them. */
#define TILE 64
#define SIDE 16
#define EACH (TILE / SIDE)
#define DEPTH 16

#if defined(COSINE)
#define FOLD(sum, a, b) fma(a, b, sum)
#elif defined(CITYBLOCK)
#define FOLD(sum, a, b) (sum + fabs(a - b))
#elif defined(CHEBYSHEV)
#define FOLD(sum, a, b) OF(ACC, maximum)(sum, fabs(a - b))
#else
#define FOLD(sum, a, b) fma(a - b, a - b, sum)
#endif

KERNEL cdist(global STORED(OUT) *restrict out, global const STORED(A) *restrict a,
             global const STORED(B) *restrict b, ulong m, ulong n, ulong k) {
    local VALUE(ACC) a_tile[DEPTH][TILE + 1], b_tile[DEPTH][TILE + 1];
    uint id = get_local_id(0), x = id % SIDE, y = id / SIDE, group = get_group_id(0);
    uint across = (n + TILE - 1) / TILE;
    ulong left = (ulong)(group % across) * TILE, top = (ulong)(group / across) * TILE;
    const VALUE(ACC) zero = NUMBER(ACC, 0);
    VALUE(ACC) sums[EACH][EACH], a_squares[EACH], b_squares[EACH];
    UNROLL for (uint i = 0; i < EACH * EACH; i++)
        sums[i / EACH][i % EACH] = a_squares[i % EACH] = b_squares[i % EACH] = zero;

    for (ulong start = 0; start < k; start += DEPTH) {
        UNROLL for (uint part = 0; part < DEPTH * TILE / GROUP; part++) {
            uint i = part * GROUP + id, step = i % DEPTH, line = i / DEPTH;
            bool inside = top + line < m && start + step < k;
            a_tile[step][line] = inside ? READ(A, ACC, a[(top + line) * k + start + step]) : zero;
            inside = left + line < n && start + step < k;
            b_tile[step][line] = inside ? READ(B, ACC, b[(left + line) * k + start + step]) : zero;
        }
        SYNC();
        UNROLL for (uint step = 0; step < DEPTH; step++) {
            VALUE(ACC) from_a[EACH], from_b[EACH];
            UNROLL for (uint i = 0; i < EACH; i++) {
                from_a[i] = a_tile[step][y + i * SIDE];
                from_b[i] = b_tile[step][x + i * SIDE];
#ifdef COSINE
                a_squares[i] += from_a[i] * from_a[i];
                b_squares[i] += from_b[i] * from_b[i];
#endif
            }
            UNROLL for (uint i = 0; i < EACH; i++)
                UNROLL for (uint j = 0; j < EACH; j++)
                    sums[i][j] = FOLD(sums[i][j], from_a[i], from_b[j]);
        }
        SYNC();
    }

    UNROLL for (uint i = 0; i < EACH * EACH; i++) {
        ulong row = top + y + i / EACH * SIDE, column = left + x + i % EACH * SIDE;
        VALUE(ACC) sum = sums[i / EACH][i % EACH];
#if defined(EUCLIDEAN)
        sum = sqrt(sum);
#elif defined(COSINE)
        sum /= sqrt(a_squares[i / EACH]) * sqrt(b_squares[i % EACH]);
        sum = OF(ACC, clip)(1 - sum, 0, 2);
#endif
        if (row < m && column < n)
            out[row * n + column] = WRITE(ACC, OUT, sum);
    }
}
