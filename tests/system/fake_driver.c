/* An OpenCL driver with one FAULT: it "hangs", "crashes" or "vanishes" when asked for its
 * platform, or lists a device and "stalls" over a context on it or "refuses" one with a code of its
 * own. */
#include <CL/cl_icd.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define VENDOR_CODE (-4242)

static cl_icd_dispatch dispatch;
static struct { cl_icd_dispatch *dispatch; } platform = {&dispatch}, device = {&dispatch};

static cl_int answer(const void *value, size_t size, size_t room, void *out, size_t *size_out) {
    if (out && room < size)
        return CL_INVALID_VALUE;
    if (out)
        memcpy(out, value, size);
    if (size_out)
        *size_out = size;
    return CL_SUCCESS;
}

static cl_int platform_info(cl_platform_id id, cl_platform_info what, size_t room, void *out,
                            size_t *size) {
    const char *text = what == CL_PLATFORM_EXTENSIONS ? "cl_khr_icd"
                       : what == CL_PLATFORM_VERSION  ? "OpenCL 1.2 fake"
                                                      : "Fake";
    return answer(text, strlen(text) + 1, room, out, size);
}

static cl_int device_ids(cl_platform_id id, cl_device_type type, cl_uint room, cl_device_id *ids,
                         cl_uint *count) {
    if (ids)
        *ids = (cl_device_id)&device;
    if (count)
        *count = 1;
    return CL_SUCCESS;
}

static cl_int device_info(cl_device_id id, cl_device_info what, size_t room, void *out,
                          size_t *size) {
    return what == CL_DEVICE_NAME ? answer("Fake", sizeof "Fake", room, out, size)
                                  : CL_INVALID_VALUE;
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *ids,
                                 void (*notify)(const char *, const void *, size_t, void *),
                                 void *data, cl_int *result) {
    if (!strcmp(FAULT, "stalls"))
        sleep(120);
    *result = VENDOR_CODE;
    return NULL;
}

static cl_int platform_ids(cl_uint room, cl_platform_id *ids, cl_uint *count) {
    if (!strcmp(FAULT, "hangs"))
        sleep(120);
    if (!strcmp(FAULT, "crashes"))
        raise(SIGSEGV);
    if (!strcmp(FAULT, "vanishes"))
        return CL_PLATFORM_NOT_FOUND_KHR;
    dispatch = (cl_icd_dispatch){.clGetPlatformInfo = platform_info,
                                 .clGetDeviceIDs = device_ids,
                                 .clGetDeviceInfo = device_info,
                                 .clCreateContext = create_context};
    if (ids)
        *ids = (cl_platform_id)&platform;
    if (count)
        *count = 1;
    return CL_SUCCESS;
}

EXPORT void *clGetExtensionFunctionAddress(const char *name) {
    return !strcmp(name, "clIcdGetPlatformIDsKHR") ? (void *)platform_ids
           : !strcmp(name, "clGetPlatformInfo")    ? (void *)platform_info
                                                   : NULL;
}
