/* Creates images and samplers. */
#include "daemon/worker/memory/image.h"

#include "daemon/worker/core/context.h"
#include "daemon/worker/core/session.h"

#include <string.h>

struct image_creation {
    struct command command;
    cl_mem_flags access;
    struct array *store; /* the array or image that has its pixels, or NULL */
    size_t row_pitch;    /* in an array */
};

static cls_status open_image(const struct image_creation *creation, struct error *error) {
    static const cl_uint4 black;
    struct image *image = command_created(&creation->command);
    const struct context *context = image->array.object.context;
    const struct image_type *type = &image->type;
    size_t origin[3] = {0}, size[3] = {type->size[0], type->size[1], type->size[2]};
    cl_image_desc description = {.image_type = CL_MEM_OBJECT_IMAGE2D + type->kind,
                                 .image_width = size[0]};
    if (type->kind <= IMAGE_2D_ARRAY)
        description.image_height = size[1];
    if (type->kind == IMAGE_3D)
        description.image_depth = size[2];
    if (type->kind == IMAGE_1D_ARRAY || type->kind == IMAGE_2D_ARRAY)
        description.image_array_size = size[type->kind == IMAGE_1D_ARRAY ? 1 : 2];
    description.image_row_pitch = creation->row_pitch;
    description.buffer = creation->store ? *array_handle(creation->store) : NULL;
    cl_mem *memory = creation->store ? &image->array.alias : &image->array.object.storage->memory;
    cl_int result;
    *memory =
        clCreateImage(context->handle, creation->access,
                      &(cl_image_format){type->order, type->channel}, &description, NULL, &result);
    if (result) {
        error_from_opencl(error, "clCreateImage", result);
        if (result == CL_IMAGE_FORMAT_NOT_SUPPORTED || result == CL_INVALID_OPERATION ||
            result == CL_INVALID_IMAGE_FORMAT_DESCRIPTOR)
            error->code = CLS_E_UNSUPPORTED;
        return error->code;
    }
    if (creation->store || creation->command.session->backend->watches_memory)
        return CLS_OK;
    result = clEnqueueFillImage(context->service, *memory, &black, origin, size, 0, NULL, NULL);
    if (!result)
        result = clFinish(context->service);
    if (!result)
        return CLS_OK;
    clReleaseMemObject(*memory);
    *memory = NULL;
    return error_from_opencl(error, "clEnqueueFillImage", result);
}

static enum step create_image(struct command *command) {
    const struct image_creation *creation = (struct image_creation *)command;
    struct array *image = command_created(command);
    struct error error;
    if (creation->store &&
        array_type_check_range(&creation->store->type, 0, image->type.bytes, &error))
        return command_fail(command, &error);
    struct storage *own = creation->store ? NULL : image->object.storage;
    enum step step = own ? quota_reserve(command, own, image->type.bytes) : STEP_DONE;
    if (step == STEP_PARKED || command->failure)
        return step;
    loop_leave(command->session);
    cls_status status = open_image(creation, &error);
    loop_return(command->session);
    if (!status)
        return STEP_DONE;
    if (own)
        quota_unreserve(command->session, own);
    if (status == CLS_E_MEMORY && quota_await_disposal(command) == STEP_PARKED)
        return STEP_PARKED;
    if (error.opencl == CL_MEM_OBJECT_ALLOCATION_FAILURE)
        quota_blame_others(command);
    return command_fail(command, &error);
}

static void share_pixels(struct image_creation *creation, const struct msg_image *request) {
    struct command *command = &creation->command;
    struct image *image = command_created(command);
    struct error ignored;
    bool is_2d = image->type.kind == IMAGE_2D;
    bool of_image = is_2d && object_find(command->session, request->array, &image_type, &ignored);
    creation->store =
        command_use_id(command, request->array, of_image ? &image_type : &array_object_type, 0);
    creation->row_pitch = is_2d ? request->row_pitch : 0;
    if (creation->store)
        array_share_storage(&image->array, creation->store, 0);
}

void handle_image(struct session *session, const struct message *message) {
    static const struct command_type type = {.size = sizeof(struct image_creation),
                                             .step = create_image};
    const struct msg_image *request = &message->as.image;
    struct image_creation *creation = context_begin_creation(
        session, message, request->id, request->context, &image_type, &type, 1);
    if (!creation)
        return;
    struct command *command = &creation->command;
    struct image *image = command_created(command);
    struct error error;
    creation->access = request->access & (CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY);
    if (image_type_parse(&image->type, request, &error) ||
        array_type_init(&image->array.type, CLS_RAW, 1, &image->type.bytes, &error))
        command_fail(command, &error);
    else if (request->array)
        share_pixels(creation, request);
    if (!creation->store) {
        image->array.object.storage = storage_create(image->array.object.context);
        image->array.object.storage->is_image = true;
    }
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
