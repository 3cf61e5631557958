/* clserve run --detach: the steps that differ from a run that waits. */
#include "detach.h"
#include "common/os/path.h"
#include "protocol/wire/job.h"
#include "run.h"

#include <string.h>

/* Found here, a clash costs no upload. */
static cls_status check_outputs(const struct run_request *request) {
    for (size_t i = 0; i < request->output_count; i++) {
        const struct output *output = &request->outputs[i];
        for (size_t j = 0; j < i && output->file; j++) {
            const char *other = request->outputs[j].file;
            if (other && !strcmp(path_name(other), path_name(output->file)))
                return fail(CLS_E_INVALID,
                            "`clserve fetch` puts all files in one folder, where %s and %s clash",
                            other, output->file);
        }
    }
    return CLS_OK;
}

cls_status detach_begin(const struct run_request *request, cls_session **session) {
    if (check_outputs(request) || cls_job_begin(&cli_connect_options, session))
        return thread_error()->code;
    if (cls_session_loss(*session))
        cli_note("%s", cls_session_loss(*session));
    /* No kernel runs in the named session, so Ctrl-C has nothing to end there. */
    cli_connect_options.name = NULL;
    return CLS_OK;
}

static cls_status keep_output(const struct run_request *request, size_t index,
                              const struct binding *binding) {
    const struct output *output = &request->outputs[index];
    const char *name = output->name;
    char numbered[MAX_JOB_NAME_BYTES + 24];
    size_t earlier = 0;
    for (size_t i = 0; i < index; i++)
        earlier += !strcmp(request->outputs[i].name, output->name);
    /* One array may be both printed and saved, but a job's outputs need different names. */
    if (earlier) {
        snprintf(numbered, sizeof numbered, "%.200s.%zu", output->name, earlier + 1);
        name = numbered;
    }
    const char *file = output->file ? path_name(output->file) : NULL;
    if (file != output->file)
        cli_note("a job keeps no folder: `clserve fetch` will write %s where its -C says", file);
    const cls_keep_options *options =
        CLS_OPTIONS(cls_keep_options, .file = file, .fields = binding->data.fields,
                    .flags = file ? 0 : CLS_KEEP_PRINT);
    return binding->image ? cls_job_keep_image(binding->image, name, options)
                          : cls_job_keep(binding->array, name, options);
}

cls_status detach_submit(const struct run_request *request, cls_session *session,
                         struct binding *bindings, size_t count) {
    for (size_t i = 0; i < request->output_count; i++) {
        const char *name = request->outputs[i].name;
        if (keep_output(request, i, bindings_find(bindings, count, name, strlen(name))))
            return thread_error()->code;
    }
    char label[MAX_JOB_NAME_BYTES + 1], id[CLS_JOB_ID_SIZE];
    snprintf(label, sizeof label, "%s %s", path_name(request->file), request->kernel);
    cls_status status = cls_job_submit(
        session, CLS_OPTIONS(cls_job_options, .name = label, .timeout = request->timeout), id);
    if (!status)
        puts(id);
    return status;
}
