/* Counts CHUNK elements in each work-group, in local memory if the bins fit there. */
#define LOCAL_BINS 4096

/* Adds to a 64-bit count with the 32-bit atomics that every device has. */
INLINE void add_count(global uint *counts, uint bin, uint amount) {
    if (atomic_add(&counts[2 * bin], amount) > UINT_MAX - amount)
        atomic_inc(&counts[2 * bin + 1]);
}

KERNEL histogram(global uint *counts, global const STORED(IN) *restrict in,
                 global const STORED(EDGE) *restrict edges, ulong length, uint bins) {
    local uint seen[LOCAL_BINS];
    uint id = get_local_id(0), local_bins = bins <= LOCAL_BINS ? bins : 0;
    ulong start = (ulong)get_group_id(0) * CHUNK;
    uint count = min(length - start, (ulong)CHUNK);
    for (uint bin = id; bin < local_bins; bin += GROUP)
        seen[bin] = 0;
    SYNC();
    VALUE(EDGE) low = OF(EDGE, load)(edges[0]), high = OF(EDGE, load)(edges[bins]);
#if !OF(EDGE, emulated)
    VALUE(EDGE) scale = bins / (high / 2 - low / 2);
#endif
    UNROLL_BY(4) for (uint i = id; i < count; i += GROUP) {
        VALUE(EDGE) value = READ(IN, EDGE, in[start + i]);
#if OF(EDGE, emulated)
        if (!OF(EDGE, less_equal)(low, value) || !OF(EDGE, less_equal)(value, high))
            continue;
        uint bin = 0;
        for (uint step = 1u << (31 - clz(bins)); step; step /= 2)
            bin += bin + step < bins && !OF(EDGE, less)(value, edges[bin + step]) ? step : 0;
#else
        if (!(value >= low && value <= high))
            continue;
        uint bin = min(convert_uint_sat((value / 2 - low / 2) * scale), bins - 1);
        while (value < OF(EDGE, load)(edges[bin]))
            bin--;
        while (bin < bins - 1 && value >= OF(EDGE, load)(edges[bin + 1]))
            bin++;
#endif
        if (local_bins)
            atomic_inc(&seen[bin]);
        else
            add_count(counts, bin, 1);
    }
    SYNC();
    for (uint bin = id; bin < local_bins; bin += GROUP)
        if (seen[bin])
            add_count(counts, bin, seen[bin]);
}
