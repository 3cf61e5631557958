/* Creates and describes programs. */
#include "program.h"

#include "spirv.h"

void build_reset(struct build *build) {
    for (struct variant *variant; (variant = build->variants);) {
        build->variants = variant->next;
        variant_destroy(variant);
    }
    handle_destroy(build->remote);
    message_destroy(build->built);
    message_destroy(build->binaries);
    buffer_release(&build->log);
    free(build->options);
    *build = (struct build){.given = build->given, .status = CL_BUILD_NONE};
}

static void destroy(void *object) {
    cl_program program = object;
    for (cl_uint i = 0; i < program->device_count; i++) {
        build_reset(&program->builds[i]);
        buffer_release(&program->builds[i].given);
    }
    buffer_release(&program->source);
    buffer_release(&program->il);
    buffer_release(&program->constants);
    object_drop(program->context);
    object_free(program);
}

cl_int program_make(cl_program *out, cl_context context, cl_uint count,
                    const cl_device_id *devices) {
    *out = NULL;
    if (!is_a(context, KIND_CONTEXT))
        return CL_INVALID_CONTEXT;
    if (!count_matches_list(count, devices))
        return CL_INVALID_VALUE;
    for (cl_uint i = 0; i < count; i++)
        if (device_position(context->devices, context->device_count, devices[i]) < 0 ||
            device_position(devices, i, devices[i]) >= 0)
            return CL_INVALID_DEVICE;
    cl_program program = *out = object_create(
        KIND_PROGRAM, sizeof *program + context->device_count * sizeof(struct build), destroy);
    if (!program)
        return CL_OUT_OF_HOST_MEMORY;
    pthread_mutex_init(&program->lock, NULL);
    program->context = object_hold(context);
    program->device_count = count ? count : context->device_count;
    for (cl_uint i = 0; i < program->device_count; i++) {
        program->devices[i] = count ? devices[i] : context->devices[i];
        program->builds[i].status = CL_BUILD_NONE;
    }
    return CL_SUCCESS;
}

const struct build *program_executable(cl_program program) {
    for (cl_uint i = 0; i < program->device_count; i++)
        if (build_runs(&program->builds[i]))
            return &program->builds[i];
    return NULL;
}

cl_program icd_CreateProgramWithSource(cl_context context, cl_uint count, const char **strings,
                                       const size_t *lengths, cl_int *result_out) {
    cl_program program;
    cl_int result = program_make(&program, context, 0, NULL);
    if (result || !count || !strings)
        return created(program, result ? result : CL_INVALID_VALUE, result_out);
    for (cl_uint i = 0; i < count; i++) {
        if (!strings[i])
            return created(program, CL_INVALID_VALUE, result_out);
        /* Many programs include the terminating NUL in the length. */
        buffer_append(&program->source, strings[i],
                      lengths && lengths[i] ? strnlen(strings[i], lengths[i]) : strlen(strings[i]));
    }
    buffer_text(&program->source);
    program->has_source = true;
    return created(program, program->source.failed ? CL_OUT_OF_HOST_MEMORY : CL_SUCCESS,
                   result_out);
}

static bool takes_il(cl_program program) {
    for (cl_uint i = 0; i < program->device_count; i++) {
        size_t size = 0;
        icd_GetDeviceInfo(program->devices[i], CL_DEVICE_IL_VERSION, 0, NULL, &size);
        if (size > 1)
            return true;
    }
    return false;
}

cl_program icd_CreateProgramWithIL(cl_context context, const void *il, size_t size,
                                   cl_int *result_out) {
    cl_program program;
    cl_int result = program_make(&program, context, 0, NULL);
    if (result || !takes_il(program))
        return created(program, result ? result : CL_INVALID_OPERATION, result_out);
    if (!il || !spirv_is_module((struct bytes){il, size}))
        return created(program, CL_INVALID_VALUE, result_out);
    buffer_append(&program->il, il, size);
    return created(program, program->il.failed ? CL_OUT_OF_HOST_MEMORY : CL_SUCCESS, result_out);
}

static cl_int keep_constant(struct buffer *constants, const struct constant *given) {
    struct constant *kept = (struct constant *)(void *)constants->data;
    for (size_t i = 0; i < constants->size / sizeof *kept; i++)
        if (kept[i].id == given->id) {
            kept[i] = *given;
            return CL_SUCCESS;
        }
    buffer_append(constants, given, sizeof *given);
    return constants->failed ? CL_OUT_OF_HOST_MEMORY : CL_SUCCESS;
}

cl_int icd_SetProgramSpecializationConstant(cl_program program, cl_uint id, size_t size,
                                            const void *value) {
    struct constant constant = {id, size};
    if (!is_a(program, KIND_PROGRAM))
        return CL_INVALID_PROGRAM;
    if (!program->il.size)
        return takes_il(program) ? CL_INVALID_PROGRAM : CL_INVALID_OPERATION;
    size_t wanted = spirv_constant_size((struct bytes){program->il.data, program->il.size}, id);
    if (!wanted)
        return CL_INVALID_SPEC_ID;
    if (!value || size != wanted || size > sizeof constant.value)
        return CL_INVALID_VALUE;
    memcpy(constant.value, value, size);
    pthread_mutex_lock(&program->lock);
    cl_int result = keep_constant(&program->constants, &constant);
    pthread_mutex_unlock(&program->lock);
    return result;
}

cl_program icd_CreateProgramWithBuiltInKernels(cl_context context, cl_uint count,
                                               const cl_device_id *devices, const char *names,
                                               cl_int *result_out) {
    cl_program program;
    cl_int result = program_make(&program, context, count, devices);
    return created(program, result ? result : CL_INVALID_VALUE, result_out); /* no name is known */
}

cl_int icd_RetainProgram(cl_program program) {
    return object_retain(program, KIND_PROGRAM);
}

cl_int icd_ReleaseProgram(cl_program program) {
    return object_release(program, KIND_PROGRAM);
}

static cl_int find_binary(cl_program program, cl_uint index, struct bytes *binary) {
    struct build *build = &program->builds[index];
    *binary = (struct bytes){build->given.data, build->given.size};
    if (!build->remote || (build->given.size && build->status != CL_BUILD_SUCCESS))
        return CL_SUCCESS;
    if (!build->binaries && build_get_binaries(build->remote, &build->binaries))
        return platform_failure(program->context->platform);
    const struct bytes *found =
        facts_find(build->binaries->message.as.facts.facts, program->devices[index]->about->index);
    if (found)
        *binary = *found;
    return CL_SUCCESS;
}

static cl_int answer_binaries(cl_program program, bool contents, struct query query) {
    size_t sizes[MAX_DEVICES], total = program->device_count * sizeof(size_t);
    if (query.value && query.room < total)
        return CL_INVALID_VALUE;
    for (cl_uint i = 0; query.value && i < program->device_count; i++) {
        struct bytes binary;
        cl_int result = find_binary(program, i, &binary);
        if (result)
            return result;
        sizes[i] = binary.size;
        if (contents && binary.size && ((void **)query.value)[i])
            memcpy(((void **)query.value)[i], binary.data, binary.size);
    }
    return answer((struct query){query.room, contents ? NULL : query.value, query.size}, sizes,
                  total);
}

static cl_int answer_kernels(cl_program program, bool names, struct query query) {
    const struct build *build = program_executable(program);
    if (!build)
        return CL_INVALID_PROGRAM_EXECUTABLE;
    struct strs kernels = build->built->message.as.built.kernels;
    struct buffer text = {0};
    for (size_t i = 0; i < kernels.count; i++)
        buffer_printf(&text, "%s%s", i ? ";" : "", kernels.items[i]);
    cl_int result;
    if (text.failed)
        result = CL_OUT_OF_HOST_MEMORY;
    else if (names)
        result = answer_text(query, buffer_text(&text));
    else
        result = ANSWER(query, size_t, kernels.count);
    buffer_release(&text);
    return result;
}

static cl_int describe(cl_program program, cl_program_info name, struct query query) {
    switch (name) {
    case CL_PROGRAM_REFERENCE_COUNT:
        return ANSWER(query, cl_uint, program->object.references);
    case CL_PROGRAM_CONTEXT:
        return ANSWER(query, cl_context, program->context);
    case CL_PROGRAM_NUM_DEVICES:
        return ANSWER(query, cl_uint, program->device_count);
    case CL_PROGRAM_DEVICES:
        return answer(query, program->devices, program->device_count * sizeof(cl_device_id));
    case CL_PROGRAM_SOURCE:
        return answer_text(query, program->has_source ? program->source.data : "");
    case CL_PROGRAM_IL:
        return answer(query, program->il.data, program->il.size);
    case CL_PROGRAM_BINARY_SIZES:
    case CL_PROGRAM_BINARIES:
        return answer_binaries(program, name == CL_PROGRAM_BINARIES, query);
    case CL_PROGRAM_NUM_KERNELS:
    case CL_PROGRAM_KERNEL_NAMES:
        return answer_kernels(program, name == CL_PROGRAM_KERNEL_NAMES, query);
    case CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT:
    case CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT:
        return ANSWER(query, cl_bool, CL_FALSE);
    default:
        return CL_INVALID_VALUE;
    }
}

cl_int icd_GetProgramInfo(cl_program program, cl_program_info name, size_t room, void *value,
                          size_t *size) {
    if (!is_a(program, KIND_PROGRAM))
        return CL_INVALID_PROGRAM;
    pthread_mutex_lock(&program->lock);
    cl_int result = describe(program, name, (struct query){room, value, size});
    pthread_mutex_unlock(&program->lock);
    return result;
}

static cl_int describe_build(struct build *build, cl_program_build_info name, struct query query) {
    switch (name) {
    case CL_PROGRAM_BUILD_STATUS:
        return ANSWER(query, cl_build_status, build->status);
    case CL_PROGRAM_BUILD_OPTIONS:
        return answer_text(query, build->options ? build->options : "");
    case CL_PROGRAM_BUILD_LOG:
        return answer_text(query, buffer_text(&build->log));
    case CL_PROGRAM_BINARY_TYPE:
        return ANSWER(query, cl_program_binary_type, build->binary_type);
    case CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE:
        return ANSWER(query, size_t,
                      build->built ? build->built->message.as.built.variable_bytes : 0);
    default:
        return CL_INVALID_VALUE;
    }
}

cl_int icd_GetProgramBuildInfo(cl_program program, cl_device_id device, cl_program_build_info name,
                               size_t room, void *value, size_t *size) {
    if (!is_a(program, KIND_PROGRAM))
        return CL_INVALID_PROGRAM;
    int index = device_position(program->devices, program->device_count, device);
    if (index < 0)
        return CL_INVALID_DEVICE;
    pthread_mutex_lock(&program->lock);
    cl_int result =
        describe_build(&program->builds[index], name, (struct query){room, value, size});
    pthread_mutex_unlock(&program->lock);
    return result;
}
