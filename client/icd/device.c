/* Describes a device: as its driver does, less what cannot be offered through the daemon. */
#include "platform.h"

/* Extensions that need no entry point. A name here also stands for longer ones. */
static const char *const offered_extensions[] = {"cl_khr_3d_image_writes",
                                                 "cl_khr_byte_addressable_store",
                                                 "cl_khr_depth_images",
                                                 "cl_khr_device_uuid",
                                                 "cl_khr_expect_assume",
                                                 "cl_khr_extended_async_copies",
                                                 "cl_khr_extended_bit_ops",
                                                 "cl_khr_fp16",
                                                 "cl_khr_fp64",
                                                 "cl_khr_global_int32_",
                                                 "cl_khr_icd",
                                                 "cl_khr_int64_",
                                                 "cl_khr_kernel_clock",
                                                 "cl_khr_local_int32_",
                                                 "cl_khr_srgb_image_writes",
                                                 "cl_amd_fp64",
                                                 "cl_amd_media_ops",
                                                 "cl_amd_printf",
                                                 "cl_nv_compiler_options",
                                                 "cl_nv_device_attribute_query",
                                                 "cl_nv_pragma_unroll"};

static const char *const withheld_features[] = {"__opencl_c_device_enqueue", "__opencl_c_pipes",
                                                "__opencl_c_subgroups"};

/* Queries whose answer here is that many zero bytes. */
static const struct {
    cl_device_info name;
    size_t size;
} withheld[] = {
    {CL_DEVICE_BUILT_IN_KERNELS, 1},
    {CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION, 0},
    {CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES, sizeof(cl_bitfield)},
    {CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof(cl_bool)},
    {CL_DEVICE_ILS_WITH_VERSION, 0},
    {CL_DEVICE_IL_VERSION, 1},
    {CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT, sizeof(cl_uint)},
    {CL_DEVICE_IMAGE_PITCH_ALIGNMENT, sizeof(cl_uint)},
    {CL_DEVICE_MAX_NUM_SUB_GROUPS, sizeof(cl_uint)},
    {CL_DEVICE_MAX_ON_DEVICE_EVENTS, sizeof(cl_uint)},
    {CL_DEVICE_MAX_ON_DEVICE_QUEUES, sizeof(cl_uint)},
    {CL_DEVICE_MAX_PIPE_ARGS, sizeof(cl_uint)},
    {CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT, sizeof(cl_bool)},
    {CL_DEVICE_PARENT_DEVICE, sizeof(cl_device_id)},
    {CL_DEVICE_PARTITION_AFFINITY_DOMAIN, sizeof(cl_bitfield)},
    {CL_DEVICE_PARTITION_MAX_SUB_DEVICES, sizeof(cl_uint)},
    {CL_DEVICE_PARTITION_PROPERTIES, sizeof(cl_device_partition_property)},
    {CL_DEVICE_PARTITION_TYPE, 0},
    {CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS, sizeof(cl_uint)},
    {CL_DEVICE_PIPE_MAX_PACKET_SIZE, sizeof(cl_uint)},
    {CL_DEVICE_PIPE_SUPPORT, sizeof(cl_bool)},
    {CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE, sizeof(cl_uint)},
    {CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE, sizeof(cl_uint)},
    {CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES, sizeof(cl_bitfield)},
    {CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS, sizeof(cl_bool)},
    {CL_DEVICE_SVM_CAPABILITIES, sizeof(cl_bitfield)},
};

static bool starts_with_any(const char *name, const char *const *starts, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!strncmp(name, starts[i], strlen(starts[i])))
            return true;
    return false;
}

static bool extension_is_offered(const char *name) {
    return starts_with_any(name, offered_extensions, COUNT_OF(offered_extensions));
}

static bool feature_is_offered(const char *name) {
    return !starts_with_any(name, withheld_features, COUNT_OF(withheld_features));
}

static cl_int answer_and_release(struct query query, struct buffer *bytes) {
    cl_int result = bytes->failed ? CL_OUT_OF_HOST_MEMORY : answer(query, bytes->data, bytes->size);
    buffer_release(bytes);
    return result;
}

static cl_int answer_extensions(struct query query, const char *at) {
    struct buffer text = {0};
    for (size_t size; (size = strcspn(at += strspn(at, " "), " ")); at += size)
        if (extension_is_offered(at))
            buffer_printf(&text, "%s%.*s", text.size ? " " : "", (int)size, at);
    buffer_append(&text, "", 1);
    return answer_and_release(query, &text);
}

static cl_int answer_names(struct query query, struct bytes all, bool (*is_offered)(const char *)) {
    struct buffer kept = {0};
    cl_name_version item;
    for (size_t at = 0; at + sizeof item <= all.size; at += sizeof item) {
        memcpy(&item, (const char *)all.data + at, sizeof item);
        if (is_offered(item.name))
            buffer_append(&kept, &item, sizeof item);
    }
    return answer_and_release(query, &kept);
}

/* OpenCL 2 requires shared virtual memory and pipes. */
static cl_int answer_version(struct query query, const char *version) {
    struct buffer text = {0};
    if (strncmp(version, "OpenCL 2.", strlen("OpenCL 2.")) != 0)
        return answer_text(query, version);
    buffer_printf(&text, "OpenCL 1.2 (%s)%c", version, 0);
    return answer_and_release(query, &text);
}

static cl_int answer_from_driver(cl_device_id device, cl_device_info name, struct query query) {
    const struct msg_facts *facts =
        platform_facts(device->platform, &device->facts, OP_device_facts,
                       &(struct msg_device_facts){device->about->index});
    if (!facts)
        return platform_failure(device->platform);
    const struct bytes *fact = facts_find(facts, name);
    if (!fact)
        return CL_INVALID_VALUE;
    if (name == CL_DEVICE_EXTENSIONS_WITH_VERSION)
        return answer_names(query, *fact, extension_is_offered);
    if (name == CL_DEVICE_OPENCL_C_FEATURES)
        return answer_names(query, *fact, feature_is_offered);
    return answer(query, fact->data, fact->size);
}

/* The facts by which programs choose a device are answered without opening a session. */
cl_int icd_GetDeviceInfo(cl_device_id device, cl_device_info name, size_t room, void *value,
                         size_t *size) {
    struct query query = {room, value, size};
    if (!is_a(device, KIND_DEVICE))
        return CL_INVALID_DEVICE;
    for (size_t i = 0; i < COUNT_OF(withheld); i++)
        if (withheld[i].name == name)
            return answer(query, &(cl_ulong){0}, withheld[i].size);
    const cls_device *about = device->about;
    switch (name) {
    case CL_DEVICE_PLATFORM:
        return ANSWER(query, cl_platform_id, device->platform);
    case CL_DEVICE_TYPE:
        return ANSWER(query, cl_device_type, device->type);
    case CL_DEVICE_NAME:
        return answer_text(query, about->name);
    case CL_DEVICE_VENDOR:
        return answer_text(query, about->vendor);
    case CL_DEVICE_VERSION:
        return answer_version(query, about->version);
    case CL_DRIVER_VERSION:
        return answer_text(query, about->driver);
    case CL_DEVICE_EXTENSIONS:
        return answer_extensions(query, about->extensions);
    case CL_DEVICE_MAX_COMPUTE_UNITS:
        return ANSWER(query, cl_uint, (cl_uint)about->compute_units);
    case CL_DEVICE_GLOBAL_MEM_SIZE:
        return ANSWER(query, cl_ulong, about->memory);
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
        return ANSWER(query, cl_ulong, about->max_allocation);
    case CL_DEVICE_REFERENCE_COUNT:
        return ANSWER(query, cl_uint, 1);
    case CL_DEVICE_EXECUTION_CAPABILITIES:
        return ANSWER(query, cl_bitfield, CL_EXEC_KERNEL);
    case CL_DEVICE_QUEUE_ON_HOST_PROPERTIES:
        return ANSWER(query, cl_bitfield,
                      CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE);
    case CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED: /* none */
        return answer_text(query, "v0000-01-01-00");
    default:
        return answer_from_driver(device, name, query);
    }
}

uint64_t device_number(cl_device_id device, cl_device_info name) {
    uint64_t value = 0; /* narrower answers fill the low bytes */
    icd_GetDeviceInfo(device, name, sizeof value, &value, NULL);
    return value;
}

int device_position(const cl_device_id *devices, cl_uint count, cl_device_id device) {
    for (cl_uint i = 0; i < count; i++)
        if (devices[i] == device)
            return (int)i;
    return -1;
}

cl_int icd_RetainDevice(cl_device_id device) {
    return is_a(device, KIND_DEVICE) ? CL_SUCCESS : CL_INVALID_DEVICE;
}

cl_int icd_ReleaseDevice(cl_device_id device) {
    return icd_RetainDevice(device);
}

cl_int icd_CreateSubDevices(cl_device_id device, const cl_device_partition_property *properties,
                            cl_uint room, cl_device_id *parts, cl_uint *count) {
    return is_a(device, KIND_DEVICE) ? CL_INVALID_VALUE : CL_INVALID_DEVICE;
}
