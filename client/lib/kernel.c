/* Kernels and their parameters. */
#include "kernel_facts.h"
#include "program_text.h"

#include <stdlib.h>

_Static_assert((int)PARAM_SAMPLER == (int)CLS_PARAM_SAMPLER, "the two lists of kinds are one");

static void release(struct handle *handle) {
    cls_kernel *kernel = (cls_kernel *)handle;
    session_forget_kernel(handle->session, kernel->signature.name);
    kernel_facts_release(kernel);
    program_text_drop(kernel->text);
    signature_release(&kernel->signature);
    message_destroy(kernel->described);
    free(kernel->params);
}

static cls_status read_signature(cls_kernel *kernel) {
    struct signature *signature = &kernel->signature;
    cls_status status =
        signature_init(signature, &kernel->described->message.as.signature, thread_error());
    if (status)
        return status;
    if (!(kernel->params = calloc(signature->count + 1, sizeof *kernel->params)))
        return fail_no_memory();
    for (size_t i = 0; i < signature->count; i++) {
        const struct param *param = &signature->params[i];
        kernel->params[i] = (cls_param){.name = param->name,
                                        .type = param->type,
                                        .kind = (cls_param_kind)param->kind,
                                        .dtype = param->dtype,
                                        .width = param->width,
                                        .read_only = param->read_only};
        kernel->params[i].drops_const = kernel_may_drop_const(kernel, i);
        kernel->drops_const |= kernel->params[i].drops_const;
    }
    return kernel_facts_init(kernel);
}

static void read_limits(cls_kernel *kernel) {
    field_list_launch_limits all = kernel->signature.limits;
    const struct msg_launch_limits *given = all.count ? all.items : &(struct msg_launch_limits){0};
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].device == kernel->handle.session->device.index)
            given = &all.items[i];
    kernel->limits =
        (cls_limits){.max_group_size = given->max_group_size,
                     .preferred_multiple = given->preferred_multiple,
                     .local_memory_used = given->local_memory_used,
                     .local_memory_free = given->local_memory -
                                          LESSER(given->local_memory_used, given->local_memory),
                     .private_memory = given->private_memory};
    for (size_t i = 0; i < 3; i++) {
        if (i < given->max_local_size.count)
            kernel->limits.max_local_size[i] = given->max_local_size.items[i];
        if (i < given->required_local_size.count)
            kernel->limits.required_local_size[i] = given->required_local_size.items[i];
    }
}

cls_status cls_kernel_create(cls_program *program, const char *name, cls_kernel **out) {
    *out = NULL;
    if (!program || !name)
        return fail_null("the program or the name");
    cls_kernel *kernel = handle_create(program->handle.session, sizeof *kernel, NULL);
    if (!kernel)
        return thread_error()->code;
    kernel->handle.context = program->handle.context;
    kernel->handle.release = release;
    kernel->text = program_text_hold(program->text);
    const struct msg_built *built = &program->built->message.as.built;
    cls_status status = build_open_kernel(&kernel->handle, &program->handle, built, name, false,
                                          &kernel->described);
    if (status || (status = read_signature(kernel)))
        handle_destroy(&kernel->handle);
    if (!status)
        read_limits(kernel);
    *out = status ? NULL : kernel;
    return status;
}

size_t cls_kernel_param_count(const cls_kernel *kernel) {
    return kernel->signature.count;
}

const cls_param *cls_kernel_param(const cls_kernel *kernel, size_t index) {
    return index < kernel->signature.count ? &kernel->params[index] : NULL;
}

const cls_limits *cls_kernel_limits(const cls_kernel *kernel) {
    return &kernel->limits;
}

void cls_kernel_destroy(cls_kernel *kernel) {
    handle_destroy((struct handle *)kernel);
}
