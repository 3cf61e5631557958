/* Builds, compiles, links and loads programs. */
#include "program.h"

#include "common/base/allocate.h"
#include "content.h"
#include "daemon/worker/core/session.h"
#include "describe.h"
#include "headers.h"
#include "variables.h"

#include <ctype.h>

#define MAX_LOG_BYTES MIB
#define ARG_INFO "-cl-kernel-arg-info "
#define GLOBAL_VARIABLE_TOTAL_SIZE 0x1185 /* a query of OpenCL 2.0 */

static size_t with_variables;

size_t programs_with_variables(void) {
    return with_variables;
}

static void program_release(struct session *session, struct object *object) {
    struct program *program = (struct program *)object;
    with_variables -= program->has_variables;
    loop_leave(session);
    if (program->handle)
        clReleaseProgram(program->handle);
    loop_return(session);
    for (size_t i = 0; i < program->type_count; i++)
        free(program->types[i].name);
    free(program->types);
    free(program->source);
    free(program->options);
    message_destroy(program->request);
}

const struct object_type program_type = {"program", sizeof(struct program), CL_INVALID_PROGRAM,
                                         program_release};

static void append_log(cl_program program, cl_device_id device, struct buffer *log) {
    size_t size = 0;
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *text = allocate(size + 1);
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, text, NULL);
    size = strnlen(text, MAX_LOG_BYTES);
    if (text[strspn(text, " \n")] && !(log->size && memmem(log->data, log->size, text, size)))
        buffer_append(log, text, size);
    free(text);
}

/* The outcome of building, compiling or linking for `device`, or with NULL for all. */
static cls_status conclude(const struct context *context, const struct device *device,
                           cl_program handle, const char *call, cl_int result, struct buffer *log,
                           struct error *error) {
    for (cl_uint i = 0; handle && i < context->device_count; i++)
        if (!device || device == context->devices[i])
            append_log(handle, context->device_ids[i], log);
    if (result == CL_BUILD_PROGRAM_FAILURE || result == CL_COMPILE_PROGRAM_FAILURE ||
        result == CL_LINK_PROGRAM_FAILURE)
        return error_set_opencl(error, CLS_E_BUILD, result, "the program does not %s for %s",
                                result == CL_LINK_PROGRAM_FAILURE ? "link" : "compile",
                                (device ? device : context->devices[0])->about.name);
    return result ? error_from_opencl(error, call, result) : CLS_OK;
}

static cls_status from_source(const struct context *context, const char *source, cl_program *handle,
                              struct error *error) {
    cl_int result;
    *handle = clCreateProgramWithSource(context->handle, 1, &source, NULL, &result);
    return result ? error_from_opencl(error, "clCreateProgramWithSource", result) : CLS_OK;
}

cls_status program_compile(const struct context *context, const char *source, const char *options,
                           cl_program *handle, struct buffer *log, struct error *error) {
    if (from_source(context, source, handle, error))
        return error->code;
    return conclude(context, NULL, *handle, "clBuildProgram",
                    clBuildProgram(*handle, 0, NULL, options, NULL, NULL), log, error);
}

char *program_kernel_names(const struct program *program) {
    size_t size = 0;
    cl_uint count = 0;
    /* NVIDIA's driver crashes when it is asked for the names of no kernels. */
    if (clCreateKernelsInProgram(program->handle, 0, NULL, &count) || !count)
        return allocate(1);
    clGetProgramInfo(program->handle, CL_PROGRAM_KERNEL_NAMES, 0, NULL, &size);
    char *names = allocate(size + 1);
    clGetProgramInfo(program->handle, CL_PROGRAM_KERNEL_NAMES, size, names, NULL);
    return names;
}

/* A -D or -I with nothing after it crashes PoCL. */
static cls_status check_options(const char *options, struct error *error) {
    size_t end = strlen(options);
    while (end && isspace((unsigned char)options[end - 1]))
        end--;
    if (end >= 2 && options[end - 2] == '-' && strchr("DI", options[end - 1]) &&
        (end == 2 || isspace((unsigned char)options[end - 3])))
        return error_set_opencl(error, CLS_E_INVALID, CL_INVALID_BUILD_OPTIONS,
                                "the build options end in -%c with no value", options[end - 1]);
    return CLS_OK;
}

static bool may_print(const struct msg_program *request) {
    static const char word[] = "printf";
    bool found = request->binary.size || request->il.size || strstr(request->options, word) ||
                 (request->source.size &&
                  memmem(request->source.data, request->source.size, word, sizeof word - 1));
    for (size_t i = 0; i < request->headers.count && !found; i++) {
        struct bytes text = request->headers.items[i].text;
        found = text.size && memmem(text.data, text.size, word, sizeof word - 1);
    }
    return found;
}

static cls_status load_il(struct program *program, const struct later_calls *calls,
                          const struct msg_program *request, struct error *error) {
    cl_int result = CL_INVALID_OPERATION;
    /* A module is made of words, and a frame's bytes are not aligned. */
    void *words = allocate_copy(request->il.data, request->il.size);
    if (calls->create_with_il)
        program->handle = calls->create_with_il(program->object.context->handle, words,
                                                request->il.size, &result);
    free(words);
    if (result)
        return error_from_opencl(error, "clCreateProgramWithIL", result);
    for (size_t i = 0; i < request->constants.count && !result; i++) {
        const struct msg_fact *constant = &request->constants.items[i];
        void *value = allocate_copy(constant->value.data, constant->value.size);
        result = calls->specialize ? calls->specialize(program->handle, (cl_uint)constant->key,
                                                       constant->value.size, value)
                                   : CL_INVALID_OPERATION;
        free(value);
    }
    return result ? error_from_opencl(error, "clSetProgramSpecializationConstant", result) : CLS_OK;
}

static cls_status load(struct program *program, const struct msg_program *request,
                       struct error *error) {
    const struct context *context = program->object.context;
    if (request->binary.size) {
        const unsigned char *bytes = request->binary.data;
        cl_int result;
        program->handle = clCreateProgramWithBinary(context->handle, 1, &program->device->id,
                                                    &request->binary.size, &bytes, NULL, &result);
        return result ? error_from_opencl(error, "clCreateProgramWithBinary", result) : CLS_OK;
    }
    program->source = allocate_copy(request->source.data, request->source.size);
    if (strlen(program->source) != request->source.size)
        return error_set(error, CLS_E_INVALID,
                         "the source has a NUL at byte %zu; save it as ASCII or UTF-8",
                         strlen(program->source));
    return from_source(context, *program->source ? program->source : " ", &program->handle, error);
}

/* Its inputs are the command's uses, after the program and its context. */
static cl_int link_inputs(struct build *build, struct program *program) {
    const struct msg_program *request = &build->request->message.as.program;
    cl_program *inputs = allocate(request->inputs.count * sizeof(cl_program));
    for (size_t i = 0; i < request->inputs.count; i++) {
        const struct program *input = (struct program *)build->command.uses[2 + i].object;
        inputs[i] = input->handle;
        program->languages |= input->languages;
    }
    cl_int result;
    /* PoCL withholds argument information if a link has options, even empty ones. */
    program->handle = clLinkProgram(program->object.context->handle, program->device != NULL,
                                    program->device ? &program->device->id : NULL,
                                    *request->options ? request->options : NULL,
                                    (cl_uint)request->inputs.count, inputs, NULL, NULL, &result);
    free(inputs);
    return result;
}

static cls_status compile(struct build *build, struct program *program, const char *options,
                          struct error *error) {
    const struct msg_program *request = &build->request->message.as.program;
    const struct later_calls *calls = &build->command.session->platform.calls;
    cls_status status =
        request->il.size ? load_il(program, calls, request, error) : load(program, request, error);
    if (status || (request->partial && request->binary.size))
        return status;
    cl_uint count = program->device != NULL;
    const cl_device_id *ids = count ? &program->device->id : NULL;
    cl_int result =
        request->partial
            ? clCompileProgram(program->handle, count, ids, options, 0, NULL, NULL, NULL, NULL)
            : clBuildProgram(program->handle, count, ids, options, NULL, NULL);
    return conclude(program->object.context, program->device, program->handle,
                    request->partial ? "clCompileProgram" : "clBuildProgram", result, &build->log,
                    error);
}

/* With argument information, NVIDIA's compiler writes broken PTX for a kernel with no parameters.
 * Such a program is built again without, and so is one whose PTX is not assembled until its link.
 */
static cls_status compile_described(struct build *build, struct program *program,
                                    struct error *error) {
    const char *plain = program->options + strlen(ARG_INFO);
    if (build->request->message.as.program.partial)
        return compile(build, program, plain, error);
    cls_status status = compile(build, program, program->options, error);
    if (status != CLS_E_BUILD || !strstr(buffer_text(&build->log), "Parsing error near '}'"))
        return status;
    clReleaseProgram(program->handle);
    free(program->source);
    build->log.size = 0;
    return compile(build, program, plain, error);
}

static cls_status build_program(struct build *build, struct error *error) {
    const struct msg_program *request = &build->request->message.as.program;
    struct program *program = command_created(&build->command);
    const struct context *context = program->object.context;
    const struct device *device = program->device;
    if (check_options(request->options, error))
        return error->code;
    if (request->inputs.count) {
        cl_int result = link_inputs(build, program);
        return conclude(context, device, program->handle, "clLinkProgram", result, &build->log,
                        error);
    }
    program->languages = language_of(request);
    struct buffer options = {0};
    buffer_printf(&options, ARG_INFO);
    cls_status status = headers_write(request->headers, &options, error);
    buffer_printf(&options, "%s", request->options);
    buffer_text(&options);
    program->options = allocated(options.failed ? NULL : options.data);
    return status ? status : compile_described(build, program, error);
}

/* Completes `reply`. A `partial` program lists no kernels. `describe` is as in a request. */
static struct kept_message *create_built(struct program *program, bool partial,
                                         const char *describe, struct msg_built reply) {
    cl_device_id device =
        program->device ? program->device->id : program->object.context->device_ids[0];
    cl_program_binary_type binary_type = CL_PROGRAM_BINARY_TYPE_NONE;
    size_t variable_bytes = 0;
    clGetProgramBuildInfo(program->handle, device, CL_PROGRAM_BINARY_TYPE, sizeof binary_type,
                          &binary_type, NULL);
    clGetProgramBuildInfo(program->handle, device, GLOBAL_VARIABLE_TOTAL_SIZE,
                          sizeof variable_bytes, &variable_bytes, NULL);
    bool runs = !partial && binary_type != CL_PROGRAM_BINARY_TYPE_LIBRARY;
    char *names = runs ? program_kernel_names(program) : allocate(1), *rest;
    const char **items = allocate((strlen(names) + 1) * sizeof *items);
    size_t count = 0;
    for (char *name = strtok_r(names, ";", &rest); name; name = strtok_r(NULL, ";", &rest))
        items[count++] = name;
    reply.kernels = (struct strs){items, count};
    reply.binary_type = binary_type;
    reply.variable_bytes = variable_bytes;
    /* A log can name temporary files, so it is not stamped. */
    struct digest stamp =
        describe_stamp(OP_built, &(struct msg_built){.kernels = reply.kernels,
                                                     .binary_type = binary_type,
                                                     .variable_bytes = variable_bytes});
    reply.stamp = digest_bytes(&stamp);
    struct kept_message *built = *describe
                                     ? describe_program(program, reply, !strcmp(describe, "raw"))
                                     : allocated(message_create(OP_built, &reply));
    free(items);
    free(names);
    return built;
}

static cls_status build_and_describe(struct build *build, struct error *error) {
    const struct msg_program *request = &build->request->message.as.program;
    struct program *program = command_created(&build->command);
    if (build->command.rebuilds)
        return build_program(build, error);
    if (request->digest.size && !build->is_in_store)
        content_store(request);
    if (build_program(build, error))
        return error->code;
    build->reply = create_built(program, request->partial, request->describe,
                                (struct msg_built){.log = {build->log.data, build->log.size}});
    return describe_check_stamp(build->reply->message.as.built.stamp, request->expect,
                                "the program the kernels", error);
}

static enum step build_step(struct command *command) {
    struct session *session = command->session;
    struct build *build = (struct build *)command;
    struct program *program = command_created(command);
    struct error error;
    if (!content_obtain(build))
        return STEP_PARKED;
    const struct msg_program *request = &build->request->message.as.program;
    if (request->binary.size && !program->device)
        program->device = program->object.context->devices[0];
    if (!request->binary.size && !request->il.size && !request->inputs.count)
        program->request = build->request;
    session->print.possible |= may_print(request);
    session->report->builds_running++;
    loop_leave(session);
    cls_status status = build_and_describe(build, &error);
    bool has_variables =
        build->reply &&
        program_has_variables(program, build->reply->message.as.built.variable_bytes);
    loop_return(session);
    session->report->builds_running--;
    program->has_variables = has_variables;
    with_variables += has_variables;
    return status ? command_fail(command, &error) : STEP_DONE;
}

static void send_recalled(struct session *session, uint64_t tag, struct program *program) {
    struct msg_program made =
        program->request ? program->request->message.as.program : (struct msg_program){0};
    struct kept_message *built =
        create_built(program, false, "",
                     (struct msg_built){
                         .source = made.source, .options = made.options, .headers = made.headers});
    session_send(session, OP_built, tag, &built->message.as.built);
    message_destroy(built);
}

static enum step await_build(struct command *command) {
    return STEP_DONE;
}

static void recall_reply(struct command *command) {
    if (command->failure)
        command_reply(command, (struct bytes){0});
    else
        send_recalled(command->session, command->tag, (struct program *)command->uses[0].object);
}

void program_send_recalled(struct session *session, const struct message *recall,
                           struct program *program) {
    static const struct command_type type = {
        .size = sizeof(struct command), .step = await_build, .reply = recall_reply};
    struct command *command = command_create(session, recall, &type, 1, 0);
    command_use_as(command, &program->object, 0, recall->as.recall.id);
    command_enqueue_on(command, session->queues.builder);
}

static void build_reply(struct command *command) {
    struct build *build = (struct build *)command;
    if (command->failure || build->request->message.as.program.expect.size)
        command_reply(command, (struct bytes){build->log.data, build->log.size});
    else
        session_send(command->session, OP_built, command->tag, &build->reply->message.as.built);
}

static void build_release(struct command *command) {
    struct build *build = (struct build *)command;
    struct program *program = command_created(command);
    if (program->request != build->request)
        message_destroy(build->request);
    message_destroy(build->reply);
    buffer_release(&build->log);
}

static struct bytes build_request(const struct command *command, struct buffer *room) {
    return ((const struct build *)command)->request->message.frame;
}

void handle_program(struct session *session, const struct message *message) {
    static const struct command_type type = {.size = sizeof(struct build),
                                             .step = build_step,
                                             .reply = build_reply,
                                             .release = build_release,
                                             .request = build_request};
    const struct msg_program *request = &message->as.program;
    struct build *build = context_begin_creation(session, message, request->id, request->context,
                                                 &program_type, &type, request->inputs.count);
    if (!build)
        return;
    build->request = allocated(message_keep(message));
    struct program *program = command_created(&build->command);
    struct error error;
    for (size_t i = 0; i < request->inputs.count; i++)
        command_use_id(&build->command, request->inputs.items[i], &program_type, 0);
    if (request->device.kind &&
        !(program->device = platform_find(&session->platform, request->device.natural, &error)))
        command_fail(&build->command, &error);
    content_look_for(build);
    command_enqueue_on(&build->command, session->queues.builder);
}
