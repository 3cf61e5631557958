/* The size of a launch that is given none. */
#include "kernel_facts.h"

#include <inttypes.h>

/* In the parameter's own elements, or an image's pixels. False if it is neither array nor image. */
static bool count_of(const cls_param *param, const cls_arg *arg, uint64_t *count) {
    const cls_array *array = arg->pointer;
    const cls_image *image = arg->pointer;
    if (!arg->pointer || (arg->kind != ARG_ARRAY && arg->kind != ARG_IMAGE))
        return false;
    size_t size = dtype_size(param->dtype) * (param->width == 3 ? 4 : param->width);
    bool is_untyped = param->dtype == CLS_RAW;
    if (arg->kind == ARG_IMAGE)
        *count = image->type.size[0] * image->type.size[1] * image->type.size[2];
    else if (is_untyped || (param->width == 1 && array->type.dtype != CLS_RAW))
        *count = array->type.count;
    else
        *count = array->type.bytes / size;
    return true;
}

static bool is_array(const cls_param *param) {
    return param->kind == CLS_PARAM_GLOBAL || param->kind == CLS_PARAM_CONSTANT;
}

/* An input of another size is usually a table or weights. But one that is indexed by the id would
 * be read past its end if it is shorter. If it is longer it would be read only in part, as a
 * histogram's would; only a stencil, which indexes its first array by the id too, means that. */
static bool input_decides_size(cls_kernel *kernel, size_t input, bool is_shorter, size_t first) {
    return kernel_indexes_by_id(kernel, input) &&
           (is_shorter || !kernel_indexes_by_id(kernel, first));
}

cls_status cls_kernel_default_range(cls_kernel *kernel, const cls_arg *args, size_t count,
                                    cls_range *range) {
    if (!kernel || !range || (count && !args))
        return fail_null("the kernel, the arguments or the range");
    const char *name = kernel->signature.name;
    const cls_param *params = kernel->params;
    size_t first = 0;
    uint64_t size = 0, other;
    count = LESSER(count, kernel->signature.count);
    while (first < count && !is_array(&params[first]))
        first++;
    if (kernel_uses_more_dimensions(kernel))
        return fail(CLS_E_INVALID, "kernel %s uses a second dimension", name);
    if (range->offset[0])
        return fail(CLS_E_INVALID, "the launch of kernel %s has an offset", name);
    if (first == count || (args[first].kind == ARG_ARRAY && !args[first].pointer))
        return fail(CLS_E_INVALID, "kernel %s has no array to take its size from", name);
    range->dims = 1;
    range->global[0] = 0;
    if (!count_of(&params[first], &args[first], &size)) /* the launch says what is wrong with it */
        return CLS_OK;
    for (size_t i = 0; i < count; i++) {
        if (!count_of(&params[i], &args[i], &other) || other == size)
            continue;
        if (!params[i].read_only || input_decides_size(kernel, i, other < size, first))
            return fail(CLS_E_INVALID,
                        "kernel %s %s \"%s\", which has %" PRIu64 " element%s, while its first "
                        "array \"%s\" has %" PRIu64,
                        name,
                        params[i].read_only ? "has each work-item read its own element of"
                                            : "can write",
                        params[i].name, other, other == 1 ? "" : "s", params[first].name, size);
    }
    range->global[0] = size;
    return CLS_OK;
}
