/* A plain OpenCL program for `clserve exec --check`: faulty-program ELEMENTS WORK_ITEMS STATUS. */
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    const char *source = "kernel void count(global int *cells) {\n"
                         "    cells[get_global_id(0)] += 1;\n"
                         "}\n";
    cl_platform_id platform;
    cl_device_id device;
    if (argc != 4 || clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return 9;
    size_t elements = strtoul(argv[1], NULL, 10), work_items = strtoul(argv[2], NULL, 10);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    cl_int failed = clBuildProgram(program, 1, &device, "", NULL, NULL), first = 0;
    cl_kernel kernel = clCreateKernel(program, "count", NULL);
    cl_mem cells = clCreateBuffer(context, 0, elements * sizeof first, NULL, NULL);
    failed |= clEnqueueFillBuffer(queue, cells, &first, sizeof first, 0, elements * sizeof first, 0,
                                  NULL, NULL);
    failed |= clSetKernelArg(kernel, 0, sizeof(cl_mem), &cells);
    for (int i = 0; i < 3; i++)
        failed |= clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &work_items, NULL, 0, NULL, NULL);
    failed |= clEnqueueReadBuffer(queue, cells, CL_TRUE, 0, sizeof first, &first, 0, NULL, NULL);
    printf("%d\n", first);
    return failed ? 9 : (int)strtol(argv[3], NULL, 10);
}
