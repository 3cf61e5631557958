/* Buffers: host pointers, maps, sub-buffers and rectangles. */
#include "support.h"

#include <semaphore.h>

#define LARGE (5 << 20)

static void assert_holds(cl_mem buffer, const void *wanted, size_t size) {
    void *found = malloc(size);
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, found, PLAIN));
    assert_true(!memcmp(found, wanted, size));
    free(found);
}

static void maps_follow_the_device_with_every_host_pointer(void **state) {
    static const cl_mem_flags kinds[] = {CL_MEM_USE_HOST_PTR, CL_MEM_COPY_HOST_PTR,
                                         CL_MEM_COPY_HOST_PTR | CL_MEM_ALLOC_HOST_PTR};
    for (size_t i = 0; i < 3; i++) {
        unsigned char *host = make_noise(LARGE), *wanted = make_noise(LARGE);
        cl_mem buffer = clCreateBuffer(context, kinds[i], LARGE, host, &result);
        OK(result);
        OK(clEnqueueFillBuffer(queue, buffer, "\7", 1, 4096, 100, PLAIN));
        memset(wanted + 4096, 7, 100);
        unsigned char *mapped = clEnqueueMapBuffer(
            queue, buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 4000, LARGE - 4000, PLAIN, &result);
        OK(result);
        assert_int_equal(mapped == host + 4000, kinds[i] == CL_MEM_USE_HOST_PTR);
        assert_true(!memcmp(mapped, wanted + 4000, LARGE - 4000));
        mapped[1] = wanted[4001] ^= 0xff;
        OK(clEnqueueUnmapMemObject(queue, buffer, mapped, PLAIN));
        mapped = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, 8, 8,
                                    PLAIN, &result);
        OK(result);
        memcpy(mapped, memset(wanted + 8, 9, 8), 8);
        OK(clEnqueueUnmapMemObject(queue, buffer, mapped, PLAIN));
        assert_holds(buffer, wanted, LARGE);
        OK(clReleaseMemObject(buffer));
        free(host);
        free(wanted);
    }
}

static void CL_CALLBACK post(cl_mem buffer, void *gone) {
    sem_post(gone);
}

static void a_buffer_outlives_its_release_while_an_unmap_waits(void **state) {
    static sem_t gone;
    sem_init(&gone, 0, 0);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, LARGE, NULL, NULL),
           copy = make_buffer(4, NULL);
    cl_event gate = clCreateUserEvent(context, NULL);
    cl_int *mapped =
        clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE, 0, LARGE, PLAIN, NULL);
    *mapped = 42;
    OK(clSetMemObjectDestructorCallback(buffer, post, &gone));
    OK(clEnqueueUnmapMemObject(queue, buffer, mapped, 1, &gate, NULL));
    OK(clEnqueueCopyBuffer(queue, buffer, copy, 0, 0, 4, PLAIN));
    OK(clReleaseMemObject(buffer));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    assert_int_equal(read_int(queue, copy), 42);
    OK(clFinish(queue) | clReleaseEvent(gate) | clReleaseMemObject(copy));
    assert_int_equal(sem_wait(&gone), 0);
}

static void a_sub_buffer_is_part_of_its_parent(void **state) {
    unsigned char *wanted = make_noise(16384);
    cl_mem parent = make_buffer(16384, wanted);
    cl_mem part = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){4096, 4096}, &result);
    OK(result);
    cl_kernel kernel =
        make_kernel("kernel void k(global uchar *a) { a[get_global_id(0)] += 1; }", NULL);
    set_memory(kernel, 0, part);
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, SIZES(96), SIZES(4000), NULL, PLAIN));
    for (size_t i = 4096 + 96; i < 8192; i++)
        wanted[i]++;
    assert_holds(parent, wanted, 16384);
    assert_null(clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                  &(cl_buffer_region){4096, 16384}, &result));
    assert_int_equal(result, CL_INVALID_VALUE);
    OK(clReleaseMemObject(parent));
    assert_holds(part, wanted + 4096, 4096);
    OK(clReleaseMemObject(part) | clReleaseKernel(kernel));
    free(wanted);
}

/* The sizes are odd, so that chunks end inside rows and slices. */
static void rectangles_move_and_copy(void **state) {
    enum {
        WIDTH = 1001,
        HEIGHT = 703,
        DEPTH = 7,
        ROW = 1100,
        SLICE = ROW * 710,
        SIZE = SLICE * 9,
        HOST_ROW = 1013,
        HOST_SLICE = HOST_ROW * 705
    };
    const size_t *region = SIZES(WIDTH, HEIGHT, DEPTH), *origin = SIZES(5, 3, 1),
                 *host_origin = SIZES(2, 1, 1);
    unsigned char *host = make_noise(SIZE), *wanted = calloc(1, SIZE), *back = calloc(1, SIZE),
                  *packed = calloc(1, SIZE);
    cl_mem buffer = make_buffer(SIZE, wanted), other = make_buffer(SIZE, wanted);
    for (size_t z = 0; z < DEPTH; z++)
        for (size_t y = 0; y < HEIGHT; y++) {
            const unsigned char *row = host + (z + 1) * HOST_SLICE + (y + 1) * HOST_ROW + 2;
            memcpy(wanted + (z + 1) * SLICE + (y + 3) * ROW + 5, row, WIDTH);
            memcpy(packed + (z * HEIGHT + y) * WIDTH, row, WIDTH);
        }
    OK(clEnqueueWriteBufferRect(queue, buffer, CL_FALSE, origin, host_origin, region, ROW, SLICE,
                                HOST_ROW, HOST_SLICE, host, PLAIN));
    assert_holds(buffer, wanted, SIZE);
    OK(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, origin, origin, region, ROW, SLICE, ROW,
                               SLICE, back, PLAIN));
    assert_true(!memcmp(back, wanted, SIZE));
    OK(clEnqueueCopyBufferRect(queue, buffer, other, origin, SIZES(0), region, ROW, SLICE, 0, 0,
                               PLAIN));
    assert_holds(other, packed, SIZE);
    assert_int_equal(clEnqueueCopyBufferRect(queue, buffer, buffer, SIZES(0), SIZES(7, 1),
                                             SIZES(8, 2, 1), 32, 0, 32, 0, PLAIN),
                     CL_MEM_COPY_OVERLAP);
    OK(clEnqueueCopyBufferRect(queue, buffer, buffer, SIZES(0), SIZES(8), SIZES(8, 2, 1), 32, 64,
                               32, 64, PLAIN));
    OK(clFinish(queue) | clReleaseMemObject(buffer) | clReleaseMemObject(other));
    free(host);
    free(wanted);
    free(back);
    free(packed);
}

static void a_buffer_migrates_through_every_device(void **state) {
    cl_kernel kernel = make_kernel("kernel void k(global int *a) { a[0] += 1; }", NULL);
    cl_mem buffer = make_buffer(4, &(cl_int){0});
    set_memory(kernel, 0, buffer);
    for (cl_uint i = 0; i < device_count; i++) {
        cl_command_queue own = clCreateCommandQueue(context, devices[i], 0, NULL);
        OK(clEnqueueMigrateMemObjects(own, 1, &buffer, 0, PLAIN));
        OK(clEnqueueNDRangeKernel(own, kernel, 1, NULL, SIZES(1), SIZES(1), PLAIN));
        OK(clFinish(own) | clReleaseCommandQueue(own));
    }
    assert_int_equal(read_int(queue, buffer), device_count);
    OK(clReleaseMemObject(buffer) | clReleaseKernel(kernel));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(maps_follow_the_device_with_every_host_pointer),
        cmocka_unit_test(a_buffer_outlives_its_release_while_an_unmap_waits),
        cmocka_unit_test(a_sub_buffer_is_part_of_its_parent),
        cmocka_unit_test(rectangles_move_and_copy),
        cmocka_unit_test(a_buffer_migrates_through_every_device),
    };
    return cmocka_run_group_tests(tests, open_context, close_context);
}
