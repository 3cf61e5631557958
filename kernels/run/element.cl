/* The elementwise functions for one dtype, with NumPy's results at the edges. TAG ends their names;
 * T is the type of a value, S of a stored one and P of its real part. KIND is NumPy's, but 'F' and
 * 'C' for the float64 and complex128 of emulated.cl, which have only some of the functions. */
#define F(name) JOIN(name##_, TAG)
#define UNARY(name, result) INLINE T JOIN(name##_, TAG)(T a) { return result; }
#define BINARY(name, result) INLINE T JOIN(name##_, TAG)(T a, T b) { return result; }
#define PART(name, result) INLINE P JOIN(name##_, TAG)(T a) { return result; }
#define PROPERTY(name, result) INLINE uchar JOIN(name##_, TAG)(T a) { return result; }
#define RELATION(name, result) INLINE uchar JOIN(name##_, TAG)(T a, T b) { return result; }
#define LN2 ((P)0.693147180559945309)
#define LN10 ((P)2.30258509299404568)
#define HALF_PI ((P)1.57079632679489662)

typedef T F(value);
typedef S F(stored);
typedef P F(part);

#if KIND == 'f' && BYTES == 2
INLINE T F(load)(S a) { return half_load(a); }
INLINE S F(store)(T a) { return half_store(a); }
#elif KIND == 'b'
UNARY(load, a != 0)
UNARY(store, a)
#else
UNARY(load, a)
UNARY(store, a)
#endif

#if KIND == 'c'
PART(real, a.x)
PART(imag, a.y)
UNARY(conjugate, (T)(a.x, -a.y))
PROPERTY(isnan, isnan(a.x) || isnan(a.y))
PROPERTY(isinf, isinf(a.x) || isinf(a.y))
RELATION(equal, a.x == b.x && a.y == b.y)
RELATION(less, (a.x < b.x && !isnan(a.y) && !isnan(b.y)) || (a.x == b.x && a.y < b.y))
#elif KIND == 'C'
PART(real, a.x)
PART(imag, a.y)
UNARY(conjugate, (T)(a.x, a.y ^ F64_SIGN))
PROPERTY(isnan, F64_IS_NAN(a.x) || F64_IS_NAN(a.y))
PROPERTY(isinf, F64_IS_INFINITE(a.x) || F64_IS_INFINITE(a.y))
RELATION(equal, f64_equal(a.x, b.x) && f64_equal(a.y, b.y))
RELATION(less, (f64_less(a.x, b.x) && !F64_IS_NAN(a.y) && !F64_IS_NAN(b.y)) ||
                   (f64_equal(a.x, b.x) && f64_less(a.y, b.y)))
#elif KIND == 'F'
PART(real, a)
PART(imag, 0)
UNARY(conjugate, a)
PROPERTY(isnan, F64_IS_NAN(a))
PROPERTY(isinf, F64_IS_INFINITE(a))
RELATION(equal, f64_equal(a, b))
RELATION(less, f64_less(a, b))
#else
PART(real, a)
PART(imag, 0)
UNARY(conjugate, a)
PROPERTY(isnan, a != a)
#if KIND == 'f'
PROPERTY(isinf, isinf(a) != 0)
#else
PROPERTY(isinf, 0)
#endif
RELATION(equal, a == b)
RELATION(less, a < b)
#endif
PROPERTY(isfinite, !F(isnan)(a) && !F(isinf)(a))
RELATION(not_equal, !F(equal)(a, b))
RELATION(less_equal, F(less)(a, b) || F(equal)(a, b))
RELATION(greater, F(less)(b, a))
RELATION(greater_equal, F(less_equal)(b, a))
BINARY(minimum, F(less_equal)(a, b) || F(isnan)(a) ? a : b)
BINARY(maximum, F(less_equal)(b, a) || F(isnan)(a) ? a : b)
BINARY(fmin, F(less_equal)(a, b) || F(isnan)(b) ? a : b)
BINARY(fmax, F(less_equal)(b, a) || F(isnan)(b) ? a : b)
UNARY(positive, a)
INLINE T F(clip)(T a, T low, T high) { return F(minimum)(F(maximum)(a, low), high); }
INLINE T F(where)(uchar condition, T a, T b) { return condition ? a : b; }

#if KIND == 'b' || KIND == 'i' || KIND == 'u'
BINARY(bitwise_and, a & b)
BINARY(bitwise_or, a | b)
BINARY(bitwise_xor, a ^ b)
UNARY(floor, a)
UNARY(ceil, a)
UNARY(trunc, a)
PROPERTY(signbit, a < 0)
#endif

#if KIND == 'b'
BINARY(add, a | b)
BINARY(multiply, a & b)
BINARY(logical_and, a & b)
BINARY(logical_or, a | b)
BINARY(logical_xor, a ^ b)
UNARY(logical_not, !a)
UNARY(invert, !a)
UNARY(absolute, a)

#elif KIND == 'i' || KIND == 'u'
/* Unsigned arithmetic wraps, as NumPy's does. */
#if BYTES == 8
#define U ulong
#else
#define U uint
#endif
#define IS_MINUS_ONE(a) (KIND == 'i' && (a) == (T)-1)
BINARY(add, (U)a + (U)b)
BINARY(subtract, (U)a - (U)b)
BINARY(multiply, (U)a * (U)b)
UNARY(negative, -(U)a)
UNARY(absolute, a < 0 ? F(negative)(a) : a)
UNARY(sign, (a > 0) - (a < 0))
UNARY(invert, ~a)
BINARY(left_shift, (U)b < 8 * BYTES ? (U)a << b : 0)
BINARY(right_shift, (U)b < 8 * BYTES ? a >> b : -(a < 0))
UNARY(reciprocal, a == 1 || IS_MINUS_ONE(a) ? a : 0)
BINARY(fmod, b == 0 || IS_MINUS_ONE(b) ? 0 : a % b)

INLINE T F(gcd)(T a, T b) {
    U larger = a < 0 ? -(U)a : a, rest = b < 0 ? -(U)b : b;
    while (rest) {
        U divisor = rest;
        rest = larger % divisor;
        larger = divisor;
    }
    return larger;
}

#if KIND == 'u'
/* The first two words of Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), the low one first.
 * The counter's upper two words are zero. */
INLINE T F(philox)(T counter, T key) {
    uint x0 = counter, x1 = (ulong)counter >> 32, x2 = 0, x3 = 0, k0 = key, k1 = (ulong)key >> 32;
    PRAGMA(unroll) for (int i = 0; i < 10; i++, k0 += 0x9E3779B9, k1 += 0xBB67AE85) {
        ulong first = (ulong)x0 * 0xD2511F53u, second = (ulong)x2 * 0xCD9E8D57u;
        x0 = (uint)(second >> 32) ^ x1 ^ k0;
        x1 = second;
        x2 = (uint)(first >> 32) ^ x3 ^ k1;
        x3 = first;
    }
    return upsample(x1, x0);
}
#endif

INLINE T F(remainder)(T a, T b) {
    T rest = F(fmod)(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

INLINE T F(floor_divide)(T a, T b) {
    if (b == 0 || IS_MINUS_ONE(b))
        return F(multiply)(a, b);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

INLINE T F(power)(T a, T b) {
    U result = 1, factor = a;
    for (U left = b; left; left >>= 1, factor *= factor)
        result *= left & 1 ? factor : 1;
    return result;
}
#undef U
#undef IS_MINUS_ONE

#elif KIND == 'F'
BINARY(add, f64_add(a, b))
BINARY(subtract, f64_subtract(a, b))
BINARY(multiply, f64_multiply(a, b))
BINARY(divide, f64_divide(a, b))
BINARY(copysign, F64_SIZE(a) | (b & F64_SIGN))
UNARY(negative, a ^ F64_SIGN)
UNARY(absolute, F64_SIZE(a))
UNARY(sign, F64_IS_NAN(a) ? a : F64_SIZE(a) ? F(copysign)(F64_ONE, a) : 0)
UNARY(reciprocal, f64_divide(F64_ONE, a))
UNARY(floor, f64_floor(a))
UNARY(ceil, f64_floor(a ^ F64_SIGN) ^ F64_SIGN)
UNARY(trunc, f64_trunc(a))
UNARY(rint, f64_rint(a))
UNARY(sqrt, f64_sqrt(a))
UNARY(log, f64_log(a))
UNARY(log1p, f64_log1p(a))
PROPERTY(signbit, a >> 63)
INLINE T F(divide_parts)(T a, P b) { return f64_divide(a, b); }

#elif KIND == 'C'
BINARY(add, (T)(f64_add(a.x, b.x), f64_add(a.y, b.y)))
BINARY(subtract, F(add)(a, b ^ F64_SIGN))
BINARY(multiply, (T)(f64_subtract(f64_multiply(a.x, b.x), f64_multiply(a.y, b.y)),
                     f64_add(f64_multiply(a.x, b.y), f64_multiply(a.y, b.x))))
UNARY(negative, a ^ F64_SIGN)
INLINE T F(divide_parts)(T a, P b) { return (T)(f64_divide(a.x, b), f64_divide(a.y, b)); }

/* The parts are scaled by a power of two where their squares might overflow or vanish. */
INLINE P F(absolute)(T a) {
    long biased = max(F64_SIZE(a.x), F64_SIZE(a.y)) >> 52;
    ulong scale = (ulong)clamp(2046 - biased, 1L, 2046L) << 52;
    ulong x = f64_multiply(a.x, scale), y = f64_multiply(a.y, scale);
    ulong root = f64_sqrt(f64_add(f64_multiply(x, x), f64_multiply(y, y)));
    return F(isinf)(a) ? F64_INFINITY : f64_divide(root, scale);
}

#else
BINARY(add, a + b)
BINARY(subtract, a - b)
UNARY(negative, -a)
#endif

#if KIND == 'f'
BINARY(multiply, JOIN(product_, T)(a, b))
BINARY(divide, a / b)
BINARY(power, b == 2 ? F(multiply)(a, a) : pow(a, b))
BINARY(arctan2, atan2(a, b))
BINARY(hypot, hypot(a, b))
UNARY(absolute, fabs(a))
UNARY(sign, a != a ? a : (T)((a > 0) - (a < 0)))
UNARY(floor, floor(a))
UNARY(ceil, ceil(a))
UNARY(trunc, trunc(a))
UNARY(rint, rint(a))
UNARY(sqrt, sqrt(a))
UNARY(cbrt, cbrt(a))
UNARY(exp, exp(a))
UNARY(exp2, exp2(a))
UNARY(expm1, expm1(a))
UNARY(log, log(a))
UNARY(log2, log2(a))
UNARY(log10, log10(a))
UNARY(log1p, log1p(a))
UNARY(sin, sin(a))
UNARY(cos, cos(a))
UNARY(tan, tan(a))
UNARY(arcsin, asin(a))
UNARY(arccos, acos(a))
UNARY(arctan, atan(a))
UNARY(sinh, sinh(a))
UNARY(cosh, cosh(a))
UNARY(tanh, tanh(a))
UNARY(arcsinh, asinh(a))
UNARY(arccosh, acosh(a))
UNARY(arctanh, atanh(a))
UNARY(reciprocal, 1 / a)
BINARY(fmod, fmod(a, b))
BINARY(copysign, copysign(a, b))
BINARY(logaddexp, a == b ? a + LN2 : (a > b ? a : b) + log1p(exp(-fabs(a - b))))
PROPERTY(signbit, signbit(a) != 0)

#if BYTES == 2
INLINE T F(nextafter)(T a, T b) {
    if (a == b || isnan(a) || isnan(b))
        return isnan(a) ? a : b;
    bool away_from_zero = (a < b) == (a > 0);
    return a == 0 ? copysign(0x1p-24f, b) : half_load(half_store(a) + (away_from_zero ? 1 : -1));
}
#else
BINARY(nextafter, nextafter(a, b))
#endif

INLINE T F(remainder)(T a, T b) {
    T rest = fmod(a, b);
    return rest == 0 ? copysign(rest, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

INLINE T F(floor_divide)(T a, T b) {
    if (b == 0)
        return a / b;
    T rest = fmod(a, b), quotient = (a - rest) / b;
    if (rest != 0 && (rest < 0) != (b < 0))
        quotient -= 1;
    return quotient == 0 ? copysign(quotient, a / b) : rint(quotient);
}

#elif KIND == 'c'
BINARY(multiply, (T)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x))
PART(absolute, hypot(a.x, a.y))
UNARY(rint, rint(a))

/* Dividing through by the larger part keeps the squares from overflowing. */
INLINE T F(divide)(T a, T b) {
    if (b.x == 0 && b.y == 0)
        return a / fabs(b);
    if (fabs(b.x) < fabs(b.y)) {
        a = (T)(a.y, -a.x);
        b = (T)(b.y, -b.x);
    }
    P ratio = b.y / b.x;
    return (T)(a.x + a.y * ratio, a.y - a.x * ratio) / (b.x + b.y * ratio);
}

INLINE T F(sqrt)(T a) {
    if (isinf(a.y))
        return (T)(fabs(a.y), a.y);
    P large = sqrt(fabs(a.x) / 2 + hypot(a.x / 2, a.y / 2));
    P small = large == 0 ? 0 : fabs(a.y) / (2 * large);
    return a.x < 0 ? (T)(small, copysign(large, a.y)) : (T)(large, copysign(small, a.y));
}

UNARY(reciprocal, F(divide)((T)(1, 0), a))

INLINE T F(sign)(T a) {
    if (isinf(a.x) != isinf(a.y))
        return isinf(a.x) ? (T)(copysign((P)1, a.x), 0) : (T)(0, copysign((P)1, a.y));
    if (isinf(hypot(a.x, a.y)))
        a /= 2;
    return a.x == 0 && a.y == 0 ? (T)(0, 0) : a / hypot(a.x, a.y);
}

/* From here on, zeros, infinities and NaNs give what Annex G of the C standard asks for. */
INLINE T F(exp)(T a) {
    if (a.y == 0)
        return (T)(exp(a.x), a.y);
    if (isinf(a.x) && !isfinite(a.y))
        return a.x < 0 ? (T)(0, 0) : (T)(a.x, NAN);
    /* The magnitude can overflow where its parts do not. */
    P excess = a.x > 80 ? 4 : 0, factor = a.x > 80 ? (P)54.5981500331442391 : 1;
    return (T)(cos(a.y), sin(a.y)) * exp(a.x - excess) * factor;
}

INLINE T F(expm1)(T a) {
    if (a.y == 0)
        return (T)(expm1(a.x), a.y);
    T power = F(exp)(a);
    P sine = sin(a.y / 2);
    return (T)(fabs(a.x) < 1 ? expm1(a.x) * cos(a.y) - 2 * sine * sine : power.x - 1, power.y);
}

INLINE T F(log)(T a) {
    bool is_large = fmax(fabs(a.x), fabs(a.y)) > 0x1p100f;
    T scaled = is_large ? a / 2 : a;
    return (T)(log(hypot(scaled.x, scaled.y)) + (is_large ? LN2 : 0), atan2(a.y, a.x));
}

INLINE T F(log1p)(T a) {
    T result = F(log)((T)(1 + a.x, a.y));
    if (fabs(a.x) < 0.5f && fabs(a.y) < 0.5f)
        result.x = log1p(a.x * (2 + a.x) + a.y * a.y) / 2;
    return result;
}

UNARY(exp2, a.y == 0 ? (T)(exp2(a.x), a.y) : F(exp)(a * LN2))
UNARY(log2, F(log)(a) / LN2)
UNARY(log10, F(log)(a) / LN10)

INLINE T F(sinh)(T a) {
    if (a.y == 0)
        return (T)(sinh(a.x), a.y);
    if (!isfinite(a.y) && (a.x == 0 || isinf(a.x)))
        return (T)(a.x, NAN);
    return (T)(sinh(a.x) * cos(a.y), cosh(a.x) * sin(a.y));
}

INLINE T F(cosh)(T a) {
    if (a.y == 0)
        return (T)(cosh(a.x), a.y * copysign((P)1, a.x));
    if (!isfinite(a.y) && (a.x == 0 || isinf(a.x)))
        return a.x == 0 ? (T)(NAN, 0) : (T)(INFINITY, NAN);
    return (T)(cosh(a.x) * cos(a.y), sinh(a.x) * sin(a.y));
}

/* This and the inverse functions follow Kahan, "Branch cuts for complex elementary functions". */
INLINE T F(tanh)(T a) {
    if (a.y == 0 || isinf(a.x))
        return (T)(tanh(a.x), copysign((P)0, a.y));
    if (!isfinite(a.y))
        return (T)(a.x == 0 ? a.x : NAN, NAN);
    P tangent = tan(a.y), secant2 = 1 + tangent * tangent, s = sinh(a.x);
    if (fabs(a.x) > 20)
        return (T)(copysign((P)1, a.x), 4 * exp(-2 * fabs(a.x)) * tangent / secant2);
    return (T)(secant2 * sqrt(1 + s * s) * s, tangent) / (1 + secant2 * s * s);
}

/* Beside such a number, 1 is lost in rounding. */
PROPERTY(is_vast, fmax(fabs(a.x), fabs(a.y)) > 0x1p28f)

INLINE T F(arcsin)(T a) {
    if (a.x == 0)
        return (T)(a.x, asinh(a.y));
    if (F(is_vast)(a))
        return (T)(atan2(a.x, fabs(a.y)), copysign(F(log)(a).x + LN2, a.y));
    T below = F(sqrt)((T)(1 - a.x, -a.y)), above = F(sqrt)((T)(1 + a.x, a.y));
    return (T)(atan2(a.x, below.x * above.x - below.y * above.y),
               asinh(below.x * above.y - below.y * above.x));
}

INLINE T F(arccos)(T a) {
    if (a.x == 0)
        return (T)(HALF_PI, -asinh(a.y));
    if (F(is_vast)(a))
        return (T)(atan2(fabs(a.y), a.x), -copysign(F(log)(a).x + LN2, a.y));
    T below = F(sqrt)((T)(1 - a.x, -a.y)), above = F(sqrt)((T)(1 + a.x, a.y));
    return (T)(2 * atan2(below.x, above.x), asinh(above.x * below.y - above.y * below.x));
}

INLINE T F(arccosh)(T a) {
    T angle = F(arccos)(a);
    return (T)(fabs(angle.y), copysign(angle.x, a.y));
}

INLINE T F(arctanh)(T a) {
    if (a.x == 0)
        return (T)(a.x, atan(a.y));
    P x = fabs(a.x);
    if (F(is_vast)(a)) {
        P size = hypot(a.x / 2, a.y / 2);
        return (T)(isinf(size) ? copysign((P)0, a.x) : a.x / 4 / size / size,
                   isnan(size) || isnan(a.y) ? NAN : copysign(HALF_PI, a.y));
    }
    P real = x == 1 ? (log(hypot((P)2, a.y)) - log(fabs(a.y))) / 2
                    : log1p(4 * x / ((1 - x) * (1 - x) + a.y * a.y)) / 4;
    P across = x == 1 && a.y == 0 ? 1 : (1 - x) * (1 + x) - a.y * a.y;
    return (T)(copysign(real, a.x), atan2(2 * a.y, across) / 2);
}

/* An odd function and its hyperbolic twin differ by an exchange of the parts. */
UNARY(sin, F(sinh)(a.yx).yx)
UNARY(cos, F(cosh)((T)(-a.y, a.x)))
UNARY(tan, F(tanh)(a.yx).yx)
UNARY(arcsinh, F(arcsin)(a.yx).yx)
UNARY(arctan, F(arctanh)(a.yx).yx)

INLINE T F(power)(T a, T b) {
    T result = (T)(1, 0);
    if (b.y == 0 && b.x == trunc(b.x) && fabs(b.x) < 100) {
        for (int left = (int)fabs(b.x); left; left >>= 1, a = F(multiply)(a, a))
            if (left & 1)
                result = F(multiply)(result, a);
        return b.x < 0 ? F(divide)((T)(1, 0), result) : result;
    }
    if (a.x == 0 && a.y == 0)
        return b.x > 0 ? (T)(0, 0) : (T)(NAN, NAN);
    return F(exp)(F(multiply)(b, F(log)(a)));
}
#endif
UNARY(square, F(multiply)(a, a))

#undef TAG
#undef T
#undef S
#undef P
#undef KIND
#undef BYTES
