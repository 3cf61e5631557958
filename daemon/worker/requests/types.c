/* Finds out what a parameter's declared type is. Drivers give only its name, such as "real*" or
 * "struct body*", so any name that is not built in goes to the device's own compiler. */
#include "types.h"

#include "headers.h"
#include "program.h"

#include "common/base/allocate.h"
#include "protocol/wire/bounds.h"

static const struct {
    const char *name;
    cls_dtype dtype;
    const char *extension; /* that the compiler needs before it accepts the name */
} scalars[] = {
    {"char", CLS_INT8, NULL},
    {"uchar", CLS_UINT8, NULL},
    {"short", CLS_INT16, NULL},
    {"ushort", CLS_UINT16, NULL},
    {"int", CLS_INT32, NULL},
    {"uint", CLS_UINT32, NULL},
    {"long", CLS_INT64, NULL},
    {"ulong", CLS_UINT64, NULL},
    {"float", CLS_FLOAT32, NULL},
    {"double", CLS_FLOAT64, "cl_khr_fp64"},
    {"half", CLS_FLOAT16, "cl_khr_fp16"},
};

static const struct {
    const char *suffix;
    unsigned width;
} vectors[] = {{"", 1}, {"2", 2}, {"3", 3}, {"4", 4}, {"8", 8}, {"16", 16}};

/* The name of the value or the pointed-to element. A pointer to rows gives the rows' element. */
static char *element_name(const struct param *param) {
    const char *type = param->type;
    char *name;
    if (param->kind != PARAM_VALUE && !strchr(type, '*')) /* a typedef of the pointer itself */
        return allocated(asprintf(&name, "__typeof__(((void)0, *(%s)0))", type) < 0 ? NULL : name);
    size_t size = strcspn(type, "*[(");
    while (size && type[size - 1] == ' ')
        size--;
    return allocate_copy(type, size);
}

static bool resolve_known(const struct program *program, const char *name, struct param *param) {
    param->width = 1;
    if (!strcmp(name, "void"))
        param->dtype = CLS_RAW;
    else if (!strcmp(name, "bool"))
        param->dtype = CLS_BOOL;
    else
        param->dtype = 0;
    const char *plain = strncmp(name, "atomic_", 7) ? name : name + 7;
    for (size_t i = 0; i < COUNT_OF(scalars); i++) {
        size_t size = strlen(scalars[i].name);
        for (size_t j = 0; j < COUNT_OF(vectors) && !strncmp(plain, scalars[i].name, size); j++) {
            if (!strcmp(plain + size, vectors[j].suffix)) {
                param->dtype = scalars[i].dtype;
                param->width = vectors[j].width;
            }
        }
    }
    for (size_t i = 0; i < program->type_count && !param->dtype; i++) {
        if (!strcmp(name, program->types[i].name)) {
            param->dtype = program->types[i].dtype;
            param->width = program->types[i].width;
        }
    }
    return param->dtype;
}

/* Emits statements that store a type's size and, if it is a scalar or vector, dtype * 32 + width.
 */
static void write_question(struct buffer *source, const char *name, size_t index) {
    static const char same[] = "+ __builtin_types_compatible_p(%s, %s%s) * %u\n";
    buffer_printf(source, "clserve_out[%zu] = sizeof(%s);\nclserve_out[%zu] = 0\n", 2 * index, name,
                  2 * index + 1);
    buffer_printf(source, same, name, "signed char", "", CLS_INT8 * 32 + 1);
    for (size_t i = 0; i < COUNT_OF(scalars); i++) {
        for (size_t j = 0; j < COUNT_OF(vectors); j++) {
            /* A plain half exists everywhere, as a storage type. */
            bool guarded = scalars[i].extension && (j || scalars[i].dtype != CLS_FLOAT16);
            if (guarded)
                buffer_printf(source, "#ifdef %s\n", scalars[i].extension);
            buffer_printf(source, same, name, scalars[i].name, vectors[j].suffix,
                          scalars[i].dtype * 32 + vectors[j].width);
            if (guarded)
                buffer_printf(source, "#endif\n");
        }
    }
    buffer_printf(source, ";\n");
}

static cl_int run_probe(const struct context *context, cl_program probe, cl_uint *answers,
                        size_t size) {
    cl_int result;
    size_t one = 1;
    cl_kernel kernel = clCreateKernel(probe, "clserve_probe", &result);
    cl_mem out = result ? NULL : clCreateBuffer(context->handle, 0, size, NULL, &result);
    if (!result)
        result = clSetKernelArg(kernel, 0, sizeof(cl_mem), &out);
    if (!result)
        result =
            clEnqueueNDRangeKernel(context->service, kernel, 1, NULL, &one, &one, 0, NULL, NULL);
    if (!result)
        result =
            clEnqueueReadBuffer(context->service, out, CL_TRUE, 0, size, answers, 0, NULL, NULL);
    if (out)
        clReleaseMemObject(out);
    if (kernel)
        clReleaseKernel(kernel);
    return result;
}

/* Builds and runs the program's source with a kernel of these statements. */
static cls_status probe(const struct program *program, struct buffer *statements, cl_uint *answers,
                        size_t count, struct buffer *log, struct error *error) {
    struct buffer source = {0}, unused = {0};
    buffer_printf(&source, "%s\n\n#line 1 \"<clserve's probe of the parameter types>\"\n",
                  program->source);
    for (size_t i = 0; i < COUNT_OF(scalars); i++)
        if (scalars[i].extension)
            buffer_printf(&source, "#ifdef %s\n#pragma OPENCL EXTENSION %s : enable\n#endif\n",
                          scalars[i].extension, scalars[i].extension);
    buffer_printf(&source, "__kernel void clserve_probe(__global unsigned *clserve_out) {\n%s}\n",
                  buffer_text(statements));
    allocated(source.failed || statements->failed ? NULL : source.data);
    cl_program built = NULL;
    /* The cache may have evicted the headers since the program was built. */
    cls_status status = headers_write(program->request->message.as.program.headers, &unused, error);
    if (!status)
        status = program_compile(program->object.context, buffer_text(&source), program->options,
                                 &built, log, error);
    cl_int result =
        status ? CL_SUCCESS
               : run_probe(program->object.context, built, answers, count * sizeof *answers);
    if (result)
        status = error_from_opencl(error, "the probe of its parameter types", result);
    if (built)
        clReleaseProgram(built);
    buffer_release(&source);
    buffer_release(&unused);
    return status;
}

/* Asks about program->types from `first` on, in one build. */
static cls_status ask_compiler(struct program *program, size_t first, struct error *error) {
    struct known_type *types = program->types + first;
    size_t count = program->type_count - first;
    struct buffer statements = {0}, log = {0};
    for (size_t i = 0; i < count; i++)
        write_question(&statements, types[i].name, i);
    cl_uint *answers = allocate(2 * count * sizeof *answers);
    cls_status status = probe(program, &statements, answers, 2 * count, &log, error);
    if (status == CLS_E_BUILD)
        status = error_set(error, CLS_E_UNSUPPORTED,
                           "the compiler cannot say how large its parameter types are; declare the "
                           "pointer as void*, or use a complete type:\n%s",
                           buffer_text(&log));
    for (size_t i = 0; i < count; i++) {
        cl_uint size = answers[2 * i], code = answers[2 * i + 1];
        cls_dtype record = size && size <= CLS_MAX_RECORD ? CLS_RECORD(size) : CLS_RAW;
        types[i].dtype = code ? code / 32 : record;
        types[i].width = code ? code % 32 : 1;
    }
    while (status && program->type_count > first)
        free(program->types[--program->type_count].name);
    free(answers);
    buffer_release(&statements);
    buffer_release(&log);
    return status;
}

cls_status types_measure(struct program *program, const struct param *param, struct strs paths,
                         struct msg_member *members, struct dtype_text *dtypes,
                         struct error *error) {
    char *type = element_name(param), name[40];
    struct buffer statements = {0}, log = {0};
    for (size_t i = 0; i < paths.count; i++) {
        snprintf(name, sizeof name, "clserve_type%zu", i);
        buffer_printf(&statements, "typedef __typeof__(((%s *)0)->%s) %s;\n", type, paths.items[i],
                      name);
        buffer_printf(&statements, "clserve_out[%zu] = __builtin_offsetof(%s, %s);\n",
                      2 * paths.count + i, type, paths.items[i]);
        write_question(&statements, name, i);
    }
    cl_uint *answers = allocate(3 * paths.count * sizeof *answers);
    cls_status status =
        paths.count ? probe(program, &statements, answers, 3 * paths.count, &log, error) : CLS_OK;
    if (status == CLS_E_BUILD)
        error_format(error, status, 0, "%s", buffer_text(&log));
    for (size_t i = 0; i < paths.count; i++) {
        cl_uint code = answers[2 * i + 1];
        dtypes[i] = dtype_name(code ? code / 32 : CLS_RAW);
        members[i] = (struct msg_member){.dtype = code ? dtypes[i].text : NULL,
                                         .width = code % 32,
                                         .offset = answers[2 * paths.count + i],
                                         .size = answers[2 * i]};
    }
    free(answers);
    free(type);
    buffer_release(&statements);
    buffer_release(&log);
    return status;
}

/* Resolves what is known, and adds the other names to program->types. */
static void resolve_all(struct program *program, struct param *params, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (params[i].kind == PARAM_IMAGE || params[i].kind == PARAM_SAMPLER)
            continue;
        char *name = element_name(&params[i]);
        if (resolve_known(program, name, &params[i])) {
            free(name);
            continue;
        }
        program->types = allocated(
            reallocarray(program->types, program->type_count + 1, sizeof *program->types));
        program->types[program->type_count++] = (struct known_type){name, CLS_RAW, 1};
    }
}

cls_status types_resolve(struct program *program, struct param *params, size_t count,
                         struct error *error) {
    size_t known = program->type_count;
    resolve_all(program, params, count);
    if (program->type_count == known)
        return CLS_OK;
    cls_status status = ask_compiler(program, known, error);
    if (!status)
        resolve_all(program, params, count);
    return status;
}
