/* Makes the driver's object for an image. */
#include "image.h"

cls_status image_open(const struct image *image, cl_mem *memory, struct error *error) {
    const struct image_type *type = &image->type;
    const struct array *parent = image->array.parent;
    cl_image_desc description = {.image_type = CL_MEM_OBJECT_IMAGE2D + type->kind,
                                 .image_width = type->size[0],
                                 .image_row_pitch = image->row_pitch};
    if (type->kind <= IMAGE_2D_ARRAY)
        description.image_height = type->size[1];
    if (type->kind == IMAGE_3D)
        description.image_depth = type->size[2];
    if (type->kind == IMAGE_1D_ARRAY || type->kind == IMAGE_2D_ARRAY)
        description.image_array_size = type->size[type->kind == IMAGE_1D_ARRAY ? 1 : 2];
    description.buffer = parent ? *array_handle(parent) : NULL;
    cl_int result;
    *memory =
        clCreateImage(image->array.object.context->handle, image->access,
                      &(cl_image_format){type->order, type->channel}, &description, NULL, &result);
    if (!result)
        return CLS_OK;
    error_from_opencl(error, "clCreateImage", result);
    if (result == CL_IMAGE_FORMAT_NOT_SUPPORTED || result == CL_INVALID_OPERATION ||
        result == CL_INVALID_IMAGE_FORMAT_DESCRIPTOR)
        error->code = CLS_E_UNSUPPORTED;
    return error->code;
}
