/* Preloaded into a worker, it gives every device 256 MiB and, without KEEPS_TYPE, makes it a GPU.
 * While the file FULL_IF exists, other programs have that memory, so no context or large buffer can
 * be made. It also stands in for NVIDIA's management library, which then says that the size of the
 * file FREE_IS is free. */
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define MEMORY_BYTES (256 << 20)
#define LARGE_BYTES (1 << 20)
#define DEVICE_UUID 0x106a

static bool is_full(void) {
    const char *sign = getenv("FULL_IF");
    return sign && !access(sign, F_OK);
}

EXPORT cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name,
                              size_t param_value_size, void *param_value,
                              size_t *param_value_size_ret) {
    if (param_name == DEVICE_UUID && param_value) {
        memcpy(param_value, "\x01\x23\x45\x67\x89\xab\xcd\xef\x01\x23\x45\x67\x89\xab\xcd\xef", 16);
        return CL_SUCCESS;
    }
    __typeof__(&clGetDeviceInfo) real;
    *(void **)&real = dlsym(RTLD_NEXT, "clGetDeviceInfo");
    cl_int result = real(device, param_name, param_value_size, param_value, param_value_size_ret);
    if (result || !param_value)
        return result;
    if (param_name == CL_DEVICE_TYPE && !getenv("KEEPS_TYPE"))
        *(cl_device_type *)param_value = CL_DEVICE_TYPE_GPU;
    if (param_name == CL_DEVICE_GLOBAL_MEM_SIZE)
        *(cl_ulong *)param_value = MEMORY_BYTES;
    return result;
}

EXPORT cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host_ptr,
                             cl_int *errcode_ret) {
    __typeof__(&clCreateBuffer) real;
    *(void **)&real = dlsym(RTLD_NEXT, "clCreateBuffer");
    if (host_ptr || size < LARGE_BYTES || !is_full())
        return real(context, flags, size, host_ptr, errcode_ret);
    *errcode_ret = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return NULL;
}

EXPORT cl_context clCreateContext(const cl_context_properties *properties, cl_uint num_devices,
                                  const cl_device_id *devices,
                                  void(CL_CALLBACK *pfn_notify)(const char *, const void *, size_t,
                                                                void *),
                                  void *user_data, cl_int *errcode_ret) {
    __typeof__(&clCreateContext) real;
    *(void **)&real = dlsym(RTLD_NEXT, "clCreateContext");
    if (!is_full())
        return real(properties, num_devices, devices, pfn_notify, user_data, errcode_ret);
    *errcode_ret = CL_OUT_OF_HOST_MEMORY; /* as NVIDIA's driver answers */
    return NULL;
}

EXPORT int nvmlInit_v2(void);
EXPORT int nvmlDeviceGetHandleByUUID(const char *uuid, void **device);
EXPORT int nvmlDeviceGetMemoryInfo(void *device, unsigned long long *total_free_used);

int nvmlInit_v2(void) {
    return !getenv("FREE_IS");
}

int nvmlDeviceGetHandleByUUID(const char *uuid, void **device) {
    return strcmp(uuid, "GPU-01234567-89ab-cdef-0123-456789abcdef");
}

int nvmlDeviceGetMemoryInfo(void *device, unsigned long long *total_free_used) {
    struct stat file;
    const char *path = getenv("FREE_IS");
    if (!path || stat(path, &file))
        return 1;
    total_free_used[1] = (unsigned long long)file.st_size;
    return 0;
}
