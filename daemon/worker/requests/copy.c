/* The `fill` and `copy` requests. */
#include "daemon/worker/core/session.h"
#include "daemon/worker/memory/image.h"

#include <string.h>

#define MAX_DRIVER_PATTERN 128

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
    cl_mem memory = *array_handle(fill->span.array);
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
    return command_submitted(
        command, "clEnqueueCopyBuffer",
        clEnqueueCopyBuffer(command->queue->handle, *array_handle(copy->from.array),
                            *array_handle(copy->to.array), copy->from.offset, copy->to.offset,
                            copy->from.size, 0, NULL, command_event(command)));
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
