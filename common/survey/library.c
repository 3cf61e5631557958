/* Asks the dynamic linker why a driver does not load, which the OpenCL loader keeps to itself. */
#include "survey.h"

#include <dlfcn.h>

void survey_explain_library(const char *library, struct error *error) {
    void *handle = dlopen(library, RTLD_LAZY);
    if (!handle)
        error_format(error, CLS_E_NOT_FOUND, error->opencl, "%s", dlerror());
    else if (!dlsym(handle, "clGetExtensionFunctionAddress"))
        error_format(error, CLS_E_NOT_FOUND, error->opencl, "%s is no OpenCL driver", library);
}
