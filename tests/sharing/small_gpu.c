/* Preloaded into a worker, it makes every device a GPU of 256 MiB. While the file FULL_IF exists,
 * other programs have that memory, so no large buffer can be made. */
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define MEMORY_BYTES (256 << 20)
#define LARGE_BYTES (1 << 20)

EXPORT cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name,
                              size_t param_value_size, void *param_value,
                              size_t *param_value_size_ret) {
    __typeof__(&clGetDeviceInfo) real;
    *(void **)&real = dlsym(RTLD_NEXT, "clGetDeviceInfo");
    cl_int result = real(device, param_name, param_value_size, param_value, param_value_size_ret);
    if (result || !param_value)
        return result;
    if (param_name == CL_DEVICE_TYPE)
        *(cl_device_type *)param_value = CL_DEVICE_TYPE_GPU;
    if (param_name == CL_DEVICE_GLOBAL_MEM_SIZE)
        *(cl_ulong *)param_value = MEMORY_BYTES;
    return result;
}

EXPORT cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host_ptr,
                             cl_int *errcode_ret) {
    __typeof__(&clCreateBuffer) real;
    *(void **)&real = dlsym(RTLD_NEXT, "clCreateBuffer");
    const char *sign = getenv("FULL_IF");
    if (host_ptr || size < LARGE_BYTES || !sign || access(sign, F_OK))
        return real(context, flags, size, host_ptr, errcode_ret);
    *errcode_ret = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return NULL;
}
