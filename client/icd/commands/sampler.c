/* Samplers. */
#include "memory.h"

static void destroy(void *object) {
    cl_sampler sampler = object;
    object_unlist(sampler);
    handle_destroy(sampler->remote);
    object_drop(sampler->context);
    object_free(sampler);
}

cl_sampler icd_CreateSampler(cl_context context, cl_bool normalized, cl_addressing_mode addressing,
                             cl_filter_mode filter, cl_int *result_out) {
    if (!is_a(context, KIND_CONTEXT))
        return created(NULL, CL_INVALID_CONTEXT, result_out);
    if (!context_limit(context, CL_DEVICE_IMAGE_SUPPORT))
        return created(NULL, CL_INVALID_OPERATION, result_out);
    if (normalized > CL_TRUE || addressing - CL_ADDRESS_NONE >= ADDRESSING_COUNT ||
        (filter != CL_FILTER_NEAREST && filter != CL_FILTER_LINEAR))
        return created(NULL, CL_INVALID_VALUE, result_out);
    cl_sampler sampler = object_create(KIND_SAMPLER, sizeof *sampler, destroy);
    if (!sampler)
        return created(NULL, CL_OUT_OF_HOST_MEMORY, result_out);
    sampler->context = object_hold(context);
    sampler->normalized = normalized;
    sampler->addressing = addressing;
    sampler->filter = filter;
    object_list(sampler);
    struct msg_sampler request = {.context = context_id(context->remote),
                                  .normalized = normalized,
                                  .linear = filter == CL_FILTER_LINEAR,
                                  .addressing = addressing_names[addressing - CL_ADDRESS_NONE]};
    /* Some drivers refuse to repeat coordinates that are not normalized. */
    struct creation creation = {.wait = !normalized && addressing >= CL_ADDRESS_REPEAT};
    return created(sampler,
                   context_create_remote(context, &sampler->remote, OP_sampler, &request,
                                         &request.id, creation),
                   result_out);
}

cl_sampler icd_CreateSamplerWithProperties(cl_context context, const cl_sampler_properties *given,
                                           cl_int *result_out) {
    /* In the order of their keys. */
    cl_uint values[] = {CL_TRUE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST};
    struct properties properties;
    if (!properties_keep(&properties, given))
        return created(NULL, CL_INVALID_VALUE, result_out);
    for (const cl_ulong *item = properties.items; *item; item += 2) {
        if (*item - CL_SAMPLER_NORMALIZED_COORDS >= COUNT_OF(values))
            return created(NULL, CL_INVALID_VALUE, result_out);
        values[*item - CL_SAMPLER_NORMALIZED_COORDS] = (cl_uint)item[1];
    }
    cl_sampler sampler = icd_CreateSampler(context, values[0], values[1], values[2], result_out);
    if (sampler)
        sampler->properties = properties;
    return sampler;
}

cl_int icd_RetainSampler(cl_sampler sampler) {
    return object_retain(sampler, KIND_SAMPLER);
}

cl_int icd_ReleaseSampler(cl_sampler sampler) {
    return object_release(sampler, KIND_SAMPLER);
}

cl_int icd_GetSamplerInfo(cl_sampler sampler, cl_sampler_info name, size_t room, void *value,
                          size_t *size) {
    struct query query = {room, value, size};
    if (!is_a(sampler, KIND_SAMPLER))
        return CL_INVALID_SAMPLER;
    switch (name) {
    case CL_SAMPLER_REFERENCE_COUNT:
        return ANSWER(query, cl_uint, sampler->object.references);
    case CL_SAMPLER_CONTEXT:
        return ANSWER(query, cl_context, sampler->context);
    case CL_SAMPLER_NORMALIZED_COORDS:
        return ANSWER(query, cl_bool, sampler->normalized);
    case CL_SAMPLER_ADDRESSING_MODE:
        return ANSWER(query, cl_addressing_mode, sampler->addressing);
    case CL_SAMPLER_FILTER_MODE:
        return ANSWER(query, cl_filter_mode, sampler->filter);
    case CL_SAMPLER_PROPERTIES:
        return answer(query, sampler->properties.items, sampler->properties.size);
    default:
        return CL_INVALID_VALUE;
    }
}
