/* What one device says of a kernel's work-groups and sub-groups. */
#include "program.h"

#define FIRST_VENDOR_QUERY 0x4000
#define MAX_KEPT_ANSWERS 64

/* Programs ask about sub-groups before each launch, so the answers are kept. */
struct kept_answer {
    struct sub_group_query {
        size_t name, room, input_size, input[3];
    } question;
    size_t size, value[3];
};

/* With NULL, the program must have one device. -1 if it is not built for the device. */
static int variant_index(cl_kernel kernel, cl_device_id device) {
    cl_program program = kernel->program;
    int index = !device && program->device_count == 1
                    ? 0
                    : device_position(program->devices, program->device_count, device);
    return index >= 0 && kernel->variants[index] ? index : -1;
}

static cl_int ask_driver(cl_kernel kernel, int index, struct msg_kernel_facts request,
                         struct query query) {
    cl_context context = kernel->program->context;
    struct kept_message *reply;
    const struct handle *remote = kernel->variants[index]->remote;
    request.device = kernel->program->devices[index]->about->index;
    struct msg_kernel_facts lasting = request;
    request.kernel = remote->id;
    if (question_ask(context->session, (struct question){remote->recipe, OP_kernel_facts, &lasting},
                     &request, OP_facts, &reply))
        return platform_failure(context->platform);
    const struct bytes *fact = facts_find(reply->message.as.facts.facts, request.query);
    cl_int result = fact ? answer(query, fact->data, fact->size) : CL_INVALID_VALUE;
    message_destroy(reply);
    return result;
}

cl_int icd_GetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                  cl_kernel_work_group_info name, size_t room, void *value,
                                  size_t *size) {
    struct query query = {room, value, size};
    if (!is_a(kernel, KIND_KERNEL))
        return CL_INVALID_KERNEL;
    int index = variant_index(kernel, device);
    if (index < 0)
        return CL_INVALID_DEVICE;
    const struct msg_launch_limits *limits = kernel->variants[index]->signature.limits.items;
    size_t required[3] = {0}, local_bytes = limits->local_memory_used;
    for (size_t i = 0; i < 3 && i < limits->required_local_size.count; i++)
        required[i] = limits->required_local_size.items[i];
    for (size_t i = 0; i < kernel->first->signature.count; i++)
        local_bytes += kernel->wire[i].local;
    switch (name) {
    case CL_KERNEL_WORK_GROUP_SIZE:
        return ANSWER(query, size_t, limits->promised_group_size);
    case CL_KERNEL_COMPILE_WORK_GROUP_SIZE:
        return answer(query, required, sizeof required);
    case CL_KERNEL_LOCAL_MEM_SIZE:
        return ANSWER(query, cl_ulong, local_bytes);
    case CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE:
        return ANSWER(query, size_t, limits->preferred_multiple);
    case CL_KERNEL_PRIVATE_MEM_SIZE:
        return ANSWER(query, cl_ulong, limits->private_memory);
    default:
        return name < FIRST_VENDOR_QUERY
                   ? CL_INVALID_VALUE
                   : ask_driver(kernel, index, (struct msg_kernel_facts){.query = name}, query);
    }
}

static bool has_sub_groups(cl_device_id device) {
    return device_number(device, CL_DEVICE_MAX_NUM_SUB_GROUPS) ||
           device_has_extension(device, "cl_khr_subgroups") ||
           device_has_extension(device, "cl_intel_subgroups");
}

/* Completes `found`, which has its question. With the program's lock held. */
static cl_int find_answer(cl_kernel kernel, int index, struct kept_answer *found) {
    struct buffer *answers = &kernel->variants[index]->answers;
    const struct kept_answer *kept = (const void *)answers->data;
    const struct sub_group_query *question = &found->question;
    size_t count = answers->size / sizeof *kept;
    for (size_t i = 0; i < count; i++)
        if (!memcmp(&kept[i].question, question, sizeof *question)) {
            *found = kept[i];
            return CL_SUCCESS;
        }
    cl_int result =
        ask_driver(kernel, index,
                   (struct msg_kernel_facts){.query = question->name,
                                             .sub_groups = true,
                                             .input = {question->input, question->input_size},
                                             .size = question->room},
                   (struct query){sizeof found->value, found->value, &found->size});
    if (!result && count < MAX_KEPT_ANSWERS)
        buffer_append(answers, found, sizeof *found);
    return result;
}

cl_int icd_GetKernelSubGroupInfo(cl_kernel kernel, cl_device_id device,
                                 cl_kernel_sub_group_info name, size_t input_size,
                                 const void *input, size_t room, void *value, size_t *size) {
    if (!is_a(kernel, KIND_KERNEL))
        return CL_INVALID_KERNEL;
    cl_program program = kernel->program;
    int index = variant_index(kernel, device);
    if (index < 0)
        return CL_INVALID_DEVICE;
    if (!has_sub_groups(program->devices[index]))
        return CL_INVALID_OPERATION;
    struct kept_answer found = {{name, value ? room : 0, input ? input_size : 0}};
    bool needs_range = name == CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE ||
                       name == CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE;
    bool lacks_range = needs_range && !found.question.input_size; /* which PoCL 6 overlooks */
    if (lacks_range || found.question.input_size > sizeof found.question.input)
        return CL_INVALID_VALUE;
    if (input)
        memcpy(found.question.input, input, input_size);
    pthread_mutex_lock(&program->lock);
    cl_int result = find_answer(kernel, index, &found);
    pthread_mutex_unlock(&program->lock);
    return result ? result : answer((struct query){room, value, size}, found.value, found.size);
}
