/* Copies and converts a stack of matrices. Only the diagonals from `lowest` to `highest` come from
 * `in`. The rest is zero, with ones on the main diagonal if `has_ones`. */
KERNEL copy(global STORED(OUT) *out, long4 out_layout, global const STORED(IN) *in, long4 in_layout,
            ulong count, ulong rows, ulong columns, long lowest, long highest, uint has_ones,
            uint conjugates) {
    ulong id = GLOBAL_ID;
    if (id >= count)
        return;
    ulong matrix = id / columns / rows;
    long row = id / columns % rows, column = id % columns;
    VALUE(OUT) value = NUMBER(OUT, has_ones && row == column ? 1 : 0);
    if (column - row >= lowest && column - row <= highest)
        value = READ(IN, OUT, AT(in, matrix, row, column));
    AT(out, matrix, row, column) = OF(OUT, store)(conjugates ? OF(OUT, conjugate)(value) : value);
}
