/* Squares a large array in pieces on two queues, so that one piece moves while another is computed.
 * The array is in shared memory, which a local device reaches with no copy on the CPU. */
#include <clserve.h>
#include <stdio.h>

#define LANES 2
#define PIECES 16
#define PIECE ((size_t)1 << 18)

static const char source[] =
    "kernel void square(global uint *a) { a[get_global_id(0)] *= a[get_global_id(0)]; }";

/* Only enqueues. A failure in any piece comes out of cls_finish. */
static bool square_all(cls_session *gpu, uint32_t *numbers) {
    cls_program *program;
    cls_kernel *square;
    cls_queue *queues[LANES];
    cls_array *arrays[LANES];
    bool failed = cls_program_build(gpu, source, NULL, &program) ||
                  cls_kernel_create(program, "square", &square);
    for (int lane = 0; lane < LANES && !failed; lane++)
        failed = cls_queue_create(gpu, NULL, &queues[lane]) ||
                 cls_array_create(gpu, CLS_UINT32, CLS_SHAPE(PIECE), NULL, &arrays[lane]);
    for (size_t i = 0; i < PIECES && !failed; i++) {
        cls_array *array = arrays[i % LANES];
        cls_order *order = CLS_OPTIONS(cls_order, .queue = queues[i % LANES]);
        cls_view piece = cls_view_of(numbers + i * PIECE, CLS_UINT32, CLS_SHAPE(PIECE));
        failed = cls_enqueue_write(array, 0, &piece, order, NULL) ||
                 cls_enqueue_kernel(square, CLS_RANGE(PIECE), CLS_ARGS(cls_arg_array(array)), order,
                                    NULL) ||
                 cls_enqueue_read(array, 0, &piece, order, NULL);
    }
    for (int lane = 0; lane < LANES && !failed; lane++)
        failed = cls_finish(gpu, queues[lane]);
    return !failed;
}

int main(void) {
    cls_session *gpu;
    cls_shared *shared;
    bool done = !cls_connect(NULL, &gpu) &&
                !cls_shared_create(gpu, PIECES * PIECE * sizeof(uint32_t), &shared);
    uint32_t *numbers = done ? cls_shared_data(shared) : NULL, right = 0;
    for (uint32_t i = 0; done && i < PIECES * PIECE; i++)
        numbers[i] = i;
    done = done && square_all(gpu, numbers);
    for (uint32_t i = 0; done && i < PIECES * PIECE; i++)
        right += numbers[i] == i * i;
    if (done)
        printf("%u of %zu squares are right\n", right, PIECES * PIECE);
    else
        fprintf(stderr, "%s\n", cls_error());
    cls_disconnect(gpu);
    return !done;
}
