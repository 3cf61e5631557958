/* Doubles a 2-D array on the daemon's device. */
#include <clserve.h>
#include <stdio.h>

int main(void) {
    const char *source = "kernel void scale(global float *a, float k) {"
                         "  a[get_global_id(1) * get_global_size(0) + get_global_id(0)] *= k; }";
    float a[2][3] = {{1, 2, 3}, {4, 5, 6}};
    cls_view view = cls_view_of(a, CLS_FLOAT32, CLS_SHAPE(2, 3));
    cls_session *gpu;
    cls_program *program;
    cls_kernel *scale;
    cls_array *array;
    int failed =
        cls_connect(NULL, &gpu) || cls_program_build(gpu, source, NULL, &program) ||
        cls_kernel_create(program, "scale", &scale) || cls_array_upload(gpu, &view, &array) ||
        cls_kernel_run(scale, CLS_RANGE(3, 2), CLS_ARGS(cls_arg_array(array), cls_arg_real(2))) ||
        cls_array_read(array, &view);
    if (failed)
        fprintf(stderr, "%s\n", cls_error());
    for (int row = 0; row < 2 && !failed; row++)
        printf("%g %g %g\n", a[row][0], a[row][1], a[row][2]);
    cls_disconnect(gpu);
    return failed;
}
