/* Turns NAME=VALUE into a kernel's arguments. */
#include "client/lib/handle.h"
#include "run.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

static cls_status refuse_name(const cls_kernel *kernel, const char *why, const char *name,
                              size_t size) {
    struct buffer signature = {0};
    signature_describe(&kernel->signature, &signature);
    (void)fail(CLS_E_INVALID, "%s \"%.*s\"; the kernel takes %zu arguments: %s", why, (int)size,
               name, kernel->signature.count, buffer_text(&signature));
    buffer_release(&signature);
    return CLS_E_INVALID;
}

cls_status bindings_match(struct binding *bindings, const cls_kernel *kernel,
                          const struct run_request *request) {
    size_t count = cls_kernel_param_count(kernel);
    for (size_t i = 0; i < count; i++)
        bindings[i].param = cls_kernel_param(kernel, i);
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
        if (!binding || !binding_is_array(binding))
            return refuse_name(kernel, "--out: no array is named", name, strlen(name));
    }
    return CLS_OK;
}

/* "3x4". Returns the number of sizes, or 0 if the text is anything else. */
static size_t parse_shape(const char *text, uint64_t shape[CLS_MAX_DIMS]) {
    for (size_t ndim = 0; ndim < CLS_MAX_DIMS && *text >= '0' && *text <= '9'; text++) {
        char *end;
        errno = 0;
        shape[ndim++] = strtoull(text, &end, 10);
        text = end;
        if (errno || *text != 'x')
            return errno || *text ? 0 : ndim;
    }
    return 0;
}

/* For a pointer to vectors, the components are a last dimension, which may be left out. */
static cls_status load_zeros(struct binding *binding, const char *text) {
    uint64_t shape[CLS_MAX_DIMS + 1];
    size_t ndim = parse_shape(text, shape),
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
    size_t ndim = strncmp(binding->text, "local:", 6) ? 0 : parse_shape(binding->text + 6, shape);
    if (!ndim || array_type_init(&type, CLS_RAW, ndim, shape, thread_error()) || !type.count)
        return fail(CLS_E_INVALID,
                    "it is local memory, so give its number of elements, such as local:256");
    binding->local = type.count;
    return CLS_OK;
}

static cls_status load_file(struct binding *binding, bool cast) {
    struct data *data = &binding->data;
    cls_dtype wanted = binding->param->dtype;
    cls_status status = file_read(binding->text, wanted, data);
    if (status || !cast || wanted == CLS_RAW || dtype_is_record(wanted))
        return status;
    if (dtype_kind(data->type.dtype) == 'c' && binding->param->width == 2 &&
        dtype_kind(wanted) == 'f')
        wanted = wanted == CLS_FLOAT64 ? CLS_COMPLEX128 : CLS_COMPLEX64;
    return data_cast(data, wanted);
}

cls_status binding_load(struct binding *binding, bool cast) {
    const cls_param *param = binding->param;
    const char *text = binding->text;
    if (param->kind == CLS_PARAM_LOCAL)
        return load_local(binding);
    if (param->kind != CLS_PARAM_VALUE && !binding_is_array(binding))
        return fail(CLS_E_UNSUPPORTED, "%s cannot be given on the command line", param->type);
    if (!strncmp(text, "local:", 6) || (!strncmp(text, "zeros:", 6) && !binding_is_array(binding)))
        return fail(CLS_E_TYPE, "expects %s (%s), not %s",
                    binding_is_array(binding) ? "an array" : "a value", param->type, text);
    if (!strncmp(text, "zeros:", 6))
        return load_zeros(binding, text + 6);
    bool is_list = text[strspn(text, " ")] == '[';
    if (file_has_known_extension(text) ||
        (!is_list && binding_is_array(binding) && !access(text, F_OK)))
        return load_file(binding, cast);
    if (!is_list && binding_is_array(binding))
        return fail(CLS_E_TYPE,
                    "expects an array (%s): a list such as [1,2], zeros:N or a file, not \"%s\"",
                    param->type, text);
    if (dtype_kind(param->dtype) == 'V')
        return fail(CLS_E_TYPE, "%s is no number type, so give it a .npy file", param->type);
    return literal_parse(text, param->dtype, &binding->data);
}

cls_arg binding_arg(const struct binding *binding) {
    const struct data *data = &binding->data;
    if (binding->param->kind == CLS_PARAM_LOCAL)
        return cls_arg_local(binding->local);
    return binding->array ? cls_arg_array(binding->array)
                          : cls_arg_value(data->bytes, data->type.dtype, data->type.count);
}
