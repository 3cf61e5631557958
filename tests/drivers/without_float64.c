/* Preloaded into a worker, it takes float64 and 64-bit atomics from every device and its
 * compiler, as Rusticl has neither. */
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

static void erase(char *text, const char *word) {
    char *found = strstr(text, word);
    if (found)
        memset(found, ' ', strlen(word));
}

EXPORT cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name,
                              size_t param_value_size, void *param_value,
                              size_t *param_value_size_ret) {
    __typeof__(&clGetDeviceInfo) real;
    *(void **)&real = dlsym(RTLD_NEXT, "clGetDeviceInfo");
    cl_int result = real(device, param_name, param_value_size, param_value, param_value_size_ret);
    if (!result && param_value && param_name == CL_DEVICE_EXTENSIONS) {
        erase(param_value, "cl_khr_fp64");
        erase(param_value, "cl_khr_int64_base_atomics");
        erase(param_value, "cl_nv_device_attribute_query"); /* those kernels assume float64 */
    }
    return result;
}

EXPORT cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings,
                                            const size_t *lengths, cl_int *errcode_ret) {
    __typeof__(&clCreateProgramWithSource) real;
    *(void **)&real = dlsym(RTLD_NEXT, "clCreateProgramWithSource");
    const char *texts[] = {"#define double @\n#define double2 @\n"
                           /* NVIDIA's 32-bit atomic_add is a macro for atom_add. */
                           "#ifndef __NV_CL_C_VERSION\n"
                           "#undef atom_add\n#define atom_add @\n#endif\n",
                           strings[0]};
    size_t sizes[] = {0, lengths ? lengths[0] : 0};
    if (count != 1)
        abort();
    return real(context, 2, texts, sizes, errcode_ret);
}
