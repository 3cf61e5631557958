/* Builds, compiles, links and loads programs. Each call returns once its outcome is known. */
#include "client/core/core.h"
#include "program.h"

typedef void(CL_CALLBACK *program_callback)(cl_program, void *);

static cl_int failure_of(cl_program program, struct build *build, cls_status status) {
    if (status && !build->log.size)
        buffer_printf(&build->log, "%s\n", thread_error()->text);
    build->status = status ? CL_BUILD_ERROR : CL_BUILD_SUCCESS;
    return status ? platform_failure(program->context->platform) : CL_SUCCESS;
}

static cls_status describe_il(cl_program program, struct msg_program *request,
                              struct buffer *sent) {
    const struct constant *constants = (const void *)program->constants.data;
    size_t count = program->constants.size / sizeof *constants;
    for (size_t i = 0; i < count; i++)
        buffer_append(sent,
                      &(struct msg_fact){constants[i].id, {constants[i].value, constants[i].size}},
                      sizeof(struct msg_fact));
    request->il = (struct bytes){program->il.data, program->il.size};
    request->constants = (field_list_fact){(const void *)sent->data, count};
    return sent->failed ? fail_no_memory() : CLS_OK;
}

static bool is_compilable(cl_program program) {
    return program->has_source || program->il.size;
}

/* Replaces one device's build with the outcome of the request. */
static cl_int send_build(cl_program program, cl_uint index, struct msg_program request,
                         const char *options, field_list_header headers,
                         struct handle *const *linked) {
    struct build *build = &program->builds[index];
    cl_context context = program->context;
    struct sources sources = {0};
    build_reset(build);
    request.device = number_from_int((int64_t)program->devices[index]->about->index);
    request.binary = (struct bytes){build->given.data, build->given.size};
    cls_status status = options && !(build->options = strdup(options)) ? fail_no_memory() : CLS_OK;
    struct buffer given = {0}, sent = {0};
    for (size_t i = 0; i < headers.count; i++) {
        const struct msg_header *header = &headers.items[i];
        buffer_append(&given,
                      &(struct source_header){header->name, header->text.data, header->text.size},
                      sizeof(struct source_header));
    }
    struct source_options how = build_source_options(&(cls_build_options){.options = options});
    how.platform = program->devices[0]->about->platform;
    how.given = (const void *)given.data;
    how.given_count = headers.count;
    /* Also without a source, this takes out the folders, which mean nothing to the daemon. */
    if (!status)
        status = given.failed ? fail_no_memory()
                              : sources_collect(&sources, program->source.data,
                                                program->source.size, &how, thread_error());
    if (!status && program->has_source)
        status = build_describe(&sources, &request, &sent);
    else if (!status && program->il.size)
        status = describe_il(program, &request, &sent);
    if (!status &&
        !(build->remote = handle_create(context->session, sizeof *build->remote, context->remote)))
        status = thread_error()->code;
    request.options = buffer_text(&sources.options);
    if (!status)
        status =
            build_send(build->remote, request,
                       (struct build_input){program->has_source ? &sources : NULL, linked, true},
                       &build->log, &build->built);
    sources_release(&sources);
    buffer_release(&given);
    buffer_release(&sent);
    if (status) {
        handle_destroy(build->remote);
        build->remote = NULL;
    } else {
        /* Drivers differ in what they report, but each step's outcome is known. */
        bool library = request.inputs.count && options && strstr(options, "-create-library");
        if (library)
            build->binary_type = CL_PROGRAM_BINARY_TYPE_LIBRARY;
        else if (!request.partial)
            build->binary_type = CL_PROGRAM_BINARY_TYPE_EXECUTABLE;
        else if (is_compilable(program))
            build->binary_type = CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT;
        else
            build->binary_type = (cl_program_binary_type)build->built->message.as.built.binary_type;
    }
    return failure_of(program, build, status);
}

struct call {
    cl_uint count;
    const cl_device_id *devices;
    const char *options;
    program_callback notify;
    void *data;
    bool partial;
    field_list_header headers;
};

static cl_int check_call(cl_program program, const struct call *call) {
    if (!count_matches_list(call->count, call->devices) || (call->data && !call->notify))
        return CL_INVALID_VALUE;
    for (cl_uint i = 0; i < call->count; i++)
        if (device_position(program->devices, program->device_count, call->devices[i]) < 0)
            return CL_INVALID_DEVICE;
    bool has_input = is_compilable(program) || (!call->partial && program->builds[0].given.size);
    return has_input && !program->kernels ? CL_SUCCESS : CL_INVALID_OPERATION;
}

static cl_int build_each(cl_program program, struct call call) {
    pthread_mutex_lock(&program->lock);
    cl_int refusal = check_call(program, &call), result = refusal;
    for (cl_uint i = 0; !refusal && i < program->device_count; i++) {
        if (call.count && device_position(call.devices, call.count, program->devices[i]) < 0)
            continue;
        cl_int own = send_build(program, i, (struct msg_program){.partial = call.partial},
                                call.options, call.headers, NULL);
        result = result ? result : own;
    }
    pthread_mutex_unlock(&program->lock);
    if (call.notify && !refusal)
        call.notify(program, call.data);
    return result;
}

cl_int icd_BuildProgram(cl_program program, cl_uint count, const cl_device_id *devices,
                        const char *options, program_callback notify, void *data) {
    return is_a(program, KIND_PROGRAM)
               ? build_each(program, (struct call){count, devices, options, notify, data})
               : CL_INVALID_PROGRAM;
}

cl_int icd_CompileProgram(cl_program program, cl_uint count, const cl_device_id *devices,
                          const char *options, cl_uint header_count, const cl_program *headers,
                          const char **names, program_callback notify, void *data) {
    if (!is_a(program, KIND_PROGRAM))
        return CL_INVALID_PROGRAM;
    if (!count_matches_list(header_count, headers) || !count_matches_list(header_count, names))
        return CL_INVALID_VALUE;
    struct msg_header *given = calloc(header_count + 1, sizeof *given);
    cl_int result = given ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY;
    for (cl_uint i = 0; !result && i < header_count; i++) {
        if (!is_a(headers[i], KIND_PROGRAM))
            result = CL_INVALID_PROGRAM;
        else if (!names[i])
            result = CL_INVALID_VALUE;
        else
            given[i] =
                (struct msg_header){names[i], {headers[i]->source.data, headers[i]->source.size}};
    }
    if (!result)
        result = build_each(
            program,
            (struct call){count, devices, options, notify, data, true, {given, header_count}});
    free(given);
    return result == CL_INVALID_BUILD_OPTIONS ? CL_INVALID_COMPILER_OPTIONS : result;
}

/* Links for a device if all the inputs are compiled for it, and skips it if none is. */
static cl_int link_one(cl_program program, cl_uint index, const char *options, cl_uint count,
                       const cl_program *inputs) {
    uint64_t *ids = calloc(count, sizeof *ids);
    struct handle **linked = calloc(count, sizeof(struct handle *));
    size_t found = 0;
    for (cl_uint i = 0; ids && linked && i < count; i++) {
        int position =
            device_position(inputs[i]->devices, inputs[i]->device_count, program->devices[index]);
        pthread_mutex_lock(&inputs[i]->lock);
        const struct build *build = position < 0 ? NULL : &inputs[i]->builds[position];
        if (build && build->remote && build->binary_type != CL_PROGRAM_BINARY_TYPE_EXECUTABLE) {
            linked[found] = build->remote;
            ids[found++] = build->remote->id;
        }
        pthread_mutex_unlock(&inputs[i]->lock);
    }
    cl_int result = ids && linked ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY;
    if (found == count)
        result = send_build(program, index, (struct msg_program){.inputs = {ids, count}}, options,
                            (field_list_header){0}, linked);
    else if (found)
        result = CL_INVALID_OPERATION;
    free(linked);
    free(ids);
    return result;
}

cl_program icd_LinkProgram(cl_context context, cl_uint count, const cl_device_id *devices,
                           const char *options, cl_uint input_count, const cl_program *inputs,
                           program_callback notify, void *data, cl_int *result_out) {
    cl_program program;
    cl_int result = program_make(&program, context, count, devices);
    if (!result && (!input_count || !inputs || (data && !notify)))
        result = CL_INVALID_VALUE;
    for (cl_uint i = 0; !result && i < input_count; i++)
        if (!is_a(inputs[i], KIND_PROGRAM) || inputs[i]->context != context)
            result = CL_INVALID_PROGRAM;
    bool any = false;
    for (cl_uint i = 0; !result && i < program->device_count; i++) {
        result = link_one(program, i, options, input_count, inputs);
        any |= program->builds[i].status != CL_BUILD_NONE;
    }
    if (result == CL_INVALID_BUILD_OPTIONS)
        result = CL_INVALID_LINKER_OPTIONS;
    else if (!result && !any)
        result = CL_INVALID_OPERATION;
    if (result && result != CL_LINK_PROGRAM_FAILURE)
        return created(program, result, result_out);
    /* A link that fails still gives its program, which has the log. */
    if (result_out)
        *result_out = result;
    if (notify)
        notify(program, data);
    return program;
}

static cl_int load(cl_program program, cl_uint index, const unsigned char *binary, size_t size) {
    struct build *build = &program->builds[index];
    if (!binary || !size)
        return CL_INVALID_VALUE;
    buffer_append(&build->given, binary, size);
    cl_int result = build->given.failed
                        ? CL_OUT_OF_HOST_MEMORY
                        : send_build(program, index, (struct msg_program){.partial = true}, NULL,
                                     (field_list_header){0}, NULL);
    build->status = CL_BUILD_NONE;
    return result;
}

cl_program icd_CreateProgramWithBinary(cl_context context, cl_uint count,
                                       const cl_device_id *devices, const size_t *sizes,
                                       const unsigned char **binaries, cl_int *results,
                                       cl_int *result_out) {
    cl_program program;
    cl_int result = program_make(&program, context, count, devices);
    if (result || !count || !sizes || !binaries)
        return created(program, result ? result : CL_INVALID_VALUE, result_out);
    for (cl_uint i = 0; i < count; i++) {
        cl_int own = load(program, i, binaries[i], sizes[i]);
        if (results)
            results[i] = own;
        result = result ? result : own;
    }
    return created(program, result, result_out);
}
