/* Stores a job. To the client this is a worker that finishes everything at once; a real one builds
 * the programs, so that kernels have signatures and mistakes show before the job is submitted. */
#include "daemon/common/store.h"
#include "kept.h"
#include "resuming.h"
#include "writes.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct recorder {
    struct helper *helper;
    bool is_in_session; /* its worker is a named session's */
    struct recording recording;
    struct writes writes;
    struct kept_message *keeps[MAX_JOB_OUTPUTS];
    struct msg_job_output outputs[MAX_JOB_OUTPUTS];
    size_t output_count;
    struct kept_message *submit;
};

/* For a request that leaves the job as it was. With no tag to answer, the failure ends the job. */
static cls_status refuse(struct recorder *recorder, uint64_t tag, const struct error *error) {
    struct msg_error refusal = error_to_message(error, false);
    client_reply(recorder->helper, OP_error, tag, &refusal);
    return tag ? CLS_OK : error->code;
}

static cls_status store_and_confirm(struct recorder *recorder, const struct message *request,
                                    struct error *error) {
    if (recording_append(&recorder->recording, request->op, &request->as, 0, error))
        return error->code;
    if (op_flags(request->op) & QUEUED)
        return writes_confirm_behind(&recorder->writes, request->tag, error);
    client_confirm(recorder->helper, request->tag);
    return CLS_OK;
}

/* The request is stored only if the worker accepts it. */
static cls_status try_on_worker(struct recorder *recorder, const struct message *request,
                                struct error *error) {
    struct message answer;
    if (request->op == OP_program && request->as.program.digest.size) {
        error_format(error, CLS_E_UNSUPPORTED, 0, "program: in a job, it takes no \"digest\"");
        return refuse(recorder, request->tag, error);
    }
    if (worker_call(recorder->helper, request->op, &request->as, &answer, error))
        return error->code;
    if (answer.op == OP_error && !request->tag)
        return error_from_message(error, &answer.as.error);
    client_reply(recorder->helper, answer.op, request->tag, &answer.as);
    bool makes_nothing = answer.op == OP_error || request->op == OP_measure;
    return makes_nothing
               ? CLS_OK
               : recording_append(&recorder->recording, request->op, &request->as, 0, error);
}

static cls_status store_copy(struct recorder *recorder, const struct kept_array *kept,
                             struct error *error) {
    const struct msg_recalled *about = &kept->answer->message.as.recalled;
    struct msg_array array = {.id = about->id, .dtype = about->dtype, .shape = about->shape};
    struct msg_write write = {.array = about->id, .size = kept->type.bytes, .pull = true};
    if (recording_append(&recorder->recording, OP_array, &array, 0, error))
        return error->code;
    if (!write.size)
        return CLS_OK;
    if (recording_append(&recorder->recording, OP_write, &write, write.size, error))
        return error->code;
    return kept_copy(recorder->helper, write.array, write.size,
                     recorder->recording.request_bytes - write.size, error);
}

/* The job gets a kept array as it would an upload, so it needs no session when it runs. */
static cls_status recall(struct recorder *recorder, const struct message *request,
                         struct error *error) {
    struct kept_array kept;
    bool is_refusal;
    if (!recorder->is_in_session) {
        error_format(error, CLS_E_INVALID, 0,
                     "a job can recall an array only if it is recorded with a session's name");
        return refuse(recorder, request->tag, error);
    }
    cls_status status =
        kept_recall(recorder->helper, &request->as.recall, &kept, &is_refusal, error);
    if (!status && kept.is_new)
        status = store_copy(recorder, &kept, error);
    if (!status)
        client_reply(recorder->helper, OP_recalled, request->tag, &kept.answer->message.as);
    message_destroy(kept.answer);
    return is_refusal ? refuse(recorder, request->tag, error) : status;
}

static cls_status check_output(const struct recorder *recorder, const struct message *message,
                               struct array_type *type, struct error *error) {
    const struct msg_job_output *output = message->as.job_keep.output;
    if (!output)
        return error_set(error, CLS_E_INVALID, "job_keep: it needs an \"output\"");
    if (job_output_check(output, type, error))
        return error->code;
    if (recorder->output_count == MAX_JOB_OUTPUTS ||
        recorder->recording.described + message->frame.size > MAX_STORED_BYTES)
        return error_set(error, CLS_E_LIMIT,
                         "a job may have at most %d outputs, described in at most %zu MiB",
                         MAX_JOB_OUTPUTS, MAX_STORED_BYTES / MIB);
    for (size_t i = 0; i < recorder->output_count; i++) {
        const struct msg_job_output *other = &recorder->outputs[i];
        if (!strcmp(other->name, output->name))
            return error_set(error, CLS_E_INVALID, "the job already has an output named \"%s\"",
                             output->name);
        if (*output->file && !strcmp(other->file, output->file))
            return error_set(error, CLS_E_INVALID, "\"%s\" and \"%s\" would both be fetched as %s",
                             other->name, output->name, output->file);
    }
    return CLS_OK;
}

static cls_status keep(struct recorder *recorder, const struct message *message,
                       struct error *error) {
    struct array_type type;
    if (check_output(recorder, message, &type, error))
        return refuse(recorder, message->tag, error);
    struct kept_message *kept = message_keep(message);
    if (!kept)
        return error_no_memory(error);
    recorder->keeps[recorder->output_count] = kept;
    recorder->outputs[recorder->output_count++] = *kept->message.as.job_keep.output;
    if (recording_reserve_output(&recorder->recording, type.bytes, message->frame.size, error))
        return error->code;
    return store_and_confirm(recorder, message, error);
}

static cls_status accept_submit(struct recorder *recorder, const struct message *message,
                                struct error *error) {
    if (strlen(message->as.job_submit.name) > MAX_JOB_NAME_BYTES) {
        error_format(error, CLS_E_INVALID, 0, "a job's name may have at most %d bytes",
                     MAX_JOB_NAME_BYTES);
        return refuse(recorder, message->tag, error);
    }
    if (!message->tag)
        return error_set(error, CLS_E_INVALID, "job_submit: it needs a tag for its reply");
    recorder->submit = message_keep(message);
    return recorder->submit ? CLS_OK : error_no_memory(error);
}

static bool may_follow_submit(enum op op) {
    return op == OP_data || op == OP_offer || op == OP_ping || op == OP_release || op == OP_leave;
}

static cls_status handle(struct recorder *recorder, struct message *request, struct error *error) {
    uint64_t queue;
    struct uints *after = request_order(request, &queue);
    if (after) /* a job does one thing after another */
        *after = (struct uints){0};
    if (recorder->submit && !may_follow_submit(request->op))
        return error_set(error, CLS_E_PROTOCOL, "%.80s came after job_submit", request->name);
    switch (request->op) {
    case OP_leave:
        client_stop_resuming(recorder->helper);
        client_confirm(recorder->helper, request->tag);
        return CLS_OK;
    case OP_ping:
        client_confirm(recorder->helper, request->tag);
        return CLS_OK;
    case OP_release:
        connection_send(&recorder->helper->worker, OP_release, 0, &request->as, error);
        return store_and_confirm(recorder, request, error);
    case OP_write:
        return writes_begin(&recorder->writes, request, error);
    case OP_data:
        return writes_take_data(&recorder->writes, request, error);
    case OP_offer:
        return writes_take_offer(&recorder->writes, request, error);
    case OP_recall:
        return recall(recorder, request, error);
    case OP_job_keep:
        return keep(recorder, request, error);
    case OP_job_submit:
        return accept_submit(recorder, request, error);
    case OP_read:
        error_format(error, CLS_E_UNSUPPORTED, 0,
                     "nothing can be read while a job is recorded; keep the array as an output");
        return refuse(recorder, request->tag, error);
    default:
        if (op_flags(request->op) & TRIED)
            return try_on_worker(recorder, request, error);
        if (op_flags(request->op) & STORED)
            return store_and_confirm(recorder, request, error);
        error_format(error, CLS_E_UNSUPPORTED, 0, "a job cannot hold the request \"%.80s\"",
                     request->name);
        return refuse(recorder, request->tag, error);
    }
}

/* Replies go out while requests come in, since a client may send much before it reads. */
static cls_status receive(struct link *link, struct message *request, struct error *error) {
    for (;;) {
        cls_status status = link_flush(link, error);
        if (status && status != CLS_E_BUSY)
            return status;
        if (link_unsent(link) > MAX_BACKLOG_BYTES)
            return error_set(error, CLS_E_LIMIT,
                             "the client has left over %zu MiB of replies unread",
                             MAX_BACKLOG_BYTES / MIB);
        if ((status = link_receive(link, request, error)) != CLS_E_BUSY)
            return status;
        poll(&(struct pollfd){link->stream->fd, link_unsent(link) ? POLLIN | POLLOUT : POLLIN}, 1,
             -1);
    }
}

/* The stored hello asks for the same device, and for all else that the client did but a named
 * session. */
static cls_status greet(struct recorder *recorder, struct msg_hello hello, struct error *error) {
    static const char *const features[] = {"fused", "job", "packing", "store"};
    struct helper *helper = recorder->helper;
    if (hello.check || hello.session)
        return error_set(error, CLS_E_UNSUPPORTED, "a job cannot %s",
                         hello.check ? "use the checker" : "resume a session");
    recorder->is_in_session = *hello.name;
    if (recording_reserve_printed(&recorder->recording, error) ||
        worker_open(helper, hello, strs_contain(hello.features, "waiting"), error))
        return error->code;
    struct msg_welcome welcome = helper->welcome->message.as.welcome;
    char index[24];
    snprintf(index, sizeof index, "%" PRIu64, welcome.device->index);
    hello.device = index;
    hello.token = hello.name = NULL;
    hello.features = (struct strs){0};
    hello.wait_ms = 0;
    hello.job = hello.control = hello.take_over = false;
    if (recording_append(&recorder->recording, OP_hello, &hello, 0, error))
        return error->code;
    welcome.features = (struct strs){features, COUNT_OF(features) - !store_is_on()};
    welcome.spin_us = 0;
    /* By the time that the job runs, the driver may be another. */
    welcome.compiler = (struct bytes){0};
    return client_welcome(helper, welcome, error);
}

static cls_status commit(struct recorder *recorder, struct error *error) {
    struct helper *helper = recorder->helper;
    const struct message *submit = &recorder->submit->message;
    const struct msg_device *device = helper->welcome->message.as.welcome.device;
    uint32_t crc;
    if (strlen(device->name) > MAX_JOB_NAME_BYTES)
        return error_set(error, CLS_E_PROTOCOL, "the worker gave its device an absurd name");
    /* This also shows that no other client has changed what the job copied. */
    if (recorder->is_in_session && kept_leave(helper, error))
        return error->code;
    if (!spool_file_crc(helper->requests, recorder->recording.request_bytes, &crc) ||
        fsync(helper->requests) || fsync(helper->results))
        return spool_fail(error, "store the job's inputs");
    struct msg_job_about job = {.name = submit->as.job_submit.name,
                                .device = device->name,
                                .outputs = {recorder->outputs, recorder->output_count}};
    struct msg_job_stored stored = {.device_index = device->index,
                                    .timeout_ms = submit->as.job_submit.timeout_ms,
                                    .request_bytes = recorder->recording.request_bytes,
                                    .requests_crc = number_from_int(crc),
                                    .job = &job};
    if (supervisor_call(helper, OP_job_stored, &stored, error))
        return error->code;
    socket_stream_release(&helper->worker.socket);
    return connection_send(&helper->client, OP_job_state, submit->tag, &helper->answer.as.job_state,
                           error);
}

/* The job's id may yet be lost with the link, so this stays until the client has it. */
static void await_leaving(struct helper *helper) {
    struct message request = {0};
    struct error ignored;
    if (!helper->setup->attachment)
        return;
    while (!receive(&helper->client.link, &request, &ignored) && request.op != OP_leave)
        continue;
}

cls_status record_job(struct helper *helper, struct error *error) {
    static struct recorder recorder;
    static struct kept_message *hello;
    recorder.helper = helper;
    recording_init(&recorder.recording, helper);
    recorder.writes.recording = &recorder.recording;
    if (!(hello = message_keep(&(struct message){.frame = helper->setup->hello})))
        return error_no_memory(error);
    cls_status status = greet(&recorder, hello->message.as.hello, error);
    while (!status && (!recorder.submit || recorder.writes.count)) {
        struct message request;
        /* A job with a request missing would give wrong results, so a malformed one is fatal. */
        if (!(status = receive(&helper->client.link, &request, error)))
            status = handle(&recorder, &request, error);
    }
    if (!status)
        status = commit(&recorder, error);
    if (!status)
        await_leaving(helper);
    return status;
}
