/* Transfers, copies and fills boxes of images and arrays. */
#include "daemon/worker/core/session.h"
#include "image.h"

#include <string.h>

/* The largest box that starts at `offset` in the packed span and has at most `size` bytes. */
static struct box next_piece(const struct span *span, uint64_t offset, size_t size) {
    const size_t *region = span->box.region;
    uint64_t at = offset / span_unit(span), left = size / span_unit(span);
    struct box piece = span->box;
    bool whole = true; /* the piece spans all the dimensions before this one */
    for (size_t i = 0; i < 3; i++) {
        piece.origin[i] += at % region[i];
        piece.region[i] = whole ? LESSER(region[i] - at % region[i], left) : 1;
        whole &= piece.region[i] == region[i];
        at /= region[i];
        left /= region[i];
    }
    return piece;
}

static cl_int transfer_piece(cl_command_queue queue, bool writes, const struct span *span,
                             const struct box *piece, void *host, bool blocking, cl_event *event) {
    static const size_t start[3];
    cl_mem memory = *array_handle(span->array);
    const size_t *origin = piece->origin, *region = piece->region;
    size_t row = piece->row_pitch, slice = piece->slice_pitch;
    if (span_image(span))
        return writes ? clEnqueueWriteImage(queue, memory, blocking, origin, region, 0, 0, host, 0,
                                            NULL, event)
                      : clEnqueueReadImage(queue, memory, blocking, origin, region, 0, 0, host, 0,
                                           NULL, event);
    return writes ? clEnqueueWriteBufferRect(queue, memory, blocking, origin, start, region, row,
                                             slice, 0, 0, host, 0, NULL, event)
                  : clEnqueueReadBufferRect(queue, memory, blocking, origin, start, region, row,
                                            slice, 0, 0, host, 0, NULL, event);
}

cl_int box_transfer(cl_command_queue queue, bool writes, const struct span *span, uint64_t offset,
                    size_t size, char *host, bool blocking, cl_event *event) {
    cl_int result = CL_SUCCESS;
    for (size_t done = 0; done < size && !result;) {
        struct box piece = next_piece(span, offset + done, size - done);
        size_t bytes = box_volume(&piece) * span_unit(span);
        bool last = done + bytes == size;
        result = transfer_piece(queue, writes, span, &piece, host + done, last && blocking,
                                last ? event : NULL);
        done += bytes;
    }
    return result;
}

enum step box_copy(struct command *command, const struct span *to, const struct span *from) {
    cl_command_queue queue = command->queue->handle;
    cl_mem target = *array_handle(to->array), source = *array_handle(from->array);
    const struct box *in = &from->box, *out = &to->box;
    cl_event *event = command_event(command);
    bool alike = to->boxed && from->boxed && !memcmp(in->region, out->region, sizeof in->region);
    if (alike && span_image(to) && span_image(from))
        return command_submitted(command, "clEnqueueCopyImage",
                                 clEnqueueCopyImage(queue, source, target, in->origin, out->origin,
                                                    in->region, 0, NULL, event));
    if (alike && !span_image(to) && !span_image(from))
        return command_submitted(command, "clEnqueueCopyBufferRect",
                                 clEnqueueCopyBufferRect(queue, source, target, in->origin,
                                                         out->origin, in->region, in->row_pitch,
                                                         in->slice_pitch, out->row_pitch,
                                                         out->slice_pitch, 0, NULL, event));
    if (span_image(from) && !to->boxed)
        return command_submitted(command, "clEnqueueCopyImageToBuffer",
                                 clEnqueueCopyImageToBuffer(queue, source, target, in->origin,
                                                            in->region, to->offset, 0, NULL,
                                                            event));
    if (span_image(to) && !from->boxed)
        return command_submitted(command, "clEnqueueCopyBufferToImage",
                                 clEnqueueCopyBufferToImage(queue, source, target, from->offset,
                                                            out->origin, out->region, 0, NULL,
                                                            event));
    struct error error;
    error_format(&error, CLS_E_INVALID, CL_INVALID_VALUE,
                 "a copy takes equal boxes of two arrays or two images, or a box of an image and a "
                 "range of an array");
    return command_fail(command, &error);
}

enum step box_fill(struct command *command, const struct span *span, const void *colour) {
    cl_uint4 aligned;
    memcpy(&aligned, colour, sizeof aligned);
    return command_submitted(command, "clEnqueueFillImage",
                             clEnqueueFillImage(command->queue->handle, *array_handle(span->array),
                                                &aligned, span->box.origin, span->box.region, 0,
                                                NULL, command_event(command)));
}
