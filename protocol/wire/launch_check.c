/* Checks a launch against its kernel's signature and its device's limits. */
#include "signature.h"

#include "bounds.h"
#include "common/base/opencl_error.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static cls_status check_local_size(const struct msg_launch_limits *limits,
                                   const struct msg_launch *launch, struct uints sizes,
                                   struct error *error) {
    uint64_t group = 1;
    for (size_t i = 0; i < sizes.count; i++) {
        uint64_t local = sizes.items[i], global = launch->global.items[i];
        if (local > limits->max_local_size.items[i])
            return error_set_opencl(error, CLS_E_LIMIT, OPENCL_INVALID_WORK_ITEM_SIZE,
                                    "local size %" PRIu64 " in dimension %zu is above the "
                                    "device's limit of %" PRIu64,
                                    local, i, limits->max_local_size.items[i]);
        if (!local || (global % local && !limits->non_uniform))
            return error_set_opencl(
                error, CLS_E_INVALID, OPENCL_INVALID_WORK_GROUP_SIZE,
                "in dimension %zu, local size %" PRIu64 " does not divide global size %" PRIu64
                "; round the global size up%s",
                i, local, global,
                limits->required_local_size.count
                    ? ", since the kernel's reqd_work_group_size fixes the local size"
                    : ", or leave the local size out");
        group *= local;
    }
    if (group > limits->max_group_size)
        return error_set_opencl(error, CLS_E_LIMIT, OPENCL_INVALID_WORK_GROUP_SIZE,
                                "a work-group of %" PRIu64 " items is above the limit of %" PRIu64
                                " for this kernel on this device",
                                group, limits->max_group_size);
    const uint64_t *required = limits->required_local_size.items;
    for (size_t i = 0; limits->required_local_size.count == 3 && i < 3; i++)
        if (required[i] != (i < sizes.count ? sizes.items[i] : 1))
            return error_set_opencl(error, CLS_E_INVALID, OPENCL_INVALID_WORK_GROUP_SIZE,
                                    "its reqd_work_group_size needs local size %" PRIu64 ",%" PRIu64
                                    ",%" PRIu64,
                                    required[0], required[1], required[2]);
    return CLS_OK;
}

static cls_status check_range(struct launch_check *check, const struct msg_launch *launch,
                              struct error *error) {
    size_t dims = launch->global.count;
    if (dims < 1 || dims > 3)
        return error_set_opencl(error, CLS_E_INVALID, OPENCL_INVALID_WORK_DIMENSION,
                                "the global size needs 1 to 3 dimensions, not %zu", dims);
    if ((launch->local.count && launch->local.count != dims) ||
        (launch->offset.count && launch->offset.count != dims))
        return error_set_opencl(error, CLS_E_INVALID, OPENCL_INVALID_WORK_DIMENSION,
                                "the local size and offset need as many dimensions as the global "
                                "size, which has %zu",
                                dims);
    int64_t items = 1, end;
    for (size_t i = 0; i < dims; i++) {
        uint64_t offset = launch->offset.count ? launch->offset.items[i] : 0;
        if (__builtin_mul_overflow(items, launch->global.items[i], &items) ||
            __builtin_add_overflow(offset, launch->global.items[i], &end))
            return error_set_opencl(error, CLS_E_INVALID, OPENCL_INVALID_GLOBAL_WORK_SIZE,
                                    "the global size or its offset overflows 63 bits");
    }
    check->local = launch->local;
    if (!launch->local.count && check->limits->required_local_size.count == 3)
        check->local = (struct uints){check->limits->required_local_size.items, dims};
    return check_local_size(check->limits, launch, check->local, error);
}

static cls_status add_local_memory(struct launch_check *check, uint64_t bytes,
                                   struct error *error) {
    if (__builtin_add_overflow(check->local_bytes, bytes, &check->local_bytes))
        check->local_bytes = UINT64_MAX;
    if (check->local_bytes <= check->limits->local_memory)
        return CLS_OK;
    return error_set_opencl(error, CLS_E_LIMIT, OPENCL_OUT_OF_RESOURCES,
                            "%" PRIu64 " bytes of local memory are above the device's limit of "
                            "%" PRIu64,
                            check->local_bytes, check->limits->local_memory);
}

cls_status launch_check_begin(struct launch_check *check, const struct signature *signature,
                              uint64_t device, const struct msg_launch *launch,
                              struct error *error) {
    *check = (struct launch_check){.signature = signature};
    if (launch->args.count != signature->count) {
        struct buffer text = {0};
        signature_describe(signature, &text);
        error_format(error, CLS_E_TYPE, OPENCL_INVALID_KERNEL_ARGS,
                     "kernel %s takes %zu argument%s, got %zu: %s", signature->name,
                     signature->count, signature->count == 1 ? "" : "s", launch->args.count,
                     buffer_text(&text));
        buffer_release(&text);
        return CLS_E_TYPE;
    }
    for (size_t i = 0; i < signature->limits.count; i++)
        if (signature->limits.items[i].device == device)
            check->limits = &signature->limits.items[i];
    if (!check->limits)
        return error_set_opencl(error, CLS_E_INVALID, OPENCL_INVALID_PROGRAM_EXECUTABLE,
                                "kernel %s is not built for device %" PRIu64, signature->name,
                                device);
    if (check_range(check, launch, error) ||
        add_local_memory(check, check->limits->local_memory_used, error))
        return error_prefix(error, "kernel %s", signature->name);
    return CLS_OK;
}

/* Whether elements of `given` are the parameter's own, with no bytes reinterpreted. */
static bool dtype_fits(const struct param *param, cls_dtype given) {
    if (given == CLS_BOOL)
        return param->dtype == CLS_BOOL || param->dtype == CLS_UINT8 || param->dtype == CLS_INT8;
    return param->dtype == (param->width == 2 ? dtype_component(given) : given);
}

static cls_status refuse_dtype(const struct param *param, cls_dtype given, const char *described,
                               struct error *error) {
    if (dtype_is_record(param->dtype) && dtype_is_record(given))
        return error_set(error, CLS_E_TYPE,
                         "%s is %zu bytes on the device, but the host's record is %zu; match the "
                         "device's padding (a 3-vector is as large and as aligned as a 4-vector)",
                         param->type, dtype_size(param->dtype), dtype_size(given));
    return error_set(error, CLS_E_TYPE, "expects %s (%s), got %s; convert it",
                     dtype_name(param->dtype).text, param->type, described);
}

static cls_status check_array(const struct launch_check *check, const struct param *param,
                              const struct array_type *array, struct error *error) {
    if (param->kind == PARAM_CONSTANT && array->bytes > check->limits->max_constant_size &&
        param->dtype != CLS_RAW)
        return error_set_opencl(error, CLS_E_LIMIT, OPENCL_OUT_OF_RESOURCES,
                                "%" PRIu64 " bytes are above the device's limit of %" PRIu64
                                " for constant memory; declare it global const",
                                array->bytes, check->limits->max_constant_size);
    if (array->dtype == CLS_RAW || param->dtype == CLS_RAW)
        return CLS_OK;
    if (!dtype_fits(param, array->dtype))
        return refuse_dtype(param, array->dtype, array_type_name(array).text, error);
    if (param->width == 1 || dtype_kind(array->dtype) == 'c')
        return CLS_OK;
    uint64_t last = array->ndim ? array->shape[array->ndim - 1] : 1;
    if (param->width == 3 && (array->ndim < 2 || last != 4))
        return error_set(error, CLS_E_TYPE,
                         "each element of %s takes the room of 4 components, so it needs an Nx4 "
                         "array, got %s; pad the rows, or use a scalar pointer with vload3",
                         param->type, array_type_name(array).text);
    if (param->width != 3 && last % param->width)
        return error_set(error, CLS_E_TYPE,
                         "%s needs a last dimension that is a multiple of %u, got %s", param->type,
                         param->width, array_type_name(array).text);
    return CLS_OK;
}

static cls_status bind_value(const struct param *param, const struct msg_arg *arg,
                             struct bound_arg *bound, struct error *error) {
    size_t size = param_size(param);
    cls_dtype given = arg->dtype && *arg->dtype ? dtype_parse(arg->dtype) : 0;
    if (!given)
        return error_set(error, CLS_E_INVALID, "a value needs a known dtype");
    if (param->dtype == CLS_RAW)
        size = arg->value.size;
    else if (given != CLS_RAW && !dtype_fits(param, given))
        return refuse_dtype(param, given, dtype_name(given).text, error);
    *bound = (struct bound_arg){.value = arg->value.data, .size = size};
    if (param->width == 3 && arg->value.size == size / 4 * 3 && size <= sizeof bound->converted) {
        bound->value = memcpy(bound->converted, arg->value.data, arg->value.size);
        return CLS_OK;
    }
    if (arg->value.size == size)
        return CLS_OK;
    if (given == CLS_RAW)
        return error_set_opencl(error, CLS_E_TYPE, OPENCL_INVALID_ARG_SIZE,
                                "%s is %zu bytes, got %zu", param->type, size, arg->value.size);
    return error_set(error, CLS_E_TYPE, "%s has %u components, got %zu", param->type, param->width,
                     arg->value.size / dtype_size(param->dtype));
}

static const char *describe_given(const struct msg_arg *arg) {
    if (arg->array)
        return "an array";
    if (arg->number.kind)
        return "one number";
    if (arg->value.size)
        return "a value";
    if (arg->local)
        return "local memory";
    if (arg->image)
        return "an image";
    if (arg->sampler)
        return "a sampler";
    if (arg->null)
        return "a null pointer";
    return "nothing";
}

static cls_status refuse_kind(const struct param *param, const struct msg_arg *arg,
                              struct error *error) {
    static const char *const wanted[] = {
        [PARAM_VALUE] = "a value",
        [PARAM_GLOBAL] = "an array",
        [PARAM_CONSTANT] = "an array",
        [PARAM_LOCAL] = "a number of local elements",
        [PARAM_IMAGE] = "an image",
        [PARAM_SAMPLER] = "a sampler",
        [PARAM_UNKNOWN] = "anything but a number",
    };
    const char *given = describe_given(arg);
    return error_set_opencl(error, CLS_E_TYPE, OPENCL_INVALID_ARG_VALUE, "expects %s (%s), got %s",
                            wanted[param->kind], param->type, given);
}

static cls_status bind_arg(struct launch_check *check, const struct param *param,
                           const struct msg_arg *arg, const struct array_type *array,
                           struct bound_arg *bound, struct error *error) {
    bool unknown = param->kind == PARAM_UNKNOWN;
    bool pointer = unknown || param->kind == PARAM_GLOBAL || param->kind == PARAM_CONSTANT;
    bound->value = NULL;
    bound->size = 0;
    if (!!arg->array + !!arg->number.kind + !!arg->value.size + !!arg->local + arg->null > 1)
        return error_set(error, CLS_E_INVALID, "give one of array, number, value, local and null");
    if (pointer && array)
        return check_array(check, param, array, error);
    if (pointer && arg->null)
        return CLS_OK;
    if ((unknown || param->kind == PARAM_LOCAL) && arg->local) {
        if (__builtin_mul_overflow(arg->local, param_size(param), &bound->size))
            bound->size = SIZE_MAX;
        return add_local_memory(check, bound->size, error);
    }
    if ((unknown || param->kind == PARAM_VALUE) && arg->value.size)
        return bind_value(param, arg, bound, error);
    if (param->kind == PARAM_VALUE && arg->number.kind && param->width == 1) {
        bound->value = bound->converted;
        bound->size = param_size(param);
        return number_store(arg->number, param->dtype, bound->converted, error);
    }
    return refuse_kind(param, arg, error);
}

static cls_status name_arg(const struct launch_check *check, size_t index, struct error *error) {
    return error_prefix(error, "kernel %s, argument %zu \"%s\"", check->signature->name, index + 1,
                        check->signature->params[index].name);
}

cls_status launch_check_arg(struct launch_check *check, size_t index, const struct msg_arg *arg,
                            const struct array_type *array, struct bound_arg *bound,
                            struct error *error) {
    const struct param *param = &check->signature->params[index];
    return bind_arg(check, param, arg, array, bound, error) ? name_arg(check, index, error)
                                                            : CLS_OK;
}

/* The type's name can have a qualifier before it, and "_depth" in it. A typedef hides the kind. */
static bool image_fits(const char *type, enum image_kind kind) {
    const char *name = strstr(type, "image"), *wanted = image_kind_name(kind);
    size_t size = strlen(wanted);
    if (!name || !name[5] || !strchr("123", name[5]) || name[6] != 'd')
        return true;
    return !strncmp(name + 5, wanted, size) &&
           (!strcmp(name + 5 + size, "_t") || !strcmp(name + 5 + size, "_depth_t"));
}

cls_status launch_check_image(const struct launch_check *check, size_t index,
                              const struct image_type *image, struct error *error) {
    const struct param *param = &check->signature->params[index];
    if (param->kind == PARAM_UNKNOWN)
        return CLS_OK;
    if (param->kind != (image ? PARAM_IMAGE : PARAM_SAMPLER))
        refuse_kind(param, &(struct msg_arg){.image = !!image, .sampler = !image}, error);
    else if (image && !image_fits(param->type, image->kind))
        error_format(error, CLS_E_TYPE, OPENCL_INVALID_ARG_VALUE, "expects %s, got an image%s_t",
                     param->type, image_kind_name(image->kind));
    else
        return CLS_OK;
    return name_arg(check, index, error);
}
