/* A submitted job: its state, waiting for it, and stopping it. */
#include "job.h"

#include "common/os/clock.h"
#include "common/os/system.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool reaches_all(const cls_job *job) {
    return job->settings.options.flags & CLS_CONNECT_ALL_USERS;
}

/* Asks something that the job's state answers. */
static cls_status refresh(cls_job *job, enum op op, const void *body, uint64_t deadline) {
    struct kept_message *reply;
    cls_status status = supervisor_ask(&job->settings, op, body, OP_job_state, deadline, &reply);
    if (status)
        return status;
    const struct msg_job_about *about = reply->message.as.job_state.job;
    if (!about || about->printed > MAX_JOB_PRINTED_BYTES) {
        message_destroy(reply);
        return fail(CLS_E_PROTOCOL, "the daemon's account of job %s makes no sense", job->id);
    }
    message_destroy(job->latest);
    *(job->first ? &job->latest : &job->first) = reply;
    job->info = job_info_from_message(about);
    job->printed_bytes = about->printed;
    return CLS_OK;
}

static cls_status look(cls_job *job) {
    return refresh(job, OP_job, &(struct msg_job){job->id, false, reaches_all(job)},
                   settings_deadline(&job->settings));
}

static cls_status read_outputs(cls_job *job) {
    field_list_job_output outputs = job->first->message.as.job_state.job->outputs;
    if (!(job->outputs = calloc(outputs.count + 1, sizeof *job->outputs)))
        return fail_no_memory();
    for (size_t i = 0; i < outputs.count; i++) {
        const struct msg_job_output *output = &outputs.items[i];
        struct array_type type;
        /* The daemon must not get to name a file outside the caller's folder. */
        if (job_output_check(output, &type, thread_error()))
            return fail(CLS_E_PROTOCOL, "job %s: %s", job->id, thread_error()->text);
        job->outputs[i] =
            (cls_job_output){output->name, output->file, output->fields, type.dtype, type.ndim};
        for (size_t axis = 0; axis < type.ndim; axis++)
            job->outputs[i].shape[axis] = type.shape[axis];
    }
    job->output_count = outputs.count;
    return CLS_OK;
}

cls_status cls_job_open(const cls_connect_options *options, const char *id, cls_job **out) {
    *out = NULL;
    if (!id)
        return fail_null("the id");
    if (!job_id_is_valid(id))
        return fail(CLS_E_NOT_FOUND, "no job has the id \"%.80s\": an id is letters and digits",
                    id);
    cls_job *job = aligned_alloc(_Alignof(cls_job), sizeof *job);
    if (!job)
        return fail_no_memory();
    memset(job, 0, sizeof *job);
    snprintf(job->id, sizeof job->id, "%s", id);
    cls_status status = settings_init(&job->settings, options);
    if (!status && !(status = look(job)))
        status = read_outputs(job);
    if (status)
        cls_job_close(job);
    *out = status ? NULL : job;
    return status;
}

void cls_job_close(cls_job *job) {
    if (!job)
        return;
    if (job->fetching)
        channel_close(&job->results);
    settings_release(&job->settings);
    message_destroy(job->first);
    message_destroy(job->latest);
    free(job->outputs);
    free(job->printed);
    system_free_aligned(job);
}

const cls_job_info *cls_job_describe(const cls_job *job) {
    return &job->info;
}

const cls_job_output *cls_job_get_output(const cls_job *job, size_t index) {
    return index < job->output_count ? &job->outputs[index] : NULL;
}

cls_status job_give_up(const cls_job *job, cls_status status) {
    return fail(status, "%s. Job %s stays on the daemon's disk; ask for it again",
                thread_error()->text, job->id);
}

static cls_status await_end(cls_job *job, double seconds) {
    uint64_t deadline = clock_after(seconds);
    struct msg_job query = {job->id, true, reaches_all(job)};
    for (struct absence absence = {0}; clock_now() < deadline;) {
        cls_status status = refresh(job, OP_job, &query, deadline);
        /* Running out of time while connecting shows as other failures too. */
        if (!status || (!is_absence(status) && clock_now() < deadline))
            return status;
        if (status == CLS_E_DISCONNECTED) /* the daemon was there */
            absence = (struct absence){0};
        if (!absence_outwait(&absence, &job->settings, deadline) && clock_now() < deadline)
            return job_give_up(job, status);
    }
    return look(job);
}

cls_status cls_job_wait(cls_job *job, double seconds) {
    if (!job)
        return fail_null("the job");
    const cls_job_info *info = &job->info;
    cls_status status = info->state < CLS_JOB_DONE ? await_end(job, seconds) : CLS_OK;
    if (status || info->state == CLS_JOB_DONE)
        return status;
    if (info->state == CLS_JOB_CANCELLED)
        return fail(CLS_E_CANCELLED, "job %s was cancelled", job->id);
    if (info->state == CLS_JOB_FAILED)
        return fail(info->status, "job %s failed: %s", job->id, info->message);
    return fail(CLS_E_BUSY, "job %s is still %s%s%s", job->id, cls_job_state_name(info->state),
                *info->waiting ? ": " : "", info->waiting);
}

cls_status cls_job_cancel(cls_job *job) {
    if (!job)
        return fail_null("the job");
    cls_status status =
        refresh(job, OP_job_cancel, &(struct msg_job_cancel){job->id, reaches_all(job)},
                settings_deadline(&job->settings));
    if (status || job->info.state == CLS_JOB_CANCELLED)
        return status;
    return fail(CLS_E_INVALID, "it is too late to cancel job %s: it %s", job->id,
                job->info.state == CLS_JOB_DONE ? "is done" : "has failed");
}

cls_status cls_job_remove(cls_job *job) {
    if (!job)
        return fail_null("the job");
    return supervisor_ask(&job->settings, OP_job_remove,
                          &(struct msg_job_remove){job->id, reaches_all(job)}, OP_done,
                          settings_deadline(&job->settings), NULL);
}
