/* Matrix products through CLBlast. Loading it takes longer than the rest of a worker's start. */
#include "blas.h"

#include <clblast_c.h>
#include <dlfcn.h>
#include <pthread.h>

/* As many as a daemon has. */
#define MAX_TUNED_DEVICES 256

/* CLBlast indexes with int, and pads its copies of the matrices. */
#define MAX_ELEMENTS INT32_MAX
#define MAX_PADDING 256
/* From this many multiplications on, one product fills the device. */
#define LARGE_PRODUCT (UINT64_C(1) << 27)
/* A batch is one dimension of a launch. */
#define MAX_BATCH 65535

#define ROUTINES_OF(X, P) X(P##gemmWithTempBuffer) X(P##GemmTempBufferSize) X(P##gemmStridedBatched)
#define ROUTINES(X)                                                                                \
    ROUTINES_OF(X, S)                                                                              \
    ROUTINES_OF(X, D) ROUTINES_OF(X, C) ROUTINES_OF(X, Z) X(OverrideParameters) X(ClearCache)

static struct {
    pthread_mutex_t lock;
    bool loaded;
    cl_device_id tuned[MAX_TUNED_DEVICES];
#define DECLARE_ROUTINE(name) __typeof__ (&CLBlast##name)(name);
    ROUTINES(DECLARE_ROUTINE)
} clblast = {PTHREAD_MUTEX_INITIALIZER};

static const char *library_name = "libclblast.so.1";

void blas_use_library(const char *path) {
    library_name = path;
}

static bool load(void) {
    void *library = dlopen(library_name, RTLD_NOW);
#define FIND_ROUTINE(name) &&(clblast.name = dlsym(library, "CLBlast" #name))
    return library ROUTINES(FIND_ROUTINE);
}

/* CLBlast has no parameters for Hopper. These are the best of a search on an H200. */
static void tune(const struct engine *engine) {
    static const char *names[] = {"GEMMK", "KREG", "KWG", "KWI", "MDIMA", "MDIMC", "MWG", "NDIMB",
                                  "NDIMC", "NWG",  "SA",  "SB",  "STRM",  "STRN",  "VWM", "VWN"};
    static const size_t values[] = {0, 1, 32, 32, 32, 16, 128, 32, 16, 128, 1, 1, 1, 0, 4, 4};
    size_t i = 0;
    while (clblast.tuned[i] && clblast.tuned[i] != engine->device)
        i++;
    if (!clblast.tuned[i] && engine->nvidia_generation == 9)
        clblast.OverrideParameters(engine->device, "Xgemm", CLBlastPrecisionSingle, COUNT_OF(names),
                                   names, values);
    clblast.tuned[i] = engine->device;
}

static bool prepare(struct run *run) {
    pthread_mutex_lock(&clblast.lock);
    if (clblast.loaded || (clblast.loaded = load()))
        tune(run->engine);
    else
        run_fail(run, CLS_E_UNSUPPORTED, "the daemon cannot load CLBlast; install it (%s)",
                 dlerror());
    pthread_mutex_unlock(&clblast.lock);
    return !run->stopped;
}

void blas_forget_programs(void) {
    pthread_mutex_lock(&clblast.lock);
    if (clblast.loaded)
        clblast.ClearCache();
    pthread_mutex_unlock(&clblast.lock);
}

bool blas_accepts(const struct blas_product *product) {
    double m = (double)product->m + MAX_PADDING, n = (double)product->n + MAX_PADDING,
           k = (double)product->k + MAX_PADDING;
    return product->dtype >= CLS_FLOAT32 && product->k &&
           (double)product->batch * (m * k + k * n + m * n) < MAX_ELEMENTS;
}

#define HOW(operand) ((operand).transposed ? CLBlastTransposeYes : CLBlastTransposeNo)
#define SHAPE(p) CLBlastLayoutRowMajor, HOW((p)->a), HOW((p)->b), (p)->m, (p)->n, (p)->k

/* Each computes matrix `i` and, for small ones, up to `count` more. */
#define DEFINE_MULTIPLY(P, type)                                                                   \
    static CLBlastStatusCode multiply_##P(struct run *run, const struct blas_product *p, size_t i, \
                                          size_t count) {                                          \
        const type one = ONE(type), zero = {0};                                                    \
        size_t a = i * p->a.stride, b = i * p->b.stride, c = i * p->m * p->n, bytes = 0;           \
        size_t a_pitch = p->a.transposed ? p->m : p->k, b_pitch = p->b.transposed ? p->k : p->n;   \
        if (count > 1)                                                                             \
            return clblast.P##gemmStridedBatched(SHAPE(p), one, p->a.memory, a, a_pitch,           \
                                                 p->a.stride, p->b.memory, b, b_pitch,             \
                                                 p->b.stride, zero, p->out, c, p->n, p->m * p->n,  \
                                                 count, &run->queue, run_next_event(run));         \
        CLBlastStatusCode status = clblast.P##GemmTempBufferSize(SHAPE(p), a, a_pitch, b, b_pitch, \
                                                                 c, p->n, &run->queue, &bytes);    \
        struct tensor scratch = run_scratch(run, CLS_UINT8, bytes);                                \
        if (status || run->stopped)                                                                \
            return status;                                                                         \
        return clblast.P##gemmWithTempBuffer(SHAPE(p), one, p->a.memory, a, a_pitch, p->b.memory,  \
                                             b, b_pitch, zero, p->out, c, p->n, &run->queue,       \
                                             run_next_event(run), scratch.memory);                 \
    }

#define ONE(type) 1
DEFINE_MULTIPLY(S, float)
DEFINE_MULTIPLY(D, double)
#undef ONE
#define ONE(type) ((type){.s = {1, 0}})
DEFINE_MULTIPLY(C, cl_float2)
DEFINE_MULTIPLY(Z, cl_double2)

void blas_multiply(struct run *run, const struct blas_product *product) {
    static __typeof__(multiply_S) *const by_dtype[] = {[CLS_FLOAT32] = multiply_S,
                                                       [CLS_FLOAT64] = multiply_D,
                                                       [CLS_COMPLEX64] = multiply_C,
                                                       [CLS_COMPLEX128] = multiply_Z};
    cls_dtype dtype = product->dtype;
    if (!run_supports(run, dtype) || !prepare(run))
        return;
    run_mark_start(run);
    run->host->set_building(run, true);
    size_t mark = run->scratch_used;
    size_t together = product->m * product->n * product->k < LARGE_PRODUCT ? MAX_BATCH : 1;
    for (size_t i = 0; i < product->batch && !run->stopped; i += together) {
        CLBlastStatusCode status =
            by_dtype[dtype](run, product, i, LESSER(together, product->batch - i));
        if (status < CL_INVALID_DEVICE_PARTITION_COUNT)
            run_fail(run, CLS_E_DRIVER, "CLBlast failed with its status %d", status);
        run_check(run, "CLBlast", status);
        run->scratch_used = mark;
    }
    run->host->set_building(run, false);
}
