/* Passes on the driver's own answers: of devices, timers, kernels, image formats and binaries. */
#include "common/base/allocate.h"
#include "content.h"
#include "daemon/worker/core/session.h"
#include "program.h"
#include "protocol/wire/image.h"

#define MAX_FACTS 256
#define MAX_KERNEL_FACT (4 * KIB)
#define MAX_BINARY_BYTES (MAX_FRAME_BYTES - MIB)

struct inquiry {
    struct command command;
    /* Blocks, and runs without the session's lock. */
    cls_status (*ask)(struct inquiry *inquiry, struct error *error);
    const void *subject;
    uint64_t access;
    bool stores;
    struct msg_fact facts[MAX_FACTS];
    size_t count;
};

static void *add_fact(struct inquiry *inquiry, uint64_t key, size_t size) {
    void *value = allocate(size);
    inquiry->facts[inquiry->count++] = (struct msg_fact){key, {value, size}};
    return value;
}

static cls_status ask_formats(struct inquiry *inquiry, struct error *error) {
    cl_context context = ((const struct context *)inquiry->subject)->handle;
    for (cl_uint kind = 0; kind < IMAGE_KIND_COUNT; kind++) {
        cl_uint type = CL_MEM_OBJECT_IMAGE2D + kind, count = 0;
        clGetSupportedImageFormats(context, inquiry->access, type, 0, NULL, &count);
        if (count)
            clGetSupportedImageFormats(context, inquiry->access, type, count,
                                       add_fact(inquiry, type, count * sizeof(cl_image_format)),
                                       NULL);
    }
    return CLS_OK;
}

static cls_status ask_binaries(struct inquiry *inquiry, struct error *error) {
    const struct program *program = inquiry->subject;
    const struct context *context = program->object.context;
    cl_device_id devices[MAX_PLATFORM_DEVICES] = {0};
    size_t sizes[MAX_PLATFORM_DEVICES] = {0}, listed = 0, total = 0;
    void *binaries[MAX_PLATFORM_DEVICES] = {0};
    cl_int result =
        clGetProgramInfo(program->handle, CL_PROGRAM_DEVICES, sizeof devices, devices, &listed);
    size_t count = listed / sizeof(cl_device_id);
    if (!result)
        result = clGetProgramInfo(program->handle, CL_PROGRAM_BINARY_SIZES, count * sizeof *sizes,
                                  sizes, NULL);
    for (size_t i = 0; i < count && !result; i++) {
        if ((total += sizes[i]) > MAX_BINARY_BYTES)
            return error_set(error, CLS_E_LIMIT, "a program's binaries may have at most %zu MiB",
                             MAX_BINARY_BYTES / MIB);
        for (cl_uint j = 0; j < context->device_count; j++)
            if (sizes[i] && context->device_ids[j] == devices[i])
                binaries[i] = add_fact(inquiry, context->devices[j]->about.index, sizes[i]);
    }
    if (!result)
        result = clGetProgramInfo(program->handle, CL_PROGRAM_BINARIES, count * sizeof *binaries,
                                  binaries, NULL);
    for (size_t i = 0; !result && inquiry->stores && i < inquiry->count; i++)
        content_store(&(struct msg_program){.binary = inquiry->facts[i].value});
    return result ? error_from_opencl(error, "clGetProgramInfo", result) : CLS_OK;
}

static enum step step(struct command *command) {
    struct inquiry *inquiry = (struct inquiry *)command;
    struct error error;
    loop_leave(command->session);
    cls_status status = inquiry->ask(inquiry, &error);
    loop_return(command->session);
    return status ? command_fail(command, &error) : STEP_DONE;
}

static void reply(struct command *command) {
    const struct inquiry *inquiry = (struct inquiry *)command;
    if (command->failure)
        command_reply(command, (struct bytes){0});
    else
        session_send(command->session, OP_facts, command->tag,
                     &(struct msg_facts){{inquiry->facts, inquiry->count}});
}

static void release(struct command *command) {
    const struct inquiry *inquiry = (struct inquiry *)command;
    for (size_t i = 0; i < inquiry->count; i++)
        free((void *)inquiry->facts[i].value.data);
}

static struct inquiry *begin(struct session *session, const struct message *message,
                             cls_status (*ask)(struct inquiry *, struct error *)) {
    static const struct command_type type = {
        .size = sizeof(struct inquiry), .step = step, .reply = reply, .release = release};
    struct inquiry *inquiry = command_create(session, message, &type, 1, 0);
    inquiry->ask = ask;
    return inquiry;
}

/* The driver answers this and the next two at once, so they need no command. */
void handle_device_facts(struct session *session, const struct message *message) {
    const struct msg_device_facts *request = &message->as.device_facts;
    struct error error;
    const struct device *device = platform_find(&session->platform, request->device, &error);
    if (!device) {
        session_refuse(session, message, &error);
        return;
    }
    field_list_fact facts = platform_ask(&session->platform, device, (cl_uint)request->query);
    if (message->tag)
        session_send(session, OP_facts, message->tag, &(struct msg_facts){facts});
    for (size_t i = 0; i < facts.count; i++)
        free((void *)facts.items[i].value.data);
    free((void *)facts.items);
}

void handle_timers(struct session *session, const struct message *message) {
    const struct later_calls *calls = &session->platform.calls;
    struct error error;
    const struct device *device =
        platform_find(&session->platform, message->as.timers.device, &error);
    cl_ulong on_device = 0, on_host = 0;
    cl_int result = CL_INVALID_OPERATION;
    if (device && calls->read_timers)
        result = calls->read_timers(device->id, &on_device, &on_host);
    if (device && result)
        error_from_opencl(&error, "clGetDeviceAndHostTimer", result);
    if (result)
        session_refuse(session, message, &error);
    else if (message->tag)
        session_send(session, OP_timestamps, message->tag,
                     &(struct msg_timestamps){on_device, on_host});
}

static cl_int ask_kernel(const struct platform *platform, const struct msg_kernel_facts *request,
                         cl_kernel kernel, cl_device_id device, void *value, size_t *size) {
    cl_uint query = (cl_uint)request->query;
    size_t input[3],
        room = request->size ? LESSER(request->size, MAX_KERNEL_FACT) : MAX_KERNEL_FACT;
    if (!request->sub_groups)
        return clGetKernelWorkGroupInfo(kernel, device, query, room, value, size);
    if (!platform->calls.ask_sub_groups)
        return CL_INVALID_OPERATION;
    if (request->input.size > sizeof input)
        return CL_INVALID_VALUE;
    if (request->input.size)
        memcpy(input, request->input.data, request->input.size);
    return platform->calls.ask_sub_groups(
        kernel, device, query, request->input.size, request->input.size ? input : NULL,
        request->size ? room : 0, request->size ? value : NULL, size);
}

static void answer_kernel_facts(struct session *session, const struct message *message,
                                struct kernel *kernel) {
    const struct msg_kernel_facts *request = &message->as.kernel_facts;
    struct error error;
    const struct device *device = platform_find(&session->platform, request->device, &error);
    size_t value[MAX_KERNEL_FACT / sizeof(size_t)] = {0}, size = 0;
    cl_int result = CL_INVALID_KERNEL;
    if (device)
        result = ask_kernel(&session->platform, request, kernel->handle, device->id, value, &size);
    if (device && result)
        error_from_opencl(&error, "a query of a kernel", result);
    struct msg_fact fact = {request->query, {value, LESSER(size, sizeof value)}};
    if (result)
        session_refuse(session, message, &error);
    else if (message->tag)
        session_send(session, OP_facts, message->tag, &(struct msg_facts){{&fact, 1}});
}

void handle_kernel_facts(struct session *session, const struct message *message) {
    kernel_ask(session, message, message->as.kernel_facts.kernel, answer_kernel_facts);
}

void handle_image_formats(struct session *session, const struct message *message) {
    const struct msg_image_formats *request = &message->as.image_formats;
    struct inquiry *inquiry = begin(session, message, ask_formats);
    inquiry->access = request->access;
    inquiry->subject = request->context
                           ? command_use_id(&inquiry->command, request->context, &context_type, 0)
                           : session->context;
    /* The allocator's queue can be held up by a running kernel. */
    command_enqueue_on(&inquiry->command, session->queues.builder);
}

void handle_binaries(struct session *session, const struct message *message) {
    struct inquiry *inquiry = begin(session, message, ask_binaries);
    inquiry->stores = message->as.binaries.store;
    inquiry->subject =
        command_use_id(&inquiry->command, message->as.binaries.program, &program_type, 0);
    command_enqueue_on(&inquiry->command, session->queues.builder);
}
