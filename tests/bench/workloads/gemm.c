/* workload-gemm N: a plain OpenCL program that multiplies N-square matrices with CLBlast for a
 * second, waiting for each product. It checks the result and prints the products per second. */
#include "common/os/clock.h"
#include "plain.h"

#include <clblast_c.h>

static void multiply(cl_command_queue queue, size_t n, cl_mem a, cl_mem c) {
    check(CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, n, n, n, 1, a,
                       0, n, a, 0, n, 0, c, 0, n, &queue, NULL));
    check(clFinish(queue));
}

int main(int argc, char **argv) {
    size_t n = argc > 1 ? strtoul(argv[1], NULL, 10) : 2048, bytes = n * n * sizeof(float),
           count = 0;
    float *host = malloc(2 * bytes), *product = host + n * n;
    for (size_t i = 0; i < n * n; i++)
        host[i] = (float)(i * 2654435761U % 7);
    cl_context context;
    cl_command_queue queue = open_queue(&context);
    cl_mem a = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, host, &result);
    cl_mem c = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, host, &result);
    for (int i = 0; i < 3; i++)
        multiply(queue, n, a, c);
    uint64_t start = clock_now();
    for (; clock_now() - start < SECOND; count++)
        multiply(queue, n, a, c);
    double rate = (double)count * 1e9 / (double)(clock_now() - start);
    check(clEnqueueReadBuffer(queue, c, CL_TRUE, 0, bytes, product, 0, NULL, NULL));
    size_t wrong = 0;
    for (size_t i = 0; i < n; i++) { /* small integers, so the sums are exact */
        float sum = 0;
        for (size_t k = 0; k < n; k++)
            sum += host[i * n + k] * host[k * n + i];
        wrong += sum != product[i * n + i];
    }
    free(host);
    check(clReleaseMemObject(a));
    check(clReleaseMemObject(c));
    check(clReleaseCommandQueue(queue));
    check(clReleaseContext(context));
    printf("%f\n", rate);
    return wrong != 0;
}
