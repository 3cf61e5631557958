/* The `launch` request. */
#include "common/base/allocate.h"
#include "daemon/worker/core/session.h"
#include "daemon/worker/memory/image.h"
#include "program.h"

#include <stdio.h>
#include <string.h>

struct launch_arg {
    struct msg_arg given;
    struct use *use; /* of its array, image or sampler, or NULL */
};

struct launch {
    struct command command;
    struct kernel *kernel;
    struct msg_launch request; /* without its arguments */
    uint64_t sizes[3][4];      /* a fourth stands for any number that is too many */
    struct launch_arg *args;
    uint64_t identity; /* see repeats.h */
    bool counted;
    cl_int refusal; /* of a trial */
};

/* Arrays count as written until the signature says that they are not. */
static void prepare(struct command *command) {
    struct launch *launch = (struct launch *)command;
    if (!launch->kernel || launch->kernel->object.pending || launch->request.drops_const ||
        launch->kernel->signature.count != launch->request.args.count)
        return;
    for (size_t i = 0; i < launch->request.args.count; i++)
        if (launch->args[i].use && launch->kernel->signature.params[i].read_only)
            launch->args[i].use->access = ACCESS_READ;
}

/* A native program sets an argument once for many launches, and each call costs time. */
static cl_int set_if_changed(struct kernel *kernel, size_t index, const struct object *object,
                             const struct bound_arg *bound) {
    struct set_arg *set = &kernel->set[index];
    uint64_t serial = object ? object->serial : 0;
    bool has_value = bound->value, kept = !has_value || bound->size <= sizeof set->value;
    if (set->size == bound->size && set->serial == serial && set->has_value == has_value &&
        (!has_value || !memcmp(set->value, bound->value, bound->size)))
        return CL_SUCCESS;
    cl_int result = clSetKernelArg(kernel->handle, (cl_uint)index, bound->size, bound->value);
    *set = (struct set_arg){kept && !result ? bound->size : 0, serial, has_value};
    if (kept && has_value)
        memcpy(set->value, bound->value, bound->size);
    return result;
}

static cls_status bind_given(struct launch_check *check, size_t index, const struct msg_arg *given,
                             struct object *object, struct bound_arg *bound, struct error *error) {
    if (object && object->type == &sampler_type) {
        bound->value = &((struct sampler *)object)->handle;
        bound->size = sizeof(cl_sampler);
        return launch_check_image(check, index, NULL, error);
    }
    struct array *array = (struct array *)object;
    cls_status status =
        object && object->type == &image_type
            ? launch_check_image(check, index, &((struct image *)object)->type, error)
            : launch_check_arg(check, index, given, array ? &array->type : NULL, bound, error);
    if (array || given->null) {
        bound->value = array ? array_handle(array) : NULL;
        bound->size = sizeof(cl_mem);
    }
    return status;
}

static bool set_arg(struct launch *launch, struct launch_check *check, size_t index) {
    struct command *command = &launch->command;
    const struct launch_arg *arg = &launch->args[index];
    struct object *object = arg->use ? arg->use->object : NULL;
    struct bound_arg bound;
    struct error error;
    if (object && !context_matches(command, object))
        return false;
    if (bind_given(check, index, &arg->given, object, &bound, &error)) {
        command_fail(command, &error);
        return false;
    }
    if (command->session->backend->note_argument)
        command->session->backend->note_argument(index, bound.size, bound.value);
    cl_int result = set_if_changed(launch->kernel, index, object, &bound);
    if (result) {
        error_from_opencl(&error, "clSetKernelArg", result);
        error_prefix(&error, "kernel %s, argument %zu \"%s\"", check->signature->name, index + 1,
                     check->signature->params[index].name);
        command_fail(command, &error);
    }
    return !result;
}

/* The same request as the kernel's last has the same verdict, if its ids name the same objects. */
static bool has_args_set(const struct launch *launch) {
    const struct command *command = &launch->command;
    const struct kernel *kernel = launch->kernel;
    if (!launch->identity || launch->identity != kernel->set_by || command->queue->shares_context ||
        command->session->backend->note_argument)
        return false;
    for (size_t i = 0; i < kernel->signature.count; i++) {
        const struct set_arg *set = &kernel->set[i];
        const struct object *object = launch->args[i].use ? launch->args[i].use->object : NULL;
        if (!set->size || set->serial != (object ? object->serial : 0))
            return false;
        if (object && object->type == &array_object_type &&
            memcmp(set->value, array_handle((const struct array *)object), sizeof(cl_mem)) != 0)
            return false;
    }
    return true;
}

static bool set_args(struct launch *launch) {
    struct command *command = &launch->command;
    struct kernel *kernel = launch->kernel;
    struct launch_check check;
    struct error error;
    if (launch_check_begin(&check, &kernel->signature, command->queue->device->about.index,
                           &launch->request, &error)) {
        command_fail(command, &error);
        return false;
    }
    kernel->set_by = 0;
    for (size_t i = 0; i < kernel->signature.count; i++)
        if (!set_arg(launch, &check, i))
            return false;
    kernel->set_by = launch->identity;
    kernel->default_local = launch->request.local.count ? (struct uints){0} : check.local;
    return true;
}

static const size_t *as_sizes(struct uints list, size_t *sizes) {
    for (size_t i = 0; i < list.count; i++)
        sizes[i] = list.items[i];
    return list.count ? sizes : NULL;
}

/* `change` is 1 or -1. The loop's lock makes a costly atomic addition needless. */
static void count_unfinished(struct report *report, uint64_t change) {
    uint64_t count = atomic_load_explicit(&report->unfinished_launches, memory_order_relaxed);
    atomic_store_explicit(&report->unfinished_launches, count + change, memory_order_relaxed);
}

static enum step step(struct command *command) {
    struct launch *launch = (struct launch *)command;
    const struct msg_launch *request = &launch->request;
    const struct signature *signature = &launch->kernel->signature;
    struct error error;
    if (!context_matches(command, &launch->kernel->object))
        return STEP_DONE;
    if (!has_args_set(launch) && !set_args(launch))
        return STEP_DONE;
    for (size_t i = 0; i < request->global.count; i++)
        if (!request->global.items[i])
            return STEP_SUBMITTED;

    struct report *report = command->session->report;
    size_t size = strnlen(signature->name, sizeof report->kernel - 1);
    *(char *)mempcpy(report->kernel, signature->name, size) = '\0';
    count_unfinished(report, 1);
    launch->counted = true;
    size_t offset[3], global[3], local[3];
    const size_t *offsets = as_sizes(request->offset, offset),
                 *globals = as_sizes(request->global, global),
                 *locals = as_sizes(
                     request->local.count ? request->local : launch->kernel->default_local, local);
    cl_uint dims = (cl_uint)request->global.count;
    const struct backend *backend = command->session->backend;
    bool is_watched = command->queue->device->fails_quietly && !backend->launch;
    command->wants_event |= is_watched;
    cl_int result =
        backend->launch
            ? backend->launch(command, launch->kernel, dims, offsets, globals, locals)
            : clEnqueueNDRangeKernel(command->queue->handle, launch->kernel->handle, dims, offsets,
                                     globals, locals, 0, NULL, command_event(command));
    if (is_watched && !result && !clRetainEvent(command->event))
        buffer_append(&command->queue->launches, &command->event, sizeof(cl_event));
    if (request->trial && result) {
        launch->refusal = result;
        return STEP_DONE;
    }
    if (request->trial)
        session_send(command->session, OP_accepted, command->tag,
                     &(struct msg_accepted){launch->kernel->object.id});
    if (!result)
        return STEP_SUBMITTED;
    error_from_opencl(&error, "clEnqueueNDRangeKernel", result);
    size_t limit = 0;
    clGetKernelWorkGroupInfo(launch->kernel->handle, command->queue->device->id,
                             CL_KERNEL_WORK_GROUP_SIZE, sizeof limit, &limit, NULL);
    error_prefix(&error, "kernel %s, for which the driver promises work-groups of up to %zu",
                 signature->name, limit);
    return command_fail(command, &error);
}

static void reply(struct command *command) {
    cl_int refusal = ((struct launch *)command)->refusal;
    if (refusal)
        command_fail_opencl(command, "clEnqueueNDRangeKernel", refusal);
    command_reply(command, (struct bytes){0});
}

static void release(struct command *command) {
    if (((struct launch *)command)->counted)
        count_unfinished(command->session->report, (uint64_t)-1);
}

static struct bytes encode_again(const struct command *command, struct buffer *room) {
    const struct launch *launch = (const struct launch *)command;
    struct msg_launch request = launch->request;
    struct msg_arg *args = allocate(request.args.count * sizeof *args);
    struct uints *lists[] = {&request.global, &request.local, &request.offset};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        lists[i]->count = LESSER(lists[i]->count, COUNT_OF(launch->sizes[i]));
    for (size_t i = 0; i < request.args.count; i++)
        args[i] = launch->args[i].given;
    request.args.items = args;
    request.queue = command_queue_id(command);
    struct bytes frame = command_encode(command, &request, room);
    free(args);
    return frame;
}

/* A list that is too long keeps its count, so that the check refuses it before reading it. */
static struct uints keep_sizes(struct uints list, uint64_t room[4]) {
    for (size_t i = 0; i < list.count && i < 3; i++)
        room[i] = list.items[i];
    return (struct uints){room, list.count};
}

static const char *keep_bytes(char **room, const void *bytes, size_t size) {
    const char *kept = *room;
    *room = mempcpy(*room, bytes, size);
    return kept;
}

static bool use_object(struct command *command, const struct msg_arg *given) {
    if (given->array)
        return command_use_id(command, given->array, &array_object_type,
                              ACCESS_READ | ACCESS_WRITE);
    if (given->image)
        return command_use_id(command, given->image, &image_type, ACCESS_READ | ACCESS_WRITE);
    return given->sampler && command_use_id(command, given->sampler, &sampler_type, 0);
}

void handle_launch(struct session *session, const struct message *message) {
    static const struct command_type type = {.size = sizeof(struct launch),
                                             .prepare = prepare,
                                             .step = step,
                                             .reply = reply,
                                             .release = release,
                                             .request = encode_again};
    const struct msg_launch *request = &message->as.launch;
    size_t count = request->args.count, extra = count * sizeof(struct launch_arg);
    for (size_t i = 0; i < count; i++)
        if (request->args.items[i].value.size)
            extra += request->args.items[i].value.size + strlen(request->args.items[i].dtype) + 1;

    struct launch *launch = command_create(session, message, &type, count + 1, extra);
    struct command *command = &launch->command;
    launch->kernel = command_use_id(command, request->kernel, &kernel_type, 0);
    launch->request.kernel = request->kernel;
    launch->request.global = keep_sizes(request->global, launch->sizes[0]);
    launch->request.local = keep_sizes(request->local, launch->sizes[1]);
    launch->request.offset = keep_sizes(request->offset, launch->sizes[2]);
    launch->request.args.count = count;
    launch->request.trial = request->trial && message->tag;
    launch->request.drops_const = request->drops_const;
    launch->identity = session->request_identity;
    launch->args = command->extra;
    char *room = (char *)(launch->args + count);
    for (size_t i = 0; i < count; i++) {
        const struct msg_arg *given = &request->args.items[i];
        struct launch_arg *arg = &launch->args[i];
        arg->given = *given;
        arg->given.dtype = "";
        if (given->value.size) {
            arg->given.value.data = keep_bytes(&room, given->value.data, given->value.size);
            arg->given.dtype = keep_bytes(&room, given->dtype, strlen(given->dtype) + 1);
        }
        arg->use = use_object(command, given) ? &command->uses[command->use_count - 1] : NULL;
    }
    command_enqueue(command, request->queue, request->after);
}
