/* Running sums. `out` may be `in`. */
#define TILE (GROUP * ITEMS)

/* A work-group for each tile of each row. `totals` has the running sums of the tiles' totals. */
KERNEL scan_tiles(global STORED(OUT) *out, global const STORED(IN) *in,
                  global const STORED(ACC) *totals, ulong length, uint tiles) {
    local VALUE(ACC) values[TILE], cells[SCAN_CELLS];
    uint id = get_local_id(0), group = get_group_id(0), tile = group % tiles;
    ulong start = (ulong)tile * TILE, base = group / tiles * length + start;
    uint count = min(length - start, (ulong)TILE);
    in += base;
    out += base;
    VALUE(ACC) held[ITEMS], sum = NUMBER(ACC, 0), total;
    VALUE(ACC) earlier = tile ? totals[group - 1] : sum;
    UNROLL for (uint i = 0; i < ITEMS; i++)
        held[i] = i * GROUP + id < count ? READ(IN, ACC, in[i * GROUP + id]) : NUMBER(ACC, 0);
    UNROLL for (uint i = 0; i < ITEMS; i++)
        values[i * GROUP + id] = held[i];
    SYNC();
    UNROLL for (uint i = 0; i < ITEMS; i++)
        held[i] = sum = OF(ACC, add)(sum, values[id * ITEMS + i]);
    VALUE(ACC) before = group_scan(cells, sum, &total);
    UNROLL for (uint i = 0; i < ITEMS; i++)
        values[id * ITEMS + i] = OF(ACC, add)(earlier, OF(ACC, add)(before, held[i]));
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
    VALUE(ACC) sum = NUMBER(ACC, 0);
    UNROLL_BY(8) for (ulong i = 0; i < length; i++, at += inner) {
        sum = OF(ACC, add)(sum, READ(IN, ACC, in[at]));
        out[at] = WRITE(ACC, OUT, sum);
    }
}
