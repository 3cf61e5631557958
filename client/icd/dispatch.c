/* What the loader sees: the exported functions and the dispatch table. */
#include "icd.h"

#define EXPORTED __attribute__((visibility("default")))

cl_icd_dispatch dispatch_table;

/* A call that is not offered ignores its arguments, all of which are passed as a pointer is, except
 * the place for its error code. */
static cl_int refuse(void) {
    return CL_INVALID_OPERATION;
}

static void *refuse_allocation(void) {
    return NULL;
}

static void *refuse_3(void *a, void *b, cl_int *result) {
    return created(NULL, CL_INVALID_OPERATION, result);
}

static void *refuse_4(void *a, void *b, void *c, cl_int *result) {
    return refuse_3(a, b, result);
}

static void *refuse_6(void *a, void *b, void *c, void *d, void *e, cl_int *result) {
    return refuse_3(a, b, result);
}

static void fill_slot(size_t offset, void (*function)(void)) {
    memcpy((char *)&dispatch_table + offset, &function, sizeof function);
}

#define REFUSE(name, function)                                                                     \
    fill_slot(offsetof(cl_icd_dispatch, name), (void (*)(void))(function))

__attribute__((constructor)) static void fill_table(void) {
    for (size_t offset = 0; offset < sizeof dispatch_table; offset += sizeof(void *))
        fill_slot(offset, (void (*)(void))refuse);
    REFUSE(clSVMAlloc, refuse_allocation);
    REFUSE(clCreateEventFromGLsyncKHR, refuse_3);
    REFUSE(clCreateEventFromEGLSyncKHR, refuse_4);
    REFUSE(clCreateFromGLBuffer, refuse_4);
    REFUSE(clCreateFromGLRenderbuffer, refuse_4);
    REFUSE(clCreateProgramWithIL, refuse_4);
    REFUSE(clCreateFromEGLImageKHR, refuse_6);
    REFUSE(clCreateFromGLTexture, refuse_6);
    REFUSE(clCreateFromGLTexture2D, refuse_6);
    REFUSE(clCreateFromGLTexture3D, refuse_6);
    REFUSE(clCreatePipe, refuse_6);
#define ENTRY(name) dispatch_table.cl##name = icd_##name;
#include "entries.def"
}

void *icd_GetExtensionFunctionAddress(const char *name) {
    if (name && !strcmp(name, "clIcdGetPlatformIDsKHR"))
        return (void *)icd_GetPlatformIDs;
    return name && !strcmp(name, "clGetPlatformInfo") ? (void *)icd_GetPlatformInfo : NULL;
}

void *icd_GetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name) {
    return is_a(platform, KIND_PLATFORM) ? icd_GetExtensionFunctionAddress(name) : NULL;
}

EXPORTED void *clGetExtensionFunctionAddress(const char *name) {
    return icd_GetExtensionFunctionAddress(name);
}

EXPORTED cl_int clIcdGetPlatformIDsKHR(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    return icd_GetPlatformIDs(room, platforms, count);
}

EXPORTED cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info name, size_t room,
                                  void *value, size_t *size) {
    return icd_GetPlatformInfo(platform, name, room, value, size);
}
