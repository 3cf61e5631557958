/* A kernel's signature, from its wire form and as text. */
#include "signature.h"

#include "bounds.h"

#include <stdlib.h>
#include <string.h>

static const char *const kind_names[] = {
    [PARAM_VALUE] = "value",     [PARAM_GLOBAL] = "global", [PARAM_CONSTANT] = "constant",
    [PARAM_LOCAL] = "local",     [PARAM_IMAGE] = "image",   [PARAM_SAMPLER] = "sampler",
    [PARAM_UNKNOWN] = "unknown",
};

const char *param_kind_name(enum param_kind kind) {
    return kind_names[kind];
}

size_t param_size(const struct param *param) {
    return dtype_size(param->dtype) * (param->width == 3 ? 4 : param->width);
}

static bool param_init(struct param *param, const struct msg_param *message) {
    size_t kind = 0;
    while (kind < COUNT_OF(kind_names) && strcmp(kind_names[kind], message->kind) != 0)
        kind++;
    *param = (struct param){.name = message->name,
                            .type = message->type,
                            .kind = (enum param_kind)kind,
                            .dtype = dtype_parse(message->dtype),
                            .width = (unsigned)message->width,
                            .read_only = message->read_only};
    return kind < COUNT_OF(kind_names) && param->dtype && message->width && message->width <= 16;
}

cls_status signature_init(struct signature *signature, const struct msg_signature *message,
                          struct error *error) {
    *signature =
        (struct signature){.name = message->name,
                           .params = calloc(message->params.count + 1, sizeof(struct param)),
                           .count = message->params.count,
                           .limits = message->limits};
    if (!signature->params)
        return error_no_memory(error);
    bool valid = signature->count <= MAX_KERNEL_ARGS;
    for (size_t i = 0; valid && i < signature->count; i++)
        valid = param_init(&signature->params[i], &message->params.items[i]);
    for (size_t i = 0; valid && i < message->limits.count; i++)
        valid = message->limits.items[i].max_local_size.count == 3;
    if (valid)
        return CLS_OK;
    signature_release(signature);
    return error_set(error, CLS_E_UNSUPPORTED,
                     "kernel %s has over %d parameters, or one of a kind that is not offered",
                     message->name, MAX_KERNEL_ARGS);
}

void signature_release(struct signature *signature) {
    free(signature->params);
    *signature = (struct signature){0};
}

void signature_describe(const struct signature *signature, struct buffer *out) {
    buffer_printf(out, "%s(", signature->name);
    for (size_t i = 0; i < signature->count; i++) {
        const struct param *param = &signature->params[i];
        buffer_printf(out, "%s", i ? ", " : "");
        if (param->kind >= PARAM_GLOBAL && param->kind <= PARAM_LOCAL)
            buffer_printf(out, "%s %s", kind_names[param->kind],
                          param->read_only && param->kind == PARAM_GLOBAL ? "const " : "");
        buffer_printf(out, "%s %s", param->type, param->name);
    }
    buffer_printf(out, ")");
}
