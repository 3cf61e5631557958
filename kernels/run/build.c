/* Specialises the OpenCL C files for dtypes and devices, and caches the programs. */
#include "common/base/allocate.h"
#include "hopper.h"
#include "run.h"

#include <ctype.h>
#include <inttypes.h>

/* The parameters of element.cl. */
static const struct element_types {
    const char *tag, *value, *stored, *part;
} elements[] = {
    [CLS_BOOL] = {"b1", "uchar", "uchar", "uchar"},
    [CLS_INT8] = {"i1", "char", "char", "char"},
    [CLS_INT16] = {"i2", "short", "short", "short"},
    [CLS_INT32] = {"i4", "int", "int", "int"},
    [CLS_INT64] = {"i8", "long", "long", "long"},
    [CLS_UINT8] = {"u1", "uchar", "uchar", "uchar"},
    [CLS_UINT16] = {"u2", "ushort", "ushort", "ushort"},
    [CLS_UINT32] = {"u4", "uint", "uint", "uint"},
    [CLS_UINT64] = {"u8", "ulong", "ulong", "ulong"},
    [CLS_FLOAT16] = {"f2", "float", "ushort", "float"},
    [CLS_FLOAT32] = {"f4", "float", "float", "float"},
    [CLS_FLOAT64] = {"f8", "double", "double", "double"},
    [CLS_COMPLEX64] = {"c8", "float2", "float2", "float"},
    [CLS_COMPLEX128] = {"c16", "double2", "double2", "double"},
};
static const struct element_types emulated[] = {
    [CLS_FLOAT64] = {"f8", "ulong", "ulong", "ulong"},
    [CLS_COMPLEX128] = {"c16", "ulong2", "ulong2", "ulong"},
};

const char *source_tag(struct source *source, cls_dtype dtype) {
    source->dtypes |= 1u << dtype;
    return elements[dtype].tag;
}

void source_dtype(struct source *source, const char *name, cls_dtype dtype) {
    buffer_printf(&source->definitions, "#define %s %s\n", name, source_tag(source, dtype));
}

void source_number(struct source *source, const char *name, uint64_t value) {
    buffer_printf(&source->definitions, "#define %s %" PRIu64 "\n", name, value);
}

static void write_element(struct buffer *text, cls_dtype dtype, const struct element_types *types,
                          char kind, const char *maker) {
    buffer_printf(text,
                  "#define TAG %s\n#define T %s\n#define S %s\n#define P %s\n"
                  "#define KIND '%c'\n#define BYTES %zu\n#define maker_%s %s\n%s",
                  types->tag, types->value, types->stored, types->part, kind, dtype_size(dtype),
                  types->tag, maker, element_cl);
}

static void write_program(struct run *run, const struct source *source, const char *definitions,
                          struct buffer *text) {
    const struct engine *engine = run->engine;
    buffer_printf(
        text,
        "#define GROUP %d\n#define ON_GPU %d\n#define ON_NVIDIA %d\n#define HAS_FLOAT64 %d\n"
        "#define ROUNDS_EACH_STEP %d\n%s",
        GROUP, engine->is_gpu, engine->nvidia_generation > 0, engine->has_float64,
        source->rounds_each_step, common_cl);
    unsigned wide = 1u << CLS_FLOAT64 | 1u << CLS_COMPLEX128;
    bool emulates = source->may_emulate && source->dtypes & wide && !engine->has_float64;
    if (emulates)
        buffer_printf(text, "%s", emulated_cl);
    for (cls_dtype dtype = CLS_BOOL; dtype < COUNT_OF(elements); dtype++) {
        if (!(source->dtypes >> dtype & 1))
            continue;
        if (emulates && run_lacks(run, dtype))
            write_element(text, dtype, &emulated[dtype], (char)toupper(dtype_kind(dtype)),
                          "from_bits_");
        else if (run_supports(run, dtype))
            write_element(text, dtype, &elements[dtype], dtype_kind(dtype), "make_");
    }
    buffer_printf(text, "%s%s", definitions, source->file);
}

/* The text suits this device alone, so the context's other devices are left out. */
static void build_for_device(struct run *run, const char *text, cl_program *program) {
    const struct engine *engine = run->engine;
    const char *options =
        engine->divides_exactly ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w";
    cl_int result;
    *program = clCreateProgramWithSource(engine->context, 1, &text, NULL, &result);
    run_check(run, "clCreateProgramWithSource", result);
    if (result)
        return;
    run->host->set_building(run, true);
    result = clBuildProgram(*program, 1, &engine->device, options, NULL, NULL);
    run->host->set_building(run, false);
    if (result == CL_BUILD_PROGRAM_FAILURE) {
        size_t size = 0;
        clGetProgramBuildInfo(*program, engine->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
        char *log = allocate(size + 1);
        clGetProgramBuildInfo(*program, engine->device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
        run_fail(run, CLS_E_BUILD, "its kernel does not compile for %s:\n%s", engine->about->name,
                 log);
        free(log);
    }
    run_check(run, "clBuildProgram", result);
}

/* Leaves NULL, and the run going, if the driver refuses. */
static void build_for_hopper(struct run *run, const char *text, unsigned resident,
                             cl_program *program) {
    run->host->set_building(run, true);
    *program = hopper_build(run->engine, text, resident);
    run->host->set_building(run, false);
    run->engine->takes_hopper = *program != NULL;
}

static struct built *compile(struct run *run, const struct source *source,
                             const char *definitions) {
    const struct engine *engine = run->engine;
    if (engine->max_group_size < GROUP)
        run_fail(run, CLS_E_UNSUPPORTED, "it needs work-groups of %d, and %s allows %" PRIu64,
                 GROUP, engine->about->name, engine->max_group_size);
    struct buffer text = {0};
    write_program(run, source, definitions, &text);
    struct built *built = allocate(sizeof *built);
    built->file = source->file;
    built->key = allocate_copy(source->key.data, source->key.size);
    built->key_size = source->key.size;
    const char *whole = allocated(*buffer_text(&text) ? text.data : NULL);
    if (!run->stopped && source->resident_on_hopper)
        build_for_hopper(run, whole, source->resident_on_hopper, &built->program);
    else if (!run->stopped)
        build_for_device(run, whole, &built->program);
    buffer_release(&text);
    if (!run->stopped && built->program)
        return built;
    built_destroy(built);
    return NULL;
}

static bool is_built_from(const struct built *built, const struct source *source) {
    return built->key_size == source->key.size && built->file == source->file &&
           !memcmp(built->key, source->key.data, built->key_size);
}

/* Puts the program first, in place of what is at `from`. */
static struct built *promote(struct engine *engine, struct built *built, size_t from) {
    memmove(engine->programs + 1, engine->programs, from * sizeof(void *));
    return engine->programs[0] = built;
}

struct built *run_find_built(struct run *run, const struct source *source) {
    struct built **programs = run->engine->programs;
    for (size_t at = 0; !run->stopped && at < MAX_PROGRAMS && programs[at]; at++)
        if (is_built_from(programs[at], source))
            return promote(run->engine, programs[at], at);
    return NULL;
}

struct built *run_build(struct run *run, struct source *source) {
    const char *definitions = buffer_text(&source->definitions);
    if (source->definitions.failed)
        run_fail(run, CLS_E_MEMORY, "out of host memory");
    if (!source->key.size)
        source->key = (struct bytes){definitions, strlen(definitions)};
    struct built *built = run_find_built(run, source);
    if (!built && !run->stopped && (built = compile(run, source, definitions))) {
        built_destroy(run->engine->programs[MAX_PROGRAMS - 1]);
        promote(run->engine, built, MAX_PROGRAMS - 1);
    }
    buffer_release(&source->definitions);
    return built;
}
