/* What `clserve run scale.cl scale a=[1,2] k=2 --out a` does, as a plain OpenCL program. */
#include "plain.h"

int main(void) {
    const char *source =
        "kernel void scale(global float *a, float k) { a[get_global_id(0)] *= k; }";
    float a[] = {1, 2}, k = 2;
    cl_context context;
    cl_command_queue queue = open_queue(&context);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &result);
    check(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "scale", &result);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof a, a, &result);
    check(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    check(clSetKernelArg(kernel, 1, sizeof k, &k));
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){2}, NULL, 0, NULL, NULL));
    check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof a, a, 0, NULL, NULL));
    printf("[%g, %g]\n", a[0], a[1]);
    return 0;
}
