/* Stores a job. To the client this is a worker that finishes everything at once; a real one builds
 * the programs, so that kernels have signatures and mistakes show before the job is submitted. */
#include "common/base/list.h"
#include "daemon/common/offer.h"
#include "daemon/common/store.h"
#include "helper.h"
#include "kept.h"
#include "protocol/wire/packing.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_OPEN_WRITES 65536
/* More than a state takes without its outputs. */
#define DESCRIPTION_BYTES KIB
#define CLAIM_STEP (4 * KIB)
/* No disk has this much, and sums of a few cannot overflow. */
#define MAX_PART_BYTES (UINT64_C(1) << 60)

/* A write whose bytes are still to come. They have their place in the file. */
struct open_write {
    struct list node;
    uint64_t tag, start, size, received;
    bool offered;
};

struct recorder {
    struct helper *helper;
    bool is_in_session; /* its worker is a named session's */
    bool results_wait;  /* for room, which is not set aside for them */
    uint64_t request_bytes, result_bytes, described, claimed;
    struct list writes;
    size_t write_count;
    /* Tags whose `done` would tell the client that the open writes' memory is free. */
    struct buffer held;
    struct kept_message *keeps[MAX_JOB_OUTPUTS];
    struct msg_job_output outputs[MAX_JOB_OUTPUTS];
    size_t output_count;
    struct kept_message *submit;
    struct buffer frame;
    char plain[MAX_CHUNK_BYTES]; /* bytes that came packed, or from the store */
};

static void reply(struct recorder *recorder, enum op op, uint64_t tag, const void *body) {
    if (tag)
        link_send(&recorder->helper->client.link, op, tag, body);
}

static void confirm(struct recorder *recorder, uint64_t tag) {
    reply(recorder, OP_done, tag, &(struct msg_done){0});
}

/* For a request that leaves the job as it was. With no tag to answer, the failure ends the job. */
static cls_status refuse(struct recorder *recorder, uint64_t tag, const struct error *error) {
    struct msg_error refusal = error_to_message(error, false);
    reply(recorder, OP_error, tag, &refusal);
    return tag ? CLS_OK : error->code;
}

static cls_status claim(struct recorder *recorder, bool always, struct error *error) {
    uint64_t needed =
        spool_bytes_needed(recorder->described, recorder->request_bytes, recorder->result_bytes);
    if (needed <= recorder->claimed && !always)
        return CLS_OK;
    recorder->claimed = (needed + CLAIM_STEP - 1) / CLAIM_STEP * CLAIM_STEP;
    return supervisor_call(recorder->helper, OP_job_claim,
                           &(struct msg_job_claim){recorder->claimed, recorder->described}, error);
}

static cls_status check_room(const struct recorder *recorder, uint64_t bytes, struct error *error) {
    if (spool_has_room(recorder->helper->requests, bytes, recorder->helper->setup->keep_free))
        return CLS_OK;
    return error_set(error, CLS_E_LIMIT,
                     "the disk is full, apart from the room that compiler caches need, so the "
                     "daemon cannot store the job");
}

/* Results that would fit only by taking the caches' room get none, and the job waits for more. */
static cls_status reserve_results(struct recorder *recorder, uint64_t before, struct error *error) {
    int results = recorder->helper->results;
    uint64_t size = spool_results_size(recorder->result_bytes);
    uint64_t start = recorder->results_wait ? 0 : spool_results_size(before);
    errno = ENOSPC;
    bool fits = spool_has_room(results, size - start, 0);
    if (fits && !spool_has_room(results, size - start, recorder->helper->setup->keep_free))
        recorder->results_wait = true;
    if (fits && (recorder->results_wait ? !ftruncate(results, 0)
                                        : spool_reserve(results, start, size - start)))
        return CLS_OK;
    return spool_fail(error, "set room aside for the job's results");
}

/* Appends a frame, and room for `extra` bytes after it. */
static cls_status store(struct recorder *recorder, enum op op, const void *body, uint64_t extra,
                        struct error *error) {
    struct buffer *frame = &recorder->frame;
    frame->size = 0;
    message_encode(frame, op, 0, body, false);
    if (frame->failed)
        return error_no_memory(error);
    uint64_t start = recorder->request_bytes, claimed = recorder->claimed;
    recorder->request_bytes += frame->size + LESSER(extra, MAX_PART_BYTES);
    cls_status status = claim(recorder, false, error);
    if (!status && recorder->claimed != claimed)
        status = check_room(recorder, recorder->request_bytes - start, error);
    if (!status && (!spool_write_at(recorder->helper->requests, frame->data, frame->size, start) ||
                    !spool_reserve(recorder->helper->requests, start + frame->size, extra)))
        status = spool_fail(error, "store the job's inputs");
    return status;
}

static cls_status store_and_confirm(struct recorder *recorder, const struct message *request,
                                    bool is_queued, struct error *error) {
    cls_status status = store(recorder, request->op, &request->as, 0, error);
    if (!status && is_queued && recorder->write_count)
        buffer_append(&recorder->held, &request->tag, sizeof request->tag);
    else if (!status)
        confirm(recorder, request->tag);
    return recorder->held.failed ? error_no_memory(error) : status;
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
    reply(recorder, answer.op, request->tag, &answer.as);
    bool makes_nothing = answer.op == OP_error || request->op == OP_measure;
    return makes_nothing ? CLS_OK : store(recorder, request->op, &request->as, 0, error);
}

static cls_status store_copy(struct recorder *recorder, const struct kept_array *kept,
                             struct error *error) {
    const struct msg_recalled *about = &kept->answer->message.as.recalled;
    struct msg_array array = {.id = about->id, .dtype = about->dtype, .shape = about->shape};
    struct msg_write write = {.array = about->id, .size = kept->type.bytes, .pull = true};
    cls_status status = store(recorder, OP_array, &array, 0, error);
    if (status || !write.size || (status = store(recorder, OP_write, &write, write.size, error)))
        return status;
    return kept_copy(recorder->helper, write.array, write.size,
                     recorder->request_bytes - write.size, error);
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
        reply(recorder, OP_recalled, request->tag, &kept.answer->message.as);
    message_destroy(kept.answer);
    return is_refusal ? refuse(recorder, request->tag, error) : status;
}

/* A job is stored with all its bytes as they are, and so needs neither the store nor zstd. */
static cls_status make_plain(struct recorder *recorder, field_packing *packing, struct bytes *data,
                             struct error *error) {
    if (!*packing)
        return CLS_OK;
    if (unpack(*packing, *data, recorder->plain, error))
        return error->code;
    *data = (struct bytes){recorder->plain, (*packing)->size};
    *packing = NULL;
    return CLS_OK;
}

static cls_status open_write(struct recorder *recorder, struct message *message,
                             struct error *error) {
    bool offered = message->as.write.offered;
    message->as.write.offered = false;
    if (make_plain(recorder, &message->as.write.packing, &message->as.write.data, error))
        return error->code;
    struct msg_write request = message->as.write;
    if (request.shared)
        return error_set(error, CLS_E_UNSUPPORTED, "write: a job cannot use shared memory");
    if (request.data.size)
        return store_and_confirm(recorder, message, true, error);
    if (!request.size || !message->tag)
        return error_set(error, CLS_E_INVALID,
                         "write: in a job, one without \"data\" needs a \"size\" and a tag");
    if (recorder->write_count == MAX_OPEN_WRITES)
        return error_set(error, CLS_E_LIMIT, "at most %d writes may be waiting for their bytes",
                         MAX_OPEN_WRITES);
    request.pull = true;
    if (store(recorder, OP_write, &request, request.size, error))
        return error->code;
    struct open_write *write = malloc(sizeof *write);
    if (!write)
        return error_no_memory(error);
    *write = (struct open_write){.tag = message->tag,
                                 .start = recorder->request_bytes - request.size,
                                 .size = request.size,
                                 .offered = offered};
    list_append(&recorder->writes, &write->node);
    recorder->write_count++;
    if (message->as.write.pull)
        reply(recorder, OP_pull, message->tag, &(struct msg_pull){.size = request.size});
    return CLS_OK;
}

static struct open_write *find_write(struct recorder *recorder, uint64_t tag) {
    struct open_write *write = LIST_FIRST_OF(&recorder->writes, struct open_write, node);
    while (write && write->tag != tag)
        write = LIST_NEXT_OF(&recorder->writes, write, struct open_write, node);
    return write;
}

static cls_status refuse_bytes(uint64_t tag, struct error *error) {
    return error_set(error, CLS_E_PROTOCOL,
                     "data for tag %" PRIu64 ": no write is waiting for these bytes", tag);
}

static cls_status write_bytes(struct recorder *recorder, struct open_write *write, uint64_t offset,
                              struct bytes bytes, struct error *error) {
    if (bytes.size > write->size - write->received || offset > write->size - bytes.size)
        return refuse_bytes(write->tag, error);
    if (!spool_write_at(recorder->helper->requests, bytes.data, bytes.size, write->start + offset))
        return spool_fail(error, "store the job's inputs");
    write->received += bytes.size;
    return CLS_OK;
}

static void close_if_complete(struct recorder *recorder, struct open_write *write) {
    /* The library sends a chunk of each in turn, so the next one's write is then the first. */
    list_remove(&write->node);
    if (write->received < write->size) {
        list_append(&recorder->writes, &write->node);
        return;
    }
    confirm(recorder, write->tag);
    free(write);
    if (--recorder->write_count)
        return;
    for (size_t at = 0; at < recorder->held.size; at += sizeof(uint64_t)) {
        uint64_t tag;
        memcpy(&tag, recorder->held.data + at, sizeof tag);
        confirm(recorder, tag);
    }
    recorder->held.size = 0;
}

static cls_status take_data(struct recorder *recorder, const struct message *message,
                            struct error *error) {
    struct msg_data part = message->as.data;
    struct open_write *write = find_write(recorder, message->tag);
    if (!write || part.slot || (!write->offered && part.offset && part.offset != write->received))
        return refuse_bytes(message->tag, error);
    if (make_plain(recorder, &part.packing, &part.data, error) ||
        write_bytes(recorder, write, write->offered ? part.offset : write->received, part.data,
                    error))
        return error->code;
    if (write->offered)
        store_put(part.data.data, part.data.size);
    close_if_complete(recorder, write);
    return CLS_OK;
}

static cls_status take_offer(struct recorder *recorder, const struct message *message,
                             struct error *error) {
    const struct msg_offer *offer = &message->as.offer;
    struct open_write *write = find_write(recorder, message->tag);
    if (!write || !write->offered)
        return refuse_bytes(message->tag, error);
    if (offer_check(offer, error))
        return error->code;
    struct msg_lacks lacks = {.offset = offer->offset, .size = offer->size};
    for (size_t i = 0; i < offer_count(offer); i++) {
        struct bytes piece = {recorder->plain, offer_piece_size(offer, i)};
        if (!offer_find_piece(offer, i, recorder->plain))
            lacks.pieces |= UINT64_C(1) << i;
        else if (write_bytes(recorder, write, offer->offset + i * PIECE_BYTES, piece, error))
            return error->code;
    }
    reply(recorder, OP_lacks, message->tag, &lacks);
    close_if_complete(recorder, write);
    return CLS_OK;
}

static cls_status check_output(const struct recorder *recorder, const struct message *message,
                               struct array_type *type, struct error *error) {
    const struct msg_job_output *output = message->as.job_keep.output;
    if (!output)
        return error_set(error, CLS_E_INVALID, "job_keep: it needs an \"output\"");
    if (job_output_check(output, type, error))
        return error->code;
    if (recorder->output_count == MAX_JOB_OUTPUTS ||
        recorder->described + message->frame.size > MAX_STORED_BYTES)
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
    recorder->described += message->frame.size;
    uint64_t start = recorder->result_bytes;
    recorder->result_bytes += LESSER(type.bytes, MAX_PART_BYTES);
    if (claim(recorder, true, error) || reserve_results(recorder, start, error))
        return error->code;
    return store_and_confirm(recorder, message, false, error);
}

static cls_status accept_submit(struct recorder *recorder, const struct message *message,
                                struct error *error) {
    if (strlen(message->as.job_submit.name) > MAX_JOB_NAME_BYTES)
        error_format(error, CLS_E_INVALID, 0, "a job's name may have at most %d bytes",
                     MAX_JOB_NAME_BYTES);
    else if (!message->tag)
        error_format(error, CLS_E_INVALID, 0, "job_submit: it needs a tag for its reply");
    else
        return (recorder->submit = message_keep(message)) ? CLS_OK : error_no_memory(error);
    return refuse(recorder, message->tag, error);
}

static cls_status handle(struct recorder *recorder, struct message *request, struct error *error) {
    uint64_t queue;
    struct uints *after = request_order(request, &queue);
    if (after) /* a job does one thing after another */
        *after = (struct uints){0};
    if (recorder->submit && request->op != OP_data && request->op != OP_offer &&
        request->op != OP_ping && request->op != OP_release && request->op != OP_leave)
        return error_set(error, CLS_E_PROTOCOL, "%.80s came after job_submit", request->name);
    switch (request->op) {
    case OP_leave:
        client_stop_resuming(recorder->helper);
        confirm(recorder, request->tag);
        return CLS_OK;
    case OP_ping:
        confirm(recorder, request->tag);
        return CLS_OK;
    case OP_release:
        connection_send(&recorder->helper->worker, OP_release, 0, &request->as, error);
        return store_and_confirm(recorder, request, false, error);
    case OP_write:
        return open_write(recorder, request, error);
    case OP_data:
        return take_data(recorder, request, error);
    case OP_offer:
        return take_offer(recorder, request, error);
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
            return store_and_confirm(recorder, request, op_flags(request->op) & QUEUED, error);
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

static cls_status reserve_printed(struct recorder *recorder, struct error *error) {
    if (claim(recorder, true, error) || check_room(recorder, SPOOL_PRINTED_ROOM, error))
        return error->code;
    if (!spool_reserve(recorder->helper->printed, 0, SPOOL_PRINTED_ROOM))
        return spool_fail(error, "store a job");
    return CLS_OK;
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
    if (reserve_printed(recorder, error) ||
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
    if (store(recorder, OP_hello, &hello, 0, error))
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
    if (!spool_file_crc(helper->requests, recorder->request_bytes, &crc) ||
        fsync(helper->requests) || fsync(helper->results))
        return spool_fail(error, "store the job's inputs");
    struct msg_job_about job = {.name = submit->as.job_submit.name,
                                .device = device->name,
                                .outputs = {recorder->outputs, recorder->output_count}};
    struct msg_job_stored stored = {.device_index = device->index,
                                    .timeout_ms = submit->as.job_submit.timeout_ms,
                                    .request_bytes = recorder->request_bytes,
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
    for (bool stays = helper->setup->attachment; stays;)
        stays = !receive(&helper->client.link, &request, &ignored) && request.op != OP_leave;
}

cls_status record_job(struct helper *helper, struct error *error) {
    static struct recorder recorder;
    static struct kept_message *hello;
    recorder.helper = helper;
    recorder.described = DESCRIPTION_BYTES;
    if (!(hello = message_keep(&(struct message){.frame = helper->setup->hello})))
        return error_no_memory(error);
    cls_status status = greet(&recorder, hello->message.as.hello, error);
    while (!status && (!recorder.submit || recorder.write_count)) {
        struct message request;
        /* A job with a request missing would give wrong results, so a malformed one is fatal. */
        if (!(status = receive(&helper->client.link, &request, error)))
            status = handle(&recorder, &request, error);
    }
    if (!status && !(status = commit(&recorder, error)))
        await_leaving(helper);
    return status;
}
