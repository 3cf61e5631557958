/* Creates and describes images. */
#include "contents.h"

/* For each kind: the description's member and the device's limit for each dimension. */
#define WIDTH offsetof(cl_image_desc, image_width)
#define HEIGHT offsetof(cl_image_desc, image_height)
#define DEPTH offsetof(cl_image_desc, image_depth)
#define LAYERS offsetof(cl_image_desc, image_array_size)
static const struct {
    size_t member;
    cl_device_info limit; /* 0 past the last dimension */
} dimensions[IMAGE_KIND_COUNT][3] = {
    [IMAGE_1D] = {{WIDTH, CL_DEVICE_IMAGE2D_MAX_WIDTH}},
    [IMAGE_1D_BUFFER] = {{WIDTH, CL_DEVICE_IMAGE_MAX_BUFFER_SIZE}},
    [IMAGE_1D_ARRAY] = {{WIDTH, CL_DEVICE_IMAGE2D_MAX_WIDTH},
                        {LAYERS, CL_DEVICE_IMAGE_MAX_ARRAY_SIZE}},
    [IMAGE_2D] = {{WIDTH, CL_DEVICE_IMAGE2D_MAX_WIDTH}, {HEIGHT, CL_DEVICE_IMAGE2D_MAX_HEIGHT}},
    [IMAGE_2D_ARRAY] = {{WIDTH, CL_DEVICE_IMAGE2D_MAX_WIDTH},
                        {HEIGHT, CL_DEVICE_IMAGE2D_MAX_HEIGHT},
                        {LAYERS, CL_DEVICE_IMAGE_MAX_ARRAY_SIZE}},
    [IMAGE_3D] = {{WIDTH, CL_DEVICE_IMAGE3D_MAX_WIDTH},
                  {HEIGHT, CL_DEVICE_IMAGE3D_MAX_HEIGHT},
                  {DEPTH, CL_DEVICE_IMAGE3D_MAX_DEPTH}},
};

static bool is_image_type(cl_mem_object_type type) {
    return type - CL_MEM_OBJECT_IMAGE2D < IMAGE_KIND_COUNT;
}

static bool has_slices(enum image_kind kind) {
    return kind == IMAGE_3D || kind == IMAGE_1D_ARRAY || kind == IMAGE_2D_ARRAY;
}

static cl_int check_description(cl_context context, const cl_image_format *format,
                                const cl_image_desc *description) {
    if (!is_a(context, KIND_CONTEXT))
        return CL_INVALID_CONTEXT;
    if (!context_limit(context, CL_DEVICE_IMAGE_SUPPORT))
        return CL_INVALID_OPERATION;
    if (!format)
        return CL_INVALID_IMAGE_FORMAT_DESCRIPTOR;
    if (!description || !is_image_type(description->image_type) || description->num_mip_levels ||
        description->num_samples)
        return CL_INVALID_IMAGE_DESCRIPTOR;
    cl_mem parent = description->buffer;
    bool is_2d = description->image_type == CL_MEM_OBJECT_IMAGE2D;
    bool needs_parent = description->image_type == CL_MEM_OBJECT_IMAGE1D_BUFFER;
    if (!parent)
        return needs_parent ? CL_INVALID_IMAGE_DESCRIPTOR : CL_SUCCESS;
    if (!(needs_parent || is_2d) || !is_a(parent, KIND_MEMORY) || parent->context != context)
        return CL_INVALID_IMAGE_DESCRIPTOR;
    if (parent->type != CL_MEM_OBJECT_BUFFER)
        return is_2d && parent->type == CL_MEM_OBJECT_IMAGE2D ? CL_SUCCESS
                                                              : CL_INVALID_IMAGE_DESCRIPTOR;
    return is_2d && !context_limit(context, CL_DEVICE_IMAGE_PITCH_ALIGNMENT) ? CL_INVALID_OPERATION
                                                                             : CL_SUCCESS;
}

/* The context's formats for images of this type and access. NULL sets the thread's error. */
static const struct bytes *find_formats(cl_context context, cl_mem_flags flags,
                                        cl_mem_object_type type) {
    static const cl_mem_flags accesses[] = {CL_MEM_KERNEL_READ_AND_WRITE, CL_MEM_READ_ONLY,
                                            CL_MEM_WRITE_ONLY, CL_MEM_READ_WRITE};
    static const struct bytes none;
    size_t access = 0;
    while (access + 1 < COUNT_OF(accesses) && !(flags & accesses[access]))
        access++;
    const struct msg_facts *facts =
        context_formats(context, &context->formats[access], accesses[access]);
    if (!facts)
        return NULL;
    const struct bytes *formats = facts_find(facts->facts, type);
    return formats ? formats : &none;
}

/* Whether the driver is sure to take the image. Otherwise the creation waits for its verdict. */
static bool is_ordinary(cl_mem image, const cl_image_format *format) {
    cl_context context = image->context;
    if (image->size > context_limit(context, CL_DEVICE_MAX_MEM_ALLOC_SIZE))
        return false;
    if (image->parent && image->type == CL_MEM_OBJECT_IMAGE2D) {
        uint64_t pitch = context_limit(context, CL_DEVICE_IMAGE_PITCH_ALIGNMENT);
        if (image->parent->type != CL_MEM_OBJECT_BUFFER || image->offset || !pitch ||
            image->row_pitch % (pitch * image->image.pixel))
            return false;
    }
    const struct bytes *formats = find_formats(context, image->flags, image->type);
    for (size_t at = 0; formats && at + sizeof *format <= formats->size; at += sizeof *format)
        if (!memcmp((const char *)formats->data + at, format, sizeof *format))
            return true;
    return false;
}

/* Drivers ignore pitches that come without a pointer or a buffer, and programs leave them set. */
static cl_int set_pitches(cl_mem image, const cl_image_desc *description, bool given) {
    const struct image_type *type = &image->image;
    size_t row = type->size[0] * type->pixel,
           rows = type->kind == IMAGE_1D_ARRAY ? 1 : type->size[1];
    image->row_pitch = given && description->image_row_pitch ? description->image_row_pitch : row;
    if (image->parent && image->parent->type != CL_MEM_OBJECT_BUFFER)
        image->row_pitch = image->parent->row_pitch;
    size_t slice = image->row_pitch * rows;
    image->slice_pitch = given && has_slices(type->kind) && description->image_slice_pitch
                             ? description->image_slice_pitch
                             : slice;
    image->size = image->slice_pitch * type->size[type->kind == IMAGE_1D_ARRAY ? 1 : 2];
    if (image->row_pitch < row || image->row_pitch % type->pixel || image->slice_pitch < slice)
        return CL_INVALID_IMAGE_DESCRIPTOR;
    return image->parent && image->size > image->parent->size ? CL_INVALID_IMAGE_SIZE : CL_SUCCESS;
}

static cl_int open_image(cl_mem image, const cl_image_format *format,
                         const cl_image_desc *description, bool has_host) {
    size_t kind = description->image_type - CL_MEM_OBJECT_IMAGE2D, dims = 0;
    uint64_t size[3];
    for (; dims < 3 && dimensions[kind][dims].limit; dims++) {
        size_t length;
        memcpy(&length, (const char *)description + dimensions[kind][dims].member, sizeof length);
        if ((size[dims] = length) > context_limit(image->context, dimensions[kind][dims].limit))
            return CL_INVALID_IMAGE_SIZE;
    }
    struct msg_image request = {.context = context_id(image->context->remote),
                                .kind = image_kind_name((enum image_kind)kind),
                                .size = {size, dims},
                                .order = format->image_channel_order,
                                .channel = format->image_channel_data_type,
                                .access = image->flags & DEVICE_ACCESS,
                                .array = image->parent ? image->parent->remote->id : 0};
    if (image_type_parse(&image->image, &request, thread_error()))
        return thread_error()->opencl;
    image->type = description->image_type;
    bool is_flat_view = image->parent && image->type == CL_MEM_OBJECT_IMAGE2D;
    cl_int result = set_pitches(image, description, has_host || is_flat_view);
    if (result)
        return result;
    if (is_flat_view && image->parent->type == CL_MEM_OBJECT_BUFFER)
        request.row_pitch = image->row_pitch;
    bool wait = !is_ordinary(image, format);
    return image->parent ? context_create_remote(image->context, &image->remote, OP_image, &request,
                                                 &request.id, (struct creation){.wait = wait})
                         : contents_allocate(image, OP_image, &request, &request.id, wait);
}

cl_mem icd_CreateImage(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                       const cl_image_desc *description, void *host, cl_int *result_out) {
    cl_mem image = NULL;
    cl_int result = check_description(context, format, description);
    if (!result)
        result = memory_make(&image, context, flags, host, description->buffer);
    if (!result)
        result = open_image(image, format, description, host);
    return memory_complete(image, host, result, result_out);
}

cl_mem icd_CreateImageWithProperties(cl_context context, const cl_mem_properties *properties,
                                     cl_mem_flags flags, const cl_image_format *format,
                                     const cl_image_desc *description, void *host,
                                     cl_int *result_out) {
    return memory_with_properties(
        icd_CreateImage(context, flags, format, description, host, result_out), properties,
        result_out);
}

/* The calls of OpenCL 1.1 take no image descriptor, so they cannot report an invalid one. */
static cl_mem create_old(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                         cl_image_desc description, void *host, cl_int *result_out) {
    cl_mem image = icd_CreateImage(context, flags, format, &description, host, result_out);
    if (result_out && *result_out == CL_INVALID_IMAGE_DESCRIPTOR)
        *result_out = CL_INVALID_IMAGE_SIZE;
    return image;
}

cl_mem icd_CreateImage2D(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                         size_t width, size_t height, size_t row_pitch, void *host,
                         cl_int *result_out) {
    return create_old(
        context, flags, format,
        (cl_image_desc){CL_MEM_OBJECT_IMAGE2D, width, height, .image_row_pitch = row_pitch}, host,
        result_out);
}

cl_mem icd_CreateImage3D(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                         size_t width, size_t height, size_t depth, size_t row_pitch,
                         size_t slice_pitch, void *host, cl_int *result_out) {
    return create_old(
        context, flags, format,
        (cl_image_desc){CL_MEM_OBJECT_IMAGE3D, width, height, depth, 0, row_pitch, slice_pitch},
        host, result_out);
}

static size_t length_of(const struct image_type *type, size_t member) {
    for (size_t i = 0; i < 3; i++)
        if (dimensions[type->kind][i].limit && dimensions[type->kind][i].member == member)
            return type->size[i];
    return 0;
}

cl_int icd_GetImageInfo(cl_mem image, cl_image_info name, size_t room, void *value, size_t *size) {
    struct query query = {room, value, size};
    if (!is_a(image, KIND_MEMORY) || !is_image_type(image->type))
        return CL_INVALID_MEM_OBJECT;
    const struct image_type *type = &image->image;
    switch (name) {
    case CL_IMAGE_FORMAT:
        return answer(query, &(cl_image_format){type->order, type->channel},
                      sizeof(cl_image_format));
    case CL_IMAGE_ELEMENT_SIZE:
        return ANSWER(query, size_t, type->pixel);
    case CL_IMAGE_ROW_PITCH:
        return ANSWER(query, size_t, image->row_pitch);
    case CL_IMAGE_SLICE_PITCH:
        return ANSWER(query, size_t, has_slices(type->kind) ? image->slice_pitch : 0);
    case CL_IMAGE_WIDTH:
        return ANSWER(query, size_t, length_of(type, WIDTH));
    case CL_IMAGE_HEIGHT:
        return ANSWER(query, size_t, length_of(type, HEIGHT));
    case CL_IMAGE_DEPTH:
        return ANSWER(query, size_t, length_of(type, DEPTH));
    case CL_IMAGE_ARRAY_SIZE:
        return ANSWER(query, size_t, length_of(type, LAYERS));
    case CL_IMAGE_BUFFER:
        return ANSWER(query, cl_mem,
                      image->parent && image->parent->type == CL_MEM_OBJECT_BUFFER ? image->parent
                                                                                   : NULL);
    case CL_IMAGE_NUM_MIP_LEVELS:
    case CL_IMAGE_NUM_SAMPLES:
        return ANSWER(query, cl_uint, 0);
    default:
        return CL_INVALID_VALUE;
    }
}

cl_int icd_GetSupportedImageFormats(cl_context context, cl_mem_flags flags, cl_mem_object_type type,
                                    cl_uint room, cl_image_format *found, cl_uint *count) {
    if (!is_a(context, KIND_CONTEXT))
        return CL_INVALID_CONTEXT;
    if (!is_image_type(type) || (found && !room) ||
        flags & ~(cl_mem_flags)(CL_MEM_KERNEL_READ_AND_WRITE | DEVICE_ACCESS | HOST_ACCESS |
                                HOST_POINTER))
        return CL_INVALID_VALUE;
    const struct bytes *all = find_formats(context, flags, type);
    if (!all)
        return platform_failure(context->platform);
    cl_uint total = 0;
    cl_image_format format;
    for (size_t at = 0; at + sizeof format <= all->size; at += sizeof format) {
        memcpy(&format, (const char *)all->data + at, sizeof format);
        if (!image_pixel_size(format.image_channel_order, format.image_channel_data_type))
            continue;
        if (found && total < room)
            found[total] = format;
        total++;
    }
    if (count)
        *count = total;
    return CL_SUCCESS;
}
