/* Images and samplers. */
#include "support.h"

static const cl_image_format four_bytes = {CL_RGBA, CL_UNSIGNED_INT8};

static void check_kind(cl_image_desc description, const size_t size[3]) {
    print_message("image type %#x\n", description.image_type);
    size_t count = size[0] * size[1] * size[2], row_pitch, slice_pitch;
    const size_t *corner = SIZES(size[0] - 1, size[1] - 1, size[2] - 1), *one = SIZES(1, 1, 1);
    unsigned char *wanted = make_noise(4 * count), *found = calloc(4, count);
    cl_mem image =
        clCreateImage(context, CL_MEM_COPY_HOST_PTR, &four_bytes, &description, wanted, &result);
    OK(result);
    cl_mem twin = clCreateImage(context, 0, &four_bytes, &description, NULL, NULL),
           buffer = make_buffer(4 * count, NULL);
    OK(clEnqueueFillImage(queue, image, (cl_uint[]){1, 2, 3, 4}, corner, one, PLAIN));
    memcpy(wanted + 4 * (count - 1), (char[]){1, 2, 3, 4}, 4);
    if (description.image_type == CL_MEM_OBJECT_IMAGE1D_ARRAY) { /* NVIDIA refuses the other way */
        OK(clEnqueueWriteImage(queue, twin, CL_TRUE, SIZES(0), size, 0, 0, wanted, PLAIN));
    } else {
        OK(clEnqueueCopyImageToBuffer(queue, image, buffer, SIZES(0), size, 0, PLAIN));
        OK(clEnqueueCopyBufferToImage(queue, buffer, twin, 0, SIZES(0), size, PLAIN));
    }
    OK(clEnqueueCopyImage(queue, image, twin, corner, SIZES(0), one, PLAIN));
    memcpy(wanted, wanted + 4 * (count - 1), 4);
    unsigned char *mapped = clEnqueueMapImage(queue, twin, CL_TRUE, CL_MAP_WRITE, corner, one,
                                              &row_pitch, &slice_pitch, PLAIN, &result);
    OK(result);
    assert_int_equal(mapped[3], 4);
    mapped[3] = wanted[4 * count - 1] = 99;
    OK(clEnqueueUnmapMemObject(queue, twin, mapped, PLAIN));
    OK(clEnqueueReadImage(queue, twin, CL_TRUE, SIZES(0), size, 0, 0, found, PLAIN));
    assert_true(!memcmp(found, wanted, 4 * count));
    assert_int_equal(clEnqueueReadImage(queue, twin, CL_TRUE, SIZES(1), size, 0, 0, found, PLAIN),
                     CL_INVALID_VALUE);
    OK(clReleaseMemObject(image) | clReleaseMemObject(twin) | clReleaseMemObject(buffer));
    free(wanted);
    free(found);
}

static void every_kind_moves_fills_copies_and_maps(void **state) {
    check_kind((cl_image_desc){CL_MEM_OBJECT_IMAGE1D, 1001}, SIZES(1001, 1, 1));
    check_kind((cl_image_desc){CL_MEM_OBJECT_IMAGE1D_ARRAY, 1001, .image_array_size = 303},
               SIZES(1001, 303, 1));
    check_kind((cl_image_desc){CL_MEM_OBJECT_IMAGE2D, 1001, 703}, SIZES(1001, 703, 1));
    check_kind((cl_image_desc){CL_MEM_OBJECT_IMAGE2D_ARRAY, 301, 203, .image_array_size = 11},
               SIZES(301, 203, 11));
    check_kind((cl_image_desc){CL_MEM_OBJECT_IMAGE3D, 101, 103, 107}, SIZES(101, 103, 107));
}

static void a_sampler_interpolates_an_image_with_padded_rows(void **state) {
    float pixels[2][3][4] = {{{0}, {2}, {-1}}, {{4}, {6}, {-1}}};
    cl_mem image = clCreateImage(
        context, CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, &(cl_image_format){CL_RGBA, CL_FLOAT},
        &(cl_image_desc){CL_MEM_OBJECT_IMAGE2D, 2, 2, .image_row_pitch = sizeof *pixels}, pixels,
        &result);
    OK(result);
    cl_sampler sampler =
        clCreateSampler(context, CL_TRUE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_LINEAR, NULL);
    cl_kernel kernel =
        make_kernel("kernel void k(global int *a, read_only image2d_t i, sampler_t s)"
                    "{ a[0] = round(10 * read_imagef(i, s, (float2)(0.5f)).x); }",
                    NULL);
    set_memory(kernel, 1, image);
    OK(clSetKernelArg(kernel, 2, sizeof(cl_sampler), &sampler));
    assert_int_equal(run_once(queue, kernel), 30);
    OK(clReleaseKernel(kernel) | clReleaseSampler(sampler) | clReleaseMemObject(image));
}

static void an_image_shows_its_buffer(void **state) {
    cl_mem buffer = make_buffer(8, "\1\2\3\4\5\6\7\10");
    cl_mem image = clCreateImage(
        context, CL_MEM_READ_ONLY, &four_bytes,
        &(cl_image_desc){CL_MEM_OBJECT_IMAGE1D_BUFFER, 2, .buffer = buffer}, NULL, &result);
    OK(result);
    cl_kernel kernel = make_kernel("kernel void k(global int *a, read_only image1d_buffer_t i)"
                                   "{ a[0] = read_imageui(i, 1).z; }",
                                   NULL);
    set_memory(kernel, 1, image);
    assert_int_equal(run_once(queue, kernel), 7);
    OK(clReleaseKernel(kernel) | clReleaseMemObject(image) | clReleaseMemObject(buffer));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_moves_fills_copies_and_maps),
        cmocka_unit_test(a_sampler_interpolates_an_image_with_padded_rows),
        cmocka_unit_test(an_image_shows_its_buffer),
    };
    return cmocka_run_group_tests(tests, open_context, close_context);
}
