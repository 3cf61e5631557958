/* Sends a client the results of one job that has ended. */
#include "helper.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define IDLE_SECONDS 60
#define MAX_REQUEST_BYTES (16 * KIB)

/* An output, or the printed text. */
struct part {
    const char *file;
    uint64_t start, size, file_size;
};

static cls_status find_part(const struct msg_job_about *job, const char *name, struct part *part,
                            struct error *error) {
    if (!*name) {
        *part = (struct part){SPOOL_PRINTED, 0, job->printed, job->printed};
        return CLS_OK;
    }
    if (job_state_parse(job->state) != JOB_DONE)
        return error_set(error, CLS_E_NOT_FOUND, "job %s is not done, so it has no results",
                         job->id);
    for (size_t i = 0; i < job->outputs.count; i++) {
        if (strcmp(job->outputs.items[i].name, name) != 0)
            continue;
        uint64_t start = spool_output_offset(job, i);
        *part = (struct part){SPOOL_RESULTS, start, spool_output_offset(job, i + 1) - start,
                              spool_output_offset(job, job->outputs.count)};
        return CLS_OK;
    }
    return error_set(error, CLS_E_NOT_FOUND, "job %s has no output named \"%.200s\"", job->id,
                     name);
}

static cls_status send_part(struct helper *helper, int folder, const struct msg_job_about *job,
                            const struct message *message, struct error *error) {
    const struct msg_job_read *request = &message->as.job_read;
    struct part part;
    if (message->op != OP_job_read)
        return error_set(error, CLS_E_UNSUPPORTED, "after job_fetch, only job_read is served");
    if (find_part(job, request->output, &part, error))
        return error->code;
    if (request->offset > part.size || request->size > part.size - request->offset)
        return error_set(error, CLS_E_INVALID,
                         "%" PRIu64 " bytes at byte %" PRIu64 " do not fit in %" PRIu64,
                         request->size, request->offset, part.size);
    uint64_t size = request->size ? request->size : part.size - request->offset;
    if (!size)
        return CLS_OK;
    struct stat about;
    int fd = openat(folder, part.file, O_RDONLY | O_CLOEXEC);
    cls_status status;
    if (fd < 0 || fstat(fd, &about))
        status = spool_fail(error, "open the job's results");
    else if ((uint64_t)about.st_size != part.file_size)
        status =
            error_set(error, CLS_E_SYSTEM, "the stored results of job %s are damaged", job->id);
    else
        status = connection_send_file(&helper->client, message->tag, fd,
                                      part.start + request->offset, size, error);
    if (fd >= 0)
        close(fd);
    return status;
}

cls_status serve_results(struct helper *helper, struct error *error) {
    static struct kept_message *stored;
    struct connection *client = &helper->client;
    if (spool_load(JOB_SPOOL_FD, helper->setup->id, &stored, error))
        return error_prefix(error, "job %s", helper->setup->id);
    int folder = spool_open_job(JOB_SPOOL_FD, helper->setup->id, false);
    if (folder < 0)
        return spool_fail(error, "open the job's folder");
    client->link.max_frame = MAX_REQUEST_BYTES;
    cls_status status =
        connection_send(client, OP_done, helper->setup->query, &(struct msg_done){0}, error);
    while (!status) {
        struct message message;
        status = link_receive_until(&client->link, &message, clock_after(IDLE_SECONDS), error);
        if (status == CLS_E_TIMEOUT || status == CLS_E_DISCONNECTED)
            return CLS_OK;
        if (status && status != CLS_E_INVALID)
            break;
        if (status ||
            send_part(helper, folder, stored->message.as.job_stored.job, &message, error)) {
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
