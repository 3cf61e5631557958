/* Preloaded into a worker, it makes every device report NVIDIA's compute capability 9, and
 * its compiler refuse inline assembly. */
#include <CL/cl_ext.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((visibility("default"))) cl_int
clGetDeviceInfo(cl_device_id device, cl_device_info param_name, size_t param_value_size,
                void *param_value, size_t *param_value_size_ret) {
    static const char extensions[] = "cl_khr_fp64 cl_nv_device_attribute_query";
    if (param_name == CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV && param_value) {
        *(cl_uint *)param_value = 9;
        return CL_SUCCESS;
    }
    __typeof__(&clGetDeviceInfo) real;
    *(void **)&real = dlsym(RTLD_NEXT, "clGetDeviceInfo");
    cl_int result = real(device, param_name, param_value_size, param_value, param_value_size_ret);
    if (param_name == CL_DEVICE_EXTENSIONS && param_value && param_value_size >= sizeof extensions)
        memcpy(param_value, extensions, sizeof extensions);
    return result;
}

/* Some drivers would notice foreign instructions only at the launch, and abort. */
__attribute__((visibility("default"))) cl_int
clBuildProgram(cl_program program, cl_uint num_devices, const cl_device_id *device_list,
               const char *options, void(CL_CALLBACK *pfn_notify)(cl_program, void *),
               void *user_data) {
    __typeof__(&clBuildProgram) real;
    *(void **)&real = dlsym(RTLD_NEXT, "clBuildProgram");
    char *refusing;
    if (asprintf(&refusing, "%s -D__asm__=@", options ? options : "") < 0)
        abort();
    cl_int result = real(program, num_devices, device_list, refusing, pfn_notify, user_data);
    free(refusing);
    return result;
}
