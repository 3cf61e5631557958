/* Reads and prints numbers and nested lists of numbers. */
#pragma once

#include "data.h"

/* One number, as an element of a dtype that is no record. */
cls_status literal_store(const char *text, cls_dtype dtype, void *element);
/* Finds the dtype that holds some numbers exactly: bool, int64, uint64, float64 or complex128. */
struct dtype_guess {
    bool has_bool, has_whole, has_real, has_complex, has_negative, needs_uint64, needs_integers;
};
cls_status dtype_guess_add(struct dtype_guess *guess, const char *text);
cls_dtype dtype_guess_result(const struct dtype_guess *guess);
/* A number or nested lists of numbers, such as [[1,2],[3,4]]. A `dtype` of 0 is guessed. */
cls_status literal_parse(const char *text, cls_dtype dtype, struct data *data);
/* The fewest digits that read back as the same element. `with_point` writes the float 1 as 1.0. */
void literal_print_element(FILE *out, cls_dtype dtype, const void *element, bool with_point);
/* Row-major data, with each row on a line. */
void literal_print(FILE *out, const struct data *data);
