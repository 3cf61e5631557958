/* Fetches a job's outputs and printed text. */
#include "client/core/core.h"
#include "common/os/clock.h"
#include "job.h"

#include <stdlib.h>
#include <string.h>

/* Sends a request, and copies the `data` before its `done` into the rest of `to`, which it must
 * fill. `filled` keeps count. */
static cls_status exchange(cls_job *job, enum op op, const void *body, const struct host *to,
                           uint64_t *filled) {
    struct link *link = &job->results.link;
    struct error *error = thread_error();
    link_send(link, op, 1, body);
    cls_status status = link_flush_until(link, settings_deadline(&job->settings), error);
    for (uint64_t start = *filled; !status;) {
        struct message message;
        if (link_receive_until(link, &message, settings_deadline(&job->settings), error))
            break;
        if (message.op == OP_error)
            return error_from_message(error, &message.as.error);
        if (message.op == OP_done && *filled == to->bytes)
            return CLS_OK;
        struct msg_data part = message.as.data;
        uint64_t size = message.op == OP_data ? unpacked_size(part.packing, part.data) : 0;
        if (!size || part.offset != *filled - start || size > to->bytes - *filled)
            return fail(CLS_E_PROTOCOL, "the daemon's %.80s does not fit what was asked of job %s",
                        message.name, job->id);
        part.offset = *filled;
        if (!(status = transfer_unpack(to, &part, error)))
            *filled += size;
    }
    return error_prefix(error, "while fetching job %s", job->id);
}

static cls_status fetch_rest(cls_job *job, const char *output, uint64_t offset,
                             const struct host *to, uint64_t *filled) {
    cls_status status = CLS_OK;
    if (!job->fetching &&
        !(status = channel_open(&job->results, &job->settings, (struct msg_hello){.control = true},
                                settings_deadline(&job->settings))))
        status = exchange(job, OP_job_fetch, &(struct msg_job_fetch){job->id}, &(struct host){0},
                          &(uint64_t){0});
    struct msg_job_read request = {output, offset + *filled, to->bytes - *filled,
                                   .may_pack = job->results.transport.is_remote};
    if (!status)
        status = exchange(job, OP_job_read, &request, to, filled);
    job->fetching = !status;
    if (status) {
        struct error error = *thread_error();
        channel_close(&job->results);
        *thread_error() = error;
    }
    return status;
}

/* A link can drop, and the daemon closes a connection that has been idle. */
static cls_status fetch(cls_job *job, const char *output, uint64_t offset, const struct host *to) {
    struct absence absence = {0};
    uint64_t deadline = NEVER;
    for (uint64_t filled = 0; filled < to->bytes;) {
        uint64_t before = filled;
        cls_status status = fetch_rest(job, output, offset, to, &filled);
        if (filled > before || !absence.pause_ms) {
            absence = (struct absence){0};
            deadline = settings_deadline(&job->settings);
        }
        if (status && !is_absence(status))
            return status;
        if (status && !absence_outwait(&absence, &job->settings, deadline))
            return job_give_up(job, status);
    }
    return CLS_OK;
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
