/* Stacks of matrices with any strides, and their products. */
#pragma once

#include "kernels/run/steps.h"

#define MATRIX_SOURCES(X)                                                                          \
    X(cdist)                                                                                       \
    X(copy) X(householder) X(panel) X(parts) X(product) X(tensor_cores) X(triangles) X(warpgroups)
MATRIX_SOURCES(DECLARE_SOURCE)

/* `batch` matrices of one shape. The offset and the strides are in elements. */
struct matrix {
    cl_mem memory;
    cls_dtype dtype;
    uint64_t batch, rows, columns;
    int64_t offset, batch_stride, row_stride, column_stride;
    bool conjugated; /* it stands for the conjugates of what is stored */
};

#define LAYOUT(matrix)                                                                             \
    ((struct argument){sizeof(cl_long4),                                                           \
                       &(cl_long4){{(matrix).offset, (matrix).batch_stride, (matrix).row_stride,   \
                                    (matrix).column_stride}}})
/* The two arguments of a kernel's STACK. */
#define STACK(matrix) BUFFER(matrix), LAYOUT(matrix)

struct matrix matrix_dense(struct tensor tensor, uint64_t batch, uint64_t rows, uint64_t columns);
/* The last two axes of `view`, with the others broadcast to the first `axes` of `shape` and taken
 * as one. It is a copy if no stride does that. */
struct matrix matrix_of_view(struct run *run, struct strided view, const struct array_type *shape,
                             size_t axes);
/* Gives a view a new axis of length 1, which becomes axis `axis`. */
struct strided view_with_axis(struct strided view, size_t axis);
/* Row-major. Each row starts at a multiple of 16 bytes. */
struct matrix matrix_scratch(struct run *run, cls_dtype dtype, uint64_t batch, uint64_t rows,
                             uint64_t columns);

struct matrix matrix_block(struct matrix whole, uint64_t top, uint64_t left, uint64_t rows,
                           uint64_t columns);
/* All from that element on. */
struct matrix matrix_corner(struct matrix whole, uint64_t top, uint64_t left);
struct matrix matrix_transposed(struct matrix matrix);
struct matrix matrix_adjoint(struct matrix matrix);
/* Whether a row's elements are nearer to each other than a column's. */
bool matrix_is_row_major(struct matrix matrix);
/* Whether its rows, or else its columns, are contiguous and start at multiples of 16 bytes. */
bool matrix_is_aligned(struct matrix matrix);

enum matrix_part { PART_ALL, PART_LOWER, PART_UPPER };
/* Converts that part of `in`, and zeroes the rest of `out`, whose shape counts. */
void matrix_copy(struct run *run, struct matrix out, struct matrix in, enum matrix_part part);
void matrix_set_zero(struct run *run, struct matrix out);
void matrix_set_identity(struct run *run, struct matrix out);

/* Names the dtype that a program of this folder computes in. */
void source_accumulator(struct source *source, cls_dtype dtype);

/* out = a @ b, or out -= a @ b. All three have one dtype and batch, and out has contiguous rows or
 * columns. */
struct product {
    struct matrix out, a, b;
    bool subtracts;
};
void product_enqueue(struct run *run, struct product product);
/* For float16 with a dense `out`. False: the tensor cores do not suit it, and nothing was done. */
bool product_enqueue_on_tensor_cores(struct run *run, struct product product);
