/* Sends a client the results of one job that has ended. */
#include "helper.h"
#include "protocol/wire/packer.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define IDLE_SECONDS 60
#define MAX_REQUEST_BYTES (16 * KIB)

/* An output, or the printed text. */
struct part {
    int fd;
    uint64_t start, size;
    uint64_t content, file_size; /* of the whole file, without and with its checksums */
};

static struct packer packer;

static cls_status damaged(const struct helper *helper, struct error *error) {
    return error_set(error, CLS_E_SYSTEM, "the stored results of job %s are damaged",
                     helper->setup->id);
}

static cls_status find_part(const struct helper *helper, const char *name, struct part *part,
                            struct error *error) {
    const struct msg_job_about *job = helper->stored->job;
    if (!*name) {
        *part = (struct part){helper->printed, 0, job->printed, job->printed, job->printed};
        return CLS_OK;
    }
    if (job_state_parse(job->state) != JOB_DONE)
        return error_set(error, CLS_E_NOT_FOUND, "job %s is not done, so it has no results",
                         job->id);
    for (size_t i = 0; i < job->outputs.count; i++) {
        if (strcmp(job->outputs.items[i].name, name) != 0)
            continue;
        uint64_t start = spool_output_offset(job, i);
        uint64_t content = spool_output_offset(job, job->outputs.count);
        *part =
            (struct part){helper->results, start, spool_output_offset(job, i + 1) - start, content,
                          helper->stored->results_crcs ? spool_results_size(content) : content};
        return CLS_OK;
    }
    return error_set(error, CLS_E_NOT_FOUND, "job %s has no output named \"%.200s\"", job->id,
                     name);
}

static bool printed_is_intact(const struct helper *helper) {
    const struct number *wanted = &helper->stored->printed_crc;
    uint32_t crc;
    return !wanted->kind || (spool_file_crc(helper->printed, helper->stored->job->printed, &crc) &&
                             crc == wanted->natural);
}

/* Reads the block with this number, and checks it if the file has checksums. */
static cls_status read_block(const struct helper *helper, const struct part *part, uint64_t number,
                             char *block, struct error *error) {
    uint64_t start = number * SPOOL_BLOCK_BYTES;
    size_t size = LESSER(part->content - start, SPOOL_BLOCK_BYTES);
    bool has_crc = part->file_size > part->content;
    uint32_t crc;
    if (!spool_read_at(part->fd, block, size, start) ||
        (has_crc &&
         !spool_read_at(part->fd, &crc, sizeof crc, part->content + number * sizeof crc)))
        return spool_fail(error, "read the job's results");
    return has_crc && crc != spool_crc(0, block, size) ? damaged(helper, error) : CLS_OK;
}

static cls_status send_range(struct helper *helper, const struct message *request,
                             const struct part *part, uint64_t start, uint64_t size,
                             struct error *error) {
    static char block[SPOOL_BLOCK_BYTES];
    static struct packed_bytes packed;
    for (uint64_t sent = 0, piece; sent < size; sent += piece) {
        uint64_t skipped = (start + sent) % sizeof block;
        piece = LESSER(size - sent, sizeof block - skipped);
        if (read_block(helper, part, (start + sent) / sizeof block, block, error))
            return error->code;
        struct msg_data data = {.offset = sent, .data = {block + skipped, piece}};
        if (request->as.job_read.may_pack)
            packer_pack(&packer, &data, sent > 0, &packed);
        link_send_borrowed(&helper->client.link, request->tag, &data);
        if (link_flush_until(&helper->client.link, NEVER, error))
            return error->code;
    }
    return CLS_OK;
}

static cls_status send_part(struct helper *helper, const struct message *message,
                            struct error *error) {
    const struct msg_job_read *request = &message->as.job_read;
    struct part part;
    if (message->op != OP_job_read)
        return error_set(error, CLS_E_UNSUPPORTED, "after job_fetch, only job_read is served");
    if (find_part(helper, request->output, &part, error))
        return error->code;
    if (request->offset > part.size || request->size > part.size - request->offset)
        return error_set(error, CLS_E_INVALID,
                         "%" PRIu64 " bytes at byte %" PRIu64 " do not fit in %" PRIu64,
                         request->size, request->offset, part.size);
    uint64_t size = request->size ? request->size : part.size - request->offset;
    if (!size)
        return CLS_OK;
    struct stat about;
    if (fstat(part.fd, &about) || (uint64_t)about.st_size != part.file_size ||
        (part.fd == helper->printed && !printed_is_intact(helper)))
        return damaged(helper, error);
    return send_range(helper, message, &part, part.start + request->offset, size, error);
}

cls_status serve_results(struct helper *helper, struct error *error) {
    struct connection *client = &helper->client;
    client->link.max_frame = MAX_REQUEST_BYTES;
    packer_init(&packer, false);
    cls_status status =
        connection_send(client, OP_done, helper->setup->query, &(struct msg_done){0}, error);
    while (!status) {
        struct message message;
        status = link_receive_until(&client->link, &message, clock_after(IDLE_SECONDS), error);
        if (status == CLS_E_TIMEOUT || status == CLS_E_DISCONNECTED)
            return CLS_OK;
        if (status && status != CLS_E_INVALID)
            break;
        if (status || send_part(helper, &message, error)) {
            struct msg_error refusal = error_to_message(error, false);
            struct error problem;
            if ((status = connection_send(client, OP_error, message.tag, &refusal, &problem)))
                *error = problem;
        } else {
            status = connection_send(client, OP_done, message.tag, &(struct msg_done){0}, error);
        }
    }
    return status;
}
