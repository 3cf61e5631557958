/* Creates buffers, and what all memory objects have in common. */
#include "memory.h"

#include "contents.h"
#include "known.h"
#include "map.h"
#include "mirror.h"

#define INTEL_VENDOR_ID 0x8086
/* CL_MEM_FORCE_HOST_MEMORY_INTEL and CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL, which change no result.
 */
#define INTEL_HINTS (1 << 20 | 1 << 23)

typedef void(CL_CALLBACK *memory_destructor)(cl_mem, void *);

static void destroy(void *object) {
    cl_mem memory = object;
    object_unlist(memory);
    if (mirror_postpone(memory, destroy))
        return;
    mirror_close(memory);
    handle_destroy(memory->remote);
    memory->remote = NULL;
    if (map_postpone(memory, destroy))
        return;
    for (struct destructor destructor; destructor_take(&memory->destructors, &destructor);)
        ((memory_destructor)destructor.function)(memory, destructor.data);
    map_release(memory);
    contents_release(memory);
    known_forget(memory);
    object_drop(memory->parent);
    object_drop(memory->context);
    object_free(memory);
}

static bool at_most_one(cl_mem_flags flags) {
    return !(flags & (flags - 1));
}

/* A child may restrict its parent's access flags, and otherwise inherits them. */
static bool inherit(cl_mem_flags *flags, cl_mem_flags parent) {
    cl_mem_flags device = *flags & DEVICE_ACCESS, host = *flags & HOST_ACCESS;
    bool parent_limits_device = parent & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY);
    bool parent_limits_host = parent & HOST_ACCESS;
    bool device_allowed = !device || parent & device || !parent_limits_device;
    bool host_allowed =
        !host || parent & host || host == CL_MEM_HOST_NO_ACCESS || !parent_limits_host;
    bool narrower = !(*flags & HOST_POINTER) && device_allowed && host_allowed;
    *flags |= parent & (HOST_POINTER | (device ? 0 : DEVICE_ACCESS) | (host ? 0 : HOST_ACCESS));
    return narrower;
}

static bool are_known(cl_context context, cl_mem_flags flags) {
    cl_device_id device = context->devices[0];
    cl_mem_flags others = flags & ~(cl_mem_flags)(DEVICE_ACCESS | HOST_ACCESS | HOST_POINTER);
    return !others ||
           (!(others & ~(cl_mem_flags)INTEL_HINTS) && device->type & CL_DEVICE_TYPE_GPU &&
            device_number(device, CL_DEVICE_VENDOR_ID) == INTEL_VENDOR_ID);
}

cl_int memory_make(cl_mem *out, cl_context context, cl_mem_flags flags, void *host, cl_mem parent) {
    *out = NULL;
    if (!are_known(context, flags) || !at_most_one(flags & DEVICE_ACCESS) ||
        !at_most_one(flags & HOST_ACCESS) ||
        (flags & CL_MEM_USE_HOST_PTR && (flags & HOST_POINTER) != CL_MEM_USE_HOST_PTR) ||
        (parent && !inherit(&flags, parent->flags)))
        return CL_INVALID_VALUE;
    bool needs_pointer = !parent && flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR);
    bool has_pointer = host != NULL;
    if (has_pointer != needs_pointer)
        return CL_INVALID_HOST_PTR;
    cl_mem memory = *out = object_create(KIND_MEMORY, sizeof *memory, destroy);
    if (!memory)
        return CL_OUT_OF_HOST_MEMORY;
    pthread_mutex_init(&memory->lock, NULL);
    memory->context = object_hold(context);
    memory->type = CL_MEM_OBJECT_BUFFER;
    memory->flags = flags ? flags : CL_MEM_READ_WRITE;
    memory->parent = parent ? object_hold(parent) : NULL;
    memory->root = parent ? parent->root : memory;
    memory->offset = parent ? parent->offset : 0;
    if (parent)
        memory->host_pointer = parent->host_pointer;
    else
        memory->host_pointer = flags & CL_MEM_USE_HOST_PTR ? host : NULL;
    return CL_SUCCESS;
}

cl_mem memory_complete(cl_mem memory, void *host, cl_int result, cl_int *result_out) {
    if (!result && host && memory->host_pointer) {
        memory->unsent = true;
        if (mirrors_are_needed(memory->context))
            result = context_result(memory->context, mirror_open(memory));
    } else if (!result && host) {
        result = context_result(memory->context, contents_send(memory, host));
    }
    if (!result)
        object_list(memory);
    return created(memory, result, result_out);
}

cl_mem memory_with_properties(cl_mem memory, const cl_mem_properties *properties,
                              cl_int *result_out) {
    if (memory && properties && *properties)
        return created(memory, CL_INVALID_PROPERTY, result_out);
    if (memory)
        memory->has_properties = properties;
    return memory;
}

cl_mem icd_CreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                        cl_int *result_out) {
    cl_mem buffer = NULL;
    cl_int result = is_a(context, KIND_CONTEXT) ? memory_make(&buffer, context, flags, host, NULL)
                                                : CL_INVALID_CONTEXT;
    /* NVIDIA allows more than the limit that it states, so above that the driver decides. */
    if (!result && (!size || size > context_limit(context, CL_DEVICE_GLOBAL_MEM_SIZE)))
        result = CL_INVALID_BUFFER_SIZE;
    if (result)
        return created(buffer, result, result_out);
    uint64_t shape = buffer->size = size;
    struct msg_array request = {
        .context = context_id(context->remote), .dtype = "raw", .shape = {&shape, 1}};
    result = contents_allocate(buffer, OP_array, &request, &request.id,
                               size > context_limit(context, CL_DEVICE_MAX_MEM_ALLOC_SIZE));
    return memory_complete(buffer, host, result, result_out);
}

cl_mem icd_CreateBufferWithProperties(cl_context context, const cl_mem_properties *properties,
                                      cl_mem_flags flags, size_t size, void *host,
                                      cl_int *result_out) {
    return memory_with_properties(icd_CreateBuffer(context, flags, size, host, result_out),
                                  properties, result_out);
}

static bool is_aligned(cl_context context, size_t offset) {
    uint64_t step = context_limit(context, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8;
    return step && offset % step == 0;
}

static cl_int check_region(cl_mem parent, const cl_buffer_region *region) {
    if (region->origin > parent->size || region->size > parent->size - region->origin)
        return CL_INVALID_VALUE;
    return region->size ? CL_SUCCESS : CL_INVALID_BUFFER_SIZE;
}

cl_mem icd_CreateSubBuffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type,
                           const void *info, cl_int *result_out) {
    const cl_buffer_region *region = info;
    cl_mem buffer = NULL;
    if (!is_a(parent, KIND_MEMORY) || parent->type != CL_MEM_OBJECT_BUFFER || parent->parent)
        return created(NULL, CL_INVALID_MEM_OBJECT, result_out);
    cl_int result = type == CL_BUFFER_CREATE_TYPE_REGION && region
                        ? memory_make(&buffer, parent->context, flags, NULL, parent)
                        : CL_INVALID_VALUE;
    if (result || (result = check_region(parent, region)))
        return created(buffer, result, result_out);
    buffer->offset = region->origin;
    buffer->size = region->size;
    if (buffer->host_pointer)
        buffer->host_pointer += region->origin;
    struct msg_view request = {
        .array = parent->remote->id, .offset = region->origin, .size = region->size};
    /* Some drivers accept an unaligned offset, so the driver checks the alignment. */
    result = context_create_remote(
        parent->context, &buffer->remote, OP_view, &request, &request.id,
        (struct creation){.wait = !is_aligned(parent->context, region->origin)});
    return memory_complete(buffer, NULL, result, result_out);
}

cl_int icd_RetainMemObject(cl_mem memory) {
    return object_retain(memory, KIND_MEMORY);
}

cl_int icd_ReleaseMemObject(cl_mem memory) {
    return object_release(memory, KIND_MEMORY);
}

cl_int icd_SetMemObjectDestructorCallback(cl_mem memory, memory_destructor function, void *data) {
    return is_a(memory, KIND_MEMORY)
               ? destructor_add(&memory->destructors, (void (*)(void))function, data)
               : CL_INVALID_MEM_OBJECT;
}

cl_int icd_GetMemObjectInfo(cl_mem memory, cl_mem_info name, size_t room, void *value,
                            size_t *size) {
    struct query query = {room, value, size};
    if (!is_a(memory, KIND_MEMORY))
        return CL_INVALID_MEM_OBJECT;
    switch (name) {
    case CL_MEM_TYPE:
        return ANSWER(query, cl_mem_object_type, memory->type);
    case CL_MEM_FLAGS:
        return ANSWER(query, cl_mem_flags, memory->flags);
    case CL_MEM_SIZE:
        return ANSWER(query, size_t, memory->size);
    case CL_MEM_HOST_PTR:
        return ANSWER(query, void *, memory->host_pointer);
    case CL_MEM_MAP_COUNT:
        return ANSWER(query, cl_uint, memory->map_count);
    case CL_MEM_REFERENCE_COUNT:
        return ANSWER(query, cl_uint, memory->object.references);
    case CL_MEM_CONTEXT:
        return ANSWER(query, cl_context, memory->context);
    case CL_MEM_ASSOCIATED_MEMOBJECT:
        return ANSWER(query, cl_mem, memory->parent);
    case CL_MEM_OFFSET:
        return ANSWER(query, size_t, memory->type == CL_MEM_OBJECT_BUFFER ? memory->offset : 0);
    case CL_MEM_USES_SVM_POINTER:
        return ANSWER(query, cl_bool, CL_FALSE);
    case CL_MEM_PROPERTIES:
        return answer(query, &(cl_mem_properties){0},
                      memory->has_properties ? sizeof(cl_mem_properties) : 0);
    default:
        return CL_INVALID_VALUE;
    }
}
