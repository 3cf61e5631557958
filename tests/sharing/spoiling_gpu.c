/* Preloaded into a worker, it makes clFinish fail once the file SPOILT_IF exists, as NVIDIA's does
 * after a kernel's fault. */
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((visibility("default"))) cl_int clFinish(cl_command_queue command_queue) {
    __typeof__(&clFinish) real;
    *(void **)&real = dlsym(RTLD_NEXT, "clFinish");
    const char *sign = getenv("SPOILT_IF");
    return sign && !access(sign, F_OK) ? CL_INVALID_COMMAND_QUEUE : real(command_queue);
}
