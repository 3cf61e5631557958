// The first example in C++, which has no compound literals and so does without the C macros.
#include <clserve.h>
#include <cstdio>

int main() {
    const char *source =
        "kernel void scale(global float *a, float k) { a[get_global_id(0)] *= k; }";
    float a[2][3] = {{1, 2, 3}, {4, 5, 6}};
    const size_t shape[] = {2, 3};
    cls_view view = cls_view_of(a, CLS_FLOAT32, 2, shape);
    cls_session *gpu;
    cls_program *program;
    cls_kernel *scale;
    cls_array *array;
    if (cls_connect(nullptr, &gpu) || cls_program_build(gpu, source, nullptr, &program) ||
        cls_kernel_create(program, "scale", &scale) || cls_array_upload(gpu, &view, &array))
        return 1;
    const cls_arg args[] = {cls_arg_array(array), cls_arg_real(2)};
    if (cls_kernel_run(scale, cls_range{1, {6}, {}, {}}, args, 2) || cls_array_read(array, &view))
        return 1;
    for (const auto &row : a)
        std::printf("%g %g %g\n", row[0], row[1], row[2]);
    cls_disconnect(gpu);
}
