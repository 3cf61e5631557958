/* Kernels' signatures, one at a time or for a whole program. */
#include "describe.h"

#include "common/base/allocate.h"
#include "protocol/wire/content.h"
#include "types.h"

/* A parameter takes some 20 of a frame's values, and a device's limits 30. */
#define MAX_LISTED_ITEMS (MAX_FRAME_VALUES / 64)
#define LARGEST_TRIED_SIZE 128

static char *arg_text(cl_kernel kernel, cl_uint index, cl_kernel_arg_info what) {
    size_t size = 0;
    clGetKernelArgInfo(kernel, index, what, 0, NULL, &size);
    char *text = allocate(size + 1);
    clGetKernelArgInfo(kernel, index, what, size, text, NULL);
    return text;
}

static cl_int describe_param(cl_kernel kernel, cl_uint index, struct param *param,
                             struct msg_param *item) {
    cl_kernel_arg_address_qualifier space = 0;
    cl_kernel_arg_access_qualifier access = CL_KERNEL_ARG_ACCESS_NONE;
    cl_kernel_arg_type_qualifier qualifiers = 0;
    cl_int result = clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space,
                                       &space, NULL);
    clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ACCESS_QUALIFIER, sizeof access, &access, NULL);
    clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof qualifiers, &qualifiers,
                       NULL);
    *param = (struct param){.name = arg_text(kernel, index, CL_KERNEL_ARG_NAME),
                            .type = arg_text(kernel, index, CL_KERNEL_ARG_TYPE_NAME),
                            .dtype = CLS_RAW,
                            .width = 1};
    *item = (struct msg_param){.space = space, .access = access, .qualifiers = qualifiers};
    if (result)
        param->kind = PARAM_UNKNOWN;
    else if (access != CL_KERNEL_ARG_ACCESS_NONE)
        param->kind = PARAM_IMAGE;
    else if (!strcmp(param->type, "sampler_t"))
        param->kind = PARAM_SAMPLER;
    else if (space == CL_KERNEL_ARG_ADDRESS_GLOBAL)
        param->kind = PARAM_GLOBAL;
    else if (space == CL_KERNEL_ARG_ADDRESS_CONSTANT)
        param->kind = PARAM_CONSTANT;
    else if (space == CL_KERNEL_ARG_ADDRESS_LOCAL)
        param->kind = PARAM_LOCAL;
    param->read_only = qualifiers & CL_KERNEL_ARG_TYPE_CONST || param->kind == PARAM_CONSTANT ||
                       access == CL_KERNEL_ARG_ACCESS_READ_ONLY;
    return result;
}

static uint64_t group_number(cl_kernel kernel, cl_device_id device,
                             cl_kernel_work_group_info what) {
    uint64_t value = 0;
    clGetKernelWorkGroupInfo(kernel, device, what, sizeof value, &value, NULL);
    return value;
}

static struct msg_launch_limits describe_limits(cl_kernel kernel, const struct device *device,
                                                uint64_t required[3]) {
    size_t sizes[3] = {0};
    clGetKernelWorkGroupInfo(kernel, device->id, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof sizes,
                             sizes, NULL);
    for (size_t i = 0; i < 3; i++)
        required[i] = sizes[i];
    return (struct msg_launch_limits){
        .device = device->about.index,
        /* NVIDIA reports 256 for every kernel and runs larger groups, so the driver decides. */
        .max_group_size = device->about.max_group_size,
        .max_local_size = device->about.max_local_size,
        .required_local_size = {required, required[0] ? 3 : 0},
        .preferred_multiple =
            group_number(kernel, device->id, CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE),
        .local_memory = device->about.local_memory,
        .local_memory_used = group_number(kernel, device->id, CL_KERNEL_LOCAL_MEM_SIZE),
        .max_constant_size = device->max_constant_size,
        .promised_group_size = group_number(kernel, device->id, CL_KERNEL_WORK_GROUP_SIZE),
        .private_memory = group_number(kernel, device->id, CL_KERNEL_PRIVATE_MEM_SIZE)};
}

struct digest describe_stamp(enum op op, const void *reply) {
    struct buffer frame = {0};
    message_encode(&frame, op, 0, reply, false);
    struct digest stamp = digest_of(allocated(frame.failed ? NULL : frame.data), frame.size);
    buffer_release(&frame);
    return stamp;
}

cls_status describe_check_stamp(struct bytes stamp, struct bytes expected, const char *what,
                                struct error *error) {
    if (!expected.size ||
        (expected.size == stamp.size && !memcmp(expected.data, stamp.data, stamp.size)))
        return CLS_OK;
    return error_set(error, CLS_E_BUILD,
                     "the daemon's compiler no longer gives %s that the client remembered from an "
                     "earlier run; run the program again",
                     what);
}

/* A kernel's parameters, as the checks see them and as they are sent. */
struct parameters {
    struct param *params;
    struct msg_param *items;
    cl_uint count;
};

/* Release them whether or not this succeeds. */
static cls_status parameters_init(struct parameters *all, cl_kernel kernel, bool raw,
                                  struct error *error) {
    cl_int result = CL_SUCCESS;
    all->count = 0;
    clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof all->count, &all->count, NULL);
    all->params = allocate(all->count * sizeof *all->params);
    all->items = allocate(all->count * sizeof *all->items);
    for (cl_uint i = 0; i < all->count; i++) {
        cl_int described = describe_param(kernel, i, &all->params[i], &all->items[i]);
        result = result || raw ? result : described;
    }
    if (result == CL_KERNEL_ARG_INFO_NOT_AVAILABLE)
        return error_set_opencl(error, CLS_E_UNSUPPORTED, result,
                                "the driver does not describe its parameters; if another kernel "
                                "of the program has none, give that one a parameter");
    return result ? error_from_opencl(error, "clGetKernelArgInfo", result) : CLS_OK;
}

static void parameters_release(struct parameters *all) {
    for (cl_uint i = 0; i < all->count; i++) {
        free((char *)all->params[i].name);
        free((char *)all->params[i].type);
    }
    free(all->params);
    free(all->items);
}

static cls_status resolve(struct program *program, struct param *params, size_t count,
                          struct error *error) {
    if (!program->source)
        return error_set(error, CLS_E_UNSUPPORTED,
                         "types are known only from source; ask for it \"raw\"");
    return types_resolve(program, params, count, error);
}

static struct kept_message *create_signature(const struct program *program, cl_kernel kernel,
                                             const char *name, bool raw,
                                             const struct parameters *all) {
    const struct context *context = program->object.context;
    struct msg_launch_limits limits[MAX_PLATFORM_DEVICES];
    uint64_t required[MAX_PLATFORM_DEVICES][3];
    size_t device_count = program->device ? 1 : context->device_count;
    for (size_t i = 0; i < device_count; i++) {
        const struct device *device = program->device ? program->device : context->devices[i];
        limits[i] = describe_limits(kernel, device, required[i]);
        /* It also depends on the build, so only a raw kernel leaves this check to the driver. */
        limits[i].non_uniform = device->non_uniform && raw;
    }
    char attributes[1024] = "";
    clGetKernelInfo(kernel, CL_KERNEL_ATTRIBUTES, sizeof attributes - 1, attributes, NULL);
    struct dtype_text *dtypes = allocate(all->count * sizeof *dtypes);
    for (size_t i = 0; i < all->count; i++) {
        const struct param *param = &all->params[i];
        struct msg_param *item = &all->items[i];
        dtypes[i] = dtype_name(param->dtype);
        item->name = param->name;
        item->kind = param_kind_name(param->kind);
        item->type = param->type;
        item->dtype = dtypes[i].text;
        item->width = param->width;
        item->read_only = param->read_only;
    }
    struct msg_signature signature = {
        name, {all->items, all->count}, {limits, device_count}, attributes};
    struct digest stamp = describe_stamp(OP_signature, &signature);
    signature.stamp = digest_bytes(&stamp);
    struct kept_message *created = allocated(message_create(OP_signature, &signature));
    free(dtypes);
    return created;
}

cls_status describe_kernel(struct program *program, cl_kernel kernel, const char *name, bool raw,
                           struct kept_message **signature, struct error *error) {
    struct parameters all;
    cls_status status = parameters_init(&all, kernel, raw, error);
    if (!status && !raw)
        status = resolve(program, all.params, all.count, error);
    if (!status)
        *signature = create_signature(program, kernel, name, raw, &all);
    parameters_release(&all);
    return status;
}

struct listed {
    cl_kernel kernel; /* NULL if it is left out */
    struct parameters parameters;
    struct kept_message *signature;
};

/* `room` is what is left of MAX_LISTED_ITEMS. */
static void listed_init(struct listed *listed, const struct program *program, const char *name,
                        bool raw, size_t *room) {
    struct error ignored;
    if (!*room || !(listed->kernel = clCreateKernel(program->handle, name, NULL)))
        return;
    bool is_described = !parameters_init(&listed->parameters, listed->kernel, raw, &ignored);
    size_t items = listed->parameters.count + program->object.context->device_count;
    *room -= LESSER(items, *room);
    if (is_described && *room)
        return;
    clReleaseKernel(listed->kernel);
    listed->kernel = NULL;
}

/* One probe then serves the types of all the kernels. */
static bool resolve_together(struct program *program, const struct listed *all, size_t count) {
    struct buffer params = {0};
    struct error ignored;
    for (const struct listed *listed = all; listed < all + count; listed++)
        if (listed->kernel)
            buffer_append(&params, listed->parameters.params,
                          listed->parameters.count * sizeof(struct param));
    bool is_resolved = !params.failed && !resolve(program, (void *)params.data,
                                                  params.size / sizeof(struct param), &ignored);
    buffer_release(&params);
    return is_resolved;
}

/* Saves the client a `try_arg` for each typedef of a scalar or a vector. */
static void try_sizes(const struct listed *listed) {
    static const char zeros[LARGEST_TRIED_SIZE];
    struct msg_param *items =
        (struct msg_param *)listed->signature->message.as.signature.params.items;
    for (cl_uint i = 0; i < listed->parameters.count; i++)
        for (size_t size = 1; size <= sizeof zeros; size *= 2)
            if (listed->parameters.params[i].kind == PARAM_VALUE &&
                !clSetKernelArg(listed->kernel, i, size, zeros))
                items[i].sizes |= size;
}

struct kept_message *describe_program(struct program *program, struct msg_built built, bool raw) {
    struct strs names = built.kernels;
    struct listed *all = allocate(names.count * sizeof *all);
    struct msg_listed_signature *signatures = allocate(names.count * sizeof *signatures);
    size_t room = MAX_LISTED_ITEMS, count = 0;
    struct error ignored;
    for (size_t i = 0; i < names.count; i++)
        listed_init(&all[i], program, names.items[i], raw, &room);
    bool has_types = raw || resolve_together(program, all, names.count);
    for (size_t i = 0; has_types && i < names.count; i++) {
        struct listed *listed = &all[i];
        const struct parameters *parameters = &listed->parameters;
        if (!listed->kernel ||
            (!raw && resolve(program, parameters->params, parameters->count, &ignored)))
            continue;
        listed->signature =
            create_signature(program, listed->kernel, names.items[i], raw, parameters);
        if (raw)
            try_sizes(listed);
        const struct msg_signature *made = &listed->signature->message.as.signature;
        signatures[count++] = (struct msg_listed_signature){made->name, made->params, made->limits,
                                                            made->attributes, made->stamp};
    }
    built.signatures = (field_list_listed_signature){signatures, count};
    struct kept_message *reply = allocated(message_create(OP_built, &built));
    for (struct listed *listed = all; listed < all + names.count; listed++) {
        if (listed->kernel)
            clReleaseKernel(listed->kernel);
        parameters_release(&listed->parameters);
        message_destroy(listed->signature);
    }
    free(signatures);
    free(all);
    return reply;
}
