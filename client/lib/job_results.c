/* Fetches a job's outputs and printed text. */
#include "client/core/core.h"
#include "job.h"

#include <stdlib.h>
#include <string.h>

/* Sends a request, and copies the `data` before its `done` into `to`, which it must fill. */
static cls_status exchange(cls_job *job, enum op op, const void *body, const struct host *to) {
    struct link *link = &job->results.link;
    struct error *error = thread_error();
    link_send(link, op, 1, body);
    cls_status status = link_flush_until(link, settings_deadline(&job->settings), error);
    for (uint64_t moved = 0; !status;) {
        struct message message;
        if ((status = link_receive_until(link, &message, settings_deadline(&job->settings), error)))
            break;
        if (message.op == OP_error)
            return error_from_message(error, &message.as.error);
        if (message.op == OP_done && moved == to->bytes)
            return CLS_OK;
        const struct msg_data *part = &message.as.data;
        uint64_t size = message.op == OP_data ? unpacked_size(part->packing, part->data) : 0;
        if (!size || part->offset != moved || size > to->bytes - moved)
            return fail(CLS_E_PROTOCOL, "the daemon's %.80s does not fit what was asked of job %s",
                        message.name, job->id);
        status = transfer_unpack(to, part, error);
        moved += size;
    }
    return error_prefix(error, "while fetching job %s", job->id);
}

static cls_status fetch(cls_job *job, const char *output, uint64_t offset, const struct host *to) {
    if (!to->bytes)
        return CLS_OK;
    bool was_open = job->fetching;
    cls_status status = CLS_OK;
    if (!was_open &&
        !(status = channel_open(&job->results, &job->settings, (struct msg_hello){.control = true},
                                settings_deadline(&job->settings))))
        status = exchange(job, OP_job_fetch, &(struct msg_job_fetch){job->id}, &(struct host){0});
    if (!status)
        status = exchange(
            job, OP_job_read,
            &(struct msg_job_read){output, offset, to->bytes,
                                   .may_pack = strcmp(job->results.transport.name, "unix") != 0},
            to);
    job->fetching = !status;
    if (status) {
        struct error error = *thread_error();
        channel_close(&job->results);
        *thread_error() = error;
    }
    /* The daemon closes a connection that has been idle. */
    return status == CLS_E_DISCONNECTED && was_open ? fetch(job, output, offset, to) : status;
}

static cls_status find_output(const cls_job *job, const char *name, struct array_type *type) {
    struct buffer names = {0};
    for (size_t i = 0; i < job->output_count; i++) {
        const cls_job_output *output = &job->outputs[i];
        if (!strcmp(output->name, name))
            return array_type_from_sizes(type, output->dtype, output->ndim, output->shape);
    }
    for (size_t i = 0; i < job->output_count; i++)
        buffer_printf(&names, "%s \"%s\"", i ? "," : "", job->outputs[i].name);
    (void)fail(CLS_E_NOT_FOUND, "job %s has no output named \"%.200s\"; it has%s", job->id, name,
               job->output_count ? buffer_text(&names) : " none");
    buffer_release(&names);
    return CLS_E_NOT_FOUND;
}

static cls_status read_output(cls_job *job, const char *name, size_t first, const cls_view *view,
                              bool whole) {
    struct array_type own, given;
    struct host host;
    if (!job || !name)
        return fail(CLS_E_INVALID, "the job, or the output's name, is NULL");
    if (find_output(job, name, &own) || host_init(&host, &given, view) ||
        view_check(&given, &own, whole, "output"))
        return thread_error()->code;
    size_t item = dtype_size(own.dtype);
    uint64_t offset = LESSER(first, UINT64_MAX / item) * item;
    if (array_type_check_range(&own, offset, host.bytes, thread_error()) || cls_job_wait(job, 0))
        return thread_error()->code;
    return fetch(job, name, offset, &host);
}

cls_status cls_job_read(cls_job *job, const char *name, const cls_view *to) {
    return read_output(job, name, 0, to, true);
}

cls_status cls_job_read_at(cls_job *job, const char *name, size_t first, const cls_view *to) {
    return read_output(job, name, first, to, false);
}

cls_status cls_job_printed(cls_job *job, const char **text, size_t *size) {
    *text = NULL;
    *size = 0;
    cls_status status = cls_job_wait(job, 0);
    if (!job || job->info.state < CLS_JOB_DONE)
        return status;
    if (!job->printed) {
        size_t bytes = job->printed_bytes;
        char *printed = calloc(bytes + 1, 1);
        struct host host = {.data = printed, .run = bytes, .bytes = bytes};
        if ((status = printed ? fetch(job, "", 0, &host) : fail_no_memory())) {
            free(printed);
            return status;
        }
        job->printed = printed;
    }
    *text = job->printed;
    *size = job->printed_bytes;
    return CLS_OK;
}
