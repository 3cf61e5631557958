/* Passes on the driver's own answers: device information, image formats and program binaries. */
#include "common/base/allocate.h"
#include "daemon/worker/core/session.h"
#include "program.h"
#include "protocol/wire/image.h"

#define MAX_FACTS 256
#define MAX_BINARY_BYTES (MAX_FRAME_BYTES - MIB)

struct inquiry {
    struct command command;
    /* Blocks, and runs without the session's lock. */
    cls_status (*ask)(struct inquiry *inquiry, struct error *error);
    const void *subject;
    uint64_t access;
    struct msg_fact facts[MAX_FACTS];
    size_t count;
};

static void *add_fact(struct inquiry *inquiry, uint64_t key, size_t size) {
    void *value = allocate(size);
    inquiry->facts[inquiry->count++] = (struct msg_fact){key, {value, size}};
    return value;
}

static cls_status ask_device(struct inquiry *inquiry, struct error *error) {
    /* The core's queries up to OpenCL 3.0, and those of NVIDIA's attribute extension. */
    static const cl_device_info ranges[][2] = {{0x1000, 0x1072}, {0x4000, 0x400a}};
    cl_device_id device = ((const struct device *)inquiry->subject)->id;
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        for (cl_device_info key = ranges[i][0]; key <= ranges[i][1]; key++) {
            size_t size = 0;
            if (key != CL_DEVICE_PLATFORM && key != CL_DEVICE_PARENT_DEVICE &&
                !clGetDeviceInfo(device, key, 0, NULL, &size))
                clGetDeviceInfo(device, key, size, add_fact(inquiry, key, size), NULL);
        }
    }
    return CLS_OK;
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

void handle_device_facts(struct session *session, const struct message *message) {
    struct inquiry *inquiry = begin(session, message, ask_device);
    struct error error;
    inquiry->subject = platform_find(&session->platform, message->as.device_facts.device, &error);
    if (!inquiry->subject)
        command_fail(&inquiry->command, &error);
    command_enqueue_on(&inquiry->command, session->queues.allocator);
}

void handle_image_formats(struct session *session, const struct message *message) {
    const struct msg_image_formats *request = &message->as.image_formats;
    struct inquiry *inquiry = begin(session, message, ask_formats);
    inquiry->access = request->access;
    inquiry->subject = request->context
                           ? command_use_id(&inquiry->command, request->context, &context_type, 0)
                           : session->context;
    command_enqueue_on(&inquiry->command, session->queues.allocator);
}

void handle_binaries(struct session *session, const struct message *message) {
    struct inquiry *inquiry = begin(session, message, ask_binaries);
    inquiry->subject =
        command_use_id(&inquiry->command, message->as.binaries.program, &program_type, 0);
    command_enqueue_on(&inquiry->command, session->queues.builder);
}
