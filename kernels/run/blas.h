/* Matrix products through CLBlast, which is loaded when it is first used. */
#pragma once

#include "run.h"

/* Dense matrices, or their transposes. */
struct blas_operand {
    cl_mem memory;
    uint64_t stride; /* elements from one matrix to the next; 0 repeats it */
    bool transposed;
};

/* out[i] = a[i] @ b[i] for `batch` products of [m, k] and [k, n]. */
struct blas_product {
    cl_mem out;
    cls_dtype dtype;
    uint64_t batch, m, n, k;
    struct blas_operand a, b;
};

/* Whether CLBlast can compute a product of this dtype and shape. */
bool blas_accepts(const struct blas_product *product);
void blas_multiply(struct run *run, const struct blas_product *product);
/* Names the library to load in place of the system's. The text is not copied. */
void blas_use_library(const char *path);
/* CLBlast's cached programs keep their contexts alive. */
void blas_forget_programs(void);
