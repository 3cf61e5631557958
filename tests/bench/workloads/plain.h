/* The start of a plain OpenCL program, on the first device that the loader offers. */
#pragma once

#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

static cl_int result;

static void check(cl_int code) {
    if (code) {
        fprintf(stderr, "OpenCL error %d\n", code);
        exit(1);
    }
}

static cl_command_queue open_queue(cl_context *context) {
    cl_platform_id platform;
    cl_device_id device;
    check(clGetPlatformIDs(1, &platform, NULL));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    *context = clCreateContext(NULL, 1, &device, NULL, NULL, &result);
    check(result);
    cl_command_queue queue = clCreateCommandQueue(*context, device, 0, &result);
    check(result);
    return queue;
}
