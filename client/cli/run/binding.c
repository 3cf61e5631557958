/* Turns NAME=VALUE into a kernel's arguments. */
#include "client/cli/formats/files.h"
#include "client/cli/formats/literal.h"
#include "client/cli/formats/npy_descr.h"
#include "client/cli/formats/picture.h"
#include "client/core/core.h"
#include "common/os/path.h"
#include "run.h"

#include <stdlib.h>
#include <string.h>

struct binding *bindings_find(struct binding *bindings, size_t count, const char *name,
                              size_t size) {
    for (size_t i = 0; i < count; i++)
        if (strlen(bindings[i].param->name) == size &&
            !strncmp(bindings[i].param->name, name, size))
            return &bindings[i];
    return NULL;
}

bool binding_is_array(const struct binding *binding) {
    return binding->param->kind == CLS_PARAM_GLOBAL || binding->param->kind == CLS_PARAM_CONSTANT;
}

bool binding_is_image_or_sampler(const struct binding *binding) {
    return binding->param->kind == CLS_PARAM_IMAGE || binding->param->kind == CLS_PARAM_SAMPLER;
}

static cls_status refuse_name(const cls_kernel *kernel, const char *why, const char *name,
                              size_t size) {
    struct buffer signature = {0};
    signature_describe(&kernel->signature, &signature);
    (void)fail(CLS_E_INVALID, "%s \"%.*s\"; the kernel takes %zu argument%s: %s", why, (int)size,
               name, kernel->signature.count, kernel->signature.count == 1 ? "" : "s",
               buffer_text(&signature));
    buffer_release(&signature);
    return CLS_E_INVALID;
}

cls_status bindings_match(struct binding *bindings, cls_kernel *kernel,
                          const struct run_request *request) {
    size_t count = cls_kernel_param_count(kernel);
    for (size_t i = 0; i < count; i++)
        bindings[i] =
            (struct binding){.kernel = kernel, .index = i, .param = cls_kernel_param(kernel, i)};
    for (size_t i = 0; i < request->setting_count; i++) {
        const char *setting = request->settings[i];
        size_t size = strcspn(setting, "=");
        struct binding *binding = bindings_find(bindings, count, setting, size);
        if (!binding || binding->text)
            return refuse_name(kernel, binding ? "two values for" : "no parameter is named",
                               setting, size);
        binding->text = setting + size + 1;
    }
    for (size_t i = 0; i < count; i++)
        if (!bindings[i].text)
            return refuse_name(kernel, "no value for", bindings[i].param->name,
                               strlen(bindings[i].param->name));
    for (size_t i = 0; i < request->output_count; i++) {
        const char *name = request->outputs[i].name;
        const struct binding *binding = bindings_find(bindings, count, name, strlen(name));
        if (!binding || !(binding_is_array(binding) || binding->param->kind == CLS_PARAM_IMAGE))
            return refuse_name(kernel, "--out: no array or image is named", name, strlen(name));
        if (request->detach && !binding_is_array(binding))
            return fail(CLS_E_INVALID, "--detach keeps arrays, but not the image \"%s\"", name);
    }
    for (size_t i = 0; i < request->kept_count; i++) {
        const char *name = request->kept[i];
        const struct binding *binding = bindings_find(bindings, count, name, strlen(name));
        if (!binding || !binding_is_array(binding))
            return refuse_name(kernel, "--keep: no array is named", name, strlen(name));
    }
    return CLS_OK;
}

/* For a pointer to vectors, the components are a last dimension, which may be left out. */
static cls_status load_zeros(struct binding *binding, const char *text) {
    uint64_t shape[CLS_MAX_DIMS + 1];
    size_t ndim = shape_parse(text, shape),
           lanes = binding->param->width == 3 ? 4 : binding->param->width;
    if (!ndim)
        return fail(CLS_E_INVALID, "zeros: takes up to 8 sizes, such as zeros:3x4, not \"%s\"",
                    text);
    if (lanes > 1 && (ndim == 1 || shape[ndim - 1] != lanes))
        shape[ndim++] = lanes;
    return array_type_init(&binding->data.type, binding->param->dtype, ndim, shape, thread_error());
}

static cls_status load_local(struct binding *binding) {
    uint64_t shape[CLS_MAX_DIMS];
    struct array_type type;
    size_t ndim = strncmp(binding->text, "local:", 6) ? 0 : shape_parse(binding->text + 6, shape);
    if (!ndim || array_type_init(&type, CLS_RAW, ndim, shape, thread_error()) || !type.count)
        return fail(CLS_E_INVALID,
                    "it is local memory, so give its number of elements, such as local:256");
    binding->local = type.count;
    return CLS_OK;
}

/* One picture may be saved as grey, with a palette, or with alpha. For vectors of pixels that makes
 * no difference; for plain numbers it changes what each index means. */
static cls_status fit_picture(struct binding *binding) {
    const struct array_type *type = &binding->data.type;
    if (binding->param->width == 3 || binding->param->width == 4)
        return picture_make_rgba(&binding->data);
    if (type->ndim == 3 && binding->param->width != type->shape[2])
        cli_note("%s has %d channels for each pixel, so \"%s\" is %s", binding->text,
                 (int)type->shape[2], binding->param->name, array_type_name(type).text);
    return CLS_OK;
}

static cls_status recall(struct binding *binding, cls_session *session) {
    if (!binding_is_array(binding))
        return fail(CLS_E_TYPE, "expects %s, not the array %s", binding->param->type,
                    binding->text);
    if (cls_array_recall(session, binding->text + 1, &binding->array))
        return thread_error()->code;
    binding->data.type = binding->array->type;
    return CLS_OK;
}

static cls_status load_file(struct binding *binding, bool cast) {
    struct data *data = &binding->data;
    cls_dtype wanted = binding->param->dtype;
    cls_status status = file_read(binding->text, wanted, data);
    if (!status && data->is_picture)
        status = fit_picture(binding);
    if (status || !cast || wanted == CLS_RAW || dtype_is_record(wanted))
        return status;
    if (dtype_kind(data->type.dtype) == 'c' && binding->param->width == 2 &&
        dtype_kind(wanted) == 'f')
        wanted = wanted == CLS_FLOAT64 ? CLS_COMPLEX128 : CLS_COMPLEX64;
    return data_cast(data, wanted);
}

cls_status binding_load(struct binding *binding, const struct run_request *request,
                        cls_session *session) {
    const cls_param *param = binding->param;
    const char *text = binding->text;
    if (param->kind == CLS_PARAM_LOCAL)
        return load_local(binding);
    if (*text == '@')
        return recall(binding, session);
    if (binding_is_image_or_sampler(binding))
        return image_binding_load(binding, request);
    if (!strncmp(text, "local:", 6) || (!strncmp(text, "zeros:", 6) && !binding_is_array(binding)))
        return fail(CLS_E_TYPE, "expects %s (%s), not %s",
                    binding_is_array(binding) ? "an array" : "a value", param->type, text);
    if (!strncmp(text, "zeros:", 6))
        return load_zeros(binding, text + 6);
    bool is_list = text[strspn(text, " ")] == '[';
    if (file_is_named(text) || (!is_list && binding_is_array(binding) && path_exists(text)))
        return load_file(binding, request->cast);
    if (!is_list && binding_is_array(binding))
        return fail(CLS_E_TYPE,
                    "expects an array (%s): a list such as [1,2], zeros:N, or a file (" FILE_FORMATS
                    "), not \"%s\"",
                    param->type, text);
    if (dtype_kind(param->dtype) == 'V')
        return fail(CLS_E_TYPE, "%s is no number type, so give it a .npy file", param->type);
    return literal_parse(text, param->dtype, &binding->data);
}

cls_status binding_check_fields(struct binding *binding) {
    struct descr descr = {0};
    if (!binding->data.fields)
        return CLS_OK;
    cls_status status = descr_take(&descr, &(struct python_text){binding->data.fields});
    const cls_field *fields = (const void *)descr.fields.data;
    size_t count = descr.fields.size / sizeof *fields;
    if (!status && binding->array)
        status = cls_array_set_fields(binding->array, fields, count);
    else if (!status && descr.dtype == binding->param->dtype)
        status = cls_kernel_check_fields(binding->kernel, binding->index, fields, count);
    descr_release(&descr);
    return status;
}

void binding_adopt_fields(struct binding *binding) {
    cls_dtype dtype = binding->data.type.dtype;
    if (binding->data.fields || !binding->array || !dtype_is_record(dtype))
        return;
    size_t count = 0;
    const cls_field *fields = cls_array_fields(binding->array, &count);
    if (fields || !cls_kernel_fields(binding->kernel, binding->index, &fields, &count))
        binding->data.fields = descr_from_fields(fields, count, dtype_size(dtype));
}

cls_arg binding_arg(const struct binding *binding) {
    const struct data *data = &binding->data;
    if (binding->param->kind == CLS_PARAM_LOCAL)
        return cls_arg_local(binding->local);
    if (binding_is_image_or_sampler(binding))
        return binding->image ? cls_arg_image(binding->image) : cls_arg_sampler(binding->sampler);
    return binding->array ? cls_arg_array(binding->array)
                          : cls_arg_value(data->bytes, data->type.dtype, data->type.count);
}
