/* Exchanges the changes to a mirrored object. Its twin holds the bytes that the host and the device
 * last had in common, so each side's changes are its differences from the twin. */
#include "twin.h"

#include "known.h"

#define BLOCK_BYTES (4 * KIB)
#define PULL_BYTES (8 * MIB)

static bool is_image(cl_mem root) {
    return root->type != CL_MEM_OBJECT_BUFFER;
}

static size_t row_count(cl_mem root) {
    return is_image(root) ? root->image.size[1] * root->image.size[2] : 1;
}

/* An image is always taken whole, without the padding after its rows. A buffer's range is one row.
 */
static struct range row_range(cl_mem root, struct range range, size_t row) {
    if (!is_image(root))
        return range;
    const struct image_type *type = &root->image;
    size_t pitch = type->kind == IMAGE_1D_ARRAY ? root->slice_pitch : root->row_pitch;
    size_t start = row % type->size[1] * pitch + row / type->size[1] * root->slice_pitch;
    return (struct range){start, start + type->size[0] * type->pixel};
}

/* The first byte from `at` that differs, or `end`. */
static size_t next_change(const char *a, const char *b, size_t at, size_t end) {
    while (end - at >= BLOCK_BYTES && !memcmp(a + at, b + at, BLOCK_BYTES))
        at += BLOCK_BYTES;
    while (at < end && a[at] == b[at])
        at++;
    return at;
}

/* The first piece of `step` bytes from `at` that is the same in both, or `end`. */
static size_t next_match(const char *a, const char *b, size_t at, size_t end, size_t step) {
    while (at < end && memcmp(a + at, b + at, LESSER(step, end - at)) != 0)
        at += step;
    return LESSER(at, end);
}

void twin_fill(cl_mem root) {
    for (size_t i = 0; i < row_count(root); i++) {
        struct range row = row_range(root, (struct range){0, root->size}, i);
        memcpy(root->twin + row.start, root->host + row.start, row.end - row.start);
    }
}

bool twin_differs(cl_mem root, struct range range) {
    for (size_t i = 0; i < row_count(root); i++) {
        struct range row = row_range(root, range, i);
        if (memcmp(root->twin + row.start, root->host + row.start, row.end - row.start) != 0)
            return true;
    }
    return false;
}

static cls_status push_run(cl_mem root, size_t row, size_t row_start, struct range run) {
    size_t size = run.end - run.start;
    struct part part = {root, run.start, size};
    if (is_image(root)) {
        size_t pixel = root->image.pixel, height = root->image.size[1];
        part.boxed = true;
        part.box = (struct box){{(run.start - row_start) / pixel, row % height, row / height},
                                {size / pixel, 1, 1}};
    }
    struct host host = {.data = root->twin + run.start, .run = size, .bytes = size};
    memcpy(host.data, root->host + run.start, size);
    struct order order;
    cls_status status = context_order(root->context, &order);
    return status ? status : part_move(&order, &part, &host, true, true, NULL);
}

cls_status twin_push(cl_mem root, struct range range, size_t exact_runs, bool *complete) {
    const char *host = root->host, *twin = root->twin;
    size_t unit = is_image(root) ? root->image.pixel : 1, step = exact_runs ? unit : BLOCK_BYTES;
    size_t runs = 0;
    cls_status status = CLS_OK;
    *complete = true;
    for (size_t i = 0; i < row_count(root) && !status && *complete; i++) {
        struct range row = row_range(root, range, i), run = {.end = row.start};
        while (!status && (run.start = next_change(host, twin, run.end, row.end)) < row.end) {
            if (!(*complete = !exact_runs || runs < exact_runs))
                break;
            run.start -= (run.start - row.start) % unit;
            run.end = next_match(host, twin, LESSER(run.start + step, row.end), row.end, step);
            status = push_run(root, i, row.start, run);
            runs++;
        }
    }
    if (runs)
        known_forget(root);
    if (status || !runs)
        return status;
    cls_event *arrival = NULL;
    if (!(status = context_mark(root->context, &arrival)) &&
        !early_add(&root->context->early, arrival, SERVICE_QUEUE))
        status = cls_event_wait(arrival, CLS_FOREVER);
    cls_event_destroy(arrival);
    return status;
}

/* The program may be writing the bytes beside these, so each is stored by itself. */
static void merge(char *host, char *twin, const char *fresh, size_t size) {
    for (size_t at = 0, end; (at = next_change(twin, fresh, at, size)) < size; at = end) {
        end = LESSER(at + BLOCK_BYTES, size);
        for (size_t i = at; i < end; i++)
            (twin[i] == fresh[i] ? twin : host)[i] = fresh[i];
        memcpy(twin + at, fresh + at, end - at);
    }
}

static cls_status pull_part(cl_mem root, struct part part, char *fresh) {
    struct order order;
    struct host host = {.data = fresh, .run = part.size, .bytes = part.size};
    cls_status status = CLS_OK;
    if (!known_read(&part, fresh) && !(status = context_order(root->context, &order)))
        status = part_move(&order, &part, &host, false, true, NULL);
    for (size_t i = 0; i < row_count(root) && !status; i++) {
        struct range row = row_range(root, (struct range){part.offset, part.offset + part.size}, i);
        size_t size = row.end - row.start;
        merge(root->host + row.start, root->twin + row.start, fresh + i * size, size);
    }
    return status;
}

cls_status twin_pull(cl_mem root, struct range range) {
    size_t most = is_image(root) ? root->image.bytes : LESSER(range.end - range.start, PULL_BYTES);
    char *fresh = malloc(most + 1);
    if (!fresh)
        return fail_no_memory();
    cls_status status = CLS_OK;
    if (is_image(root))
        status = pull_part(root, part_whole(root), fresh);
    else
        for (size_t at = range.start; at < range.end && !status; at += most)
            status = pull_part(root, (struct part){root, at, LESSER(most, range.end - at)}, fresh);
    free(fresh);
    return status;
}
