/* Work on many queues, as a plain OpenCL program; see queues.h. */
#include "common/os/clock.h"
#include "plain.h"
#include "queues.h"

static void work(cl_context context, cl_command_queue first, cl_kernel follow,
                 struct pattern pattern, uint32_t *values) {
    size_t count = pattern.queues + 1, bytes = count * sizeof *values;
    cl_command_queue *queues = calloc(count, sizeof(cl_command_queue));
    cl_event *events = calloc(count, sizeof(cl_event));
    cl_device_id device;
    check(clGetCommandQueueInfo(first, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device, NULL));
    cl_mem buffer =
        clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, memset(values, 0, bytes), &result);
    check(clSetKernelArg(follow, 0, sizeof(cl_mem), &buffer));
    events[0] = clCreateUserEvent(context, &result);
    for (uint32_t i = 1; i < count; i++) {
        uint32_t from = pattern_source(pattern, i);
        queues[i] = clCreateCommandQueue(context, device, 0, &result);
        check(clSetKernelArg(follow, 1, sizeof i, &i));
        check(clSetKernelArg(follow, 2, sizeof from, &from));
        check(clEnqueueNDRangeKernel(queues[i], follow, 1, NULL, &(size_t){1}, NULL, 1,
                                     &events[from], &events[i]));
        check(clFlush(queues[i]));
    }
    cl_uint awaited = pattern.is_chain ? 1 : pattern.queues;
    check(clEnqueueMarkerWithWaitList(first, awaited, events + count - awaited, NULL));
    check(clSetUserEventStatus(events[0], CL_COMPLETE));
    check(clEnqueueReadBuffer(first, buffer, CL_TRUE, 0, bytes, values, 0, NULL, NULL));
    for (size_t i = 0; i < count; i++)
        check(clReleaseEvent(events[i]));
    for (size_t i = 1; i < count; i++)
        check(clReleaseCommandQueue(queues[i]));
    check(clReleaseMemObject(buffer));
    free(queues);
    free(events);
}

int main(int argc, char **argv) {
    struct pattern pattern = pattern_parse(argc, argv);
    const char *source = FOLLOW_SOURCE;
    cl_context context;
    cl_command_queue first = open_queue(&context);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &result);
    check(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel follow = clCreateKernel(program, "follow", &result);
    uint32_t *values = calloc(pattern.queues + 1, sizeof *values);
    /* A first launch may compile. */
    work(context, first, follow, (struct pattern){.queues = 1}, values);
    uint64_t start = clock_now();
    work(context, first, follow, pattern, values);
    int status = pattern_report(pattern, values, clock_now() - start);
    free(values);
    return status;
}
