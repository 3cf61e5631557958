/* Cases that need a daemon of their own, or the test's help. The argument names one. */
#include "support.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define LARGE (8 << 20)

/* Says a word, and waits for the test to answer with a line. */
static void meet(const char *word) {
    puts(word);
    fflush(stdout);
    assert_int_equal(getchar(), '\n');
}

static void lost_daemon(void **state) {
    cl_mem buffer = make_buffer(4, NULL);
    cl_event gate = clCreateUserEvent(context, NULL), read;
    OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, 4, &result, 1, &gate, &read));
    puts("waiting");
    fflush(stdout);
    assert_int_equal(clWaitForEvents(1, &read), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    assert_true(status_of(read) < 0);
    assert_int_equal(clFinish(queue), CL_OUT_OF_RESOURCES);
    assert_int_equal(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, &result, PLAIN),
                     CL_OUT_OF_RESOURCES);
    OK(clReleaseEvent(gate) | clReleaseEvent(read) | clReleaseMemObject(buffer));
}

/* The worker is stopped between the two meetings, as if a long kernel held it up. */
static void stopped_worker(void **state) {
    cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
    cl_image_desc description = {CL_MEM_OBJECT_IMAGE2D, 1024, LARGE / 4096};
    unsigned char *host = make_noise(LARGE), *kept = make_noise(LARGE), *found = malloc(LARGE);
    OK(clGetSupportedImageFormats(context, 0, description.image_type, 0, NULL, &(cl_uint){0}));
    OK(clEnqueueBarrierWithWaitList(queue, PLAIN));
    meet("ready");
    cl_mem buffers[] = {make_buffer(64, host), make_buffer(LARGE, host),
                        clCreateBuffer(context, CL_MEM_USE_HOST_PTR, LARGE, kept, NULL)};
    cl_mem empty = make_buffer(LARGE, NULL);
    cl_mem image = clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &description, host, NULL);
    cl_sampler sampler =
        clCreateSampler(context, CL_TRUE, CL_ADDRESS_CLAMP, CL_FILTER_LINEAR, NULL);
    cl_command_queue other = make_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    memset(host, 0, LARGE);
    meet("created");
    OK(clEnqueueReadImage(other, image, CL_TRUE, SIZES(0), SIZES(1024, LARGE / 4096, 1), 0, 0,
                          found, PLAIN));
    assert_true(!memcmp(found, kept, LARGE));
    for (size_t i = 0; i < 3; i++) {
        OK(clEnqueueReadBuffer(other, buffers[i], CL_TRUE, 0, i ? LARGE : 64,
                               memset(found, 0, LARGE), PLAIN));
        assert_true(!memcmp(found, kept, i ? LARGE : 64));
        OK(clReleaseMemObject(buffers[i]));
    }
    OK(clReleaseMemObject(empty) | clReleaseMemObject(image) | clReleaseSampler(sampler));
    OK(clReleaseCommandQueue(other));
    free(host);
    free(kept);
    free(found);
}

/* The user may have less than 64 MiB. */
static void small_quota(void **state) {
    cl_mem small = make_buffer(4, &(cl_int){7}), large = make_buffer(64 << 20, NULL);
    cl_int failure = clEnqueueCopyBuffer(queue, small, large, 0, 0, 4, PLAIN);
    assert_int_equal(failure, CL_MEM_OBJECT_ALLOCATION_FAILURE);
    assert_int_equal(read_int(queue, small), 7);
    OK(clReleaseMemObject(small) | clReleaseMemObject(large));
}

static void use_device_in_a_child(void) {
    int status = -1;
    fflush(stdout);
    pid_t child = fork();
    if (!child) {
        open_context(NULL);
        _exit(read_int(queue, make_buffer(4, &(cl_int){7})));
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(WEXITSTATUS(status), 7);
}

static void fork_after_queries(void **state) {
    cl_platform_id platform;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, devices, NULL));
    assert_true(device_number(CL_DEVICE_MAX_PARAMETER_SIZE) >= 256);
    use_device_in_a_child();
}

static void fork_after_work(void **state) {
    cl_mem buffer = make_buffer(4, &(cl_int){5});
    assert_int_equal(read_int(queue, buffer), 5);
    use_device_in_a_child();
    assert_int_equal(read_int(queue, buffer), 5);
    OK(clReleaseMemObject(buffer));
}

#define WITH_CONTEXT(test) cmocka_unit_test_setup_teardown(test, open_context, close_context)

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        WITH_CONTEXT(lost_daemon),
        WITH_CONTEXT(stopped_worker),
        WITH_CONTEXT(small_quota),
        WITH_CONTEXT(fork_after_work),
        cmocka_unit_test(fork_after_queries),
    };
    cmocka_set_test_filter(argv[argc - 1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
