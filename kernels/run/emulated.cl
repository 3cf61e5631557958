/* float64 for a device that has none. A value is its bits in a ulong, and the arithmetic rounds to
 * nearest even as IEEE 754 says, so only the logarithms can differ from NumPy's, in the last bits. */
#define F64_SIGN (1UL << 63)
#define F64_INFINITY (0x7ffUL << 52)
#define F64_NAN (0xfffUL << 51)
#define F64_HALF (0x3feUL << 52)
#define F64_ONE (0x3ffUL << 52)
#define F64_TWO_TO_52 (0x433UL << 52)
#define F64_ROOT_2 0x3ff6a09e667f3bcdUL
#define F64_LN_2 0x3fe62e42fefa39efUL
/* Inlining the larger ones would multiply the time to build. */
#define CALLED static __attribute__((noinline))
#define F64_SIZE(a) ((a) & ~F64_SIGN)
#define F64_IS_NAN(a) (F64_SIZE(a) > F64_INFINITY)
#define F64_IS_INFINITE(a) (F64_SIZE(a) == F64_INFINITY)

/* The bits of digits * 2^exponent in a format with so many bits of fraction and this bias. Where
 * `digits` is cut short, its lowest bit is set and at least two more than the format's come before. */
CALLED ulong round_to_format(ulong digits, int exponent, int fraction_bits, int bias) {
    if (!digits)
        return 0;
    int zeros = clz(digits), biased = exponent - zeros + 63 + bias;
    int dropped = 63 - fraction_bits + max(1 - biased, 0);
    if (biased > 2 * bias)
        return (ulong)(2 * bias + 1) << fraction_bits;
    if (dropped > 64)
        return 0;
    digits <<= zeros;
    ulong kept = digits >> (dropped - 1) >> 1, rest = digits << (64 - dropped);
    kept += rest > F64_SIGN || (rest == F64_SIGN && kept & 1);
    /* The leading digit adds one to the exponent, and so does a carry. */
    return ((ulong)max(biased - 1, 0) << fraction_bits) + kept;
}

INLINE ulong f64_round(ulong sign, ulong digits, int exponent) {
    return (sign & F64_SIGN) | round_to_format(digits, exponent, 52, 1023);
}

/* A finite number's size is digits * 2^exponent, where the digits' highest bit is set unless it is 0. */
INLINE ulong f64_digits(ulong a, int *exponent) {
    int biased = F64_SIZE(a) >> 52;
    ulong digits = (a & ((1UL << 52) - 1)) | (ulong)(biased > 0) << 52;
    int zeros = digits ? clz(digits) : 0;
    *exponent = max(biased, 1) - 1075 - zeros;
    return digits << zeros;
}

INLINE uchar f64_equal(ulong a, ulong b) {
    return !F64_IS_NAN(a) && (a == b || !F64_SIZE(a | b));
}

INLINE uchar f64_less(ulong a, ulong b) {
    long x = a & F64_SIGN ? -F64_SIZE(a) : a, y = b & F64_SIGN ? -F64_SIZE(b) : b;
    return !F64_IS_NAN(a) && !F64_IS_NAN(b) && x < y;
}

CALLED ulong f64_add(ulong a, ulong b) {
    ulong large = F64_SIZE(a) < F64_SIZE(b) ? b : a, small = a ^ b ^ large;
    bool subtracts = (a ^ b) & F64_SIGN;
    if (F64_SIZE(large) >= F64_INFINITY)
        return subtracts && F64_IS_INFINITE(small) ? F64_NAN : large;
    if (!F64_SIZE(small))
        return F64_SIZE(large) ? large : a & b;
    int exponent, lower;
    ulong x = f64_digits(large, &exponent) >> 1, whole = f64_digits(small, &lower) >> 1;
    int gap = min(exponent - lower, 63);
    ulong y = whole >> gap | (whole >> gap << gap != whole);
    ulong sum = subtracts ? x - y : x + y;
    return f64_round(sum ? large : 0, sum, exponent + 1);
}

INLINE ulong f64_subtract(ulong a, ulong b) {
    return f64_add(a, b ^ F64_SIGN);
}

CALLED ulong f64_multiply(ulong a, ulong b) {
    ulong large = max(F64_SIZE(a), F64_SIZE(b)), small = min(F64_SIZE(a), F64_SIZE(b));
    if (large >= F64_INFINITY)
        return large > F64_INFINITY || !small ? F64_NAN : ((a ^ b) & F64_SIGN) | F64_INFINITY;
    int first, second;
    ulong x = f64_digits(a, &first), y = f64_digits(b, &second);
    return f64_round(a ^ b, mul_hi(x, y) | (x * y != 0), first + second + 64);
}

CALLED ulong f64_divide(ulong a, ulong b) {
    ulong sign = (a ^ b) & F64_SIGN;
    bool is_infinite = F64_IS_INFINITE(a) || !F64_SIZE(b), is_zero = F64_IS_INFINITE(b) || !F64_SIZE(a);
    if (F64_IS_NAN(a) || F64_IS_NAN(b) || (is_infinite && is_zero))
        return F64_NAN;
    if (is_infinite || is_zero)
        return sign | (is_infinite ? F64_INFINITY : 0);
    int above, below;
    ulong rest = f64_digits(a, &above) >> 1, divisor = f64_digits(b, &below) >> 1, quotient = 0;
    for (int i = 0; i < 57; i++) {
        bool fits = rest >= divisor;
        quotient = quotient << 1 | fits;
        rest = (fits ? rest - divisor : rest) << 1;
    }
    return f64_round(sign, quotient | (rest != 0), above - below - 56);
}

/* Digit by digit, from two bits of the number at a time. */
CALLED ulong f64_sqrt(ulong a) {
    if (!F64_SIZE(a) || a >= F64_INFINITY)
        return a > F64_SIGN ? F64_NAN : a;
    int exponent;
    ulong digits = f64_digits(a, &exponent), root = 0, rest = 0;
    digits >>= exponent & 1;
    exponent += exponent & 1;
    for (int i = 0; i < 56; i++, digits <<= 2) {
        rest = rest << 2 | digits >> 62;
        bool fits = rest > root << 2;
        rest -= fits ? root << 2 | 1 : 0;
        root = root << 1 | fits;
    }
    return f64_round(0, root | (rest != 0), (exponent - 48) / 2);
}

INLINE ulong f64_trunc(ulong a) {
    int whole_bits = (int)(F64_SIZE(a) >> 52) - 1023;
    return whole_bits < 0 ? a & F64_SIGN : a & ~0UL << max(52 - whole_bits, 0);
}

INLINE ulong f64_floor(ulong a) {
    return f64_less(a, f64_trunc(a)) ? f64_subtract(f64_trunc(a), F64_ONE) : f64_trunc(a);
}

INLINE ulong f64_rint(ulong a) {
    if (F64_SIZE(a) >= F64_TWO_TO_52)
        return a;
    return (a & F64_SIGN) | f64_subtract(f64_add(F64_SIZE(a), F64_TWO_TO_52), F64_TWO_TO_52);
}

INLINE ulong f64_of_long(long a) {
    return f64_round(a, abs(a), 0);
}

INLINE ulong f64_of_float(float a) {
    ulong sign = (ulong)as_uint(a) << 32, fraction = as_uint(a) & 0x7fffff;
    int biased = as_uint(a) >> 23 & 0xff;
    if (biased == 0xff)
        return (sign & F64_SIGN) | F64_INFINITY | fraction << 29;
    return f64_round(sign, fraction | (biased > 0) << 23, max(biased, 1) - 150);
}

/* The bits of the nearest float or half. */
INLINE uint f64_narrow(ulong a, int bits, int fraction_bits, int bias) {
    int exponent;
    ulong digits = f64_digits(a, &exponent);
    uint quiet = F64_IS_NAN(a) << (fraction_bits - 1);
    return a >> 63 << (bits - 1) | round_to_format(digits, exponent, fraction_bits, bias) | quiet;
}

/* Toward zero, and modulo 2^64. */
INLINE ulong f64_whole(ulong a) {
    int exponent;
    ulong digits = f64_digits(a, &exponent), size = exponent > -64 ? digits >> max(-exponent, 0) : 0;
    return a & F64_SIGN ? -size : size;
}

/* With a = m * 2^n and s = (m - 1) / (m + 1), log(m) is 2 (s + s^3 / 3 + s^5 / 5 + ...). */
CALLED ulong f64_log(ulong a) {
    if (!F64_SIZE(a))
        return F64_SIGN | F64_INFINITY;
    if (a >= F64_INFINITY)
        return a == F64_INFINITY ? a : F64_NAN;
    int exponent;
    ulong m = f64_round(0, f64_digits(a, &exponent), -63);
    bool is_halved = m > F64_ROOT_2;
    m -= (ulong)is_halved << 52;
    ulong s = f64_divide(f64_subtract(m, F64_ONE), f64_add(m, F64_ONE));
    /* The series is summed in units of 2^-62. */
    int scale;
    ulong digits = f64_digits(s, &scale), square = 0, series = 0;
    if (digits && scale > -96)
        square = mul_hi(digits, digits) >> (-128 - 2 * scale);
    UNROLL for (int odd = 23; odd > 0; odd -= 2)
        series = mul_hi(series, square) + (1UL << 62) / odd;
    return f64_add(f64_multiply(f64_of_long(exponent + 63 + is_halved), F64_LN_2),
                   f64_multiply(s, f64_round(0, series, -61)));
}

/* The quotient makes up for the rounding of 1 + a. */
CALLED ulong f64_log1p(ulong a) {
    ulong sum = f64_add(a, F64_ONE);
    if (sum == F64_ONE || sum == F64_INFINITY)
        return a;
    return f64_multiply(f64_log(sum), f64_divide(a, f64_subtract(sum, F64_ONE)));
}

/* C's casts cannot tell these bits from a ulong, so a cast from them has macros of its own. Each
 * dtype defines maker_TAG as the start of their names. */
#undef CAST
#define CAST(from, to, value) JOIN(OF(from, maker), to)(OF(from, real)(value), OF(from, imag)(value))
#define from_bits_b1(re, im) ((uchar)(F64_SIZE((re) | (im)) != 0))
#define from_bits_i1(re, im) ((char)f64_whole(re))
#define from_bits_i2(re, im) ((short)f64_whole(re))
#define from_bits_i4(re, im) ((int)f64_whole(re))
#define from_bits_i8(re, im) ((long)f64_whole(re))
#define from_bits_u1(re, im) ((uchar)f64_whole(re))
#define from_bits_u2(re, im) ((ushort)f64_whole(re))
#define from_bits_u4(re, im) ((uint)f64_whole(re))
#define from_bits_u8(re, im) f64_whole(re)
#define from_bits_f2(re, im) half_load(f64_narrow(re, 16, 10, 15))
#define from_bits_f4(re, im) as_float(f64_narrow(re, 32, 23, 127))
#define from_bits_f8(re, im) (re)
#define from_bits_c8(re, im) ((float2)(from_bits_f4(re, 0), from_bits_f4(im, 0)))
#define from_bits_c16(re, im) ((ulong2)(re, im))

#undef make_f8
#undef make_c16
#define IS_OF_A_FLOAT_TYPE(x) ((0 ? (x) : 1) / 2 != 0)
#define make_f8(re, im)                                                                            \
    (IS_OF_A_FLOAT_TYPE(re) ? f64_of_float(re) : (re) < 0 ? f64_of_long(re) : f64_round(0, re, 0))
#define make_c16(re, im) ((ulong2)(make_f8(re, 0), make_f8(im, 0)))

/* For `#if OF(ACC, emulated)`. */
#define emulated_f8 1
#define emulated_c16 1
