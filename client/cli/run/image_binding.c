/* Image and sampler arguments on the command line. */
#include "client/cli/formats/files.h"
#include "client/cli/formats/literal.h"
#include "client/cli/formats/picture.h"
#include "protocol/wire/bounds.h"
#include "run.h"

#include <string.h>

static cls_status load_sampler(struct binding *binding) {
    static const struct {
        const char *word;
        uint64_t flags;
        cls_addressing addressing;
    } words[] = {
        {"nearest"},
        {"linear", CLS_SAMPLER_LINEAR},
        {"normalized", CLS_SAMPLER_NORMALIZED},
        {"clamp_to_edge"},
        {"clamp", 0, CLS_ADDRESS_CLAMP},
        {"none", 0, CLS_ADDRESS_NONE},
        {"repeat", 0, CLS_ADDRESS_REPEAT},
        {"mirrored_repeat", 0, CLS_ADDRESS_MIRRORED_REPEAT},
    };
    cls_sampler_options *options = &binding->sampling;
    *options = (cls_sampler_options){.size = sizeof *options};
    for (const char *at = binding->text;; at++) {
        size_t size = strcspn(at, ","), i = 0;
        while (i < COUNT_OF(words) &&
               (strlen(words[i].word) != size || strncmp(words[i].word, at, size) != 0))
            i++;
        if (i == COUNT_OF(words))
            return fail(CLS_E_INVALID,
                        "a sampler is nearest or linear, which may be followed by ,normalized and "
                        "one of ,clamp_to_edge ,clamp ,none ,repeat ,mirrored_repeat; not \"%s\"",
                        binding->text);
        options->flags |= words[i].flags;
        if (words[i].addressing)
            options->addressing = words[i].addressing;
        if (!*(at += size))
            return CLS_OK;
    }
}

static bool is_saved_as_picture(const struct binding *binding, const struct run_request *request) {
    for (size_t i = 0; i < request->output_count; i++) {
        const struct output *output = &request->outputs[i];
        const char *extension = output->file ? strrchr(output->file, '.') : NULL;
        if (extension && !strcasecmp(extension, ".png") &&
            !strcmp(output->name, binding->param->name))
            return true;
    }
    return false;
}

/* An image's type says nothing of its pixels, and reading them as the wrong kind gives garbage with
 * no error. So the calls that the kernel makes decide. */
static cls_status load_image(struct binding *binding, const struct run_request *request) {
    const char *text = binding->text;
    struct data *data = &binding->data;
    cls_dtype used = cls_kernel_pixel_dtype(binding->kernel, binding->index);
    cls_dtype wanted = used && used != CLS_RAW ? used : CLS_FLOAT32;
    cls_status status;
    bool is_typed = file_is_named(text) && (strcasestr(text, ".npy") || file_is_archive(text));
    if (!used && !is_typed)
        return fail(CLS_E_TYPE,
                    "the kernel's text does not show whether it holds floats, signed or "
                    "unsigned integers, so give it a .npy file of that dtype");
    if (!strncmp(text, "zeros:", 6)) {
        uint64_t shape[CLS_MAX_DIMS];
        size_t ndim = shape_parse(text + 6, shape);
        bool is_bytes = is_saved_as_picture(binding, request) && wanted != CLS_INT32;
        status = ndim ? array_type_init(&data->type, is_bytes ? CLS_UINT8 : wanted, ndim, shape,
                                        thread_error())
                      : fail(CLS_E_INVALID, "zeros: takes sizes, such as zeros:480x640x4");
    } else if (text[strspn(text, " ")] == '[') {
        status = literal_parse(text, wanted, data);
    } else {
        status = file_read(text, wanted, data);
    }
    if (!status && data->is_picture)
        status = picture_make_rgba(data);
    if (status)
        return status;
    char kind = dtype_kind(data->type.dtype);
    size_t size = dtype_size(data->type.dtype);
    if (!used)
        return CLS_OK;
    binding->normalized = wanted == CLS_FLOAT32 && strchr("iu", kind) && size <= 2;
    if (binding->normalized || (kind == dtype_kind(wanted) && size <= 4))
        return CLS_OK;
    return request->cast ? data_cast(data, wanted)
                         : fail(CLS_E_TYPE,
                                "the kernel uses it as an image of %s, but it is %s; "
                                "convert it, or pass --cast",
                                dtype_name(wanted).text, array_type_name(&data->type).text);
}

cls_status image_binding_load(struct binding *binding, const struct run_request *request) {
    return binding->param->kind == CLS_PARAM_SAMPLER ? load_sampler(binding)
                                                     : load_image(binding, request);
}

cls_status image_binding_upload(struct binding *binding, cls_session *session, cls_context *context,
                                cls_queue *queue) {
    if (binding->param->kind == CLS_PARAM_SAMPLER) {
        binding->sampling.context = context;
        return cls_sampler_create(session, &binding->sampling, &binding->sampler);
    }
    const char *type = binding->param->type;
    size_t dims = 2;
    if (strstr(type, "1d"))
        dims = 1;
    else if (strstr(type, "3d"))
        dims = 3;
    cls_view view = data_view(&binding->data);
    cls_status status =
        cls_image_create(session, dims, view.dtype, view.ndim, view.shape,
                         CLS_OPTIONS(cls_image_options, .context = context,
                                     .flags = binding->normalized ? CLS_IMAGE_NORMALIZED : 0),
                         &binding->image);
    if (status || !view.data)
        return status;
    if (!queue)
        return cls_image_write(binding->image, &view);
    status = cls_enqueue_image_write(binding->image, &view, CLS_OPTIONS(cls_order, .queue = queue),
                                     NULL);
    return status ? status : cls_finish(session, queue);
}

cls_status image_binding_begin_download(struct binding *binding, cls_queue *queue) {
    struct array_type type = binding->data.type;
    data_release(&binding->data);
    if (data_init(&binding->data, type.dtype, type.ndim, type.shape))
        return thread_error()->code;
    cls_view view = data_view(&binding->data);
    return cls_enqueue_image_read(binding->image, &view, CLS_OPTIONS(cls_order, .queue = queue),
                                  &binding->download);
}
