/* Jobs' states, ids and the names of their outputs. */
#include "job.h"

#include "bounds.h"

#include <string.h>

static const char *const states[] = {"queued", "running", "done", "failed", "cancelled"};

const char *job_state_name(enum job_state state) {
    return (size_t)state < COUNT_OF(states) ? states[state] : "unknown";
}

enum job_state job_state_parse(const char *name) {
    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (!strcmp(states[i], name))
            return (enum job_state)i;
    return JOB_QUEUED;
}

bool job_id_is_valid(const char *id) {
    size_t size = strspn(id, "0123456789abcdefghijklmnopqrstuvwxyz");
    return size && size <= MAX_JOB_ID_BYTES && !id[size];
}

cls_status job_output_check(const struct msg_job_output *output, struct array_type *type,
                            struct error *error) {
    const char *name = output->name, *file = output->file;
    if (!*name || strlen(name) > MAX_JOB_NAME_BYTES || strchr(name, '/'))
        return error_set(error, CLS_E_INVALID,
                         "an output's name has 1 to %d bytes and no '/', unlike \"%.250s\"",
                         MAX_JOB_NAME_BYTES, name);
    /* The default is the name with an extension. */
    if (strlen(file) > MAX_JOB_NAME_BYTES + strlen(".npy") || strchr(file, '/'))
        return error_set(error, CLS_E_INVALID,
                         "an output's file has up to %d bytes and no '/', unlike \"%.250s\"",
                         MAX_JOB_NAME_BYTES, file);
    return array_type_parse(type, output->dtype, output->shape.count, output->shape.items, error);
}
