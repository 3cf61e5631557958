/* Launches. */
#include "program.h"

static struct uints widen(const size_t *sizes, cl_uint dims, uint64_t room[3]) {
    for (cl_uint i = 0; sizes && i < dims; i++)
        room[i] = sizes[i];
    return (struct uints){room, sizes ? dims : 0};
}

/* What only the driver can allow or refuse. */
struct groups {
    uint64_t size; /* 1 if the driver is to choose */
    bool non_uniform;
};

static cl_int check(cl_kernel kernel, const struct variant *variant,
                    const struct msg_launch *request, struct groups *groups) {
    const struct signature *signature = &variant->signature;
    struct launch_check state;
    struct bound_arg bound;
    for (size_t i = 0; i < signature->count; i++) {
        const struct arg *arg = &kernel->args[i];
        /* The id of an object that was released may be another's by now. */
        if (!arg->set || (arg->object && object_serial(arg->object) != arg->serial))
            return CL_INVALID_KERNEL_ARGS;
    }
    cls_status status = launch_check_begin(&state, signature, signature->limits.items->device,
                                           request, thread_error());
    for (size_t i = 0; !status && i < signature->count; i++)
        if (kernel->wire[i].local)
            status = launch_check_arg(&state, i, &kernel->wire[i], NULL, &bound, thread_error());
    *groups = (struct groups){.size = 1};
    for (size_t i = 0; !status && i < state.local.count; i++) {
        groups->size *= state.local.items[i];
        if (state.limits->non_uniform)
            groups->non_uniform |= request->global.items[i] % state.local.items[i] != 0;
    }
    return context_result(kernel->program->context, status);
}

static void note_proven(struct variant *variant, struct groups groups) {
    if (groups.size > variant->proven_group)
        variant->proven_group = groups.size;
    if (groups.non_uniform)
        variant->proven_non_uniform = true;
}

/* NVIDIA promises groups of 256 and runs larger ones if the registers suffice, and only some
 * builds allow groups that do not divide the global size. Programs that tune themselves need the
 * verdict from this call, so the first such launch waits for it, unless an earlier run had it. */
static cl_int send_trial(struct work *work, struct variant *variant, struct msg_launch *request,
                         struct groups groups) {
    cls_session *session = work->order.session;
    const uint64_t shape[] = {groups.size, groups.non_uniform};
    struct question question = {variant->remote->recipe, OP_launch,
                                &(struct msg_launch){.local = {shape, COUNT_OF(shape)}}};
    if (question_is_proven(session, question)) {
        note_proven(variant, groups);
        return enqueue_send(work, OP_launch, request);
    }
    cls_event *sent;
    request->trial = true;
    cls_status status = order_submit(&work->order, OP_launch, request, NULL, false, &sent);
    if (!status)
        status = event_await(sent, &sent->released);
    if (!status) {
        note_proven(variant, groups);
        question_prove(session, question);
    }
    return enqueue_end(work, status, sent, false);
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_command_type type, cl_uint dims,
                     const size_t *offset, const size_t *global, const size_t *local,
                     struct events events) {
    static const size_t nothing[3];
    if (!is_a(queue, KIND_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
    if (!is_a(kernel, KIND_KERNEL))
        return CL_INVALID_KERNEL;
    cl_program program = kernel->program;
    if (program->context != queue->context)
        return CL_INVALID_CONTEXT;
    int index = device_position(program->devices, program->device_count, queue->device);
    if (index < 0 || !kernel->variants[index])
        return CL_INVALID_PROGRAM_EXECUTABLE;
    if (dims < 1 || dims > 3)
        return CL_INVALID_WORK_DIMENSION;
    struct variant *variant = kernel->variants[index];
    uint64_t sizes[3][3] = {0};
    struct groups groups;
    struct msg_launch request = {.kernel = variant->remote->id,
                                 .global = widen(global ? global : nothing, dims, sizes[0]),
                                 .local = widen(local, dims, sizes[1]),
                                 .offset = widen(offset, dims, sizes[2]),
                                 .args = {kernel->wire, variant->signature.count}};
    bool empty = false;
    for (cl_uint i = 0; i < dims; i++) {
        empty |= !sizes[0][i];
        if (sizes[2][i] > (uint64_t)INT64_MAX - LESSER(sizes[0][i], INT64_MAX))
            return CL_INVALID_GLOBAL_OFFSET;
    }
    struct work work;
    cl_int result = check(kernel, variant, &request, &groups);
    struct touches touches = {kernel->touches, variant->signature.count};
    if (result || (result = enqueue_begin(&work, queue, type, events, touches)))
        return result;
    if (empty)
        return enqueue_mark(&work, false, false);
    request.queue = work.order.queue_id;
    request.after = work.order.after;
    bool is_unproven =
        groups.size > variant->proven_group || (groups.non_uniform && !variant->proven_non_uniform);
    /* The verdict would never come if the launch waits for an event that this thread is to set. */
    if (is_unproven && !queue->context->session->counts.open_user_events)
        return send_trial(&work, variant, &request, groups);
    return enqueue_send(&work, OP_launch, &request);
}

cl_int icd_EnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dims,
                                const size_t *offset, const size_t *global, const size_t *local,
                                cl_uint count, const cl_event *after, cl_event *out) {
    return launch(queue, kernel, CL_COMMAND_NDRANGE_KERNEL, dims, offset, global, local,
                  (struct events){count, after, out});
}

cl_int icd_EnqueueTask(cl_command_queue queue, cl_kernel kernel, cl_uint count,
                       const cl_event *after, cl_event *out) {
    const size_t one = 1;
    return launch(queue, kernel, CL_COMMAND_TASK, 1, NULL, &one, &one,
                  (struct events){count, after, out});
}
