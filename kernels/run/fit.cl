/* Converts and scales rows, and cuts them or pads them with zeros to a new length. With `mirror`,
 * the input is the first half of a real signal's spectrum. */
KERNEL fit(global STORED(OUT) *out, global const STORED(IN) *in, ulong rows, ulong from, ulong to,
           uint mirror, OF(OUT, part) scale) {
    ulong at = GLOBAL_ID, row = at / to, column = at - row * to;
    if (row >= rows)
        return;
    bool mirrored = mirror && column > to / 2;
    if (mirrored)
        column = to - column;
    VALUE(OUT) value = column < from ? READ(IN, OUT, in[row * from + column]) : NUMBER(OUT, 0);
    if (mirror && (column == 0 || 2 * column == to))
        value = NUMBER(OUT, OF(OUT, real)(value));
    out[at] = OF(OUT, store)((mirrored ? OF(OUT, conjugate)(value) : value) * scale);
}
