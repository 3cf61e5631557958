/* Preloaded into a worker, it makes each build run the program that POCL_COMPILER names. */
#include <CL/cl.h>
#include <dlfcn.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>

__attribute__((visibility("default"))) cl_int
clBuildProgram(cl_program program, cl_uint num_devices, const cl_device_id *device_list,
               const char *options, void (*pfn_notify)(cl_program, void *), void *user_data) {
    char *words[] = {getenv("POCL_COMPILER"), NULL};
    pid_t child;
    int status;
    if (!words[0] || posix_spawn(&child, words[0], NULL, NULL, words, words + 1) ||
        waitpid(child, &status, 0) != child || status)
        return CL_COMPILER_NOT_AVAILABLE;
    __typeof__(&clBuildProgram) real;
    *(void **)&real = dlsym(RTLD_NEXT, "clBuildProgram");
    return real(program, num_devices, device_list, options, pfn_notify, user_data);
}
