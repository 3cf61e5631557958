/* Runs a stored job, as one more client of its owner's, and stores how it ended. */
#include "helper.h"
#include "protocol/list.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Requests in a row on the default queue keep their order, so this many may be unanswered. */
#define WINDOW 256
#define FULL_DISK_PAUSE_SECONDS 1

static const char dropped_note[] = "\n[clserve: printf output was dropped here]\n";

struct kernel_name {
    uint64_t id;
    char text[64];
};

struct player {
    struct helper *helper;
    struct kept_message *stored;
    int folder, results;
    struct stream file; /* the requests */
    struct link reader;
    uint64_t position;
    uint64_t last_tag, unanswered;
    bool overlapping; /* what is unanswered is all on the default queue */
    /* The bytes of the latest request: a write's in `file`, or a read's in `results`. */
    struct {
        enum op op;
        uint64_t start, size, moved;
    } transfer;
    size_t outputs_kept;
    struct buffer printed, kernels;
    bool overflowed;
};

static const struct msg_job_stored *stored_of(const struct player *player) {
    return &player->stored->message.as.job_stored;
}

static ssize_t read_requests(struct stream *stream, void *bytes, size_t size) {
    struct player *player = CONTAINER_OF(stream, struct player, file);
    ssize_t got = pread(stream->fd, bytes, size, (off_t)player->position);
    player->position += got > 0 ? (uint64_t)got : 0;
    return got;
}

static cls_status damaged(struct error *error) {
    return error_set(error, CLS_E_SYSTEM, "its stored requests are damaged");
}

static cls_status next_request(struct player *player, struct message *request,
                               struct error *error) {
    cls_status status = link_receive(&player->reader, request, error);
    if (!status && !request->op)
        return error_set(error, CLS_E_UNSUPPORTED,
                         "this daemon does not know its request \"%.80s\"", request->name);
    return status && status != CLS_E_MEMORY ? damaged(error) : status;
}

/* The room was set aside, but a file system that copies on write needs it again. */
static bool waited_for_room(void) {
    bool full = errno == ENOSPC || errno == EDQUOT;
    if (full)
        sleep(FULL_DISK_PAUSE_SECONDS);
    return full;
}

static cls_status take_data(struct player *player, const struct message *message,
                            struct error *error) {
    struct bytes data = message->as.data.data;
    if (player->transfer.op != OP_read || message->tag != player->last_tag ||
        message->as.data.offset != player->transfer.moved ||
        data.size > player->transfer.size - player->transfer.moved)
        return error_set(error, CLS_E_PROTOCOL, "the worker sent bytes that were not asked for");
    while (!spool_write_at(player->results, data.data, data.size,
                           player->transfer.start + player->transfer.moved))
        if (!waited_for_room())
            return spool_fail(error, "store the job's results");
    player->transfer.moved += data.size;
    return CLS_OK;
}

static cls_status give_data(struct player *player, struct error *error) {
    if (player->transfer.op != OP_write || player->transfer.moved)
        return error_set(error, CLS_E_PROTOCOL, "the worker asked for bytes that it is not owed");
    player->transfer.moved = player->transfer.size;
    cls_status status =
        connection_send_file(&player->helper->worker, player->last_tag, player->file.fd,
                             player->transfer.start, player->transfer.size, error);
    return status == CLS_E_DISCONNECTED ? CLS_OK : status; /* the next receive finds the cause */
}

static void take_print(struct player *player, struct bytes text) {
    size_t room = MAX_JOB_PRINTED_BYTES - sizeof dropped_note - player->printed.size;
    player->overflowed |= text.size > room;
    buffer_append(&player->printed, text.data, LESSER(text.size, room));
}

static cls_status take_failure(const struct msg_error *failure, struct error *error) {
    error_from_message(error, failure);
    if (failure->log.size)
        error_format(error, error->code, error->opencl, "%s\n%.*s", error->text,
                     (int)LESSER(failure->log.size, sizeof error->text),
                     (const char *)failure->log.data);
    return error->code;
}

/* Serves the worker until at most `left` requests are unanswered. */
static cls_status await_answers(struct player *player, uint64_t left, uint64_t deadline,
                                struct error *error) {
    cls_status status = CLS_OK;
    while (!status && player->unanswered > left) {
        struct message message;
        if ((status = worker_receive(player->helper, &message, deadline, error)))
            break;
        if (message.op == OP_error)
            status = take_failure(&message.as.error, error);
        else if (message.op == OP_data)
            status = take_data(player, &message, error);
        else if (message.op == OP_pull)
            status = give_data(player, error);
        else if (message.op == OP_print)
            take_print(player, message.as.print.text);
        player->unanswered -= op_is_reply(message.op);
        if (!status && player->unanswered > left && deadline != NEVER && clock_now() >= deadline)
            status = error_set(error, CLS_E_TIMEOUT, "no answer came in time");
    }
    return status;
}

/* A failure shows in what is received. */
static void send_request(struct player *player, enum op op, const void *body) {
    struct error ignored;
    player->unanswered++;
    connection_send(&player->helper->worker, op, ++player->last_tag, body, &ignored);
}

static cls_status transfer(struct player *player, enum op op, const void *body, uint64_t start,
                           uint64_t size, struct error *error) {
    player->transfer.op = op;
    player->transfer.start = start;
    player->transfer.size = size;
    player->transfer.moved = 0;
    send_request(player, op, body);
    cls_status status = await_answers(player, 0, NEVER, error);
    player->transfer.op = OP_UNKNOWN;
    if (!status && player->transfer.moved != size)
        return error_set(error, CLS_E_PROTOCOL, "the worker left a %s unfinished", op_name(op));
    return status;
}

static cls_status keep(struct player *player, const struct msg_job_keep *request,
                       struct error *error) {
    const struct msg_job_about *job = stored_of(player)->job;
    size_t index = player->outputs_kept++;
    if (index >= job->outputs.count)
        return damaged(error);
    uint64_t start = spool_output_offset(job, index),
             size = spool_output_offset(job, index + 1) - start;
    struct msg_read read = {.array = request->array, .size = size, .box = request->box};
    if (size && transfer(player, OP_read, &read, start, size, error))
        return error_prefix(error, "output \"%s\"", job->outputs.items[index].name);
    return CLS_OK;
}

static cls_status explain_timeout(const struct player *player, const struct message *request,
                                  struct error *error) {
    const struct kernel_name *names = (const void *)player->kernels.data;
    const char *kernel = NULL;
    for (size_t i = 0; i < player->kernels.size / sizeof *names; i++)
        if (request->op == OP_launch && names[i].id == request->as.launch.kernel)
            kernel = names[i].text;
    return error_set(error, CLS_E_TIMEOUT,
                     "%s%s timed out after %g s and was stopped; it may be in an endless loop",
                     kernel ? "kernel " : "", kernel ? kernel : op_name(request->op),
                     (double)stored_of(player)->timeout_ms / 1000);
}

static cls_status play_request(struct player *player, struct message *request,
                               struct error *error) {
    uint64_t queue = 0, timeout_ms = stored_of(player)->timeout_ms;
    bool is_queued = request_order(request, &queue),
         pulled = request->op == OP_write && !request->as.write.data.size,
         timed = is_queued && timeout_ms && request->op != OP_write,
         overlaps = is_queued && !queue && !pulled && !timeout_ms;
    if (await_answers(player, overlaps && player->overlapping ? WINDOW - 1 : 0, NEVER, error))
        return error->code;
    player->overlapping = overlaps;
    if (request->op == OP_job_keep)
        return keep(player, &request->as.job_keep, error);
    if (pulled) {
        uint64_t start = player->position, size = request->as.write.size;
        if (size > stored_of(player)->request_bytes - start)
            return damaged(error);
        player->position += size;
        return transfer(player, OP_write, &request->as, start, size, error);
    }
    if (request->op == OP_release) { /* with no tag, it may name a creation that was refused */
        connection_send(&player->helper->worker, OP_release, 0, &request->as, error);
        return CLS_OK;
    }
    if (request->op == OP_kernel) {
        struct kernel_name name = {.id = request->as.kernel.id};
        snprintf(name.text, sizeof name.text, "%s", request->as.kernel.name);
        buffer_append(&player->kernels, &name, sizeof name);
    }
    send_request(player, request->op, &request->as);
    uint64_t deadline = timed ? clock_after((double)timeout_ms / 1000) : NEVER;
    cls_status status = timed ? await_answers(player, 0, deadline, error) : CLS_OK;
    return status == CLS_E_TIMEOUT && clock_now() >= deadline
               ? explain_timeout(player, request, error)
               : status;
}

static cls_status play_requests(struct player *player, struct error *error) {
    const struct msg_job_stored *stored = stored_of(player);
    while (player->position < stored->request_bytes) {
        struct message request;
        if (next_request(player, &request, error))
            return error->code;
        if (player->position > stored->request_bytes)
            return damaged(error);
        if (play_request(player, &request, error))
            return error->code;
    }
    if (await_answers(player, 0, NEVER, error))
        return error->code;
    if (player->outputs_kept != stored->job->outputs.count)
        return damaged(error);
    return fsync(player->results) ? spool_fail(error, "store the job's results") : CLS_OK;
}

static cls_status take_turn(struct player *player, struct error *error) {
    struct message hello;
    if ((player->file.fd = openat(player->folder, SPOOL_REQUESTS, O_RDONLY | O_CLOEXEC)) < 0 ||
        (player->results = openat(player->folder, SPOOL_RESULTS, O_WRONLY | O_CLOEXEC)) < 0)
        return spool_fail(error, "open the job's files");
    if (next_request(player, &hello, error))
        return error->code;
    if (hello.op != OP_hello)
        return damaged(error);
    if (worker_open(player->helper, hello.as.hello, false, error))
        return error->code;
    const struct msg_device *device = player->helper->welcome->message.as.welcome.device;
    const char *wanted = stored_of(player)->job->device;
    if (strcmp(device->name, wanted) != 0)
        return error_set(error, CLS_E_NO_DEVICE,
                         "it was submitted for %s, but device %" PRIu64 " is now %s", wanted,
                         device->index, device->name);
    return CLS_OK;
}

static cls_status update(struct player *player, struct msg_job_about job, struct error *error) {
    cls_status status;
    while ((status = spool_update(player->folder, &player->stored, job, error)) == CLS_E_LIMIT)
        sleep(FULL_DISK_PAUSE_SECONDS);
    return status;
}

static cls_status count_attempt(struct player *player, struct error *error) {
    struct msg_job_about job = *stored_of(player)->job;
    job.state = job_state_name(JOB_RUNNING);
    job.started = spool_now();
    job.attempts++;
    cls_status status = update(player, job, error);
    return status ? status
                  : supervisor_call(player->helper, OP_job_stored, stored_of(player), error);
}

/* Stores as much of the text as `room` allows, and its size. */
static bool write_printed(struct player *player, int fd, size_t room, uint64_t *size) {
    const struct buffer *text = &player->printed;
    bool cut = player->overflowed || text->failed || text->size > room;
    size_t note = cut ? strlen(dropped_note) : 0, kept = LESSER(text->size, room - note);
    *size = kept + note;
    return spool_write_at(fd, text->data, kept, 0) &&
           spool_write_at(fd, dropped_note, note, kept) && !ftruncate(fd, (off_t)*size) &&
           !fsync(fd);
}

static cls_status store_printed(struct player *player, uint64_t *size, struct error *error) {
    *size = 0;
    if (!player->printed.size)
        return CLS_OK;
    int fd = openat(player->folder, SPOOL_PRINTED, O_WRONLY | O_CLOEXEC);
    size_t room = LESSER(SPOOL_PRINTED_ROOM + player->helper->setup->room, MAX_JOB_PRINTED_BYTES);
    bool stored = fd >= 0 && write_printed(player, fd, room, size);
    while (!stored && fd >= 0 && !(stored = write_printed(player, fd, SPOOL_PRINTED_ROOM, size)))
        if (!waited_for_room())
            break;
    if (stored)
        return CLS_OK;
    *size = 0;
    return spool_fail(error, "store what the job printed");
}

/* Whether a failure is the daemon's passing trouble, and says nothing of the job. */
static bool is_interruption(cls_status status, bool started) {
    return status == CLS_E_DISCONNECTED || status == CLS_E_UNREACHABLE ||
           (!started && (status == CLS_E_BUSY || status == CLS_E_LIMIT));
}

cls_status play_job(struct helper *helper, struct error *error) {
    static struct player player;
    player.helper = helper;
    player.file.read = read_requests;
    if (!link_init(&player.reader, &player.file, MAX_FRAME_BYTES))
        return error_no_memory(error);
    player.reader.exact = true; /* a write's bytes follow its frame */
    if (spool_load(JOB_SPOOL_FD, helper->setup->id, &player.stored, error))
        return error->code;
    if ((player.folder = spool_open_job(JOB_SPOOL_FD, helper->setup->id, false)) < 0)
        return spool_fail(error, "open the job's folder");

    cls_status status = take_turn(&player, error);
    bool started = !status;
    if (started && count_attempt(&player, error))
        return error->code;
    if (started)
        status = play_requests(&player, error);
    if (is_interruption(status, started))
        return status;
    /* Closing stops a kernel. After success the session stays, so that a daemon that is stopping
     * waits for the job's end to be stored. */
    if (status)
        socket_stream_release(&helper->worker.socket);
    struct error failure;
    uint64_t printed;
    if (status)
        failure = *error;
    if (store_printed(&player, &printed, error) && !status)
        status = (failure = *error).code;
    return update(&player, spool_ended(stored_of(&player), status ? &failure : NULL, printed),
                  error);
}
