/* Queues, events and threads. */
#include "support.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#define BUMP "kernel void k(global int *a) { a[0] += 1; }"

static void a_write_waits_for_an_event_that_this_thread_sets_later(void **state) {
    for (size_t size = 4; size <= 64 << 20; size *= 4096) {
        unsigned char *host = calloc(1, size), *wanted = make_noise(size);
        cl_mem buffer = make_buffer(size, NULL);
        cl_event gate = clCreateUserEvent(context, NULL), written;
        cl_command_queue other = make_queue(0);
        OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, size, host, 1, &gate, &written));
        OK(clFlush(queue));
        cl_mem unrelated = make_buffer(4, &(cl_int){7});
        assert_int_equal(read_int(other, unrelated), 7);
        assert_true(status_of(written) > CL_COMPLETE);
        memcpy(host, wanted, size);
        OK(clSetUserEventStatus(gate, CL_COMPLETE));
        OK(clWaitForEvents(1, &written));
        memset(host, 0, size);
        OK(clEnqueueReadBuffer(other, buffer, CL_TRUE, 0, size, host, PLAIN));
        assert_true(!memcmp(host, wanted, size));
        OK(clReleaseEvent(gate) | clReleaseEvent(written) | clReleaseMemObject(buffer));
        OK(clReleaseMemObject(unrelated) | clReleaseCommandQueue(other));
        free(host);
        free(wanted);
    }
}

/* The long kernel grows until it is still running well after the short one has ended. */
static void a_short_kernel_passes_a_long_one(void **state) {
    cl_kernel quick = make_kernel(BUMP, NULL);
    cl_kernel slow = make_kernel("kernel void k(global uint *a, ulong n) { uint x = a[0];"
                                 "while (n--) x = x * x + 12345 ^ x >> 7; a[0] = x; }",
                                 NULL);
    cl_mem sink = make_buffer(4, &(cl_int){1}), count = make_buffer(4, &(cl_int){0});
    cl_command_queue other = make_queue(0);
    set_memory(slow, 0, sink);
    set_memory(quick, 0, count);
    bool passed = false;
    for (cl_int round = 0; round < 7 && !passed; round++) {
        cl_event done;
        OK(clSetKernelArg(slow, 1, sizeof(cl_ulong), &(cl_ulong){UINT64_C(1) << (20 + 2 * round)}));
        OK(clEnqueueNDRangeKernel(queue, slow, 1, NULL, SIZES(1), SIZES(1), 0, NULL, &done));
        OK(clFlush(queue));
        OK(clEnqueueNDRangeKernel(other, quick, 1, NULL, SIZES(1), SIZES(1), PLAIN));
        assert_int_equal(read_int(other, count), round + 1);
        usleep(100000);
        passed = round && status_of(done) > CL_COMPLETE;
        OK(clWaitForEvents(1, &done) | clReleaseEvent(done));
    }
    assert_true(passed);
    OK(clReleaseKernel(quick) | clReleaseKernel(slow) | clReleaseCommandQueue(other));
    OK(clReleaseMemObject(sink) | clReleaseMemObject(count));
}

static void an_unordered_queue_stops_at_a_barrier(void **state) {
    cl_command_queue loose = make_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_mem buffer = make_buffer(4, &(cl_int){0});
    cl_event gate = clCreateUserEvent(context, NULL), last;
    OK(clEnqueueFillBuffer(loose, buffer, &(cl_int){1}, 4, 0, 4, 1, &gate, NULL));
    OK(clEnqueueBarrierWithWaitList(loose, PLAIN));
    OK(clEnqueueFillBuffer(loose, buffer, &(cl_int){2}, 4, 0, 4, 0, NULL, &last));
    assert_true(status_of(last) > CL_COMPLETE);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clFinish(loose));
    assert_int_equal(status_of(last), CL_COMPLETE);
    assert_int_equal(read_int(loose, buffer), 2);
    OK(clReleaseEvent(gate) | clReleaseEvent(last) | clReleaseMemObject(buffer));
    OK(clReleaseCommandQueue(loose));
}

static void CL_CALLBACK count_call(cl_event event, cl_int status, void *calls) {
    if (status >= CL_COMPLETE)
        sem_post(calls);
}

static void events_call_back_and_have_times(void **state) {
    static sem_t calls;
    cl_command_queue timed = make_queue(CL_QUEUE_PROFILING_ENABLE);
    cl_kernel kernel = make_kernel(BUMP, NULL);
    cl_mem buffer = make_buffer(4, &(cl_int){0});
    cl_event gate = clCreateUserEvent(context, NULL), event;
    cl_ulong times[4];
    sem_init(&calls, 0, 0);
    set_memory(kernel, 0, buffer);
    OK(clEnqueueNDRangeKernel(timed, kernel, 1, NULL, SIZES(1), SIZES(1), 1, &gate, &event));
    OK(clSetEventCallback(event, CL_COMPLETE, count_call, &calls));
    OK(clSetEventCallback(gate, CL_COMPLETE, count_call, &calls));
    assert_int_equal(sem_trywait(&calls), -1);
    OK(clSetUserEventStatus(gate, CL_COMPLETE) | clFlush(timed));
    assert_int_equal(sem_wait(&calls) | sem_wait(&calls), 0);
    OK(clWaitForEvents(1, &event));
    for (cl_uint i = 0; i < 4; i++) {
        OK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_QUEUED + i, 8, &times[i], NULL));
        assert_true(times[i] >= (i ? times[i - 1] : 1));
    }
    OK(clReleaseEvent(gate) | clReleaseEvent(event) | clReleaseMemObject(buffer));
    OK(clReleaseKernel(kernel) | clReleaseCommandQueue(timed));
}

#define ROUNDS 200

/* Returns the kernel unless it saw a wrong value. */
static void *count_up(void *kernel) {
    cl_command_queue own = make_queue(0);
    bool right = true;
    for (cl_int i = 0; i < ROUNDS; i++) {
        cl_mem buffer = make_buffer(4, &i);
        cl_event done;
        set_memory(kernel, 0, buffer);
        right &=
            !clEnqueueNDRangeKernel(queue, kernel, 1, NULL, SIZES(1), SIZES(1), 0, NULL, &done) &&
            !clFlush(queue) && !clEnqueueBarrierWithWaitList(own, 1, &done, NULL) &&
            read_int(own, buffer) == i + 1 && !clReleaseEvent(done) && !clReleaseMemObject(buffer);
    }
    return right && !clReleaseCommandQueue(own) ? kernel : NULL;
}

static void threads_share_a_context_and_a_queue(void **state) {
    pthread_t threads[6];
    cl_kernel kernels[6];
    for (size_t i = 0; i < 6; i++)
        kernels[i] = make_kernel(BUMP, NULL);
    for (size_t i = 0; i < 6; i++)
        pthread_create(&threads[i], NULL, count_up, kernels[i]);
    for (size_t i = 0; i < 6; i++) {
        void *returned;
        pthread_join(threads[i], &returned);
        assert_ptr_equal(returned, kernels[i]);
        OK(clReleaseKernel(kernels[i]));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_write_waits_for_an_event_that_this_thread_sets_later),
        cmocka_unit_test(a_short_kernel_passes_a_long_one),
        cmocka_unit_test(an_unordered_queue_stops_at_a_barrier),
        cmocka_unit_test(events_call_back_and_have_times),
        cmocka_unit_test(threads_share_a_context_and_a_queue),
    };
    return cmocka_run_group_tests(tests, open_context, close_context);
}
