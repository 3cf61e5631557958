/* Creates kernels and describes their signatures. */
#include "common/base/allocate.h"
#include "daemon/worker/core/session.h"
#include "program.h"
#include "types.h"

static void kernel_release(struct session *session, struct object *object) {
    struct kernel *kernel = (struct kernel *)object;
    loop_leave(session);
    if (kernel->handle)
        clReleaseKernel(kernel->handle);
    loop_return(session);
    signature_release(&kernel->signature);
    message_destroy(kernel->described);
    free(kernel->set);
    object_drop(session, (struct object *)kernel->program);
}

const struct object_type kernel_type = {"kernel", sizeof(struct kernel), CL_INVALID_KERNEL,
                                        kernel_release};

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

/* The worker keeps the signature as the client will see it, so both check against the same. */
static cls_status keep_signature(struct kernel *kernel, const struct program *program,
                                 const char *name, const struct param *params,
                                 struct msg_param *items, size_t count, struct error *error) {
    const struct context *context = kernel->object.context;
    struct msg_launch_limits limits[MAX_PLATFORM_DEVICES];
    uint64_t required[MAX_PLATFORM_DEVICES][3];
    size_t device_count = program->device ? 1 : context->device_count;
    for (size_t i = 0; i < device_count; i++) {
        const struct device *device = program->device ? program->device : context->devices[i];
        limits[i] = describe_limits(kernel->handle, device, required[i]);
        /* It also depends on the build, so only a raw kernel leaves this check to the driver. */
        limits[i].non_uniform = device->non_uniform && !kernel->program;
    }
    char attributes[1024] = "";
    clGetKernelInfo(kernel->handle, CL_KERNEL_ATTRIBUTES, sizeof attributes - 1, attributes, NULL);
    kernel->set = allocate(count * sizeof *kernel->set);
    struct dtype_text *dtypes = allocate(count * sizeof *dtypes);
    for (size_t i = 0; i < count; i++) {
        dtypes[i] = dtype_name(params[i].dtype);
        items[i] = (struct msg_param){.name = params[i].name,
                                      .kind = param_kind_name(params[i].kind),
                                      .type = params[i].type,
                                      .dtype = dtypes[i].text,
                                      .width = params[i].width,
                                      .read_only = params[i].read_only,
                                      .space = items[i].space,
                                      .access = items[i].access,
                                      .qualifiers = items[i].qualifiers};
    }
    kernel->described = allocated(
        message_create(OP_signature, &(struct msg_signature){.name = name,
                                                             .params = {items, count},
                                                             .limits = {limits, device_count},
                                                             .attributes = attributes}));
    free(dtypes);
    return signature_init(&kernel->signature, &kernel->described->message.as.signature, error);
}

struct creation {
    struct command command;
    struct program *program;
    char *name;
    bool raw;
};

static cls_status refuse_name(const struct creation *creation, struct error *error) {
    char *names = program_kernel_names(creation->program);
    for (char *at = names; (at = strchr(at, ';'));)
        *at = ' ';
    error_format(error, CLS_E_NOT_FOUND, CL_INVALID_KERNEL_NAME,
                 "the program has no kernel \"%.200s\"; it has: %s", creation->name,
                 *names ? names : "none (mark the function `kernel`)");
    free(names);
    return CLS_E_NOT_FOUND;
}

static cls_status open_kernel(struct creation *creation, struct error *error) {
    struct kernel *kernel = command_created(&creation->command);
    cl_int result;
    kernel->handle = clCreateKernel(creation->program->handle, creation->name, &result);
    if (result == CL_INVALID_KERNEL_NAME)
        return refuse_name(creation, error);
    if (result)
        return error_from_opencl(error, "clCreateKernel", result);
    cl_uint count = 0;
    clGetKernelInfo(kernel->handle, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    struct param *params = allocate(count * sizeof *params);
    struct msg_param *items = allocate(count * sizeof *items);
    for (cl_uint i = 0; i < count; i++) {
        cl_int described = describe_param(kernel->handle, i, &params[i], &items[i]);
        result = result || creation->raw ? result : described;
    }
    cls_status status = result ? error_from_opencl(error, "clGetKernelArgInfo", result) : CLS_OK;
    if (result == CL_KERNEL_ARG_INFO_NOT_AVAILABLE)
        status = error_set_opencl(error, CLS_E_UNSUPPORTED, result,
                                  "the driver does not describe its parameters; if another kernel "
                                  "of the program has none, give that one a parameter");
    if (!status && !creation->raw)
        status = creation->program->source
                     ? types_resolve(creation->program, params, count, error)
                     : error_set(error, CLS_E_UNSUPPORTED,
                                 "types are known only from source; ask for it \"raw\"");
    if (!status)
        status =
            keep_signature(kernel, creation->program, creation->name, params, items, count, error);
    for (cl_uint i = 0; i < count; i++) {
        free((char *)params[i].name);
        free((char *)params[i].type);
    }
    free(params);
    free(items);
    return status ? error_prefix(error, "kernel %s", creation->name) : CLS_OK;
}

static enum step create_step(struct command *command) {
    struct error error;
    loop_leave(command->session);
    cls_status status = open_kernel((struct creation *)command, &error);
    loop_return(command->session);
    return status ? command_fail(command, &error) : STEP_DONE;
}

static void create_reply(struct command *command) {
    const struct kernel *kernel = command_created(command);
    if (command->failure)
        command_reply(command, (struct bytes){0});
    else
        session_send(command->session, OP_signature, command->tag,
                     &kernel->described->message.as.signature);
}

static void create_release(struct command *command) {
    free(((struct creation *)command)->name);
}

void handle_kernel(struct session *session, const struct message *message) {
    static const struct command_type type = {.size = sizeof(struct creation),
                                             .step = create_step,
                                             .reply = create_reply,
                                             .release = create_release};
    const struct msg_kernel *request = &message->as.kernel;
    struct error error;
    struct program *program = object_find(session, request->program, &program_type, &error);
    struct object *kernel = object_define(session, message, request->id, &kernel_type,
                                          program ? program->object.context : NULL);
    if (!kernel)
        return;
    struct creation *creation = command_create(session, message, &type, 2, 0);
    command_use(&creation->command, kernel, ACCESS_CREATE);
    if (program)
        command_use(&creation->command, &program->object, 0);
    else
        command_fail(&creation->command, &error);
    if (program && !request->raw)
        ((struct kernel *)kernel)->program = object_hold(&program->object);
    creation->program = program;
    creation->name = allocate_copy(request->name, strlen(request->name));
    creation->raw = request->raw;
    command_enqueue_on(&creation->command, session->queues.builder);
}

void handle_try_arg(struct session *session, const struct message *message) {
    static const char zeros[MAX_PATTERN_BYTES];
    const struct msg_try_arg *request = &message->as.try_arg;
    struct error error;
    struct kernel *kernel = object_find(session, request->kernel, &kernel_type, &error);
    cl_int result = CL_INVALID_ARG_INDEX;
    if (kernel && !kernel->object.pending && request->index < kernel->signature.count) {
        kernel->set[request->index].size = 0;
        result =
            request->size > sizeof zeros
                ? CL_INVALID_ARG_SIZE
                : clSetKernelArg(kernel->handle, (cl_uint)request->index, request->size, zeros);
    }
    if (kernel && result)
        error_from_opencl(&error, "clSetKernelArg", result);
    if (result)
        session_refuse(session, message, &error);
    else
        session_confirm(session, message);
}
