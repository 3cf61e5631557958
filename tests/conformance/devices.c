/* Prints each OpenCL platform's devices, one to a line. */
#include <CL/cl.h>
#include <stdio.h>

#define MAX_FOUND 16

int main(void) {
    cl_platform_id platforms[MAX_FOUND];
    cl_uint platform_count = 0;
    clGetPlatformIDs(MAX_FOUND, platforms, &platform_count);
    for (cl_uint i = 0; i < platform_count && i < MAX_FOUND; i++) {
        cl_device_id devices[MAX_FOUND];
        cl_uint count = 0;
        char platform[256] = "", device[256] = "";
        clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof platform, platform, NULL);
        clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, MAX_FOUND, devices, &count);
        for (cl_uint j = 0; j < count && j < MAX_FOUND; j++) {
            clGetDeviceInfo(devices[j], CL_DEVICE_NAME, sizeof device, device, NULL);
            printf("%s: %s\n", platform, device);
        }
    }
    return 0;
}
