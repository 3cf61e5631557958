/* Records and submits jobs. */
#include "client/arrays/access.h"
#include "protocol/wire/job.h"

#include <stdio.h>
#include <string.h>

cls_status cls_job_begin(const cls_connect_options *given, cls_session **session) {
    cls_connect_options options;
    *session = NULL;
    cls_status status = options_read(&options, sizeof options, given);
    if (status)
        return status;
    options.size = sizeof options;
    options.flags |= CLS_CONNECT_JOB | CLS_CONNECT_NO_RING;
    if ((status = cls_connect(&options, session)))
        return status;
    if (strs_contain((*session)->channel.welcome->message.as.welcome.features, "job"))
        return CLS_OK;
    cls_disconnect(*session);
    *session = NULL;
    return fail(CLS_E_UNSUPPORTED, "this daemon does not take jobs");
}

static cls_status check_recording(cls_session *session) {
    cls_status status = session_check(session);
    if (!status && !(session->settings.options.flags & CLS_CONNECT_JOB))
        return fail(CLS_E_INVALID, "this session records no job; open one with cls_job_begin");
    return status;
}

static cls_status keep(cls_array *array, const struct msg_box *box, const char *name,
                       const cls_keep_options *given) {
    cls_keep_options options;
    if (!array || !name)
        return fail(CLS_E_INVALID, "the output to keep, or its name, is NULL");
    cls_session *session = array->handle.session;
    if (check_recording(session) || options_read(&options, sizeof options, given) ||
        flags_check(options.flags, CLS_KEEP_PRINT) ||
        handle_check(&array->handle, session, NULL, "array"))
        return thread_error()->code;
    char file[MAX_JOB_NAME_BYTES + sizeof ".npy"];
    snprintf(file, sizeof file, "%s.npy", name);
    struct dtype_text dtype = dtype_name(array->type.dtype);
    struct msg_job_output output = {.name = name,
                                    .file = options.file && *options.file ? options.file : file,
                                    .dtype = dtype.text,
                                    .shape = {array->type.shape, array->type.ndim},
                                    .fields = options.fields};
    if (options.flags & CLS_KEEP_PRINT)
        output.file = NULL;
    struct work work;
    struct access access;
    if (work_begin(&work, session, NULL, NULL))
        return thread_error()->code;
    cls_status status = access_open(&work, &access, array, ACCESS_READS | ACCESS_ALONE);
    if (!status)
        status = request_call(session, OP_job_keep, &(struct msg_job_keep){access.id, box, &output},
                              OP_done, NULL);
    return work_end(&work, access_close(&work, &access, status), NULL);
}

cls_status cls_job_keep(cls_array *array, const char *name, const cls_keep_options *options) {
    return keep(array, NULL, name, options);
}

cls_status cls_job_keep_image(cls_image *image, const char *name, const cls_keep_options *options) {
    struct msg_box whole = {.region = {image ? image->type.size : NULL, 3}};
    return keep(image ? &image->array : NULL, &whole, name, options);
}

cls_status cls_job_submit(cls_session *session, const cls_job_options *given,
                          char id[CLS_JOB_ID_SIZE]) {
    cls_job_options options;
    if (!id)
        return fail_null("the room for the id");
    *id = '\0';
    if (check_recording(session) || options_read(&options, sizeof options, given))
        return thread_error()->code;
    if (!(options.timeout >= 0))
        return fail(CLS_E_INVALID, "a job's `timeout` must be 0 or a number of seconds");
    struct msg_job_submit request = {options.name,
                                     (uint64_t)(LESSER(options.timeout, 1e9) * 1000 + 0.5)};
    request.timeout_ms += options.timeout && !request.timeout_ms;
    struct kept_message *reply;
    cls_status status = request_call(session, OP_job_submit, &request, OP_job_state, &reply);
    if (status == CLS_E_DISCONNECTED || status == CLS_E_TIMEOUT)
        return fail(status, "%s. The job may have been stored: look in the list of jobs",
                    thread_error()->text);
    if (status)
        return status;
    const struct msg_job_about *job = reply->message.as.job_state.job;
    struct error end;
    if (job && job_id_is_valid(job->id)) {
        snprintf(id, CLS_JOB_ID_SIZE, "%s", job->id);
        error_format(&end, CLS_E_INVALID, 0, "this session ended when it submitted job %s", id);
    } else {
        status = fail(CLS_E_PROTOCOL, "the daemon gave the job no valid id");
        end = *thread_error();
    }
    message_destroy(reply);
    leave_for_good(session);
    session_fail(session, &end);
    return status;
}
