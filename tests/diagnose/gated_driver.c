/* A driver that, like Rusticl, offers nothing without an environment variable. With it, it passes
 * everything on to the driver that the variable names. */
#include <dlfcn.h>
#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default")))

EXPORTED void *clGetExtensionFunctionAddress(const char *name);

void *clGetExtensionFunctionAddress(const char *name) {
    const char *path = getenv("GATED_DRIVER");
    void *driver = path ? dlopen(path, RTLD_NOW) : NULL;
    void *(*lookup)(const char *) = driver ? dlsym(driver, "clGetExtensionFunctionAddress") : NULL;
    return lookup ? lookup(name) : NULL;
}
