/* Images, which kernels read and write through the device's texture units, and samplers. */
#ifndef CLSERVE_IMAGES_H
#define CLSERVE_IMAGES_H

#include <clserve/arrays.h>
#include <clserve/kernels.h>

typedef struct cls_image cls_image;
typedef struct cls_sampler cls_sampler;

typedef struct cls_image_options {
    size_t size;
    cls_context *context; /* NULL: the default context */
    uint64_t flags;       /* CLS_IMAGE_* */
} cls_image_options;

enum {
    /* Kernels see 8-bit and 16-bit integers as floats from 0 (or -1) to 1, through read_imagef.
     * Without it, integers are for read_imagei and read_imageui. */
    CLS_IMAGE_NORMALIZED = 1
};

/* An image of zeros with `dims` dimensions, 1 to 3. The shape is row-major, as an array's is:
 * [width], [height, width] or [depth, height, width], with one more dimension of 1, 2 or 4 if it
 * names the channels. The dtype is float16, float32, or an integer of up to 32 bits. A format that
 * the device lacks is CLS_E_UNSUPPORTED. */
CLS_API cls_status cls_image_create(cls_session *session, size_t dims, cls_dtype dtype, size_t ndim,
                                    const size_t *shape, const cls_image_options *options,
                                    cls_image **image);
/* cls_image_create with the view's dtype and shape, and then cls_image_write. */
CLS_API cls_status cls_image_upload(cls_session *session, size_t dims, const cls_view *from,
                                    const cls_image_options *options, cls_image **image);
CLS_API void cls_image_destroy(cls_image *image);

/* As they were given at its creation. */
CLS_API cls_dtype cls_image_dtype(const cls_image *image);
CLS_API size_t cls_image_ndim(const cls_image *image);
CLS_API const size_t *cls_image_shape(const cls_image *image);

/* These move the whole image, and behave as their namesakes for arrays do. The view's dtype and
 * shape must be the image's. */
CLS_API cls_status cls_image_write(cls_image *image, const cls_view *from);
CLS_API cls_status cls_image_read(cls_image *image, const cls_view *to);
CLS_API cls_status cls_enqueue_image_write(cls_image *image, const cls_view *from,
                                           const cls_order *order, cls_event **event);
CLS_API cls_status cls_enqueue_image_read(cls_image *image, const cls_view *to,
                                          const cls_order *order, cls_event **event);

/* What a kernel reads outside the image. The last two need CLS_SAMPLER_NORMALIZED. */
typedef enum cls_addressing {
    CLS_ADDRESS_CLAMP_TO_EDGE, /* the nearest pixel */
    CLS_ADDRESS_NONE,          /* the kernel promises to stay inside */
    CLS_ADDRESS_CLAMP,         /* the border colour */
    CLS_ADDRESS_REPEAT,
    CLS_ADDRESS_MIRRORED_REPEAT
} cls_addressing;

typedef struct cls_sampler_options {
    size_t size;
    cls_context *context; /* NULL: the default context */
    uint64_t flags;       /* CLS_SAMPLER_* */
    uint64_t addressing;  /* a cls_addressing */
} cls_sampler_options;

enum {
    CLS_SAMPLER_NORMALIZED = 1, /* coordinates run from 0 to 1, not in pixels */
    CLS_SAMPLER_LINEAR = 2      /* interpolate, instead of taking the nearest pixel */
};

CLS_API cls_status cls_sampler_create(cls_session *session, const cls_sampler_options *options,
                                      cls_sampler **sampler);
CLS_API void cls_sampler_destroy(cls_sampler *sampler);

/* For an image1d_t, image2d_t or image3d_t of the image's own number of dimensions. */
CLS_API cls_arg cls_arg_image(cls_image *image);
CLS_API cls_arg cls_arg_sampler(cls_sampler *sampler);

#endif
