/* Products without tiles, and the sum of a product's parts. */

/* A work-item for each part of each of `count` results. It takes every `parts`th term. With several
 * parts, the sums go to `partial`. */
KERNEL multiply_directly(global STORED(OUT) *out, long4 out_layout, global number *partial,
                         global const STORED(IN) *a, long4 a_layout, global const STORED(IN) *b,
                         long4 b_layout, ulong count, ulong m, ulong n, ulong k, uint parts,
                         uint conjugates_a, uint conjugates_b, uint subtracts) {
    ulong at = GLOBAL_ID / parts, part = GLOBAL_ID % parts;
    ulong matrix = at / n / m, row = at / n % m, column = at % n;
    if (at >= count)
        return;
    number sum = 0;
    UNROLL_BY(4) for (ulong term = part; term < k; term += parts)
        sum = multiply_add(conjugate_if(conjugates_a, READ(IN, ACC, AT(a, matrix, row, term))),
                           conjugate_if(conjugates_b, READ(IN, ACC, AT(b, matrix, term, column))),
                           sum);
    if (parts > 1)
        partial[part * count + at] = sum;
    else
        deliver(&AT(out, matrix, row, column), sum, subtracts);
}

/* `lanes` work-items share each result, and always add in the same order. */
KERNEL add_parts(global STORED(OUT) *out, long4 out_layout, global const number *partial,
                 ulong count, ulong m, ulong n, uint parts, uint lanes, uint subtracts) {
    local number sums[GROUP];
    uint id = get_local_id(0), width = GROUP / lanes;
    ulong at = (ulong)get_group_id(0) * width + id % width;
    number sum = 0;
    if (at < count)
        UNROLL_BY(4) for (uint part = id / width; part < parts; part += lanes)
            sum += partial[part * count + at];
    sums[id] = sum;
    SYNC();
    if (id >= width || at >= count)
        return;
    for (uint lane = 1; lane < lanes; lane++)
        sum += sums[lane * width + id];
    deliver(&AT(out, at / n / m, at / n % m, at % n), sum, subtracts);
}
