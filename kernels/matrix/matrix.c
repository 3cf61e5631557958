/* Makes, cuts and copies stacks of matrices. */
#include "matrix.h"

#include <stdlib.h>
#include <string.h>

#define ALIGNMENT 16

struct matrix matrix_dense(struct tensor tensor, uint64_t batch, uint64_t rows, uint64_t columns) {
    return (struct matrix){tensor.memory,
                           tensor.type.dtype,
                           batch,
                           rows,
                           columns,
                           .batch_stride = (int64_t)(rows * columns),
                           .row_stride = (int64_t)columns,
                           .column_stride = 1};
}

struct strided view_with_axis(struct strided view, size_t axis) {
    for (size_t i = view.type.ndim++; i > axis; i--) {
        view.type.shape[i] = view.type.shape[i - 1];
        view.strides[i] = view.strides[i - 1];
    }
    view.type.shape[axis] = 1;
    view.strides[axis] = 0;
    return view;
}

struct matrix matrix_of_view(struct run *run, struct strided view, const struct array_type *shape,
                             size_t axes) {
    while (view.type.ndim < axes + 2)
        view = view_with_axis(view, 0);
    struct matrix matrix = {view.memory,
                            view.type.dtype,
                            1,
                            view.type.shape[axes],
                            view.type.shape[axes + 1],
                            view.offset,
                            0,
                            view.strides[axes],
                            view.strides[axes + 1]};
    bool has_one_stride = true;
    for (size_t i = axes; i--; matrix.batch *= shape->shape[i]) {
        if (view.type.shape[i] == 1)
            view.strides[i] = 0;
        view.type.shape[i] = shape->shape[i];
        if (matrix.batch == 1)
            matrix.batch_stride = view.strides[i];
        else if (shape->shape[i] > 1)
            has_one_stride &= view.strides[i] == matrix.batch_stride * (int64_t)matrix.batch;
    }
    if (has_one_stride || !view.type.count)
        return matrix;
    struct array_type broadcast = view.type;
    struct error error;
    if (array_type_init(&view.type, matrix.dtype, axes + 2, broadcast.shape, &error))
        run_fail(run, error.code, "its broadcast input: %s", error.text);
    return matrix_dense(dense(run, view), matrix.batch, matrix.rows, matrix.columns);
}

struct matrix matrix_scratch(struct run *run, cls_dtype dtype, uint64_t batch, uint64_t rows,
                             uint64_t columns) {
    uint64_t packed = ALIGNMENT / dtype_size(dtype), pitch = divide_up(columns, packed) * packed;
    uint64_t count;
    if (__builtin_mul_overflow(batch, rows, &count) || __builtin_mul_overflow(count, pitch, &count))
        count = UINT64_MAX;
    struct matrix matrix = matrix_dense(run_scratch(run, dtype, count), batch, rows, pitch);
    matrix.columns = columns;
    return matrix;
}

struct matrix matrix_block(struct matrix whole, uint64_t top, uint64_t left, uint64_t rows,
                           uint64_t columns) {
    whole.offset += (int64_t)top * whole.row_stride + (int64_t)left * whole.column_stride;
    whole.rows = rows;
    whole.columns = columns;
    return whole;
}

struct matrix matrix_corner(struct matrix whole, uint64_t top, uint64_t left) {
    return matrix_block(whole, top, left, whole.rows - top, whole.columns - left);
}

struct matrix matrix_transposed(struct matrix matrix) {
    struct matrix turned = matrix;
    turned.rows = matrix.columns;
    turned.columns = matrix.rows;
    turned.row_stride = matrix.column_stride;
    turned.column_stride = matrix.row_stride;
    return turned;
}

struct matrix matrix_adjoint(struct matrix matrix) {
    matrix.conjugated ^= dtype_kind(matrix.dtype) == 'c';
    return matrix_transposed(matrix);
}

bool matrix_is_row_major(struct matrix matrix) {
    if (matrix.rows == 1 || matrix.columns == 1)
        return matrix.rows == 1;
    return llabs(matrix.column_stride) <= llabs(matrix.row_stride);
}

bool matrix_is_aligned(struct matrix matrix) {
    if (!matrix_is_row_major(matrix))
        matrix = matrix_transposed(matrix);
    int64_t packed = ALIGNMENT / (int64_t)dtype_size(matrix.dtype);
    return matrix.column_stride == 1 && matrix.offset % packed == 0 &&
           matrix.row_stride % packed == 0 &&
           (matrix.batch == 1 || matrix.batch_stride % packed == 0);
}

/* The arguments are those of copy.cl. */
static void copy_band(struct run *run, struct matrix out, struct matrix in, int64_t lowest,
                      int64_t highest, bool has_ones) {
    uint64_t count = out.batch * out.rows * out.columns;
    if (!count)
        return;
    if (!matrix_is_row_major(out)) {
        int64_t turned_lowest = -highest;
        highest = -lowest;
        lowest = turned_lowest;
        out = matrix_transposed(out);
        in = matrix_transposed(in);
    }
    struct source source = {copy_cl};
    source_dtype(&source, "IN", in.dtype);
    source_dtype(&source, "OUT", out.dtype);
    LAUNCH(run, run_build(run, &source), "copy", divide_up(count, GROUP), STACK(out), STACK(in),
           ULONG(count), ULONG(out.rows), ULONG(out.columns), ULONG((uint64_t)lowest),
           ULONG((uint64_t)highest), UINT(has_ones), UINT(in.conjugated));
}

void matrix_copy(struct run *run, struct matrix out, struct matrix in, enum matrix_part part) {
    copy_band(run, out, in, part == PART_UPPER ? 0 : -INT64_MAX, part == PART_LOWER ? 0 : INT64_MAX,
              false);
}

void matrix_set_zero(struct run *run, struct matrix out) {
    copy_band(run, out, out, 1, -1, false);
}

void matrix_set_identity(struct run *run, struct matrix out) {
    copy_band(run, out, out, 1, -1, true);
}

void source_accumulator(struct source *source, cls_dtype dtype) {
    source_dtype(source, "ACC", dtype);
    source_number(source, "ACC_KIND", (uint64_t)dtype_kind(dtype));
}
