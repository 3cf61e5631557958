/* CL_MEM_USE_HOST_PTR: when its memory may be freed, and its use in place on a CPU device. */
#include "support.h"

#include <semaphore.h>
#include <sys/mman.h>

#define COUNT (1 << 18)
#define BYTES (COUNT * sizeof(cl_int))
#define DOUBLE "kernel void k(global int *a) { a[get_global_id(0)] *= 2; }"

/* Any touch after free_pages is a crash. */
static cl_int *make_pages(size_t size) {
    cl_int *host = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < size / sizeof *host; i++)
        host[i] = (cl_int)i;
    return host;
}

static void free_pages(void *host, size_t size) {
    OK(mprotect(host, size, PROT_NONE) | madvise(host, size, MADV_DONTNEED));
}

static cl_mem use_pages(void *host, size_t size) {
    cl_mem buffer = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, size, host, &result);
    OK(result);
    return buffer;
}

static void double_part(cl_kernel kernel, size_t first, size_t count, cl_event *done) {
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, &first, &count, SIZES(64), 0, NULL, done));
}

static void assert_multiples(const cl_int *numbers, cl_int factor) {
    for (cl_int i = 0; i < COUNT; i++)
        if (numbers[i] != i * factor)
            fail_msg("number %d is %d, not %d", i, numbers[i], i * factor);
}

static void memory_may_be_freed_after_its_unmap_and_release(void **state) {
    for (size_t round = 0; round < 6; round++) {
        size_t size = (size_t[]){4096, BYTES, 32 * BYTES}[round / 2];
        cl_int *host = make_pages(size);
        cl_mem buffer = use_pages(host, size), copy = make_buffer(4, NULL);
        if (round % 2)
            assert_int_equal(read_int(queue, buffer), 0);
        cl_int *mapped = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION,
                                            0, size, PLAIN, &result);
        *mapped = 42;
        OK(clEnqueueUnmapMemObject(queue, buffer, mapped, PLAIN));
        OK(clReleaseMemObject(buffer));
        free_pages(host, size);
        OK(clEnqueueFillBuffer(queue, copy, &(cl_int){3}, 4, 0, 4, PLAIN));
        assert_int_equal(read_int(queue, copy), 3);
        OK(clFinish(queue) | clReleaseMemObject(copy));
    }
}

static void memory_may_be_freed_before_its_release_when_the_work_is_over(void **state) {
    cl_int *host = make_pages(BYTES);
    cl_mem buffer = use_pages(host, BYTES), other = make_buffer(4, &(cl_int){1});
    OK(clEnqueueFillBuffer(queue, buffer, &(cl_int){3}, 4, 0, BYTES, PLAIN) | clFinish(queue));
    free_pages(host, BYTES);
    assert_int_equal(read_int(queue, other), 1);
    OK(clReleaseMemObject(buffer) | clFinish(queue) | clReleaseMemObject(other));
}

/* The host fills the memory between a map and an unmap that are both queued in advance. */
static void a_queued_unmap_takes_what_is_written_until_its_event(void **state) {
    cl_int *host = make_pages(BYTES);
    cl_mem buffer = use_pages(host, BYTES), copy = make_buffer(4, NULL);
    cl_event gate = clCreateUserEvent(context, NULL), ready;
    cl_int *mapped =
        clEnqueueMapBuffer(queue, buffer, CL_FALSE, CL_MAP_WRITE, 0, BYTES, 0, NULL, &ready, NULL);
    OK(clEnqueueUnmapMemObject(queue, buffer, mapped, 1, &gate, NULL));
    OK(clEnqueueCopyBuffer(queue, buffer, copy, 0, 0, 4, PLAIN) | clWaitForEvents(1, &ready));
    *mapped = 42;
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    assert_int_equal(read_int(queue, copy), 42);
    OK(clReleaseMemObject(buffer) | clReleaseMemObject(copy));
    OK(clReleaseEvent(gate) | clReleaseEvent(ready));
}

/* Nothing waits between a kernel, the map of its result, and a transfer from the mapped memory. */
static void mapped_memory_is_the_end_of_a_transfer(void **state) {
    cl_kernel kernel = make_kernel(DOUBLE, NULL);
    cl_int *host = make_pages(BYTES), *found = make_pages(BYTES);
    cl_mem buffer = use_pages(host, BYTES), other = make_buffer(BYTES, NULL);
    cl_event gate = clCreateUserEvent(context, NULL);
    OK(clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL));
    set_memory(kernel, 0, buffer);
    double_part(kernel, 0, COUNT, NULL);
    void *mapped = clEnqueueMapBuffer(queue, buffer, CL_FALSE, CL_MAP_READ | CL_MAP_WRITE, 0, BYTES,
                                      PLAIN, NULL);
    OK(clEnqueueWriteBuffer(queue, other, CL_FALSE, 0, BYTES, mapped, PLAIN));
    set_memory(kernel, 0, other);
    double_part(kernel, 0, COUNT, NULL);
    OK(clEnqueueReadBuffer(queue, other, CL_FALSE, 0, BYTES, mapped, PLAIN));
    OK(clEnqueueUnmapMemObject(queue, buffer, mapped, PLAIN));
    set_memory(kernel, 0, buffer);
    double_part(kernel, 0, COUNT, NULL);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, found, PLAIN));
    assert_multiples(found, 8);
    OK(clReleaseMemObject(buffer) | clReleaseMemObject(other));
    OK(clReleaseEvent(gate) | clReleaseKernel(kernel));
}

/* The rest use the memory with no map. */

struct look {
    const cl_int *host;
    cl_int seen;
    sem_t called;
};

static void CL_CALLBACK look_at_last(cl_event event, cl_int status, void *data) {
    struct look *look = data;
    look->seen = look->host[COUNT - 1];
    sem_post(&look->called);
}

static void results_are_in_place_however_the_program_learns_of_them(void **state) {
    cl_kernel kernel = make_kernel(DOUBLE, NULL);
    cl_int *host = make_pages(BYTES);
    cl_mem buffer = use_pages(host, BYTES), other = make_buffer(4, NULL);
    struct look look = {host};
    sem_init(&look.called, 0, 0);
    set_memory(kernel, 0, buffer);
    for (int way = 0; way < 6; way++) {
        cl_event done;
        double_part(kernel, 0, COUNT, &done);
        if (way == 5)
            OK(clReleaseMemObject(buffer));
        if (way == 0 || way == 5) {
            OK(clFinish(queue));
        } else if (way == 1) {
            OK(clWaitForEvents(1, &done));
        } else if (way == 2) {
            read_int(queue, other);
        } else if (way == 3) {
            for (OK(clFlush(queue)); status_of(done) > CL_COMPLETE;)
                continue;
        } else {
            OK(clSetEventCallback(done, CL_COMPLETE, look_at_last, &look) | clFlush(queue));
            OK(sem_wait(&look.called));
            assert_int_equal(look.seen, (COUNT - 1) << 5);
        }
        assert_multiples(host, 2 << way);
        OK(clReleaseEvent(done));
    }
    OK(clReleaseMemObject(other) | clReleaseKernel(kernel));
}

/* The host fills each part while the kernels of the earlier ones are queued or running. */
static void host_and_device_work_on_different_parts_at_once(void **state) {
    enum { PART = 1024 };
    cl_kernel kernel = make_kernel(DOUBLE, NULL);
    for (int gated = 0; gated < 2; gated++) {
        cl_int *host = memset(make_pages(BYTES), 0, BYTES), count = gated ? 8 * PART : COUNT;
        cl_mem buffer = use_pages(host, BYTES);
        cl_event gate = gated ? clCreateUserEvent(context, NULL) : NULL;
        set_memory(kernel, 0, buffer);
        for (cl_int first = 0; first < count; first += PART) {
            for (cl_int i = first; i < first + PART; i++)
                host[i] = i;
            double_part(kernel, (size_t)first, PART, NULL);
        }
        for (cl_int i = count; i < COUNT; i++)
            host[i] = 2 * i;
        OK(clFinish(queue));
        assert_multiples(host, 2);
        if (gate)
            OK(clSetUserEventStatus(gate, CL_COMPLETE) | clReleaseEvent(gate));
        OK(clReleaseMemObject(buffer));
    }
    OK(clReleaseKernel(kernel));
}

static void a_kernel_sees_what_is_written_until_its_event(void **state) {
    cl_kernel kernel = make_kernel(DOUBLE, NULL);
    cl_int *host = make_pages(BYTES);
    cl_mem buffer = use_pages(host, BYTES);
    cl_event gate = clCreateUserEvent(context, NULL);
    set_memory(kernel, 0, buffer);
    OK(clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL));
    double_part(kernel, 0, COUNT, NULL);
    OK(clReleaseMemObject(buffer));
    for (cl_int i = 0; i < COUNT; i++)
        host[i] = 3 * i;
    OK(clSetUserEventStatus(gate, CL_COMPLETE) | clFinish(queue));
    assert_multiples(host, 6);
    OK(clReleaseEvent(gate) | clReleaseKernel(kernel));
}

static void memory_may_be_freed_before_its_work_is_cancelled(void **state) {
    cl_int *host = make_pages(BYTES);
    cl_mem buffer = use_pages(host, BYTES);
    cl_event gate = clCreateUserEvent(context, NULL), fill;
    OK(clEnqueueFillBuffer(queue, buffer, &(cl_int){3}, 4, 0, BYTES, 1, &gate, &fill));
    OK(clReleaseMemObject(buffer));
    free_pages(host, BYTES);
    OK(clSetUserEventStatus(gate, -1));
    assert_int_not_equal(clWaitForEvents(1, &fill), CL_SUCCESS);
    OK(clFinish(queue) | clReleaseEvent(gate) | clReleaseEvent(fill));
}

static void sub_buffers_and_images_are_in_place_too(void **state) {
    enum { WIDTH = 30, HEIGHT = 20, PITCH = 32 };
    cl_kernel kernel = make_kernel("kernel void k(global int *out, read_only image2d_t in) {"
                                   "    out[0] = read_imagei(in, (int2)(7, 3)).y; }",
                                   NULL);
    cl_int *host = make_pages(BYTES);
    cl_int4 *pixels = (cl_int4 *)make_pages(BYTES);
    cl_mem buffer = use_pages(host, BYTES);
    cl_mem part = clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){4096, 64}, NULL);
    cl_mem image = clCreateImage(
        context, CL_MEM_USE_HOST_PTR, &(cl_image_format){CL_RGBA, CL_SIGNED_INT32},
        &(cl_image_desc){CL_MEM_OBJECT_IMAGE2D, WIDTH, HEIGHT, .image_row_pitch = PITCH * 16UL},
        pixels, &result);
    OK(result);
    set_memory(kernel, 0, part);
    set_memory(kernel, 1, image);
    for (cl_int value = -2; value < 0; value++) {
        pixels[3 * PITCH + 7].s[1] = value;
        OK(clEnqueueTask(queue, kernel, PLAIN) | clFinish(queue));
        assert_int_equal(host[1024], value);
    }
    OK(clEnqueueFillImage(queue, image, &(cl_int4){{5, 6, 7, 8}}, SIZES(2, 4), SIZES(1, 1, 1),
                          PLAIN));
    OK(clFinish(queue));
    assert_int_equal(pixels[4 * PITCH + 2].s[2], 7);
    assert_int_equal(pixels[4 * PITCH + 3].s[0], 4 * (4 * PITCH + 3));
    OK(clReleaseMemObject(part) | clReleaseMemObject(buffer) | clReleaseMemObject(image));
    OK(clReleaseKernel(kernel));
}

static void a_buffer_that_stays_mapped_is_in_place(void **state) {
    cl_kernel kernel = make_kernel(DOUBLE, NULL);
    for (int pinned = 0; pinned < 2; pinned++) {
        cl_mem buffer =
            clCreateBuffer(context, pinned ? CL_MEM_ALLOC_HOST_PTR : 0, BYTES, NULL, NULL);
        cl_int *mapped = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                                            BYTES, PLAIN, NULL);
        set_memory(kernel, 0, buffer);
        for (cl_int factor = 1; factor < 4; factor++) {
            for (cl_int i = 0; i < COUNT; i++)
                mapped[i] = factor * i;
            double_part(kernel, 0, COUNT, NULL);
            OK(clFinish(queue));
            assert_multiples(mapped, 2 * factor);
        }
        OK(clEnqueueUnmapMemObject(queue, buffer, mapped, PLAIN));
        double_part(kernel, 0, COUNT, NULL);
        mapped = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, BYTES, PLAIN, NULL);
        assert_multiples(mapped, 12);
        OK(clEnqueueUnmapMemObject(queue, buffer, mapped, PLAIN) | clReleaseMemObject(buffer));
    }
    OK(clReleaseKernel(kernel));
}

int main(void) {
    const struct CMUnitTest anywhere[] = {
        cmocka_unit_test(memory_may_be_freed_after_its_unmap_and_release),
        cmocka_unit_test(memory_may_be_freed_before_its_release_when_the_work_is_over),
        cmocka_unit_test(a_queued_unmap_takes_what_is_written_until_its_event),
        cmocka_unit_test(mapped_memory_is_the_end_of_a_transfer),
    };
    const struct CMUnitTest in_place[] = {
        cmocka_unit_test(results_are_in_place_however_the_program_learns_of_them),
        cmocka_unit_test(host_and_device_work_on_different_parts_at_once),
        cmocka_unit_test(a_kernel_sees_what_is_written_until_its_event),
        cmocka_unit_test(a_buffer_that_stays_mapped_is_in_place),
        cmocka_unit_test(memory_may_be_freed_before_its_work_is_cancelled),
        cmocka_unit_test(sub_buffers_and_images_are_in_place_too),
    };
    int failed = cmocka_run_group_tests(anywhere, open_context, close_context);
    if (device_number(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU)
        failed += cmocka_run_group_tests(in_place, open_context, close_context);
    return failed;
}
