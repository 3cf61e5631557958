/* Numbers that have no dtype yet, and their conversion to and from elements. */
#include "number.h"

#include "dtype.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define HALF_INFINITY 0x7c00

static uint16_t half_from_real(double value) {
    unsigned sign = signbit(value) ? 0x8000 : 0;
    double size = fabs(value);
    if (isnan(value))
        return (uint16_t)(sign | 0x7e00);
    if (size >= 65520)
        return (uint16_t)(sign | HALF_INFINITY);
    int exponent = size < 0x1p-14 ? -14 : ilogb(size);
    /* The leading bit of the rounded significand carries into the exponent field. */
    unsigned significand = (unsigned)nearbyint(ldexp(size, 10 - exponent));
    return (uint16_t)(sign | (((unsigned)(exponent + 14) << 10) + significand));
}

static double half_to_real(uint16_t half) {
    int exponent = half >> 10 & 31;
    int fraction = half & 1023;
    double size;
    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    else if (exponent)
        size = ldexp(1024 + fraction, exponent - 25);
    else
        size = ldexp(fraction, -24);
    return half & 0x8000 ? -size : size;
}

double number_to_real(struct number number) {
    if (number.kind == NUMBER_REAL)
        return number.real;
    return number.kind == NUMBER_NEGATIVE ? (double)number.negative : (double)number.natural;
}

static cls_status refuse(struct number number, const char *why, cls_dtype dtype,
                         struct error *error) {
    char text[32];
    if (number.kind == NUMBER_REAL)
        snprintf(text, sizeof text, "%.15g", number.real);
    else if (number.kind == NUMBER_NEGATIVE)
        snprintf(text, sizeof text, "%" PRId64, number.negative);
    else
        snprintf(text, sizeof text, "%" PRIu64, number.natural);
    return error_set(error, CLS_E_TYPE, "%s %s %s", text, why, dtype_name(dtype).text);
}

static cls_status store_real(struct number number, cls_dtype dtype, void *element,
                             struct error *error) {
    double value = number_to_real(number);
    bool infinite = false;
    if (dtype == CLS_FLOAT16) {
        uint16_t half = half_from_real(value);
        infinite = (half & 0x7fff) == HALF_INFINITY;
        memcpy(element, &half, sizeof half);
    } else if (dtype == CLS_FLOAT32) {
        float single = (float)value;
        infinite = isinf(single);
        memcpy(element, &single, sizeof single);
    } else {
        memcpy(element, &value, sizeof value);
    }
    return infinite && !isinf(value) ? refuse(number, "is out of range for", dtype, error) : CLS_OK;
}

cls_status number_store(struct number number, cls_dtype dtype, void *element, struct error *error) {
    char kind = dtype_kind(dtype);
    if (kind == 'f')
        return store_real(number, dtype, element, error);
    if (kind == 'c' || kind == 'V')
        return refuse(number, "is one number, which cannot fill a", dtype, error);

    struct number whole = number;
    if (number.kind == NUMBER_REAL) {
        if (number.real != trunc(number.real))
            return refuse(number, "is not a whole number, so it is no", dtype, error);
        if (number.real <= -0x1p63 || number.real >= 0x1p64)
            return refuse(number, "is out of range for", dtype, error);
        whole = number.real < 0
                    ? number_from_int((int64_t)number.real)
                    : (struct number){.kind = NUMBER_NATURAL, .natural = (uint64_t)number.real};
    }
    size_t size = dtype_size(dtype);
    uint64_t highest = kind == 'b' ? 1 : UINT64_MAX >> (64 - 8 * size + (kind == 'i'));
    bool fits = whole.kind == NUMBER_NEGATIVE ? kind == 'i' && ~whole.natural <= highest
                                              : whole.natural <= highest;
    if (!fits)
        return refuse(number, "is out of range for", dtype, error);
    memcpy(element, &whole.natural, size);
    return CLS_OK;
}

struct number number_load(cls_dtype dtype, const void *element) {
    union {
        uint64_t bits;
        uint16_t half;
        float single;
        double real;
    } value = {0};
    size_t size = dtype_size(dtype);
    memcpy(&value, element, size);
    if (dtype_kind(dtype) == 'f') {
        if (size == 2)
            return number_from_real(half_to_real(value.half));
        return number_from_real(size == 4 ? value.single : value.real);
    }
    if (dtype_kind(dtype) == 'i') {
        uint64_t sign = UINT64_C(1) << (8 * size - 1);
        return number_from_int((int64_t)((value.bits ^ sign) - sign));
    }
    return (struct number){.kind = NUMBER_NATURAL,
                           .natural = dtype == CLS_BOOL ? value.bits != 0 : value.bits};
}
