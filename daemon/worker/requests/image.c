/* Creates images and samplers. */
#include "daemon/worker/memory/image.h"

#include "daemon/worker/core/context.h"
#include "daemon/worker/core/session.h"

#include <string.h>

static cls_status open_own(struct image *image, bool zeroes, struct error *error) {
    static const cl_uint4 black;
    cl_command_queue queue = image->array.object.context->service;
    cl_mem *memory = &image->array.object.storage->memory;
    size_t origin[3] = {0};
    size_t size[3] = {image->type.size[0], image->type.size[1], image->type.size[2]};
    cls_status status = image_open(image, memory, error);
    if (status || !zeroes)
        return status;
    cl_int result = clEnqueueFillImage(queue, *memory, &black, origin, size, 0, NULL, NULL);
    if (!result)
        result = clFinish(queue);
    if (!result)
        return CLS_OK;
    clReleaseMemObject(*memory);
    *memory = NULL;
    return error_from_opencl(error, "clEnqueueFillImage", result);
}

static enum step create_over_parent(struct command *command) {
    struct array *image = command_created(command);
    struct error error;
    if (array_type_check_range(&image->parent->type, 0, image->type.bytes, &error))
        return command_fail(command, &error);
    loop_leave(command->session);
    cls_status status = array_open_alias(image, &error);
    loop_return(command->session);
    if (status)
        return command_fail(command, &error);
    array_join_storage(image);
    return STEP_DONE;
}

static enum step create_image(struct command *command) {
    struct session *session = command->session;
    struct image *image = command_created(command);
    struct storage *storage = image->array.object.storage;
    struct error error;
    if (image->array.parent)
        return create_over_parent(command);
    enum step step = quota_reserve(command, storage, image->type.bytes);
    if (step == STEP_PARKED || command->failure)
        return step;
    loop_leave(session);
    cls_status status = open_own(image, !session->backend->watches_memory, &error);
    loop_return(session);
    if (!status)
        return STEP_DONE;
    const struct device *charged = storage->device;
    quota_unreserve(session, storage);
    if (quota_outwait_refusal(command, charged, image->type.bytes, &error) == STEP_PARKED)
        return STEP_PARKED;
    if (error.opencl == CL_MEM_OBJECT_ALLOCATION_FAILURE)
        quota_blame_others(command);
    return command_fail(command, &error);
}

static void share_pixels(struct command *command, const struct msg_image *request) {
    struct image *image = command_created(command);
    struct error ignored;
    bool is_2d = image->type.kind == IMAGE_2D;
    bool of_image = is_2d && object_find(command->session, request->array, &image_type, &ignored);
    struct array *parent =
        command_use_id(command, request->array, of_image ? &image_type : &array_object_type, 0);
    image->row_pitch = is_2d ? request->row_pitch : 0;
    if (parent)
        array_share_storage(&image->array, parent, 0);
}

void handle_image(struct session *session, const struct message *message) {
    static const struct command_type type = {.size = sizeof(struct command), .step = create_image};
    const struct msg_image *request = &message->as.image;
    struct command *command = context_begin_creation(session, message, request->id,
                                                     request->context, &image_type, &type, 1);
    if (!command)
        return;
    struct image *image = command_created(command);
    struct error error;
    image->access = request->access & (CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY);
    if (image_type_parse(&image->type, request, &error) ||
        array_type_init(&image->array.type, CLS_RAW, 1, &image->type.bytes, &error))
        command_fail(command, &error);
    else if (request->array)
        share_pixels(command, request);
    if (!image->array.parent)
        array_own_storage(session, &image->array);
    command_enqueue_on(command, session->queues.allocator);
}

static void sampler_release(struct session *session, struct object *object) {
    struct sampler *sampler = (struct sampler *)object;
    if (sampler->handle)
        clReleaseSampler(sampler->handle);
}

const struct object_type sampler_type = {"sampler", sizeof(struct sampler), CL_INVALID_SAMPLER,
                                         sampler_release};

struct sampler_creation {
    struct command command;
    bool normalized, linear;
    cl_uint addressing;
};

static enum step create_sampler(struct command *command) {
    const struct sampler_creation *creation = (struct sampler_creation *)command;
    struct sampler *sampler = command_created(command);
    cl_int result;
    sampler->handle =
        clCreateSampler(sampler->object.context->handle, creation->normalized,
                        CL_ADDRESS_NONE + creation->addressing,
                        creation->linear ? CL_FILTER_LINEAR : CL_FILTER_NEAREST, &result);
    return result ? command_fail_opencl(command, "clCreateSampler", result) : STEP_DONE;
}

void handle_sampler(struct session *session, const struct message *message) {
    static const struct command_type type = {.size = sizeof(struct sampler_creation),
                                             .step = create_sampler};
    const struct msg_sampler *request = &message->as.sampler;
    struct sampler_creation *creation = context_begin_creation(
        session, message, request->id, request->context, &sampler_type, &type, 0);
    if (!creation)
        return;
    const char *wanted = *request->addressing ? request->addressing : "clamp_to_edge";
    creation->normalized = request->normalized;
    creation->linear = request->linear;
    while (creation->addressing < ADDRESSING_COUNT &&
           strcmp(addressing_names[creation->addressing], wanted) != 0)
        creation->addressing++;
    if (creation->addressing == ADDRESSING_COUNT) {
        struct error error;
        error_format(&error, CLS_E_INVALID, CL_INVALID_VALUE,
                     "addressing is none, clamp_to_edge, clamp, repeat or mirrored_repeat");
        command_fail(&creation->command, &error);
    }
    command_enqueue_on(&creation->command, session->queues.allocator);
}
