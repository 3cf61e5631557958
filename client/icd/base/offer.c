/* What the ICD takes out of a driver's answers: features, extensions, and versions that need them.
 */
#include "offer.h"

#include "protocol/wire/facts.h"

/* Extensions that add calls, or properties and formats that calls would have to pass on, and the
 * language's features that need such calls. Any name that contains one of these is withheld. */
static const char *const withheld_names[] = {
    /* Sharing with other APIs */
    "_gl_", "_egl_", "_d3d", "_dx9_", "_va_api_", "_sharing", "_external_", "_semaphore",
    "_import_memory", "_host_ptr", "_gralloc_",
    /* Pointers */
    "_svm", "_shared_virtual_memory", "_unified_shared_memory", "_buffer_device_address",
    /* Other kinds of command and queue */
    "_command_buffer", "_device_enqueue", "_pipe", "_cancel_command", "_command_queue_families",
    "_exec_by_local_thread", "_concurrent_dispatch", "_queue_no_sync_operations", "_job_slot_",
    "_scheduling_controls", "_controlled_kernel_termination", "_suggested_local_work_size",
    "cl_intel_accelerator", "cl_intel_motion_estimation", "cl_intel_advanced_motion_estimation",
    /* Contexts and devices */
    "_device_fission", "_device_partition", "_terminate_context", "_initialize_memory",
    "_driver_diagnostics", "_perf_hint", "_safety_mechanisms", "_icd_unloadable", "cl_arm_printf",
    "cl_APPLE_", "cl_amd_event_callback", "cl_amd_offline_devices", "cl_amd_assembly_program",
    /* Memory objects and images */
    "_create_buffer", "_create_mem_object", "_mem_properties", "_mem_channel_", "_mem_alloc_",
    "_protected_memory", "_cached_allocations", "_immutable_memory", "_migrate_memobject",
    "_content_size", "_bus_addressable_memory", "_copy_buffer_p2p", "_mipmap", "_yuv",
    "cl_ext_image_"};

/* The queries of some of those, which programs ask without looking for the extension. */
static const cl_device_info withheld_queries[][2] = {
    {0x1077, 0x1077}, /* unified SVM */
    {0x129a, 0x12b0}, /* command buffers */
    {0x204c, 0x2052}, /* semaphores and external memory */
    {0x4054, 0x4058}, /* device fission */
    {0x4190, 0x4194}, /* Intel's unified shared memory */
};

bool offer_lacks_query(cl_device_info name) {
    for (size_t i = 0; i < COUNT_OF(withheld_queries); i++)
        if (name >= withheld_queries[i][0] && name <= withheld_queries[i][1])
            return true;
    return false;
}

static bool is_offered(const char *name, size_t size) {
    for (size_t i = 0; i < COUNT_OF(withheld_names); i++)
        if (memmem(name, size, withheld_names[i], strlen(withheld_names[i])))
            return false;
    return true;
}

static void keep_extensions(struct buffer *kept, const char *at) {
    while (*at) {
        size_t name = strcspn(at, " "), size = name + strspn(at + name, " ");
        if (is_offered(at, name))
            buffer_append(kept, at, size);
        at += size;
    }
}

/* OpenCL 2 requires shared virtual memory and pipes, and 3.1 a call that suggests local sizes. */
static unsigned offered_version(unsigned version) {
    return version / 10 == 2 ? 12 : LESSER(version, 30);
}

/* This query names the newest language that has all of the earlier ones, pipes included. */
static unsigned offered_language(unsigned version) {
    return LESSER(version, 12);
}

static void keep_version(struct buffer *kept, const char *text, unsigned (*offered)(unsigned)) {
    unsigned own = version_number(text), version = offered(own);
    int start = (int)strcspn(text, "0123456789");
    if (version == own)
        buffer_printf(kept, "%s", text);
    else
        buffer_printf(kept, "%.*s%u.%u%s", start, text, version / 10, version % 10,
                      text + start + strlen("3.0"));
}

static unsigned as_number(cl_version version) {
    return CL_VERSION_MAJOR(version) * 10 + CL_VERSION_MINOR(version);
}

static void keep_numeric_version(struct buffer *kept, struct bytes fact) {
    cl_version version = 0;
    if (fact.size == sizeof version)
        memcpy(&version, fact.data, sizeof version);
    unsigned offered = offered_version(as_number(version));
    if (offered != as_number(version))
        version = CL_MAKE_VERSION(offered / 10, offered % 10, 0);
    buffer_append(kept, &version, sizeof version);
}

static void keep_names(struct buffer *kept, struct bytes fact, bool are_languages) {
    cl_name_version item;
    for (size_t at = 0; at + sizeof item <= fact.size; at += sizeof item) {
        memcpy(&item, (const char *)fact.data + at, sizeof item);
        unsigned version = as_number(item.version);
        if (are_languages ? offered_version(version) == version
                          : is_offered(item.name, strnlen(item.name, sizeof item.name)))
            buffer_append(kept, &item, sizeof item);
    }
}

static void keep_text(struct buffer *kept, cl_uint name, struct bytes fact) {
    struct buffer given = {0};
    buffer_append(&given, fact.data, fact.size);
    const char *text = buffer_text(&given);
    if (name == CL_PLATFORM_EXTENSIONS || name == CL_DEVICE_EXTENSIONS)
        keep_extensions(kept, text);
    else
        keep_version(kept, text,
                     name == CL_DEVICE_OPENCL_C_VERSION ? offered_language : offered_version);
    if (name == CL_PLATFORM_VERSION)
        buffer_printf(kept, " (clserve " CLSERVE_VERSION ")");
    buffer_append(kept, "", 1);
    kept->failed |= given.failed;
    buffer_release(&given);
}

cl_int offer_answer(struct query query, cl_uint name, struct bytes fact) {
    struct buffer kept = {0};
    switch (name) {
    case CL_PLATFORM_VERSION:
    case CL_PLATFORM_EXTENSIONS:
    case CL_DEVICE_VERSION:
    case CL_DEVICE_OPENCL_C_VERSION:
    case CL_DEVICE_EXTENSIONS:
        keep_text(&kept, name, fact);
        break;
    case CL_PLATFORM_NUMERIC_VERSION:
    case CL_DEVICE_NUMERIC_VERSION:
        keep_numeric_version(&kept, fact);
        break;
    case CL_PLATFORM_EXTENSIONS_WITH_VERSION:
    case CL_DEVICE_EXTENSIONS_WITH_VERSION:
    case CL_DEVICE_OPENCL_C_FEATURES:
    case CL_DEVICE_OPENCL_C_ALL_VERSIONS:
        keep_names(&kept, fact, name == CL_DEVICE_OPENCL_C_ALL_VERSIONS);
        break;
    default:
        return answer(query, fact.data, fact.size);
    }
    cl_int result = kept.failed ? CL_OUT_OF_HOST_MEMORY : answer(query, kept.data, kept.size);
    buffer_release(&kept);
    return result;
}
