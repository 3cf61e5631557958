/* Images and samplers. */
#include "client/core/core.h"
#include "client/source/usage.h"

static uint64_t channel_of(cls_dtype dtype, bool normalized) {
    static const struct {
        cls_dtype dtype;
        uint64_t plain, normalized;
    } channels[] = {{CLS_INT8, CHANNEL_SIGNED_INT8, CHANNEL_SNORM_INT8},
                    {CLS_INT16, CHANNEL_SIGNED_INT16, CHANNEL_SNORM_INT16},
                    {CLS_INT32, CHANNEL_SIGNED_INT32, 0},
                    {CLS_UINT8, CHANNEL_UNSIGNED_INT8, CHANNEL_UNORM_INT8},
                    {CLS_UINT16, CHANNEL_UNSIGNED_INT16, CHANNEL_UNORM_INT16},
                    {CLS_UINT32, CHANNEL_UNSIGNED_INT32, 0},
                    {CLS_FLOAT16, CHANNEL_HALF_FLOAT, CHANNEL_HALF_FLOAT},
                    {CLS_FLOAT32, CHANNEL_FLOAT, CHANNEL_FLOAT}};
    for (size_t i = 0; i < COUNT_OF(channels); i++)
        if (channels[i].dtype == dtype)
            return normalized ? channels[i].normalized : channels[i].plain;
    return 0;
}

/* Fills in the request's kind, format and size, which points into `size`. */
static cls_status describe(struct msg_image *request, uint64_t size[3], size_t dims,
                           const struct array_type *type, bool normalized) {
    static const enum image_kind kinds[] = {IMAGE_1D, IMAGE_2D, IMAGE_3D};
    if (dims < 1 || dims > 3)
        return fail(CLS_E_INVALID, "an image has 1 to 3 dimensions, not %zu", dims);
    uint64_t channels = 0;
    if (type->ndim == dims)
        channels = 1;
    else if (type->ndim == dims + 1)
        channels = type->shape[dims];
    static const unsigned orders[] = {[1] = ORDER_R, [2] = ORDER_RG, [4] = ORDER_RGBA};
    request->order = channels < COUNT_OF(orders) ? orders[channels] : 0;
    if (!request->order)
        return fail(
            CLS_E_TYPE,
            "a %zu-D image needs %zu dimensions, or one more of 1, 2 or 4 channels, got %s%s", dims,
            dims, array_type_name(type).text, channels == 3 ? "; add a fourth channel" : "");
    if (!(request->channel = channel_of(type->dtype, normalized)))
        return fail(
            CLS_E_TYPE, "%s image holds float16, float32 or integers of up to %d bits, not %s",
            normalized ? "a normalized" : "an", normalized ? 16 : 32, dtype_name(type->dtype).text);
    for (size_t i = 0; i < dims; i++)
        size[i] = type->shape[dims - 1 - i];
    request->kind = image_kind_name(kinds[dims - 1]);
    request->size = (struct uints){size, dims};
    return CLS_OK;
}

static unsigned pixels_of(cls_dtype dtype, bool normalized) {
    if (normalized || dtype_kind(dtype) == 'f')
        return PIXELS_FLOAT;
    return dtype_kind(dtype) == 'i' ? PIXELS_INT : PIXELS_UINT;
}

cls_status cls_image_create(cls_session *session, size_t dims, cls_dtype dtype, size_t ndim,
                            const size_t *shape, const cls_image_options *given, cls_image **out) {
    cls_image_options options;
    struct array_type type;
    struct image_type pixels;
    struct msg_image request = {0};
    uint64_t size[3];
    *out = NULL;
    if (options_read(&options, sizeof options, given) ||
        flags_check(options.flags, CLS_IMAGE_NORMALIZED) ||
        array_type_from_sizes(&type, dtype, ndim, shape) ||
        describe(&request, size, dims, &type, options.flags & CLS_IMAGE_NORMALIZED) ||
        image_type_parse(&pixels, &request, thread_error()))
        return thread_error()->code;
    cls_image *image = handle_create(session, sizeof *image, options.context);
    if (!image)
        return thread_error()->code;
    image->type = pixels;
    image->pixels = pixels_of(dtype, options.flags & CLS_IMAGE_NORMALIZED);
    image->array.type = type;
    for (size_t i = 0; i < ndim; i++)
        image->array.shape[i] = shape[i];
    /* A driver's limits are powers of two, so one image proves all up to the next. */
    uint64_t rounded[3] = {1, 1, 1};
    for (size_t i = 0; i < request.size.count; i++)
        while (rounded[i] < size[i] && rounded[i] <= UINT32_MAX)
            rounded[i] *= 2;
    struct msg_image similar = request;
    similar.size.items = rounded;
    request.id = image->array.handle.id;
    request.context = context_id(options.context);
    if (handle_open(
            &image->array.handle, OP_image, &request,
            &(struct question){context_recipe(session, options.context), OP_image, &similar}))
        return error_prefix(thread_error(), "cannot create an image of %s",
                            array_type_name(&type).text);
    *out = image;
    return CLS_OK;
}

static cls_status move(cls_image *image, const cls_view *view, bool writes, bool blocking,
                       const cls_order *given, cls_event **event) {
    struct host host;
    struct array_type type;
    struct order order;
    if (event)
        *event = NULL;
    if (!image)
        return fail(CLS_E_INVALID, "the image is NULL");
    const struct handle *handle = &image->array.handle;
    if (host_init(&host, &type, view) || view_check(&type, &image->array.type, true, "image") ||
        order_init(&order, handle->session, given))
        return thread_error()->code;
    if (handle_check(handle, order.session, order.context, "image")) {
        order_release(&order);
        return CLS_E_INVALID;
    }
    struct msg_box whole = {.region = {image->type.size, 3}};
    return writes ? transfer_write(
                        &order,
                        (struct msg_write){.array = handle->id, .size = host.bytes, .box = &whole},
                        &host, blocking, event)
                  : transfer_read(&order, (struct msg_read){.array = handle->id, .box = &whole},
                                  &host, blocking, event);
}

cls_status cls_image_upload(cls_session *session, size_t dims, const cls_view *from,
                            const cls_image_options *given, cls_image **image) {
    cls_image_options options;
    cls_queue *queue = NULL; /* the default one serves only the default context */
    cls_event *event = NULL;
    *image = NULL;
    if (!from)
        return fail_null("the view");
    cls_status status = options_read(&options, sizeof options, given);
    if (!status)
        status =
            cls_image_create(session, dims, from->dtype, from->ndim, from->shape, given, image);
    if (!status && options.context)
        status = cls_queue_create(
            session, CLS_OPTIONS(cls_queue_options, .context = options.context), &queue);
    if (!status)
        status = move(*image, from, true, true, CLS_OPTIONS(cls_order, .queue = queue), &event);
    /* Only on the default queue does a blocking write hold back the other queues. */
    if (!status)
        status =
            queue ? cls_event_wait(event, CLS_FOREVER) : cls_event_wait_sent(event, CLS_FOREVER);
    cls_event_destroy(event);
    cls_queue_destroy(queue);
    if (status) {
        cls_image_destroy(*image);
        *image = NULL;
    }
    return status;
}

void cls_image_destroy(cls_image *image) {
    handle_destroy((struct handle *)image);
}

cls_dtype cls_image_dtype(const cls_image *image) {
    return image->array.type.dtype;
}

size_t cls_image_ndim(const cls_image *image) {
    return image->array.type.ndim;
}

const size_t *cls_image_shape(const cls_image *image) {
    return image->array.shape;
}

cls_status cls_image_write(cls_image *image, const cls_view *from) {
    return move(image, from, true, true, NULL, NULL);
}

cls_status cls_image_read(cls_image *image, const cls_view *to) {
    return move(image, to, false, true, NULL, NULL);
}

cls_status cls_enqueue_image_write(cls_image *image, const cls_view *from, const cls_order *order,
                                   cls_event **event) {
    return move(image, from, true, false, order, event);
}

cls_status cls_enqueue_image_read(cls_image *image, const cls_view *to, const cls_order *order,
                                  cls_event **event) {
    return move(image, to, false, false, order, event);
}

cls_status cls_sampler_create(cls_session *session, const cls_sampler_options *given,
                              cls_sampler **out) {
    cls_sampler_options options;
    *out = NULL;
    if (options_read(&options, sizeof options, given) ||
        flags_check(options.flags, CLS_SAMPLER_LINEAR))
        return thread_error()->code;
    bool normalized = options.flags & CLS_SAMPLER_NORMALIZED;
    if (options.addressing > (normalized ? CLS_ADDRESS_MIRRORED_REPEAT : CLS_ADDRESS_CLAMP))
        return fail(CLS_E_INVALID,
                    "the addressing is unknown, or repeats without CLS_SAMPLER_NORMALIZED");
    cls_sampler *sampler = handle_create(session, sizeof *sampler, options.context);
    if (!sampler)
        return thread_error()->code;
    /* The first two have changed places, so that zero is the safe one. */
    size_t mode = options.addressing ^ (options.addressing <= CLS_ADDRESS_NONE);
    struct msg_sampler request = {.id = sampler->handle.id,
                                  .context = context_id(options.context),
                                  .normalized = normalized,
                                  .linear = options.flags & CLS_SAMPLER_LINEAR,
                                  .addressing = addressing_names[mode]};
    cls_status status = handle_open(&sampler->handle, OP_sampler, &request, NULL);
    *out = status ? NULL : sampler;
    return status;
}

void cls_sampler_destroy(cls_sampler *sampler) {
    handle_destroy((struct handle *)sampler);
}
