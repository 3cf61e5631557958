/* The kinds, formats and sizes of images. Formats are OpenCL's own numbers. */
#pragma once

#include "message.h"

/* In the order of OpenCL's CL_MEM_OBJECT_IMAGE* constants. */
enum image_kind {
    IMAGE_2D,
    IMAGE_3D,
    IMAGE_2D_ARRAY,
    IMAGE_1D,
    IMAGE_1D_ARRAY,
    IMAGE_1D_BUFFER,
    IMAGE_KIND_COUNT
};

/* X(name, OpenCL's number, channels) */
#define IMAGE_ORDERS(X)                                                                            \
    X(R, 0x10b0, 1)                                                                                \
    X(A, 0x10b1, 1)                                                                                \
    X(RG, 0x10b2, 2)                                                                               \
    X(RA, 0x10b3, 2)                                                                               \
    X(RGB, 0x10b4, 3)                                                                              \
    X(RGBA, 0x10b5, 4)                                                                             \
    X(BGRA, 0x10b6, 4)                                                                             \
    X(ARGB, 0x10b7, 4)                                                                             \
    X(INTENSITY, 0x10b8, 1)                                                                        \
    X(LUMINANCE, 0x10b9, 1)                                                                        \
    X(RX, 0x10ba, 2)                                                                               \
    X(RGBX, 0x10bc, 4)                                                                             \
    X(DEPTH, 0x10bd, 1)                                                                            \
    X(SRGBA, 0x10c1, 4)                                                                            \
    X(SBGRA, 0x10c2, 4)                                                                            \
    X(ABGR, 0x10c3, 4)

/* X(name, OpenCL's number, bytes, whether those bytes hold the whole pixel) */
#define IMAGE_CHANNELS(X)                                                                          \
    X(SNORM_INT8, 0x10d0, 1, false)                                                                \
    X(SNORM_INT16, 0x10d1, 2, false)                                                               \
    X(UNORM_INT8, 0x10d2, 1, false)                                                                \
    X(UNORM_INT16, 0x10d3, 2, false)                                                               \
    X(UNORM_SHORT_565, 0x10d4, 2, true)                                                            \
    X(UNORM_SHORT_555, 0x10d5, 2, true)                                                            \
    X(UNORM_INT_101010, 0x10d6, 4, true)                                                           \
    X(SIGNED_INT8, 0x10d7, 1, false)                                                               \
    X(SIGNED_INT16, 0x10d8, 2, false)                                                              \
    X(SIGNED_INT32, 0x10d9, 4, false)                                                              \
    X(UNSIGNED_INT8, 0x10da, 1, false)                                                             \
    X(UNSIGNED_INT16, 0x10db, 2, false)                                                            \
    X(UNSIGNED_INT32, 0x10dc, 4, false)                                                            \
    X(HALF_FLOAT, 0x10dd, 2, false)                                                                \
    X(FLOAT, 0x10de, 4, false)

#define ORDER_CONSTANT(name, number, ...) ORDER_##name = (number),
#define CHANNEL_CONSTANT(name, number, ...) CHANNEL_##name = (number),
enum { IMAGE_ORDERS(ORDER_CONSTANT) IMAGE_CHANNELS(CHANNEL_CONSTANT) };
#undef ORDER_CONSTANT
#undef CHANNEL_CONSTANT

struct image_type {
    enum image_kind kind;
    uint32_t order, channel;
    uint64_t size[3]; /* the width first; an array's layers follow its own dimensions */
    uint64_t pixel, bytes;
};

/* "2d" or "1d_array", as in the name of a parameter's type. */
const char *image_kind_name(enum image_kind kind);
/* Bytes per pixel, a power of two; 0 if the two make no format. */
size_t image_pixel_size(uint64_t order, uint64_t channel);
/* Checks the request's kind, format and size. */
cls_status image_type_parse(struct image_type *type, const struct msg_image *request,
                            struct error *error);

/* The values of a sampler's `addressing`, in the order of OpenCL's CL_ADDRESS_* constants. */
#define ADDRESSING_COUNT 5
extern const char *const addressing_names[ADDRESSING_COUNT];
