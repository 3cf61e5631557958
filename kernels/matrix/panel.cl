/* LU with partial pivoting of at most BLOCK columns, by a work-group for each matrix.
 *
 * A work-item has EACH rows, and keeps a strip of STRIP columns of them in registers. Rows do not
 * move here: each only notes its position, and exchange_rows moves them afterwards. */
#if EACH <= 16
#define FOR_EACH_ROW(i) UNROLL for (uint i = 0; i < EACH; i++)
#else
#define FOR_EACH_ROW(i) UNROLL_BY(8) for (uint i = 0; i < EACH; i++)
#endif
#define ROW(i) ((i) * GROUP + (uint)get_local_id(0))
/* The columns are contiguous, which spares the registers for each row's address. */
#define OWN(i, column) own[(column) * a_layout.w + (i) * GROUP]
/* Later columns are updated so many at a time, to keep enough loads in flight. */
#define TOGETHER (EACH < 16 ? 16 / EACH : 1)
/* A matrix of 2^20 rows would take terabytes. */
#define POSITION_MASK 0xfffff

/* The greatest bid wins. Its last bits stand for the position, so that the first of equals does. */
INLINE ulong bid_of(number a, uint position) {
    union {
        real merit;
        uint of_float;
        ulong of_double;
    } bits = {merit_of(a)};
    ulong merit = sizeof(real) == 8 ? bits.of_double : (ulong)bits.of_float << 32;
    return ((merit + POSITION_MASK) | POSITION_MASK) - position;
}

INLINE ulong greatest_of_16(local const ulong *bids, uint stride) {
    ulong greatest[4] = {0};
    UNROLL for (uint i = 0; i < 16; i++)
        greatest[i % 4] = max(greatest[i % 4], bids[i * stride]);
    return max(max(greatest[0], greatest[1]), max(greatest[2], greatest[3]));
}

INLINE uint winning_position(local ulong *bids, ulong bid) {
    uint id = get_local_id(0);
    bids[id] = bid;
    SYNC();
    if (id < 16)
        bids[GROUP + id] = greatest_of_16(bids + id, 16);
    SYNC();
    return POSITION_MASK - (greatest_of_16(bids + GROUP, 1) & POSITION_MASK);
}

/* a / pivot, for a pivot of ordinary size. The correction makes an exact quotient exact. */
INLINE number quotient(number a, number pivot, number reciprocal) {
    number rough = TIMES(a, reciprocal);
    return multiply_add(multiply_add(-rough, pivot, a), reciprocal, rough);
}

/* pivots[first + j] gets the row of the block that is to be exchanged with row j. */
KERNEL factor_panel(STACK(a), global uint *pivots, uint n, uint first, uint width) {
    local ulong bids[GROUP + 16];
    local number pivot_rows[STRIP][STRIP], upper[BLOCK][STRIP];
    local uint chosen[STRIP];
    uint id = get_local_id(0), matrix = get_group_id(0), height = n - first;
    global number *own = &AT(a, matrix, id, 0);
    int positions[EACH];
    FOR_EACH_ROW(i)
        positions[i] = ROW(i) < height ? ROW(i) : -1;

    for (uint left = 0; left < width; left += STRIP) {
        number held[EACH][STRIP];
        FOR_EACH_ROW(i)
            UNROLL for (uint c = 0; c < STRIP; c++) {
                bool is_open = positions[i] >= (int)left && left + c < width;
                held[i][c] = is_open ? OWN(i, left + c) : ZERO;
            }
        UNROLL for (uint c = 0; c < STRIP; c++) {
            int j = left + c;
            if (j >= width)
                break;
            ulong bid = 0;
            FOR_EACH_ROW(i)
                bid = positions[i] >= j ? max(bid, bid_of(held[i][c], positions[i])) : bid;
            int winner = winning_position(bids, bid);
            FOR_EACH_ROW(i) {
                if (positions[i] == winner) {
                    chosen[c] = ROW(i);
                    UNROLL for (uint other = 0; other < STRIP; other++)
                        pivot_rows[c][other] = held[i][other];
                    positions[i] = j;
                } else if (positions[i] == j) {
                    positions[i] = winner;
                }
            }
            SYNC();
            if (!id)
                pivots[(ulong)matrix * n + first + j] = winner;
            number pivot = pivot_rows[c][c], reciprocal = OVER(NUMBER(ACC, 1), pivot);
            if (isnormal(size_of(pivot)) && isnormal(size_of(reciprocal))) {
                FOR_EACH_ROW(i)
                    if (positions[i] > j)
                        held[i][c] = quotient(held[i][c], pivot, reciprocal);
            } else {
                FOR_EACH_ROW(i)
                    if (positions[i] > j)
                        held[i][c] = multiplier(held[i][c], pivot);
            }
            FOR_EACH_ROW(i)
                UNROLL for (uint later = 0; later < STRIP; later++)
                    if (later > c && positions[i] > j)
                        held[i][later] =
                            multiply_add(-held[i][c], pivot_rows[c][later], held[i][later]);
        }

        /* A work-item for each later column works out what the pivot rows hold there. */
        if (id >= left + STRIP && id < width) {
            number values[STRIP];
            UNROLL for (uint c = 0; c < STRIP; c++)
                values[c] = AT(a, matrix, chosen[c], id);
            UNROLL for (uint c = 0; c < STRIP; c++) {
                UNROLL for (uint earlier = 0; earlier < STRIP; earlier++)
                    if (earlier < c)
                        values[c] =
                            multiply_add(-pivot_rows[c][earlier], values[earlier], values[c]);
                upper[id][c] = values[c];
            }
        }
        FOR_EACH_ROW(i)
            UNROLL for (uint c = 0; c < STRIP; c++) {
                if (positions[i] >= (int)left && left + c < width)
                    OWN(i, left + c) = held[i][c];
                if (positions[i] <= (int)(left + c))
                    held[i][c] = ZERO;
            }
        SYNC_ALL();
        for (uint column = left + STRIP; column < width; column += TOGETHER) {
            number values[TOGETHER][EACH];
            UNROLL for (uint t = 0; t < TOGETHER; t++)
                FOR_EACH_ROW(i) {
                    bool is_open = positions[i] >= (int)left && column + t < width;
                    values[t][i] = is_open ? OWN(i, column + t) : ZERO;
                }
            UNROLL for (uint t = 0; t < TOGETHER; t++)
                FOR_EACH_ROW(i)
                    if (positions[i] >= (int)left && column + t < width) {
                        UNROLL for (uint c = 0; c < STRIP; c++)
                            values[t][i] =
                                multiply_add(-held[i][c], upper[column + t][c], values[t][i]);
                        OWN(i, column + t) = values[t][i];
                    }
        }
        SYNC_ALL();
    }
}
