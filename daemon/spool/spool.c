/* Jobs on disk.
 *
 * A state file has two halves, which are overwritten in turn. So a change needs no free space, and
 * one that a power cut tears leaves the state before it. */
#include "spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define MAGIC "clsv-job"
#define MAX_STATE_BYTES (2 * (MAX_STORED_BYTES + 8 * KIB))

/* The start of a half. A frame follows. */
struct head {
    char magic[8];
    uint32_t version;
    uint32_t checksum; /* of `sequence` and the frame */
    uint64_t sequence;
};

struct half {
    uint64_t sequence;
    struct bytes map;
};

struct job_path {
    char text[MAX_JOB_ID_BYTES + 16];
};

static struct job_path job_path(const char *id, const char *rest) {
    struct job_path path;
    snprintf(path.text, sizeof path.text, "%s%s", id, rest);
    return path;
}

uint64_t spool_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static void encode_half(struct buffer *out, uint64_t sequence,
                        const struct msg_job_stored *stored) {
    struct head head = {.version = SPOOL_VERSION, .sequence = sequence};
    memcpy(head.magic, MAGIC, sizeof head.magic);
    buffer_append(out, &head, sizeof head);
    message_encode(out, OP_job_stored, 0, stored, false);
    if (out->failed)
        return;
    size_t from = offsetof(struct head, sequence);
    head.checksum = spool_crc(0, out->data + from, out->size - from);
    memcpy(out->data, &head, sizeof head);
}

static cls_status find_latest(struct bytes file, struct half *latest, struct error *error) {
    const size_t size = file.size / 2, before_map = sizeof(struct head) + FRAME_HEADER_BYTES,
                 from = offsetof(struct head, sequence);
    *latest = (struct half){0};
    for (size_t i = 0; i < 2 && size >= before_map; i++) {
        const char *half = (const char *)file.data + i * size;
        struct head head;
        uint32_t length;
        memcpy(&head, half, sizeof head);
        memcpy(&length, half + sizeof head, sizeof length);
        if (memcmp(head.magic, MAGIC, sizeof head.magic) != 0)
            continue;
        if (head.version > SPOOL_VERSION)
            return error_set(error, CLS_E_UNSUPPORTED,
                             "it is stored in format %u, and this daemon reads up to format %d",
                             head.version, SPOOL_VERSION);
        bool is_intact = length <= size - before_map && head.sequence % 2 == i &&
                         head.checksum == spool_crc(0, half + from, before_map - from + length);
        bool is_newer = !latest->map.data || head.sequence > latest->sequence;
        if (is_intact && is_newer)
            *latest = (struct half){head.sequence, {half + before_map, length}};
    }
    return latest->map.data ? CLS_OK : error_set(error, CLS_E_PROTOCOL, "its state is damaged");
}

static bool makes_sense(const struct message *message) {
    const struct msg_job_about *job = message->as.job_stored.job;
    if (message->op != OP_job_stored || !job || !job_id_is_valid(job->id) ||
        !*message->as.job_stored.user || job->printed > MAX_JOB_PRINTED_BYTES ||
        strcmp(job_state_name(job_state_parse(job->state)), job->state) != 0)
        return false;
    int64_t total = 0;
    for (size_t i = 0; i < job->outputs.count; i++) {
        struct array_type type;
        struct error ignored;
        if (job_output_check(&job->outputs.items[i], &type, &ignored) ||
            __builtin_add_overflow(total, type.bytes, &total))
            return false;
    }
    return true;
}

cls_status spool_parse(struct bytes file, struct kept_message **stored, struct error *error) {
    struct half latest;
    *stored = NULL;
    cls_status status = find_latest(file, &latest, error);
    if (status)
        return status;
    struct kept_message *kept = message_keep(&(struct message){.frame = latest.map});
    if (!kept || !makes_sense(&kept->message)) {
        message_destroy(kept);
        return error_set(error, CLS_E_PROTOCOL, "its state makes no sense");
    }
    *stored = kept;
    return CLS_OK;
}

static cls_status read_state(int fd, struct buffer *file, struct error *error) {
    struct stat about;
    if (fd < 0 && errno == ENOENT)
        return error_set(error, CLS_E_NOT_FOUND, "it has no state");
    if (fd < 0 || fstat(fd, &about))
        return spool_fail(error, "open a job's state");
    if (!about.st_size || (uint64_t)about.st_size > MAX_STATE_BYTES)
        return error_set(error, CLS_E_PROTOCOL, "its state is damaged");
    if (!buffer_reserve(file, (size_t)about.st_size))
        return error_no_memory(error);
    file->size = (size_t)about.st_size;
    return spool_read_at(fd, file->data, file->size, 0) ? CLS_OK
                                                        : spool_fail(error, "read a job's state");
}

static void close_if_open(int fd) {
    if (fd >= 0)
        close(fd);
}

cls_status spool_load(int spool, const char *id, struct kept_message **stored,
                      struct error *error) {
    struct buffer file = {0};
    *stored = NULL;
    int fd = openat(spool, job_path(id, "/" SPOOL_STATE).text, O_RDONLY | O_CLOEXEC);
    cls_status status = read_state(fd, &file, error);
    if (!status)
        status = spool_parse((struct bytes){file.data, file.size}, stored, error);
    if (!status && strcmp((*stored)->message.as.job_stored.job->id, id) != 0) {
        message_destroy(*stored);
        *stored = NULL;
        status = error_set(error, CLS_E_PROTOCOL, "its state is another job's");
    }
    close_if_open(fd);
    buffer_release(&file);
    return status;
}

static cls_status write_half(int fd, uint64_t half_size, uint64_t sequence,
                             const struct msg_job_stored *stored, struct error *error) {
    struct buffer half = {0};
    encode_half(&half, sequence, stored);
    cls_status status = CLS_OK;
    if (half.failed)
        status = error_no_memory(error);
    else if (half.size > half_size)
        status = error_set(error, CLS_E_PROTOCOL, "its state has no room to change");
    else if (!spool_write_at(fd, half.data, half.size, sequence % 2 * half_size) || fsync(fd))
        status = spool_fail(error, "write a job's state");
    buffer_release(&half);
    return status;
}

cls_status spool_update(int spool, const struct msg_job_stored *stored, struct error *error) {
    struct buffer file = {0};
    struct half latest;
    int fd = openat(spool, job_path(stored->job->id, "/" SPOOL_STATE).text, O_RDWR | O_CLOEXEC);
    cls_status status = read_state(fd, &file, error);
    if (!status)
        status = find_latest((struct bytes){file.data, file.size}, &latest, error);
    if (!status)
        status = write_half(fd, file.size / 2, latest.sequence + 1, stored, error);
    close_if_open(fd);
    buffer_release(&file);
    return status;
}

static cls_status change_job(struct kept_message **stored, struct msg_job_about job,
                             struct error *error) {
    struct msg_job_stored changed = (*stored)->message.as.job_stored;
    changed.job = &job;
    struct kept_message *kept = message_create(OP_job_stored, &changed);
    if (!kept)
        return error_no_memory(error);
    message_destroy(*stored);
    *stored = kept;
    return CLS_OK;
}

static cls_status publish(int spool, const struct msg_job_stored *stored, uint64_t half_size,
                          struct error *error) {
    const char *id = stored->job->id;
    int folder = spool_open_job(spool, id, true);
    int fd = openat(folder, SPOOL_STATE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    cls_status status = fd < 0 || !spool_reserve(fd, 0, 2 * half_size)
                            ? spool_fail(error, "store the job")
                            : write_half(fd, half_size, 0, stored, error);
    if (!status && (fsync(folder) || renameat(spool, job_path(id, SPOOL_PARTIAL).text, spool, id) ||
                    fsync(spool)))
        status = spool_fail(error, "store the job");
    close_if_open(fd);
    close_if_open(folder);
    return status;
}

cls_status spool_commit(int spool, struct kept_message **stored, struct error *error) {
    const struct message *offered = &(*stored)->message;
    uint64_t described = sizeof(struct head) + FRAME_HEADER_BYTES + offered->frame.size;
    if (!makes_sense(offered) || spool_half_size(described) > MAX_STATE_BYTES / 2)
        return error_set(error, CLS_E_PROTOCOL, "the job's description makes no sense");
    struct msg_job_about job = *offered->as.job_stored.job;
    job.bytes = spool_bytes_needed(described, offered->as.job_stored.request_bytes,
                                   spool_output_offset(&job, job.outputs.count));
    if (change_job(stored, job, error))
        return error->code;
    return publish(spool, &(*stored)->message.as.job_stored, spool_half_size(described), error);
}

struct msg_job_about spool_ended(const struct msg_job_stored *stored, const struct error *failure,
                                 uint64_t printed) {
    struct msg_job_about job = *stored->job;
    uint64_t freed = stored->request_bytes + SPOOL_PRINTED_ROOM;
    job.state = job_state_name(JOB_DONE);
    if (failure) {
        job.state = job_state_name(JOB_FAILED);
        job.code = status_name(failure->code);
        job.message = failure->text;
        freed += spool_results_size(spool_output_offset(&job, job.outputs.count));
    }
    job.ended = spool_now();
    job.printed = printed;
    job.bytes = job.bytes - LESSER(freed, job.bytes) + printed;
    return job;
}

static bool delete_file(int folder, const char *name) {
    return !unlinkat(folder, name, 0) || errno == ENOENT;
}

/* The helper that ended the job may have been killed before its last state was safe. The requests
 * go last, since they show that this is still to be done. */
static cls_status trim(int folder, const struct msg_job_about *job, struct error *error) {
    int state = openat(folder, SPOOL_STATE, O_RDWR | O_CLOEXEC);
    bool trimmed =
        state >= 0 && !fsync(state) && (job->printed || delete_file(folder, SPOOL_PRINTED)) &&
        (job_state_parse(job->state) == JOB_DONE || delete_file(folder, SPOOL_RESULTS)) &&
        delete_file(folder, SPOOL_REQUESTS);
    cls_status status = trimmed ? CLS_OK : spool_fail(error, "delete a job's inputs");
    close_if_open(state);
    return status;
}

static cls_status record_stop(int spool, enum job_stop stop, struct kept_message **stored,
                              struct error *error) {
    const struct msg_job_stored *before = &(*stored)->message.as.job_stored;
    struct msg_job_about job = *before->job;
    struct error why;
    if (stop >= STOP_CANCELLED_BY_OWNER) {
        error_format(&why, CLS_E_CANCELLED, 0, "%s cancelled it",
                     stop == STOP_CANCELLED_BY_OWNER ? "its owner" : "an administrator");
        job = spool_ended(before, &why, 0);
        job.state = job_state_name(JOB_CANCELLED);
    } else if (stop == STOP_INTERRUPTED && job.attempts >= MAX_JOB_ATTEMPTS) {
        error_format(&why, CLS_E_CRASHED, 0,
                     "it was interrupted both times that it ran, as by a crash of the daemon or a "
                     "kill of its worker, and is not run a third time; submit it again");
        job = spool_ended(before, &why, 0);
    } else {
        job.state = job_state_name(JOB_QUEUED);
        job.attempts -= stop == STOP_POSTPONED && job.attempts;
    }
    if (change_job(stored, job, error))
        return error->code;
    return spool_update(spool, &(*stored)->message.as.job_stored, error);
}

cls_status spool_settle(int spool, const char *id, enum job_stop stop, struct kept_message **stored,
                        struct error *error) {
    cls_status status = spool_load(spool, id, stored, error);
    if (status)
        return status;
    enum job_state state = job_state_parse((*stored)->message.as.job_stored.job->state);
    int folder = spool_open_job(spool, id, false);
    if (folder < 0)
        status = spool_fail(error, "open a job's folder");
    else if (state == JOB_RUNNING || (state == JOB_QUEUED && stop >= STOP_CANCELLED_BY_OWNER))
        status = record_stop(spool, stop, stored, error);
    const struct msg_job_about *job = (*stored)->message.as.job_stored.job;
    if (!status && job_has_ended(job))
        status = trim(folder, job, error);
    close_if_open(folder);
    if (status) {
        message_destroy(*stored);
        *stored = NULL;
    }
    return status;
}

bool spool_is_unsettled(int spool, const struct msg_job_about *job) {
    if (!job_has_ended(job))
        return job_state_parse(job->state) == JOB_RUNNING;
    return !faccessat(spool, job_path(job->id, "/" SPOOL_REQUESTS).text, F_OK, 0);
}

cls_status spool_remove(int spool, const char *id, struct error *error) {
    static const char *const files[] = {SPOOL_REQUESTS, SPOOL_RESULTS, SPOOL_PRINTED, SPOOL_STATE};
    struct job_path partial = job_path(id, SPOOL_PARTIAL);
    /* A full disk may refuse the longer name. The files then go from under the real one, results
     * first, and those that are missing are never served. */
    bool renamed = !renameat(spool, id, spool, partial.text);
    const char *name = renamed || errno == ENOENT ? partial.text : id;
    int folder = renamed && fsync(spool)
                     ? -1
                     : openat(spool, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    bool removed = folder >= 0;
    for (size_t i = 0; i < COUNT_OF(files); i++)
        removed = removed && delete_file(folder, files[i]);
    removed = removed ? !unlinkat(spool, name, AT_REMOVEDIR) : errno == ENOENT;
    cls_status status = removed ? CLS_OK : spool_fail(error, "delete a job");
    close_if_open(folder);
    return status;
}
