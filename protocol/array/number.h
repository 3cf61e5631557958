/* Numbers that have no dtype yet, and their conversion to and from elements. */
#pragma once

#include "common/base/error.h"

struct number {
    enum { NUMBER_NONE, NUMBER_NEGATIVE, NUMBER_NATURAL, NUMBER_REAL } kind;
    union {
        int64_t negative;
        uint64_t natural;
        double real;
    };
};

static inline struct number number_from_int(int64_t value) {
    return (struct number){.kind = value < 0 ? NUMBER_NEGATIVE : NUMBER_NATURAL, .negative = value};
}

static inline struct number number_from_real(double value) {
    return (struct number){.kind = NUMBER_REAL, .real = value};
}

double number_to_real(struct number number);
/* Writes one element of a bool, integer or float dtype. A value that would wrap, lose its fraction
 * or overflow to infinity is refused; floats round to nearest. */
cls_status number_store(struct number number, cls_dtype dtype, void *element, struct error *error);
/* Reads one element of a bool, integer or float dtype. */
struct number number_load(cls_dtype dtype, const void *element);
