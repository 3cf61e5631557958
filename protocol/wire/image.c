/* Checks an image's kind, format and size. */
#include "image.h"

#include "common/base/opencl_error.h"

#include <inttypes.h>
#include <string.h>

const char *const addressing_names[] = {"none", "clamp_to_edge", "clamp", "repeat",
                                        "mirrored_repeat"};

static const struct {
    const char *name;
    size_t dims;
} kinds[] = {[IMAGE_2D] = {"2d", 2},
             [IMAGE_3D] = {"3d", 3},
             [IMAGE_2D_ARRAY] = {"2d_array", 3},
             [IMAGE_1D] = {"1d", 1},
             [IMAGE_1D_ARRAY] = {"1d_array", 2},
             [IMAGE_1D_BUFFER] = {"1d_buffer", 1}};

const char *image_kind_name(enum image_kind kind) {
    return kinds[kind].name;
}

size_t image_pixel_size(uint64_t order, uint64_t channel) {
    size_t channels = 0, bytes = 0;
    bool packed = false;
#define ORDER(name, number, count) channels = order == (number) ? (count) : channels;
#define CHANNEL(name, number, size, whole)                                                         \
    bytes = channel == (number) ? (size) : bytes;                                                  \
    packed |= channel == (number) && (whole);
    IMAGE_ORDERS(ORDER)
    IMAGE_CHANNELS(CHANNEL)
    if (packed != (order == ORDER_RGB || order == ORDER_RGBX))
        return 0;
    return packed ? bytes : bytes * channels;
}

cls_status image_type_parse(struct image_type *type, const struct msg_image *request,
                            struct error *error) {
    size_t kind = 0;
    while (kind < IMAGE_KIND_COUNT && strcmp(kinds[kind].name, request->kind) != 0)
        kind++;
    bool needs_array = kind == IMAGE_1D_BUFFER, may_have_array = needs_array || kind == IMAGE_2D;
    bool array_fits = request->array ? may_have_array : !needs_array;
    if (kind == IMAGE_KIND_COUNT || request->size.count != kinds[kind].dims || !array_fits)
        return error_set_opencl(error, CLS_E_INVALID, OPENCL_INVALID_IMAGE_DESCRIPTOR,
                                "an image is 1d, 2d, 3d, 1d_array, 2d_array, or 1d_buffer with an "
                                "array, and has one size for each dimension");
    *type = (struct image_type){.kind = (enum image_kind)kind,
                                .order = (uint32_t)request->order,
                                .channel = (uint32_t)request->channel,
                                .pixel = image_pixel_size(request->order, request->channel)};
    if (!type->pixel)
        return error_set_opencl(error, CLS_E_INVALID, OPENCL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
                                "channel order %#" PRIx64 " with channel type %#" PRIx64
                                " is no image format",
                                request->order, request->channel);
    type->bytes = type->pixel;
    for (size_t i = 0; i < 3; i++) {
        type->size[i] = i < request->size.count ? request->size.items[i] : 1;
        if (!type->size[i] || __builtin_mul_overflow(type->bytes, type->size[i], &type->bytes))
            return error_set_opencl(error, CLS_E_INVALID, OPENCL_INVALID_IMAGE_SIZE,
                                    "an image cannot be empty, or have over 2^64 bytes");
    }
    return CLS_OK;
}
