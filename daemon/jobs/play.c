/* Runs a stored job, as one more client of its owner's, and stores how it ended. */
#include "common/base/list.h"
#include "helper.h"
#include "output.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Requests in a row on the default queue keep their order, so this many may be unanswered. */
#define WINDOW 256

struct kernel_name {
    uint64_t id;
    char text[64];
};

struct player {
    struct helper *helper;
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
    struct output output;
    uint64_t held_seen;    /* microseconds that the timeout has already allowed for */
    struct buffer kernels; /* of struct kernel_name, for the message of a timeout */
};

static const struct msg_job_stored *stored_of(const struct player *player) {
    return player->helper->stored;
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

static cls_status take_data(struct player *player, const struct message *message,
                            struct error *error) {
    struct bytes data = message->as.data.data;
    if (player->transfer.op != OP_read || message->tag != player->last_tag ||
        message->as.data.offset != player->transfer.moved ||
        data.size > player->transfer.size - player->transfer.moved)
        return error_set(error, CLS_E_PROTOCOL, "the worker sent bytes that were not asked for");
    uint64_t offset = player->transfer.start + player->transfer.moved;
    player->transfer.moved += data.size;
    return output_add_results(&player->output, offset, data, error);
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
            output_add_printed(&player->output, message.as.print.text);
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

/* Waits for a request within the job's timeout, and for as long again as the daemon holds it. */
static cls_status await_timed(struct player *player, const struct message *request,
                              struct error *error) {
    struct helper *helper = player->helper;
    struct msg_held query = {helper->welcome->message.as.welcome.session};
    uint64_t timeout = stored_of(player)->timeout_ms * 1000;
    for (uint64_t allowed = timeout; allowed;) {
        uint64_t deadline = clock_after((double)allowed / 1e6);
        cls_status status = await_answers(player, 0, deadline, error);
        if (status != CLS_E_TIMEOUT || clock_now() < deadline)
            return status;
        if (supervisor_call(helper, OP_held, &query, error))
            return error->code;
        uint64_t held = GREATER(helper->answer.as.held_time.microseconds, player->held_seen);
        allowed = LESSER(held - player->held_seen, timeout);
        player->held_seen = held;
    }
    return explain_timeout(player, request, error);
}

static cls_status play_request(struct player *player, struct message *request,
                               struct error *error) {
    uint64_t queue = 0, timeout_ms = stored_of(player)->timeout_ms;
    bool is_queued = request_order(request, &queue);
    bool pulled = request->op == OP_write && !request->as.write.data.size;
    bool timed = is_queued && timeout_ms && request->op != OP_write;
    bool overlaps = is_queued && !queue && !pulled && !timeout_ms;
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
    return timed ? await_timed(player, request, error) : CLS_OK;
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
    return output_finish_results(&player->output, error);
}

static cls_status check_files(const struct helper *helper, struct error *error) {
    const struct number *wanted = &helper->stored->requests_crc;
    uint32_t crc = 0;
    if (helper->requests < 0 || helper->results < 0 || helper->printed < 0)
        return error_set(error, CLS_E_SYSTEM, "one of its stored files is missing");
    if (wanted->kind && !spool_file_crc(helper->requests, helper->stored->request_bytes, &crc))
        return errno == ENODATA ? damaged(error) : spool_fail(error, "read the job's inputs");
    return wanted->kind && crc != wanted->natural ? damaged(error) : CLS_OK;
}

/* Sets `*early` for a failure that came from waiting for a turn, and says nothing of the job. */
static cls_status take_turn(struct player *player, bool *early, struct error *error) {
    struct helper *helper = player->helper;
    struct message hello;
    if (check_files(helper, error) || next_request(player, &hello, error))
        return error->code;
    if (hello.op != OP_hello)
        return damaged(error);
    *early = output_reserve_results(&player->output, error) ||
             worker_open(helper, hello.as.hello, false, error);
    if (*early)
        return error->code;
    const struct msg_device *device = helper->welcome->message.as.welcome.device;
    const char *wanted = stored_of(player)->job->device;
    if (strcmp(device->name, wanted) != 0)
        return error_set(error, CLS_E_NO_DEVICE,
                         "it was submitted for %s, but device %" PRIu64 " is now %s", wanted,
                         device->index, device->name);
    return CLS_OK;
}

/* Has the supervisor change the job's state, for which a disk that copies on write needs room. */
static cls_status update(struct player *player, enum op op, const void *body, struct error *error) {
    cls_status status;
    while ((status = supervisor_call(player->helper, op, body, error)) == CLS_E_LIMIT)
        sleep(FULL_DISK_PAUSE_SECONDS);
    return status;
}

/* Fails if the supervisor finds that the trouble will pass. */
static cls_status confirm_failure(struct helper *helper, const struct error *failure, bool early,
                                  struct error *error) {
    uint64_t session = helper->welcome ? helper->welcome->message.as.welcome.session : 0;
    struct msg_job_failing failing = {status_name(failure->code), failure->text, session, early};
    return supervisor_call(helper, OP_job_failing, &failing, error);
}

cls_status play_job(struct helper *helper, struct error *error) {
    static struct player player;
    player.helper = helper;
    player.output.helper = helper;
    player.file = (struct stream){.read = read_requests, .fd = helper->requests};
    if (!link_init(&player.reader, &player.file, MAX_FRAME_BYTES))
        return error_no_memory(error);
    player.reader.exact = true; /* a write's bytes follow its frame */

    struct error failure;
    bool early = false;
    cls_status status = take_turn(&player, &early, &failure);
    if (!status && update(&player, OP_job_started, &(struct msg_job_started){}, error))
        return error->code;
    if (!status)
        status = play_requests(&player, &failure);
    if (status && confirm_failure(helper, &failure, early, error))
        return CLS_OK;
    /* Closing stops a kernel. After success the session stays, so that a daemon that is stopping
     * waits for the job's end to be stored. */
    if (status)
        socket_stream_release(&helper->worker.socket);
    struct msg_job_ended end = {0};
    if (output_store_printed(&player.output, &end, error) && !status) {
        failure = *error;
        status = failure.code;
    }
    if (status) {
        end.code = status_name(status);
        end.message = failure.text;
    }
    return update(&player, OP_job_ended, &end, error);
}
