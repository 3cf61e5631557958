/* Preloaded into a worker, it makes the driver pose as one for a separate GPU of OpenCL 2.0, with a
 * vendor's extensions and a query whose answer changes. */
#include <CL/cl.h>
#include <dlfcn.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))
#define GLOBAL_FREE_MEMORY_AMD 0x4039

static cl_int give(const void *bytes, size_t size, void *value, size_t *size_out) {
    if (value)
        memcpy(value, bytes, size);
    if (size_out)
        *size_out = size;
    return CL_SUCCESS;
}

#define GIVE(...) give(&(__VA_ARGS__), sizeof(__VA_ARGS__), param_value, param_value_size_ret)

EXPORTED cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name,
                                size_t param_value_size, void *param_value,
                                size_t *param_value_size_ret) {
    static size_t free_kibibytes = 5000;
    __typeof__(&clGetDeviceInfo) real;
    *(void **)&real = dlsym(RTLD_NEXT, "clGetDeviceInfo");
    switch (param_name) {
    case CL_DEVICE_TYPE:
        return GIVE((cl_device_type){CL_DEVICE_TYPE_GPU});
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
        return GIVE((cl_bool){CL_FALSE});
    case CL_DEVICE_VERSION:
        return GIVE("OpenCL 2.0 posing");
    case CL_DEVICE_OPENCL_C_VERSION:
        return GIVE("OpenCL C 2.0 posing");
    case CL_DEVICE_EXTENSIONS:
        return GIVE("cl_khr_gl_sharing cl_amd_device_attribute_query cl_new_builtins");
    case GLOBAL_FREE_MEMORY_AMD:
        free_kibibytes--;
        return GIVE((size_t[2]){free_kibibytes});
    default:
        return real(device, param_name, param_value_size, param_value, param_value_size_ret);
    }
}
