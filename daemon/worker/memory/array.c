/* Allocates, fills and copies arrays. */
#include "array.h"

#include "checker.h"
#include "context.h"
#include "image.h"
#include "protocol/text.h"
#include "session.h"

#include <string.h>

/* Sizes round up to this, so that zeroing can use a wide pattern. */
#define ALLOCATION_STEP 16
#define MAX_DRIVER_PATTERN 128
#define MAX_FILL_BYTES (1024 * MIB)

void array_release(struct session *session, struct object *object) {
    struct array *array = (struct array *)object;
    if (!array->memory)
        return;
    loop_leave(session);
    clReleaseMemObject(array->memory);
    loop_return(session);
}

const struct object_type array_object_type = {"array", sizeof(struct array), CL_INVALID_MEM_OBJECT,
                                              array_release};

/* `pattern.size` is a power of two, and `offset` is below MAX_FILL_BYTES. NVIDIA's fill goes out of
 * bounds from an offset of 2^31, so later pieces are copies of the first. */
static cl_int enqueue_fill(cl_command_queue queue, cl_mem memory, struct bytes pattern,
                           uint64_t offset, uint64_t size, cl_event *event) {
    cl_int result = CL_SUCCESS;
    for (uint64_t done = 0; done < size && !result; done += MAX_FILL_BYTES) {
        uint64_t piece = LESSER(size - done, MAX_FILL_BYTES);
        cl_event *last = done + piece == size ? event : NULL;
        result = done ? clEnqueueCopyBuffer(queue, memory, memory, offset, offset + done, piece, 0,
                                            NULL, last)
                      : clEnqueueFillBuffer(queue, memory, pattern.data, pattern.size, offset,
                                            piece, 0, NULL, last);
    }
    return result;
}

cl_int array_start_zeroing(const struct array *array) {
    static const char zeros[ALLOCATION_STEP];
    return enqueue_fill(array->object.context->service, array->memory,
                        (struct bytes){zeros, sizeof zeros}, 0, array->object.device_bytes, NULL);
}

/* NVIDIA allocates lazily and PoCL hands out old bytes, so the fill both commits and cleans. */
static cls_status create_zeroed(struct array *array, uint64_t bytes, struct error *error) {
    const struct context *context = array->object.context;
    cl_int result = CL_SUCCESS;
    if (!array->memory)
        array->memory = clCreateBuffer(context->handle, CL_MEM_READ_WRITE, bytes, NULL, &result);
    if (result)
        return error_from_opencl(error, "clCreateBuffer", result);
    if (checker_is_on()) /* its buffers start as zeros, and its fills are slow */
        return CLS_OK;
    if (!array->zeroed_early)
        result = array_start_zeroing(array);
    if (!result)
        result = clFinish(context->service);
    if (!result)
        return CLS_OK;
    clReleaseMemObject(array->memory);
    array->memory = NULL;
    array->zeroed_early = false;
    return error_from_opencl(error, "clEnqueueFillBuffer", result);
}

enum step array_allocate(struct command *command, struct array *array) {
    struct session *session = command->session;
    /* Padding would hide from the checker an access just past the end. */
    uint64_t unit = checker_is_on() ? 1 : ALLOCATION_STEP;
    uint64_t bytes = (array->type.bytes + unit - 1) / unit * unit;
    enum step step = pool_take(session, array, bytes)
                         ? STEP_DONE
                         : memory_reserve(command, &array->object, bytes);
    if (step == STEP_PARKED || command->failure || !bytes)
        return step;
    struct error error;
    loop_leave(session);
    cls_status status = create_zeroed(array, bytes, &error);
    loop_return(session);
    if (!status)
        return STEP_DONE;

    memory_unreserve(session, &array->object);
    if (status == CLS_E_MEMORY && memory_await_disposal(command) == STEP_PARKED)
        return STEP_PARKED;
    const struct device *first = array->object.context->devices[0];
    const struct msg_device *device = &first->about;
    if (status == CLS_E_MEMORY && error.opencl != CL_INVALID_BUFFER_SIZE)
        memory_blame_others(command);
    if (error.opencl == CL_INVALID_BUFFER_SIZE)
        error_format(&error, CLS_E_MEMORY, error.opencl,
                     "%s were asked for, and at most %s are available to one array on this device",
                     text_size(bytes).text, text_size(device->max_allocation).text);
    else if (status == CLS_E_MEMORY)
        error_prefix(&error,
                     "%s were asked for, and of the device's %s, this session holds %s and others "
                     "leave too little available",
                     text_size(bytes).text, text_size(device->memory).text,
                     text_size(session->quota.used[first->place]).text);
    return command_fail(command, &error);
}

static enum step create_array(struct command *command) {
    return array_allocate(command, command_created(command));
}

void handle_array(struct session *session, const struct message *message) {
    static const struct command_type type = {.size = sizeof(struct command), .step = create_array};
    const struct msg_array *request = &message->as.array;
    struct command *command = context_begin_creation(
        session, message, request->id, request->context, &array_object_type, &type, 0);
    if (!command)
        return;
    struct array *array = command_created(command);
    struct error error;
    if (array_type_parse(&array->type, request->dtype, request->shape.count, request->shape.items,
                         &error))
        command_fail(command, &error);
    command_enqueue_on(command, session->queues.allocator);
}

static enum step create_view(struct command *command) {
    struct array *view = command_created(command);
    const struct array *parent = (struct array *)view->object.owner;
    cl_buffer_region region = {*(uint64_t *)command->extra, view->type.bytes};
    struct error error;
    cl_int result;
    if (array_type_check_range(&parent->type, region.origin, region.size, &error))
        return command_fail(command, &error);
    view->memory =
        clCreateSubBuffer(parent->memory, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &result);
    return result ? command_fail_opencl(command, "clCreateSubBuffer", result) : STEP_DONE;
}

void handle_view(struct session *session, const struct message *message) {
    static const struct command_type type = {.size = sizeof(struct command), .step = create_view};
    const struct msg_view *request = &message->as.view;
    struct error error;
    struct object *parent = object_find(session, request->array, &array_object_type, &error);
    struct array *view = object_define(session, message, request->id, &array_object_type,
                                       parent ? parent->context : NULL);
    if (!view)
        return;
    struct command *command = command_create(session, message, &type, 2, sizeof(uint64_t));
    *(uint64_t *)command->extra = request->offset;
    command_use(command, &view->object, ACCESS_CREATE);
    if (parent && parent->owner != parent)
        error_format(&error, CLS_E_INVALID, CL_INVALID_MEM_OBJECT, "a view cannot have views");
    if (!parent || parent->owner != parent ||
        array_type_init(&view->type, CLS_RAW, 1, &request->size, &error))
        command_fail(command, &error);
    else
        view->object.owner = object_hold(command_use(command, parent, 0)->object);
    command_enqueue_on(command, session->queues.allocator);
}

void span_init(struct span *span, struct command *command, uint64_t id, uint64_t offset,
               uint64_t size, unsigned access) {
    *span =
        (struct span){command_use_id(command, id, &array_object_type, access), offset, size, NULL};
    if (span->array)
        span->use = &command->uses[command->use_count - 1];
}

void span_init_box(struct span *span, struct command *command, uint64_t id, uint64_t offset,
                   uint64_t size, field_box box, unsigned access) {
    struct error ignored;
    struct array *image = box ? object_find(command->session, id, &image_type, &ignored) : NULL;
    if (image)
        *span = (struct span){image, 0, size, command_use(command, &image->object, access)};
    else
        span_init(span, command, id, offset, size, access);
    if ((span->boxed = box))
        span->box = box_from_message(box);
}

static cls_status check_box(struct span *span, struct error *error) {
    const struct image *image = span_image(span);
    const struct array_type *type = &span->array->type;
    uint64_t first, end, claimed = span->size;
    bool inside = image ? box_is_inside(&span->box, image->type.size)
                        : box_measure(&span->box, &first, &end) && end <= type->bytes;
    span->size = box_volume(&span->box) * span_unit(span);
    if (inside && type->dtype == CLS_RAW && (!claimed || claimed == span->size))
        return CLS_OK;
    return error_set_opencl(error, CLS_E_INVALID, CL_INVALID_VALUE,
                            "a box must lie inside an image or a raw array, and have as many bytes "
                            "as the request moves");
}

bool span_check(struct span *span, struct command *command) {
    if (command->failure || span->array->object.failure || command->queue->object.failure)
        return false;
    const struct array_type *type = &span->array->type;
    if (!span->boxed && !span->size && span->offset <= type->bytes)
        span->size = type->bytes - span->offset;
    struct error error;
    if (span->boxed ? check_box(span, &error)
                    : array_type_check_range(type, span->offset, span->size, &error)) {
        command_fail(command, &error);
        return false;
    }
    if (span->use->access & ACCESS_WRITE && span->size == type->bytes)
        span->use->access |= ACCESS_WHOLE;
    if (!span->size)
        command->pace = PACE_NO_WORK;
    return context_matches(command, &span->array->object);
}

struct fill {
    struct command command;
    struct span span;
    size_t pattern_size;
};

static void fill_prepare(struct command *command) {
    struct fill *fill = (struct fill *)command;
    struct error error;
    if (!span_check(&fill->span, command))
        return;
    if (fill->span.boxed && (!span_image(&fill->span) || fill->pattern_size != sizeof(cl_uint4))) {
        error_format(&error, CLS_E_INVALID, CL_INVALID_VALUE,
                     "a fill with a box needs an image, and a colour of four 32-bit numbers");
        command_fail(command, &error);
    } else if (!fill->span.boxed &&
               array_type_check_pattern(&fill->span.array->type, fill->pattern_size,
                                        fill->span.size, &error)) {
        command_fail(command, &error);
    }
}

static enum step fill_step(struct command *command) {
    const struct fill *fill = (struct fill *)command;
    cl_command_queue queue = command->queue->handle;
    cl_mem memory = fill->span.array->memory;
    uint64_t offset = fill->span.offset, size = fill->span.size, done = fill->pattern_size;
    if (!size)
        return STEP_SUBMITTED;
    if (fill->span.boxed)
        return box_fill(command, &fill->span, command->extra);
    if (done <= MAX_DRIVER_PATTERN && !(done & (done - 1)) && offset % done == 0 &&
        offset < MAX_FILL_BYTES)
        return command_submitted(command, "clEnqueueFillBuffer",
                                 enqueue_fill(queue, memory, (struct bytes){command->extra, done},
                                              offset, size, command_event(command)));
    /* Drivers take no other pattern, so write it once and double it. */
    cl_int result = clEnqueueWriteBuffer(queue, memory, CL_FALSE, offset, done, command->extra, 0,
                                         NULL, done == size ? command_event(command) : NULL);
    for (; done < size && !result; done *= 2)
        result = clEnqueueCopyBuffer(queue, memory, memory, offset, offset + done,
                                     LESSER(done, size - done), 0, NULL,
                                     2 * done >= size ? command_event(command) : NULL);
    if (result)
        queue_wait(command->session, command->queue, NULL); /* the write still reads the pattern */
    return command_submitted(command, "clEnqueueCopyBuffer", result);
}

void handle_fill(struct session *session, const struct message *message) {
    static const struct command_type type = {
        .size = sizeof(struct fill), .prepare = fill_prepare, .step = fill_step};
    const struct msg_fill *request = &message->as.fill;
    struct fill *fill = command_create(session, message, &type, 1, request->pattern.size);
    fill->pattern_size = request->pattern.size;
    if (fill->pattern_size)
        memcpy(fill->command.extra, request->pattern.data, fill->pattern_size);
    span_init_box(&fill->span, &fill->command, request->array, request->offset, request->size,
                  request->box, ACCESS_WRITE);
    command_enqueue(&fill->command, request->queue, request->after);
}

struct copy {
    struct command command;
    struct span to, from;
};

static void copy_prepare(struct command *command) {
    struct copy *copy = (struct copy *)command;
    if (copy->to.boxed && !copy->from.boxed) { /* the box gives the size */
        if (span_check(&copy->to, command))
            copy->from.size = copy->to.size;
    }
    if (!span_check(&copy->from, command))
        return;
    /* An empty source must not read as "to the end" of the destination. */
    if (!(copy->to.size = copy->from.size) || !span_check(&copy->to, command))
        return;
    struct error error;
    if (array_type_check_copy(&copy->to.array->type, &copy->from.array->type, &error))
        command_fail(command, &error);
}

static enum step copy_step(struct command *command) {
    const struct copy *copy = (struct copy *)command;
    if (!copy->from.size)
        return STEP_SUBMITTED;
    if (copy->from.boxed || copy->to.boxed)
        return box_copy(command, &copy->to, &copy->from);
    return command_submitted(command, "clEnqueueCopyBuffer",
                             clEnqueueCopyBuffer(command->queue->handle, copy->from.array->memory,
                                                 copy->to.array->memory, copy->from.offset,
                                                 copy->to.offset, copy->from.size, 0, NULL,
                                                 command_event(command)));
}

void handle_copy(struct session *session, const struct message *message) {
    static const struct command_type type = {
        .size = sizeof(struct copy), .prepare = copy_prepare, .step = copy_step};
    const struct msg_copy *request = &message->as.copy;
    struct copy *copy = command_create(session, message, &type, 2, 0);
    span_init_box(&copy->to, &copy->command, request->array, request->offset, 0, request->box,
                  ACCESS_WRITE);
    span_init_box(&copy->from, &copy->command, request->source, request->source_offset,
                  request->size, request->source_box, ACCESS_READ);
    command_enqueue(&copy->command, request->queue, request->after);
}
