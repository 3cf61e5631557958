/* Stable sorts of rows. Keys move as their bits; `sign` and `infinity` give their order. */
typedef STORED(IN) key;
typedef STORED(OFFSET) offset;

#define TILE (GROUP * ITEMS)
#define DIGITS GROUP
#define LAST ((key) ~(key)0)

/* An unsigned number in the key's order. The two zeros are equal, and every NaN comes last. */
INLINE key rank_of(key bits, key sign, key infinity) {
    key size = bits & ~sign;
    key real = size > infinity ? LAST : bits & sign ? sign - size : sign + size;
    return infinity ? real : bits ^ sign;
}

#define DIGIT(bits, shift, mask) ((uint)(rank_of(bits, sign, infinity) >> (shift)) & (mask))

/* A bitonic network over rows padded to `span`, a power of two. Places break ties. */
#if WANTS_PLACES
KERNEL sort_short_rows(global long *out,
#else
KERNEL sort_short_rows(global key *out,
#endif
                       global const key *in, ulong rows, uint length, uint span, ulong sign,
                       ulong infinity) {
    local key ranks[SHORT_ROW];
    local ushort places[SHORT_ROW];
    uint id = get_local_id(0);
    ulong first_row = (ulong)get_group_id(0) * (SHORT_ROW / span);
    for (uint i = id; i < SHORT_ROW; i += GROUP) {
        ulong row = first_row + i / span;
        uint place = places[i] = i % span;
        ranks[i] = row < rows && place < length ? rank_of(in[row * length + place], sign, infinity)
                                                : LAST;
    }
    SYNC();
    for (uint size = 2, gap = 1; size <= span;) {
        for (uint i = id; i < SHORT_ROW / 2; i += GROUP) {
            uint a = 2 * i - (i & (gap - 1)), b = a ^ (2 * gap == size ? size - 1 : gap);
            key rank_a = ranks[a], rank_b = ranks[b];
            ushort place_a = places[a], place_b = places[b];
            if (rank_a > rank_b || (rank_a == rank_b && place_a > place_b)) {
                ranks[a] = rank_b, places[a] = place_b;
                ranks[b] = rank_a, places[b] = place_a;
            }
        }
        size *= gap == 1 ? 2 : 1;
        gap = gap == 1 ? size / 2 : gap / 2;
        SYNC();
    }
    for (uint i = id; i < SHORT_ROW; i += GROUP) {
        ulong row = first_row + i / span;
        if (row < rows && i % span < length)
            out[row * length + i % span] = WANTS_PLACES ? places[i] : in[row * length + places[i]];
    }
}

/* `counts` is [row, digit, tile], so its running sums say where each tile's keys go. */
KERNEL count_digits(global offset *restrict counts, global const key *restrict in, ulong length,
                    uint tiles, uint shift, ulong sign, ulong infinity) {
    local uint seen[DIGITS];
    uint id = get_local_id(0), tile = (uint)get_group_id(0) % tiles;
    ulong row = (uint)get_group_id(0) / tiles, start = (ulong)tile * TILE;
    uint count = min(length - start, (ulong)TILE);
    key held[ITEMS];
    in += row * length + start;
    UNROLL for (uint i = 0; i < ITEMS; i++)
        held[i] = in[min(i * GROUP + id, count - 1)];
    seen[id] = 0;
    SYNC();
    UNROLL for (uint i = 0; i < ITEMS; i++)
        if (i * GROUP + id < count)
            atomic_inc(&seen[DIGIT(held[i], shift, DIGITS - 1)]);
    SYNC();
    counts[(row * DIGITS + id) * tiles + tile] = seen[id];
}

typedef union __attribute__((aligned(16))) {
    uint words[8 * GROUP];
    ushort halves[16 * GROUP];
} counter_table;

/* Sorts the tile by four bits. Each work-item counts its own run of keys in 16 counters, two to a
 * word, and the running sum of all counters gives each key its place. */
INLINE void split(local key *keys, local ushort *places, local counter_table *counters,
                  local uint *cells, uint shift, key sign, key infinity) {
    uint id = get_local_id(0), notes[ITEMS], words[8], sum = 0, total;
    key held[ITEMS];
    ushort from[ITEMS];
    UNROLL for (uint i = 0; i < 8; i++)
        counters->words[i * GROUP + id] = 0;
    UNROLL for (uint i = 0; i < ITEMS; i++) {
        held[i] = keys[id * ITEMS + i];
        from[i] = WANTS_PLACES ? places[id * ITEMS + i] : 0;
    }
    UNROLL for (uint i = 0; i < ITEMS; i++) {
        uint digit = DIGIT(held[i], shift, 15), cell = (digit & 7) * GROUP + id;
        uint slot = 2 * cell + (digit >> 3);
        notes[i] = slot << 16 | counters->halves[slot]++;
    }
    SYNC();
    UNROLL for (uint i = 0; i < 8; i++) {
        words[i] = sum;
        sum += counters->words[id * 8 + i];
    }
    uint before = group_scan(cells, sum, 0, &total);
    before += total << 16;
    UNROLL for (uint i = 0; i < 8; i++)
        counters->words[id * 8 + i] = before + words[i];
    SYNC();
    UNROLL for (uint i = 0; i < ITEMS; i++) {
        uint to = counters->halves[notes[i] >> 16] + (notes[i] & 0xffff);
        keys[to] = held[i];
        if (WANTS_PLACES)
            places[to] = from[i];
    }
    SYNC();
}

/* Sorts a tile by one digit in local memory, so that it leaves in runs. */
KERNEL scatter(global key *restrict out, global long *restrict out_places,
               global const key *restrict in, global const long *restrict in_places,
               global const offset *restrict sums, ulong length, uint tiles, uint shift, ulong sign,
               ulong infinity) {
    local key keys[TILE];
    local ushort places[WANTS_PLACES ? TILE : 1];
    local counter_table counters;
    local uint cells[SCAN_CELLS];
    local offset bases[DIGITS];
    uint id = get_local_id(0), tile = (uint)get_group_id(0) % tiles, total;
    ulong row = (uint)get_group_id(0) / tiles, start = (ulong)tile * TILE, base = row * length;
    uint count = min(length - start, (ulong)TILE);

    sums += (row * DIGITS + id) * tiles + tile;
    offset first = id || tile ? sums[-1] : 0, end = sums[0];
    key held[ITEMS], padding = infinity ? LAST : LAST ^ (key)sign;
    in += base + start;
    UNROLL for (uint i = 0; i < ITEMS; i++)
        held[i] = i * GROUP + id < count ? in[i * GROUP + id] : padding;
    UNROLL for (uint i = 0; i < ITEMS; i++) {
        keys[i * GROUP + id] = held[i];
        if (WANTS_PLACES)
            places[i * GROUP + id] = i * GROUP + id;
    }
    bases[id] = first - group_scan(cells, end - first, 0, &total);
    split(keys, places, &counters, cells, shift, sign, infinity);
    split(keys, places, &counters, cells, shift + 4, sign, infinity);

    UNROLL for (uint i = 0; i < ITEMS; i++) {
        uint at = i * GROUP + id;
        if (at >= count)
            break;
        key bits = keys[at];
        ulong to = base + (offset)(bases[DIGIT(bits, shift, DIGITS - 1)] + at);
        out[to] = bits;
        if (WANTS_PLACES)
            out_places[to] = in_places ? in_places[base + start + places[at]] : start + places[at];
    }
}
