/* A binary search for each wanted element, in the order of a sort: NaN is last. */
INLINE bool precedes(VALUE(BOTH) a, VALUE(BOTH) b) {
    return OF(BOTH, less)(a, b) || (OF(BOTH, isnan)(b) && !OF(BOTH, isnan)(a));
}

KERNEL search(global long *out, global const STORED(SORTED) *sorted,
              global const STORED(WANTED) *wanted, ulong length, ulong count, uint to_the_right) {
    ulong id = GLOBAL_ID, low = 0, high = length;
    if (id >= count)
        return;
    VALUE(BOTH) value = READ(WANTED, BOTH, wanted[id]);
    while (low < high) {
        ulong middle = (low + high) / 2;
        VALUE(BOTH) met = READ(SORTED, BOTH, sorted[middle]);
        if (to_the_right ? !precedes(value, met) : precedes(met, value))
            low = middle + 1;
        else
            high = middle;
    }
    out[id] = low;
}
