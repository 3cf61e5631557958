/* What the loader sees: the exported functions and the dispatch table. */
#include "absent.h"
#include "client/icd/base/icd.h"
#include "common/os/process.h"

#define EXPORTED __attribute__((visibility("default")))
#define LIST_PLATFORMS "clIcdGetPlatformIDsKHR"

__attribute__((constructor)) static void fill_table(void) {
    absent_fill_table();
#define ENTRY(name) dispatch.table.cl##name = icd_##name;
#include "client/icd/base/entries.def"
    dispatch.table.clGetKernelSubGroupInfoKHR = icd_GetKernelSubGroupInfo;
}

void *icd_GetExtensionFunctionAddress(const char *name) {
    static const struct {
        const char *name;
        void *function;
    } functions[] = {
        {LIST_PLATFORMS, icd_GetPlatformIDs},
        {"clGetPlatformInfo", icd_GetPlatformInfo},
        {"clCreateCommandQueueWithPropertiesKHR", icd_CreateCommandQueueWithProperties},
        {"clCreateProgramWithILKHR", icd_CreateProgramWithIL},
        {"clGetKernelSubGroupInfoKHR", icd_GetKernelSubGroupInfo},
    };
    for (size_t i = 0; name && i < COUNT_OF(functions); i++)
        if (!strcmp(name, functions[i].name))
            return functions[i].function;
    return NULL;
}

void *icd_GetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name) {
    return is_a(platform, KIND_PLATFORM) ? icd_GetExtensionFunctionAddress(name) : NULL;
}

static cl_int list_no_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    if (count)
        *count = 0;
    return CL_PLATFORM_NOT_FOUND_KHR;
}

/* Some loaders take a driver once for each variable or file that names it. A process can also have
 * several loaders, or load one anew, and each of those must get the platforms. */
static bool has_asked_before(const void *loader) {
    static _Thread_local struct {
        const void *loader;
        uint64_t unloads;
    } last;
    uint64_t unloads = process_unload_count();
    bool repeats = loader == last.loader && unloads == last.unloads;
    last.loader = loader;
    last.unloads = unloads;
    return repeats;
}

EXPORTED void *clGetExtensionFunctionAddress(const char *name) {
    if (name && !strcmp(name, LIST_PLATFORMS) && has_asked_before(__builtin_return_address(0)))
        return (void *)list_no_platforms;
    return icd_GetExtensionFunctionAddress(name);
}

EXPORTED cl_int clIcdGetPlatformIDsKHR(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    return icd_GetPlatformIDs(room, platforms, count);
}

EXPORTED cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info name, size_t room,
                                  void *value, size_t *size) {
    return icd_GetPlatformInfo(platform, name, room, value, size);
}
