/* Describes a device: as its driver does, less what cannot be offered through the daemon. */
#include "platform.h"

#include "offer.h"
#include "protocol/wire/facts.h"

/* Queries whose answer here is that many zero bytes. */
static const struct {
    cl_device_info name;
    size_t size;
} withheld[] = {
    {CL_DEVICE_BUILT_IN_KERNELS, 1},
    {CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION, 0},
    {CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES, sizeof(cl_bitfield)},
    {CL_DEVICE_MAX_ON_DEVICE_EVENTS, sizeof(cl_uint)},
    {CL_DEVICE_MAX_ON_DEVICE_QUEUES, sizeof(cl_uint)},
    {CL_DEVICE_MAX_PIPE_ARGS, sizeof(cl_uint)},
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
    {CL_DEVICE_SVM_CAPABILITIES, sizeof(cl_bitfield)},
};

/* The program gets pointers to the strings, which must last as long as the device. */
static cl_int answer_texts(cl_device_id device, cl_device_info name, struct bytes fact,
                           struct query query) {
    struct buffer *_Atomic *slot = &device->text_lists[name % COUNT_OF(device->text_lists)];
    struct buffer *texts = *slot, *none = NULL, pointers = {0};
    if (!texts && (texts = calloc(1, sizeof *texts))) {
        buffer_append(texts, fact.data, fact.size);
        buffer_text(texts);
        if (texts->failed || !atomic_compare_exchange_strong(slot, &none, texts)) {
            buffer_release(texts);
            free(texts);
            texts = none;
        }
    }
    for (size_t at = 0; texts && at < texts->size; at += strlen(texts->data + at) + 1)
        buffer_append(&pointers, &(const char *){texts->data + at}, sizeof(const char *));
    cl_int result = !texts || pointers.failed ? CL_OUT_OF_HOST_MEMORY
                                              : answer(query, pointers.data, pointers.size);
    buffer_release(&pointers);
    return result;
}

static cl_int answer_from(cl_device_id device, field_list_fact facts, cl_device_info name,
                          struct query query) {
    const struct bytes *fact = facts_find(facts, name);
    if (!fact)
        return CL_INVALID_VALUE;
    return device_query_lists_texts(name) ? answer_texts(device, name, *fact, query)
                                          : offer_answer(query, name, *fact);
}

/* The ranges of queries whose answers depend only on the device's model and its driver. */
static const struct {
    cl_device_info first, last;
} unchanging[] = {
    {0x1077, 0x12ff}, /* Khronos's later ones */
    {0x4030, 0x4033}, /* cl_amd_device_attribute_query: work-groups and constants */
    {0x4040, 0x404c}, /* the same: SIMD units, memory banks and the like */
    {0x40e0, 0x40e0}, /* cl_khr_spir */
    {0x4108, 0x4108}, /* cl_intel_required_subgroup_size */
    {0x4250, 0x4256}, /* cl_intel_device_attribute_query */
};

/* Another extension's answer may change, as that of free memory does. So all that is remembered of
 * it is that the driver has none. */
static cls_status ask_driver(cls_session *session, cl_device_id device, cl_device_info name,
                             struct kept_message **reply) {
    struct msg_device_facts request = {device->about->index, name};
    struct question question = {context_recipe(session, NULL), OP_device_facts, &request};
    for (size_t i = 0; i < COUNT_OF(unchanging); i++)
        if (name >= unchanging[i].first && name <= unchanging[i].last)
            return question_ask(session, question, &request, OP_facts, reply);
    if (question_is_proven(session, question))
        return (*reply = message_create(OP_facts, &(struct msg_facts){0})) ? CLS_OK
                                                                           : fail_no_memory();
    cls_status status = request_call(session, OP_device_facts, &request, OP_facts, reply);
    if (!status && !(*reply)->message.as.facts.facts.count)
        question_prove(session, question);
    return status;
}

static cl_int answer_from_driver(cl_device_id device, cl_device_info name, struct query query) {
    if (name < CL_DEVICE_TYPE || offer_lacks_query(name))
        return CL_INVALID_VALUE;
    if (device->facts.count && device_query_is_lasting(name))
        return answer_from(device, device->facts, name, query);
    struct kept_message *reply;
    cls_session *session = platform_session(device->platform);
    if (!session || ask_driver(session, device, name, &reply))
        return platform_failure(device->platform);
    cl_int result = answer_from(device, reply->message.as.facts.facts, name, query);
    message_destroy(reply);
    return result;
}

static cl_int answer_queue_properties(cl_device_id device, struct query query) {
    cl_command_queue_properties flags = 0;
    cl_int result = answer_from_driver(device, CL_DEVICE_QUEUE_ON_HOST_PROPERTIES,
                                       (struct query){sizeof flags, &flags});
    return result ? result : ANSWER(query, cl_bitfield, flags & HOST_QUEUE_FLAGS);
}

cl_int icd_GetDeviceInfo(cl_device_id device, cl_device_info name, size_t room, void *value,
                         size_t *size) {
    struct query query = {room, value, size};
    if (!is_a(device, KIND_DEVICE))
        return CL_INVALID_DEVICE;
    for (size_t i = 0; i < COUNT_OF(withheld); i++)
        if (withheld[i].name == name)
            return answer(query, &(cl_ulong){0}, withheld[i].size);
    switch (name) {
    case CL_DEVICE_PLATFORM:
        return ANSWER(query, cl_platform_id, device->platform->shown);
    case CL_DEVICE_REFERENCE_COUNT:
        return ANSWER(query, cl_uint, 1);
    case CL_DEVICE_EXECUTION_CAPABILITIES:
        return ANSWER(query, cl_bitfield, CL_EXEC_KERNEL);
    case CL_DEVICE_QUEUE_ON_HOST_PROPERTIES:
        return answer_queue_properties(device, query);
    default:
        return answer_from_driver(device, name, query);
    }
}

bool device_has_extension(cl_device_id device, const char *name) {
    size_t size = strlen(name);
    for (const char *at = device->about->extensions; (at = strstr(at, name)); at += size)
        if (!at[size] || at[size] == ' ')
            return true;
    return false;
}

cl_int icd_GetDeviceAndHostTimer(cl_device_id device, cl_ulong *on_device, cl_ulong *on_host) {
    cl_ulong resolution = 0;
    if (!is_a(device, KIND_DEVICE))
        return CL_INVALID_DEVICE;
    icd_GetPlatformInfo(device->platform, CL_PLATFORM_HOST_TIMER_RESOLUTION, sizeof resolution,
                        &resolution, NULL);
    if (!resolution)
        return CL_INVALID_OPERATION;
    if (!on_device || !on_host)
        return CL_INVALID_VALUE;
    struct kept_message *reply;
    cls_session *session = platform_session(device->platform);
    if (!session || request_call(session, OP_timers, &(struct msg_timers){device->about->index},
                                 OP_timestamps, &reply))
        return platform_failure(device->platform);
    *on_device = reply->message.as.timestamps.device;
    *on_host = reply->message.as.timestamps.host;
    message_destroy(reply);
    return CL_SUCCESS;
}

cl_int icd_GetHostTimer(cl_device_id device, cl_ulong *on_host) {
    return icd_GetDeviceAndHostTimer(device, &(cl_ulong){0}, on_host);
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
