/* Preloaded into a worker, it answers as NVIDIA's driver does after a kernel's fault, once the file
 * SPOILT_IF exists. */
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define ILLEGAL_ACCESS (-9999)

static bool is_spoilt(void) {
    const char *sign = getenv("SPOILT_IF");
    return sign && !access(sign, F_OK);
}

EXPORT cl_int clFinish(cl_command_queue command_queue) {
    __typeof__(&clFinish) real;
    *(void **)&real = dlsym(RTLD_NEXT, "clFinish");
    return is_spoilt() ? CL_INVALID_COMMAND_QUEUE : real(command_queue);
}

EXPORT cl_int clWaitForEvents(cl_uint num_events, const cl_event *event_list) {
    __typeof__(&clWaitForEvents) real;
    *(void **)&real = dlsym(RTLD_NEXT, "clWaitForEvents");
    return is_spoilt() ? ILLEGAL_ACCESS : real(num_events, event_list);
}

EXPORT cl_int clGetEventInfo(cl_event event, cl_event_info param_name, size_t param_value_size,
                             void *param_value, size_t *param_value_size_ret) {
    __typeof__(&clGetEventInfo) real;
    *(void **)&real = dlsym(RTLD_NEXT, "clGetEventInfo");
    if (param_name != CL_EVENT_COMMAND_EXECUTION_STATUS || !is_spoilt())
        return real(event, param_name, param_value_size, param_value, param_value_size_ret);
    *(cl_int *)param_value = CL_COMPLETE;
    return ILLEGAL_ACCESS;
}
