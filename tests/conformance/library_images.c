/* Images and samplers in the C library. */
#include <clserve.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define OK(call)                                                                                   \
    if (call)                                                                                      \
    fail_msg("%s", cls_error())

static const char source[] =
    "kernel void look(global float *out, read_only image1d_t a, read_only image2d_t b,"
    "                 read_only image3d_t c, sampler_t smooth, sampler_t repeating) {"
    "    out[0] = read_imagef(a, smooth, 2.0f).x;"
    "    out[1] = read_imagef(b, repeating, (float2)(1.9f, 0.1f)).y;"
    "    out[2] = read_imagei(c, (int4)(2, 0, 1, 0)).x; }"
    "kernel void paint(write_only image2d_t to) {"
    "    int2 at = (int2)(get_global_id(0), get_global_id(1));"
    "    write_imagef(to, at, (float4)(at.x + 1000 * at.y)); }";

static cls_session *session;
static cls_kernel *look, *paint;

static void three_images_and_two_samplers_are_arguments(void **state) {
    float line[4] = {0, 10, 20, 30}, found[3];
    uint8_t picture[2][3][4] = {[0][2][1] = 255};
    int32_t volume[2][2][3] = {[1][0][2] = -77};
    cls_view views[] = {cls_view_of(line, CLS_FLOAT32, CLS_SHAPE(4)),
                        cls_view_of(picture, CLS_UINT8, CLS_SHAPE(2, 3, 4)),
                        cls_view_of(volume, CLS_INT32, CLS_SHAPE(2, 2, 3))};
    cls_view result = cls_view_of(found, CLS_FLOAT32, CLS_SHAPE(3));
    cls_image *images[3];
    cls_sampler *smooth, *repeating;
    cls_array *out;
    for (size_t i = 0; i < 3; i++)
        OK(cls_image_upload(
            session, i + 1, &views[i],
            CLS_OPTIONS(cls_image_options, .flags = i == 1 ? CLS_IMAGE_NORMALIZED : 0),
            &images[i]));
    OK(cls_sampler_create(session, CLS_OPTIONS(cls_sampler_options, .flags = CLS_SAMPLER_LINEAR),
                          &smooth));
    OK(cls_sampler_create(session,
                          CLS_OPTIONS(cls_sampler_options, .flags = CLS_SAMPLER_NORMALIZED,
                                      .addressing = CLS_ADDRESS_REPEAT),
                          &repeating));
    OK(cls_array_create(session, CLS_FLOAT32, CLS_SHAPE(3), NULL, &out));
    cls_arg args[] = {cls_arg_array(out),       cls_arg_image(images[0]),
                      cls_arg_image(images[1]), cls_arg_image(images[2]),
                      cls_arg_sampler(smooth),  cls_arg_sampler(repeating)};
    OK(cls_kernel_run(look, CLS_RANGE(1), args, 6));

    args[2] = args[3];
    assert_int_equal(cls_kernel_run(look, CLS_RANGE(1), args, 6), CLS_E_TYPE);
    assert_non_null(strstr(cls_error(), "argument 3 \"b\""));
    args[2] = args[0];
    assert_int_equal(cls_kernel_run(look, CLS_RANGE(1), args, 6), CLS_E_TYPE);
    OK(cls_array_read(out, &result));
    assert_memory_equal(found, ((float[]){15, 1, -77}), sizeof found);
}

static void a_new_image_is_zeros_and_a_kernel_writes_it(void **state) {
    enum { WIDTH = 999, HEIGHT = 601 };
    static float found[WIDTH][HEIGHT];
    cls_view transposed = cls_view_strided(found, CLS_FLOAT32, CLS_SHAPE(HEIGHT, WIDTH),
                                           (ptrdiff_t[]){sizeof(float), sizeof *found});
    cls_image *image;
    OK(cls_image_create(session, 2, CLS_FLOAT32, CLS_SHAPE(HEIGHT, WIDTH), NULL, &image));
    memset(found, 1, sizeof found);
    for (int painted = 0; painted < 2; painted++) {
        OK(cls_image_read(image, &transposed));
        for (int x = 0; x < WIDTH; x++)
            for (int y = 0; y < HEIGHT; y++)
                assert_true(found[x][y] == (float)(painted * (x + 1000 * y)));
        OK(cls_kernel_run(paint, CLS_RANGE(WIDTH, HEIGHT), CLS_ARGS(cls_arg_image(image))));
    }
    cls_view wrong = cls_view_of(found, CLS_FLOAT32, CLS_SHAPE(WIDTH, HEIGHT));
    assert_int_equal(cls_image_write(image, &wrong), CLS_E_TYPE);
    cls_image_destroy(image);
}

/* The write is held up behind a gate, so that the other queue would surely overtake it. */
static void no_queue_overtakes_a_write_or_an_upload(void **state) {
    float written[4] = {1, 2, 3, 4}, found[4];
    cls_view from = cls_view_of(written, CLS_FLOAT32, CLS_SHAPE(4));
    cls_view to = cls_view_of(found, CLS_FLOAT32, CLS_SHAPE(4));
    const char *url = getenv("CLSERVE_URL");
    bool is_remote = url && strncmp(url, "unix:", 5) != 0; /* a local upload waits for the gate */
    cls_queue *other;
    cls_image *image;
    OK(cls_queue_create(session, NULL, &other));
    OK(cls_image_create(session, 1, CLS_FLOAT32, CLS_SHAPE(4), NULL, &image));
    for (int uploads = 0; uploads <= is_remote; uploads++) {
        cls_event *gate, *read;
        OK(cls_event_create(session, &gate));
        OK(cls_enqueue_barrier(session, CLS_OPTIONS(cls_order, .after = &gate, .after_count = 1),
                               NULL));
        OK(uploads ? cls_image_upload(session, 1, &from, NULL, &image)
                   : cls_image_write(image, &from));
        OK(cls_enqueue_image_read(image, &to, CLS_OPTIONS(cls_order, .queue = other), &read));
        cls_status before_gate = cls_event_wait(read, 0.05);
        OK(cls_event_signal(gate, 0));
        OK(cls_event_wait(read, CLS_FOREVER));
        assert_memory_equal(found, written, sizeof found);
        assert_int_equal(before_gate, CLS_E_TIMEOUT);
        cls_image_destroy(image);
    }
}

static void what_makes_no_image_is_explained(void **state) {
    cls_image *image;
    cls_sampler *sampler;
    assert_int_equal(cls_image_create(session, 2, CLS_UINT8, CLS_SHAPE(4, 4, 3), NULL, &image),
                     CLS_E_TYPE);
    assert_non_null(strstr(cls_error(), "add a fourth channel"));
    assert_int_equal(cls_image_create(session, 1, CLS_FLOAT64, CLS_SHAPE(4), NULL, &image),
                     CLS_E_TYPE);
    assert_int_equal(cls_image_create(session, 1, CLS_FLOAT32, CLS_SHAPE(0), NULL, &image),
                     CLS_E_INVALID);
    assert_int_not_equal(
        cls_image_create(session, 2, CLS_FLOAT32, CLS_SHAPE(1, 1 << 24), NULL, &image), CLS_OK);
    assert_int_equal(
        cls_sampler_create(
            session, CLS_OPTIONS(cls_sampler_options, .addressing = CLS_ADDRESS_REPEAT), &sampler),
        CLS_E_INVALID);
    OK(cls_finish(session, NULL));
}

static int set_up(void **state) {
    cls_program *program;
    OK(cls_connect(NULL, &session) || cls_program_build(session, source, NULL, &program) ||
       cls_kernel_create(program, "look", &look) || cls_kernel_create(program, "paint", &paint));
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(three_images_and_two_samplers_are_arguments),
        cmocka_unit_test(a_new_image_is_zeros_and_a_kernel_writes_it),
        cmocka_unit_test(no_queue_overtakes_a_write_or_an_upload),
        cmocka_unit_test(what_makes_no_image_is_explained),
    };
    int failed = cmocka_run_group_tests(tests, set_up, NULL);
    cls_disconnect(session);
    return failed;
}
