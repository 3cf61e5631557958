/* Running sums, or whatever else COMBINE makes of two values. `out` may be `in`. */
#define TILE (GROUP * ITEMS)

/* An extreme has no IDENTITY, and needs none: its first element may count any number of times. */
#ifdef IDENTITY
#define START(first) NUMBER(ACC, IDENTITY)
#else
#define START(first) READ(IN, ACC, first)
#endif

/* A work-group for each tile of each row. */
KERNEL total_tiles(global STORED(ACC) *totals, global const STORED(IN) *in, ulong length,
                   uint tiles) {
    local VALUE(ACC) cells[SCAN_CELLS];
    uint id = get_local_id(0), group = get_group_id(0);
    ulong start = (ulong)(group % tiles) * TILE;
    uint count = min(length - start, (ulong)TILE);
    in += group / tiles * length + start;
    VALUE(ACC) held[ITEMS], identity = START(in[0]), sum = identity, total;
    UNROLL for (uint i = 0; i < ITEMS; i++)
        held[i] = i * GROUP + id < count ? READ(IN, ACC, in[i * GROUP + id]) : identity;
    UNROLL for (uint i = 0; i < ITEMS; i++)
        sum = COMBINE(sum, held[i]);
    group_scan(cells, sum, identity, &total);
    if (!id)
        totals[group] = total;
}

/* A work-group for each tile of each row. `totals` has the running sums of the tiles' totals. */
KERNEL scan_tiles(global STORED(OUT) *out, global const STORED(IN) *in,
                  global const STORED(ACC) *totals, ulong length, uint tiles) {
    local VALUE(ACC) values[TILE], cells[SCAN_CELLS];
    uint id = get_local_id(0), group = get_group_id(0), tile = group % tiles;
    ulong start = (ulong)tile * TILE, base = group / tiles * length + start;
    uint count = min(length - start, (ulong)TILE);
    in += base;
    out += base;
    VALUE(ACC) held[ITEMS], identity = START(in[0]), sum = identity, total;
    VALUE(ACC) earlier = tile ? totals[group - 1] : sum;
    UNROLL for (uint i = 0; i < ITEMS; i++)
        held[i] = i * GROUP + id < count ? READ(IN, ACC, in[i * GROUP + id]) : identity;
    UNROLL for (uint i = 0; i < ITEMS; i++)
        values[i * GROUP + id] = held[i];
    SYNC();
    UNROLL for (uint i = 0; i < ITEMS; i++)
        held[i] = sum = COMBINE(sum, values[id * ITEMS + i]);
    VALUE(ACC) before = group_scan(cells, sum, identity, &total);
    UNROLL for (uint i = 0; i < ITEMS; i++)
        values[id * ITEMS + i] = COMBINE(earlier, COMBINE(before, held[i]));
    SYNC();
    UNROLL for (uint i = 0; i < ITEMS; i++)
        if (i * GROUP + id < count)
            out[i * GROUP + id] = WRITE(ACC, OUT, values[i * GROUP + id]);
}

/* A work-item for each line through the middle axis of [outer, length, inner]. */
KERNEL scan_lines(global STORED(OUT) *restrict out, global const STORED(IN) *restrict in,
                  ulong lines, ulong length, ulong inner) {
    ulong line = GLOBAL_ID, at = line / inner * length * inner + line % inner;
    if (line >= lines)
        return;
    VALUE(ACC) sum = START(in[at]);
    UNROLL_BY(8) for (ulong i = 0; i < length; i++, at += inner) {
        sum = COMBINE(sum, READ(IN, ACC, in[at]));
        out[at] = WRITE(ACC, OUT, sum);
    }
}
