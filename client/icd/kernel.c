/* Creates and describes kernels. */
#include "program.h"

static void destroy(void *object) {
    cl_kernel kernel = object;
    for (size_t i = 0; kernel->args && i < kernel->first->signature.count; i++)
        buffer_release(&kernel->args[i].value);
    free(kernel->args);
    free(kernel->wire);
    free(kernel->touches);
    kernel->program->kernels--;
    object_drop(kernel->program);
    object_free(kernel);
}

void variant_destroy(struct variant *variant) {
    handle_destroy(variant->remote);
    signature_release(&variant->signature);
    message_destroy(variant->described);
    free(variant->proven_sizes);
    buffer_release(&variant->answers);
    free(variant);
}

static cls_status open_variant(struct variant *variant, cl_context context,
                               const struct build *build, const char *name) {
    if (!(variant->remote =
              handle_create(context->session, sizeof *variant->remote, context->remote)))
        return thread_error()->code;
    if (build_open_kernel(variant->remote, build->remote, &build->built->message.as.built, name,
                          true, &variant->described) ||
        signature_init(&variant->signature, &variant->described->message.as.signature,
                       thread_error()))
        return thread_error()->code;
    if (variant->signature.limits.count != 1)
        return fail(CLS_E_PROTOCOL, "the daemon described kernel %s for the wrong devices", name);
    variant->proven_group = variant->signature.limits.items->promised_group_size;
    variant->proven_sizes = calloc(variant->signature.count + 1, sizeof *variant->proven_sizes);
    return variant->proven_sizes ? CLS_OK : fail_no_memory();
}

/* NULL sets the thread's error. */
static struct variant *find_variant(cl_context context, struct build *build, const char *name) {
    struct variant *variant = build->variants;
    while (variant && strcmp(variant->signature.name, name) != 0)
        variant = variant->next;
    if (variant)
        return variant;
    if (!(variant = calloc(1, sizeof *variant))) {
        (void)fail_no_memory();
        return NULL;
    }
    if (open_variant(variant, context, build, name)) {
        variant_destroy(variant);
        return NULL;
    }
    variant->next = build->variants;
    return build->variants = variant;
}

/* With the program's lock held. */
static cl_int open_kernel(cl_kernel kernel, const char *name) {
    cl_program program = kernel->program;
    for (cl_uint i = 0; i < program->device_count; i++) {
        struct build *build = &program->builds[i];
        if (!build_runs(build))
            continue;
        const struct variant *variant = kernel->variants[i] =
            find_variant(program->context, build, name);
        if (!variant)
            return platform_failure(program->context->platform);
        if (!kernel->first) {
            kernel->build = build;
            kernel->first = variant;
        }
        if (variant->signature.count != kernel->first->signature.count)
            return CL_INVALID_KERNEL_DEFINITION;
    }
    if (!kernel->first)
        return CL_INVALID_PROGRAM_EXECUTABLE;
    kernel->args = calloc(kernel->first->signature.count + 1, sizeof *kernel->args);
    kernel->wire = calloc(kernel->first->signature.count + 1, sizeof *kernel->wire);
    kernel->touches = calloc(kernel->first->signature.count + 1, sizeof *kernel->touches);
    return kernel->args && kernel->wire && kernel->touches ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY;
}

cl_kernel icd_CreateKernel(cl_program program, const char *name, cl_int *result_out) {
    if (!is_a(program, KIND_PROGRAM))
        return created(NULL, CL_INVALID_PROGRAM, result_out);
    if (!name)
        return created(NULL, CL_INVALID_VALUE, result_out);
    cl_kernel kernel = object_create(
        KIND_KERNEL, sizeof *kernel + program->device_count * sizeof(struct variant *), destroy);
    if (!kernel)
        return created(NULL, CL_OUT_OF_HOST_MEMORY, result_out);
    kernel->program = object_hold(program);
    pthread_mutex_lock(&program->lock);
    program->kernels++;
    cl_int result = open_kernel(kernel, name);
    pthread_mutex_unlock(&program->lock);
    return created(kernel, result, result_out);
}

cl_int icd_CreateKernelsInProgram(cl_program program, cl_uint room, cl_kernel *kernels,
                                  cl_uint *count) {
    if (!is_a(program, KIND_PROGRAM))
        return CL_INVALID_PROGRAM;
    pthread_mutex_lock(&program->lock);
    program->kernels++; /* keeps the build, and so its names */
    const struct build *build = program_executable(program);
    pthread_mutex_unlock(&program->lock);
    struct strs names = build ? build->built->message.as.built.kernels : (struct strs){0};
    cl_int result = CL_SUCCESS;
    if (!build)
        result = CL_INVALID_PROGRAM_EXECUTABLE;
    else if (kernels && room < names.count)
        result = CL_INVALID_VALUE;
    size_t made = 0;
    while (kernels && !result && made < names.count) {
        kernels[made] = icd_CreateKernel(program, names.items[made], &result);
        made++;
    }
    while (result && made)
        object_drop(kernels[--made]);
    if (!result && count)
        *count = (cl_uint)names.count;
    program->kernels--;
    return result;
}

cl_kernel icd_CloneKernel(cl_kernel source, cl_int *result_out) {
    if (!is_a(source, KIND_KERNEL))
        return created(NULL, CL_INVALID_KERNEL, result_out);
    cl_kernel kernel = icd_CreateKernel(source->program, source->first->signature.name, result_out);
    for (size_t i = 0; kernel && i < source->first->signature.count; i++) {
        struct arg *arg = &kernel->args[i];
        *arg = source->args[i];
        arg->value = (struct buffer){0};
        buffer_append(&arg->value, source->args[i].value.data, source->args[i].value.size);
        if (arg->value.failed)
            return created(kernel, CL_OUT_OF_HOST_MEMORY, result_out);
        kernel->touches[i] = source->touches[i];
        kernel->wire[i] = source->wire[i];
        kernel->wire[i].value.data = arg->value.data;
    }
    return kernel;
}

cl_int icd_RetainKernel(cl_kernel kernel) {
    return object_retain(kernel, KIND_KERNEL);
}

cl_int icd_ReleaseKernel(cl_kernel kernel) {
    return object_release(kernel, KIND_KERNEL);
}

cl_int icd_GetKernelInfo(cl_kernel kernel, cl_kernel_info name, size_t room, void *value,
                         size_t *size) {
    struct query query = {room, value, size};
    if (!is_a(kernel, KIND_KERNEL))
        return CL_INVALID_KERNEL;
    switch (name) {
    case CL_KERNEL_FUNCTION_NAME:
        return answer_text(query, kernel->first->signature.name);
    case CL_KERNEL_NUM_ARGS:
        return ANSWER(query, cl_uint, (cl_uint)kernel->first->signature.count);
    case CL_KERNEL_REFERENCE_COUNT:
        return ANSWER(query, cl_uint, kernel->object.references);
    case CL_KERNEL_CONTEXT:
        return ANSWER(query, cl_context, kernel->program->context);
    case CL_KERNEL_PROGRAM:
        return ANSWER(query, cl_program, kernel->program);
    case CL_KERNEL_ATTRIBUTES:
        return answer_text(query, kernel->first->described->message.as.signature.attributes);
    default:
        return CL_INVALID_VALUE;
    }
}

cl_int icd_GetKernelArgInfo(cl_kernel kernel, cl_uint index, cl_kernel_arg_info name, size_t room,
                            void *value, size_t *size) {
    struct query query = {room, value, size};
    if (!is_a(kernel, KIND_KERNEL))
        return CL_INVALID_KERNEL;
    const struct variant *first = kernel->first;
    if (index >= first->signature.count)
        return CL_INVALID_ARG_INDEX;
    /* The worker always asks for the information. A program whose options do not must not see it.
     */
    const char *options = kernel->build->options;
    if (first->signature.params[index].kind == PARAM_UNKNOWN ||
        (options && !strstr(options, "-cl-kernel-arg-info")))
        return CL_KERNEL_ARG_INFO_NOT_AVAILABLE;
    const struct msg_param *param = &first->described->message.as.signature.params.items[index];
    switch (name) {
    case CL_KERNEL_ARG_ADDRESS_QUALIFIER:
        return ANSWER(query, cl_uint, (cl_uint)param->space);
    case CL_KERNEL_ARG_ACCESS_QUALIFIER:
        return ANSWER(query, cl_uint, (cl_uint)param->access);
    case CL_KERNEL_ARG_TYPE_QUALIFIER:
        return ANSWER(query, cl_bitfield, param->qualifiers);
    case CL_KERNEL_ARG_TYPE_NAME:
        return answer_text(query, param->type);
    case CL_KERNEL_ARG_NAME:
        return answer_text(query, param->name);
    default:
        return CL_INVALID_VALUE;
    }
}
