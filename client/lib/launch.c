/* Kernel arguments and launches. */
#include "client/arrays/access.h"
#include "kernel_facts.h"

#include <stdlib.h>
#include <string.h>

#define FEW_ARGS 16

cls_arg cls_arg_array(cls_array *array) {
    return (cls_arg){.kind = ARG_ARRAY, .pointer = array};
}

cls_arg cls_arg_int(int64_t value) {
    return (cls_arg){.kind = ARG_INT, .bits = (uint64_t)value};
}

cls_arg cls_arg_uint(uint64_t value) {
    return (cls_arg){.kind = ARG_UINT, .bits = value};
}

cls_arg cls_arg_real(double value) {
    return (cls_arg){.kind = ARG_REAL, .bits = number_from_real(value).natural};
}

cls_arg cls_arg_value(const void *value, cls_dtype dtype, size_t count) {
    return (cls_arg){.kind = ARG_VALUE, .dtype = dtype, .pointer = value, .bits = count};
}

cls_arg cls_arg_struct(const void *value, size_t bytes) {
    return cls_arg_value(value, bytes <= CLS_MAX_RECORD ? CLS_RECORD(bytes) : 0, 1);
}

cls_arg cls_arg_local(size_t count) {
    return (cls_arg){.kind = ARG_LOCAL, .bits = count};
}

cls_arg cls_arg_image(cls_image *image) {
    return (cls_arg){.kind = ARG_IMAGE, .pointer = image};
}

cls_arg cls_arg_sampler(cls_sampler *sampler) {
    return (cls_arg){.kind = ARG_SAMPLER, .pointer = sampler};
}

/* An argument that makes no sense comes out empty, which the check refuses. */
struct msg_arg arg_to_message(const cls_arg *arg, struct dtype_text *name) {
    const struct handle *handle = arg->pointer;
    size_t size;
    switch (arg->kind) {
    case ARG_ARRAY:
        /* A view has no id until it is sent, but is an array to the checks. */
        return (struct msg_arg){.array = handle ? GREATER(handle->id, 1) : 0, .null = !handle};
    case ARG_IMAGE:
        return (struct msg_arg){.image = handle ? handle->id : 0};
    case ARG_SAMPLER:
        return (struct msg_arg){.sampler = handle ? handle->id : 0};
    case ARG_INT:
        return (struct msg_arg){.number = number_from_int((int64_t)arg->bits)};
    case ARG_UINT:
        return (struct msg_arg){.number = {.kind = NUMBER_NATURAL, .natural = arg->bits}};
    case ARG_REAL:
        return (struct msg_arg){.number = {.kind = NUMBER_REAL, .natural = arg->bits}};
    case ARG_VALUE:
        if (!arg->pointer || __builtin_mul_overflow(arg->bits, dtype_size(arg->dtype), &size))
            break;
        *name = dtype_name(arg->dtype);
        return (struct msg_arg){.dtype = name->text, .value = {arg->pointer, size}};
    case ARG_LOCAL:
        return (struct msg_arg){.local = arg->bits};
    default:
        break;
    }
    return (struct msg_arg){0};
}

static struct uints widen(const size_t sizes[3], size_t dims, bool optional, uint64_t room[3]) {
    bool any = false;
    for (size_t i = 0; i < dims && i < 3; i++)
        any |= (room[i] = sizes[i]) != 0;
    return (struct uints){room, any || !optional ? dims : 0};
}

/* `so_far` is the result of the check of sizes, whose message both layouts then explain. */
static cls_status check_records(cls_kernel *kernel, size_t index, const cls_array *array,
                                cls_status so_far) {
    if (!so_far)
        return kernel_check_records(kernel, index, &array->fields);
    struct error wrong_size = *thread_error();
    const char *layouts = kernel_check_records(kernel, index, &array->fields)
                              ? strchr(thread_error()->text, '\n')
                              : NULL;
    return fail_opencl(so_far, wrong_size.opencl, "%s%s", wrong_size.text, layouts ? layouts : "");
}

static const char *object_noun(const cls_array *array, const cls_image *image) {
    if (array)
        return "array";
    return image ? "image" : "sampler";
}

static cls_array *array_of(const cls_arg *arg) {
    return arg->kind == ARG_ARRAY ? (cls_array *)arg->pointer : NULL;
}

static cls_status check(const struct order *order, cls_kernel *kernel,
                        const struct msg_launch *request, const cls_arg *args) {
    struct launch_check state;
    struct bound_arg bound;
    struct error *error = thread_error();
    if (handle_check(&kernel->handle, order->session, order->context, "kernel") ||
        launch_check_begin(&state, &kernel->signature, order->device, request, error))
        return error->code;
    for (size_t i = 0; i < request->args.count; i++) {
        const struct msg_arg *arg = &request->args.items[i];
        const cls_array *array = array_of(&args[i]);
        const cls_image *image = arg->image ? args[i].pointer : NULL;
        if ((array || image || arg->sampler) &&
            handle_check(args[i].pointer, order->session, order->context,
                         object_noun(array, image)))
            return error_prefix(error, "kernel %s, argument %zu", kernel->signature.name, i + 1);
        cls_status status =
            image || arg->sampler
                ? launch_check_image(&state, i, image ? &image->type : NULL, error)
                : launch_check_arg(&state, i, arg, array ? &array->type : NULL, &bound, error);
        if (array && array->fields.count && dtype_is_record(kernel->params[i].dtype))
            status = check_records(kernel, i, array, status);
        if (status)
            return status;
        if (image && kernel_check_pixels(kernel, i, image))
            return error->code;
    }
    return CLS_OK;
}

static bool may_write(const cls_param *param, const cls_array *array) {
    bool is_declared = param->kind == CLS_PARAM_GLOBAL && !param->read_only;
    return is_declared || (param->drops_const && !access_repeats(array));
}

static unsigned access_for(const cls_kernel *kernel, const cls_arg *args, size_t count,
                           size_t index) {
    const cls_array *array = array_of(&args[index]);
    bool writes = may_write(&kernel->params[index], array), needs_copy = false;
    for (size_t i = 0; i < count && !needs_copy; i++) {
        const cls_array *other = array_of(&args[i]);
        needs_copy = other && access_overlap_in_part(array, other) &&
                     (writes || may_write(&kernel->params[i], other));
    }
    return ACCESS_ALONE | ACCESS_READS | (writes ? ACCESS_WRITES : 0) |
           (needs_copy ? ACCESS_NO_ALIAS : 0);
}

static cls_status open_views(struct work *work, const cls_kernel *kernel, const cls_arg *args,
                             size_t count, struct access *accesses) {
    for (size_t i = 0; i < count; i++) {
        cls_array *array = array_of(&args[i]);
        if (array && access_open(work, &accesses[i], array, access_for(kernel, args, count, i)))
            return error_prefix(thread_error(), "kernel %s, argument %zu \"%s\"",
                                kernel->signature.name, i + 1, kernel->params[i].name);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (access_share(work, &accesses[earlier], &accesses[i]))
                return thread_error()->code;
    }
    return CLS_OK;
}

/* For a launch that has been checked, and whose arrays may be views or deferred. */
static cls_status launch_on_views(cls_kernel *kernel, struct msg_launch *request,
                                  struct msg_arg *items, const cls_arg *args,
                                  const cls_order *given, bool blocking, cls_event **event) {
    size_t count = request->args.count;
    struct work work;
    struct access *accesses = calloc(count, sizeof *accesses);
    cls_status status =
        accesses ? work_begin(&work, kernel->handle.session, given, event) : fail_no_memory();
    if (status) {
        free(accesses);
        return status;
    }
    work.is_awaited = blocking;
    status = open_views(&work, kernel, args, count, accesses);
    for (size_t i = 0; i < count; i++)
        items[i].array = accesses[i].id;
    if (!status)
        status = WORK_SEND(&work, OP_launch, request);
    for (size_t i = 0; i < count; i++)
        status = access_close(&work, &accesses[i], status);
    free(accesses);
    return work_end(&work, status, event);
}

static cls_status launch(cls_kernel *kernel, const cls_range *range, const cls_arg *args,
                         size_t count, const cls_order *given, bool blocking, cls_event **event) {
    struct order order;
    if (event)
        *event = NULL;
    if (count && !args)
        return fail_null("the argument list");
    cls_status status = order_init(&order, session_of(kernel), given);
    if (status)
        return status;
    struct msg_arg few[FEW_ARGS], *items = count > FEW_ARGS ? calloc(count, sizeof *items) : few;
    struct dtype_text few_names[FEW_ARGS],
        *names = count > FEW_ARGS ? calloc(count, sizeof *names) : few_names;
    bool has_views = false;
    for (size_t i = 0; i < count && items && names; i++) {
        items[i] = arg_to_message(&args[i], &names[i]);
        has_views |= items[i].array && array_of(&args[i])->variable;
    }
    uint64_t sizes[3][3];
    struct msg_launch request = {.queue = order.queue_id,
                                 .after = order.after,
                                 .kernel = kernel->handle.id,
                                 .global = widen(range->global, range->dims, false, sizes[0]),
                                 .local = widen(range->local, range->dims, true, sizes[1]),
                                 .offset = widen(range->offset, range->dims, true, sizes[2]),
                                 .args = {items, count},
                                 .drops_const = kernel->drops_const};
    status = items && names ? check(&order, kernel, &request, args) : fail_no_memory();
    if (status || has_views)
        order_release(&order);
    if (!status) {
        atomic_store_explicit(&order.session->waits.last_kernel, kernel->signature.name,
                              memory_order_release);
        status = has_views ? launch_on_views(kernel, &request, items, args, given, blocking, event)
                           : order_submit(&order, OP_launch, &request, NULL, blocking, event);
    }
    if (count > FEW_ARGS) {
        free(items);
        free(names);
    }
    return status;
}

cls_status cls_enqueue_kernel(cls_kernel *kernel, cls_range range, const cls_arg *args,
                              size_t count, const cls_order *order, cls_event **event) {
    return launch(kernel, &range, args, count, order, false, event);
}

cls_status cls_kernel_run(cls_kernel *kernel, cls_range range, const cls_arg *args, size_t count) {
    cls_event *event;
    cls_status status = launch(kernel, &range, args, count, NULL, true, &event);
    if (!status)
        status = event_await(event, &event->done);
    cls_event_destroy(event);
    return status;
}
