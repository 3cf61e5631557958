/* The elementwise functions for one dtype, with NumPy's results at the edges. TAG ends their names;
 * T is the type of a value, S of a stored one and P of its real part. */
#define F(name) JOIN(name##_, TAG)
#define UNARY(name, result) INLINE T JOIN(name##_, TAG)(T a) { return result; }
#define BINARY(name, result) INLINE T JOIN(name##_, TAG)(T a, T b) { return result; }
#define PART(name, result) INLINE P JOIN(name##_, TAG)(T a) { return result; }
#define PROPERTY(name, result) INLINE uchar JOIN(name##_, TAG)(T a) { return result; }
#define RELATION(name, result) INLINE uchar JOIN(name##_, TAG)(T a, T b) { return result; }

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

INLINE T F(remainder)(T a, T b) {
    T rest = b == 0 || IS_MINUS_ONE(b) ? 0 : a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

INLINE T F(floor_divide)(T a, T b) {
    if (b == 0 || IS_MINUS_ONE(b))
        return F(multiply)(a, b);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

INLINE T F(power)(T a, T b) {
    if (b < 0 && a != 1 && !IS_MINUS_ONE(a))
        return 0;
    U result = 1, factor = a;
    for (U left = b < 0 ? b & 1 : b; left; left >>= 1, factor *= factor)
        result *= left & 1 ? factor : 1;
    return result;
}
#undef U
#undef IS_MINUS_ONE

#else
BINARY(add, a + b)
BINARY(subtract, a - b)
UNARY(negative, -a)
#endif

#if KIND == 'f'
BINARY(multiply, a * b)
BINARY(divide, a / b)
BINARY(power, b == 2 ? a * a : pow(a, b))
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
UNARY(exp, (T)(exp(a.x) * cos(a.y), a.y == 0 ? a.y : exp(a.x) * sin(a.y)))
UNARY(log, (T)(log(hypot(a.x, a.y)), atan2(a.y, a.x)))
UNARY(sin, (T)(sin(a.x) * cosh(a.y), cos(a.x) * sinh(a.y)))
UNARY(cos, (T)(cos(a.x) * cosh(a.y), -sin(a.x) * sinh(a.y)))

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
