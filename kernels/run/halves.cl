/* A real signal of 2 * `half_length` points, read as complex numbers, has a spectrum Z. This gives
 * the signal's own spectrum from Z if `direction` is -1, and Z from that if it is 1. */
KERNEL combine_halves(global STORED(OUT) *out, global const STORED(OUT) *in, ulong rows,
                      ulong half_length, OF(OUT, part) direction, OF(OUT, part) scale) {
    bool is_forward = direction < 0;
    ulong at = GLOBAL_ID, made = half_length + is_forward, row = at / made, k = at - row * made;
    if (row >= rows)
        return;
    in += row * (half_length + !is_forward);
    bool is_end = k == 0 || k == half_length;
    VALUE(OUT) a = in[is_forward && is_end ? 0 : k];
    VALUE(OUT) b = OF(OUT, conjugate)(in[is_forward && is_end ? 0 : half_length - k]);
    if (is_end && is_forward) {
        out[at] = NUMBER(OUT, (k ? a.x - a.y : a.x + a.y) * scale);
    } else if (is_end) {
        out[at] = (VALUE(OUT))(a.x + b.x, a.x - b.x) * scale;
    } else {
        OF(OUT, part) turn = (OF(OUT, part))k / half_length;
        VALUE(OUT) twiddle = (VALUE(OUT))(-sinpi(turn), direction * cospi(turn)), odd = a - b;
        odd = (VALUE(OUT))(odd.x * twiddle.x - odd.y * twiddle.y,
                           odd.x * twiddle.y + odd.y * twiddle.x);
        out[at] = (a + b + odd) * (is_forward ? scale / 2 : scale);
    }
}
