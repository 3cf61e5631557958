/* What the library's tests share. */
#include "support.h"

#include <unistd.h>

#define EIGHT(name)                                                                                \
    ", int " name "0, int " name "1, int " name "2, int " name "3, int " name "4, int " name       \
    "5, int " name "6, int " name "7"
#define SUM(name)                                                                                  \
    " + " name "0 + " name "1 + " name "2 + " name "3 + " name "4 + " name "5 + " name "6 + " name \
    "7"

/* clang-format off */
static const char source[] =
    "typedef float real;\n"
    "typedef struct { float3 position, velocity, force; } particle;\n"
    "kernel void scale(global real *a, real k) {\n"
    "    a[get_global_id(1) * get_global_size(0) + get_global_id(0)] *= k;\n"
    "}\n"
    "kernel void stir(global uint *to, global const uint *from, uint k) {\n"
    "    size_t i = get_global_id(0);\n"
    "    to[i] = to[i] * 3 + from[i] + k;\n"
    "}\n"
    "kernel void locate(global uint *out) {\n"
    "    size_t x = get_global_id(0) - get_global_offset(0);\n"
    "    size_t y = get_global_id(1) - get_global_offset(1);\n"
    "    size_t z = get_global_id(2) - get_global_offset(2);\n"
    "    out[(z * get_global_size(1) + y) * get_global_size(0) + x] =\n"
    "        get_global_id(2) * 10000 + get_global_id(1) * 100 + get_global_id(0);\n"
    "}\n"
    "kernel void mixed(global float *out, global const uchar *flags, uchar small, int whole,\n"
    "                  float4 vector, particle one, constant particle *many,\n"
    "                  global const float3 *points) {\n"
    "    out[0] = flags ? flags[1] : -1; out[1] = small; out[2] = whole; out[3] = vector.w;\n"
    "    out[4] = one.force.y; out[5] = many[1].velocity.z; out[6] = points[1].x;\n"
    "}\n"
    "kernel void reverse(global uint *a, local uint *tile) {\n"
    "    tile[get_local_id(0)] = a[get_global_id(0)];\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    a[get_global_id(0)] = tile[get_local_size(0) - 1 - get_local_id(0)];\n"
    "}\n"
    "kernel void wide(global int *out, int a1, int a2, int a3, int a4, int a5, int a6, int a7"
    EIGHT("b") EIGHT("c") EIGHT("d") EIGHT("e") EIGHT("f") EIGHT("g") EIGHT("h") ") {\n"
    "    out[0] = a1 + a2 + a3 + a4 + a5 + a6 + a7"
    SUM("b") SUM("c") SUM("d") SUM("e") SUM("f") SUM("g") SUM("h") ";\n"
    "    out[1] = h7;\n"
    "}\n"
    "kernel void say(int number) { printf(\"number %d\\n\", number); }\n"
    "kernel void stray(global uint *a, ulong index) { a[index] = 1; }\n"
    "kernel void spin(global uint *a, ulong turns) {\n"
    "    uint x = a[0] | 1;\n"
    "    for (ulong i = 0; i < turns; i++) { x ^= x << 13; x ^= x >> 17; x ^= x << 5; }\n"
    "    a[0] = x;\n"
    "}\n";
/* clang-format on */

cls_session *session;
cls_program *program;

static _Noreturn void stop_test(const char *file, int line) {
    _fail(file, line);
    abort();
}

void check_status(const char *file, int line, cls_status got, cls_status wanted,
                  const char *const *texts) {
    while (got == wanted && *texts && strstr(cls_error(), *texts))
        texts++;
    if (got == wanted && !*texts)
        return;
    print_error("wanted %s \"%s\", got %s: %s\n", cls_status_name(wanted), *texts ? *texts : "",
                cls_status_name(got), got ? cls_error() : "");
    stop_test(file, line);
}

size_t descriptors_at_rest(void) {
    const char *url = getenv("CLSERVE_URL");
    if (url && strncmp(url, "unix:", 5) != 0) {
        cls_devices *devices;
        cls_devices_list(NULL, &devices);
        cls_devices_destroy(devices);
        usleep(100000);
    }
    return count_descriptors();
}

/* The library's own threads close some a little later. */
bool has_leaked(size_t descriptors) {
    for (int i = 0; i < 1000 && count_descriptors() > descriptors; i++)
        usleep(10000);
    return count_descriptors() > descriptors;
}

cls_status build_kernels(cls_session *owner, cls_program **built) {
    return cls_program_build(owner, source, NULL, built);
}

int open_session(void **state) {
    /* The timeout turns a hang into a failure with a name. */
    OK(cls_connect(CLS_OPTIONS(cls_connect_options, .timeout = 300), &session));
    OK(build_kernels(session, &program));
    return 0;
}

int close_session(void **state) {
    cls_disconnect(session);
    return 0;
}

int forget_failures(void **state) {
    cls_finish(session, NULL);
    return 0;
}

cls_kernel *kernel_named(cls_program *from, const char *name) {
    cls_kernel *kernel;
    OK(cls_kernel_create(from, name, &kernel));
    return kernel;
}

cls_range singly(size_t count) {
    return (cls_range){.dims = 1, .global = {count}, .local = {1}};
}

uint64_t endless_turns(cls_session *owner) {
    return UINT64_C(1) << (strcmp(cls_session_device(owner)->type, "cpu") ? 30 : 33);
}

uint32_t next_random(uint64_t *state) {
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(*state >> 32);
}

uint32_t *make_words(size_t count, uint64_t seed) {
    uint32_t *words = calloc(count + 1, sizeof *words);
    if (!words)
        abort();
    uint64_t state = seed;
    for (size_t i = 0; seed && i < count; i++)
        words[i] = next_random(&state);
    return words;
}

cls_view words_view(const uint32_t *words, size_t count) {
    return cls_view_of(words, CLS_UINT32, 1, &count);
}

cls_array *make_array(size_t count, uint64_t seed) {
    uint32_t *words = make_words(count, seed);
    cls_view view = words_view(words, count);
    cls_array *array;
    OK(cls_array_upload(session, &view, &array));
    free(words);
    return array;
}

void check_holds(const char *file, int line, cls_array *array, const uint32_t *words) {
    size_t count = cls_array_count(array), at = 0;
    uint32_t *got = memset(make_words(count, 0), 0xa5, count * sizeof *got);
    cls_view view = words_view(got, count);
    check_status(file, line, cls_array_read_at(array, 0, &view), CLS_OK, (const char *[]){NULL});
    while (at < count && got[at] == words[at])
        at++;
    if (at < count)
        print_error("element %zu of %zu is %u, not %u\n", at, count, got[at], words[at]);
    free(got);
    if (at < count)
        stop_test(file, line);
}

cls_queue *make_queue(uint64_t flags) {
    cls_queue *queue;
    OK(cls_queue_create(session, CLS_OPTIONS(cls_queue_options, .flags = flags), &queue));
    return queue;
}
