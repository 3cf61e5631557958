/* Matrix products through CLBlast, which is loaded when it is first used. */
#pragma once

#include "run.h"

/* out[i] = a[i] @ b[i] for `batch` products of [m, k] and [k, n]. All three have one dtype. */
struct product {
    struct tensor out, a, b;
    uint64_t batch, m, n, k;
    uint64_t a_stride, b_stride; /* elements from one matrix to the next; 0 repeats it */
};

/* Whether CLBlast can compute the product. */
bool blas_accepts(const struct product *product);
void blas_multiply(struct run *run, const struct product *product);
/* CLBlast's cached programs keep their contexts alive. */
void blas_forget_programs(void);
