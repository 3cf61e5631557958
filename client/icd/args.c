/* Kernel arguments, which stay here until a launch carries them. */
#include "client/icd/commands/memory.h"
#include "program.h"

/* The size of a built-in scalar or vector type; 0 for any other name. */
static size_t builtin_size(const char *type) {
    static const struct {
        const char *name;
        size_t size;
    } scalars[] = {{"char", 1},  {"short", 2}, {"half", 2},  {"int", 4},
                   {"float", 4}, {"long", 8},  {"double", 8}};
    type += *type == 'u';
    for (size_t i = 0; i < COUNT_OF(scalars); i++) {
        size_t length = strlen(scalars[i].name);
        if (strncmp(type, scalars[i].name, length) != 0)
            continue;
        char *end;
        size_t width = strtoul(type + length, &end, 10);
        if (*end || width > 16)
            return 0;
        if (width == 3)
            width = 4;
        return scalars[i].size * (width ? width : 1);
    }
    return 0;
}

/* Only the driver knows the size of a struct or a typedef, so it is asked, once. */
static cl_int check_size(cl_kernel kernel, cl_uint index, size_t size) {
    const struct variant *first = kernel->first;
    cl_context context = kernel->program->context;
    if (!size)
        return CL_INVALID_ARG_SIZE;
    if (size == first->proven_sizes[index])
        return CL_SUCCESS;
    const struct msg_param *param = &first->described->message.as.signature.params.items[index];
    bool is_listed = !(size & (size - 1)) && param->sizes & size;
    struct question question = {first->remote->recipe, OP_try_arg,
                                &(struct msg_try_arg){.index = index, .size = size}};
    if (!is_listed && size != builtin_size(param->type) &&
        question_ask(context->session, question,
                     &(struct msg_try_arg){first->remote->id, index, size}, OP_done, NULL))
        return platform_failure(context->platform);
    first->proven_sizes[index] = size;
    return CL_SUCCESS;
}

static cl_int set_value(cl_kernel kernel, cl_uint index, size_t size, const void *value,
                        struct msg_arg *wire) {
    struct buffer *kept = &kernel->args[index].value;
    cl_int result = value ? check_size(kernel, index, size) : CL_INVALID_ARG_VALUE;
    if (result)
        return result;
    kept->size = 0;
    buffer_append(kept, value, size);
    kernel->args[index].set &= !kept->failed;
    *wire = (struct msg_arg){.dtype = "raw", .value = {kept->data, size}};
    return kept->failed ? CL_OUT_OF_HOST_MEMORY : CL_SUCCESS;
}

static cl_int set_image(cl_kernel kernel, cl_uint index, cl_mem image, struct msg_arg *wire) {
    const struct variant *first = kernel->first;
    uint64_t access = first->described->message.as.signature.params.items[index].access;
    if ((access == CL_KERNEL_ARG_ACCESS_READ_ONLY && image->flags & CL_MEM_WRITE_ONLY) ||
        (access == CL_KERNEL_ARG_ACCESS_WRITE_ONLY && image->flags & CL_MEM_READ_ONLY) ||
        launch_check_image(&(struct launch_check){.signature = &first->signature}, index,
                           &image->image, thread_error()))
        return CL_INVALID_ARG_VALUE;
    wire->image = image->remote->id;
    return CL_SUCCESS;
}

/* `object` is a live memory object or sampler, or NULL. */
static cl_int set_object(cl_kernel kernel, cl_uint index, enum param_kind kind, void *object,
                         struct msg_arg *wire) {
    cl_context context = kernel->program->context;
    cl_sampler sampler = object;
    cl_mem memory = object;
    if (kind == PARAM_SAMPLER) {
        if (!is_a(sampler, KIND_SAMPLER))
            return CL_INVALID_SAMPLER;
        if (sampler->context != context)
            return CL_INVALID_CONTEXT;
        wire->sampler = sampler->remote->id;
        return CL_SUCCESS;
    }
    if (!is_a(memory, KIND_MEMORY))
        return CL_INVALID_MEM_OBJECT;
    if (memory->context != context)
        return CL_INVALID_CONTEXT;
    bool is_image = memory->type != CL_MEM_OBJECT_BUFFER, wants_image = kind == PARAM_IMAGE;
    if (is_image != wants_image)
        return CL_INVALID_MEM_OBJECT;
    if (wants_image)
        return set_image(kernel, index, memory, wire);
    wire->array = memory->remote->id;
    return CL_SUCCESS;
}

/* Where the driver has no argument information, the argument itself must tell. To the driver, a
 * null buffer is the same call as local memory of a pointer's size. */
static enum param_kind guess_kind(const void *value, cl_mem object) {
    if (!object)
        return value ? PARAM_VALUE : PARAM_LOCAL;
    if (is_a(object, KIND_SAMPLER))
        return PARAM_SAMPLER;
    return object->type == CL_MEM_OBJECT_BUFFER ? PARAM_GLOBAL : PARAM_IMAGE;
}

static cl_int set_local(size_t size, const void *value, struct msg_arg *wire) {
    if (value)
        return CL_INVALID_ARG_VALUE;
    wire->local = size;
    return size ? CL_SUCCESS : CL_INVALID_ARG_SIZE;
}

cl_int icd_SetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    if (!is_a(kernel, KIND_KERNEL))
        return CL_INVALID_KERNEL;
    if (index >= kernel->first->signature.count)
        return CL_INVALID_ARG_INDEX;
    enum param_kind kind = kernel->first->signature.params[index].kind;
    void *address = NULL;
    if (kind != PARAM_VALUE && value && size == sizeof address)
        memcpy(&address, value, sizeof address);
    uint64_t serial = address ? object_serial(address) : 0;
    void *object = serial ? address : NULL;
    if (kind == PARAM_UNKNOWN)
        kind = guess_kind(value, object);

    struct msg_arg wire = {0};
    cl_int result = CL_SUCCESS;
    if (kind == PARAM_VALUE)
        result = set_value(kernel, index, size, value, &wire);
    else if (kind == PARAM_LOCAL)
        result = set_local(size, value, &wire);
    else if (size != sizeof address)
        result = CL_INVALID_ARG_SIZE;
    else if (!address && (kind == PARAM_GLOBAL || kind == PARAM_CONSTANT))
        wire.null = true;
    else
        result = value ? set_object(kernel, index, kind, object, &wire) : CL_INVALID_ARG_VALUE;
    if (result)
        return result;
    cl_mem memory = wire.array || wire.image ? object : NULL;
    /* A kernel can cast `const` away, and drivers do not enforce the flag, so both must agree. */
    bool is_input = kernel->first->signature.params[index].read_only &&
                    (kind != PARAM_GLOBAL || !memory || memory->flags & CL_MEM_READ_ONLY);
    kernel->touches[index] = (struct touch){memory, .writes = !is_input};
    kernel->wire[index] = wire;
    kernel->args[index].set = true;
    kernel->args[index].object = object;
    kernel->args[index].serial = serial;
    return CL_SUCCESS;
}
