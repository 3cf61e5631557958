/* Sends rows that lie apart, sums rows of different lengths, and reads into column-major memory. */
#include <clserve.h>
#include <stdio.h>
#include <stdlib.h>

static const char source[] =
    "kernel void sum_rows(global const int *values, global const long *offsets, global int *sums) {"
    "    size_t row = get_global_id(0);"
    "    for (long i = offsets[row]; i < offsets[row + 1]; i++)"
    "        sums[row] += values[i];"
    "}";

static void check(cls_status status) {
    if (status) {
        fprintf(stderr, "%s\n", cls_error());
        exit(1);
    }
}

static void transpose(cls_session *gpu) {
    int top[] = {1, 2, 3}, bottom[] = {4, 5, 6}, *rows[] = {top, bottom}, columns[3][2] = {0};
    cls_view apart = cls_view_rows(rows, CLS_INT32, CLS_SHAPE(2, 3));
    cls_view column_major = cls_view_strided(columns, CLS_INT32, CLS_SHAPE(2, 3),
                                             (ptrdiff_t[]){sizeof(int), 2 * sizeof(int)});
    cls_array *array;
    check(cls_array_upload(gpu, &apart, &array));
    check(cls_array_read(array, &column_major));
    for (int i = 0; i < 3; i++)
        printf("column %d: %d %d\n", i, columns[i][0], columns[i][1]);
}

static void sum_ragged_rows(cls_session *gpu) {
    const int *rows[] = {(int[]){1}, (int[]){2, 3, 4}, NULL, (int[]){5, 6}};
    const size_t lengths[] = {1, 3, 0, 2};
    cls_program *program;
    cls_kernel *kernel;
    cls_array *values, *offsets, *sums;
    check(cls_program_build(gpu, source, NULL, &program));
    check(cls_kernel_create(program, "sum_rows", &kernel));
    check(cls_ragged_upload(gpu, CLS_INT32, rows, lengths, 4, &values, &offsets));
    check(cls_array_create(gpu, CLS_INT32, CLS_SHAPE(4), NULL, &sums));
    check(cls_kernel_run(
        kernel, CLS_RANGE(4),
        CLS_ARGS(cls_arg_array(values), cls_arg_array(offsets), cls_arg_array(sums))));
    int result[4] = {0};
    cls_view view = cls_view_of(result, CLS_INT32, CLS_SHAPE(4));
    check(cls_array_read(sums, &view));
    printf("sums: %d %d %d %d\n", result[0], result[1], result[2], result[3]);
}

int main(void) {
    cls_session *gpu;
    check(cls_connect(NULL, &gpu));
    transpose(gpu);
    sum_ragged_rows(gpu);
    cls_disconnect(gpu);
    return 0;
}
