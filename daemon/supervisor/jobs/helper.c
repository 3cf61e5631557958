/* A job's helper process, as the supervisor sees it: its start, its questions and its end. */
#include "confinement.h"
#include "job.h"
#include "paths.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define MESSAGES_PER_TURN 16

static void on_closed(uv_handle_t *handle) {
    struct job_helper *helper = handle->data;
    if (--helper->open_handles)
        return;
    link_release(&helper->link);
    free(helper);
}

void job_helper_kill(struct job_helper *helper) {
    helper->killed = true;
    uv_process_kill(&helper->process, SIGKILL);
}

/* A helper waits for each answer, so there is room for it. */
static void tell(struct job_helper *helper, enum op op, const void *body) {
    struct error ignored;
    link_send(&helper->link, op, 0, body);
    if (link_flush(&helper->link, &ignored) == CLS_E_BUSY)
        job_helper_kill(helper);
}

static void refuse(struct job_helper *helper, const struct error *error) {
    struct msg_error refusal = error_to_message(error, false);
    tell(helper, OP_error, &refusal);
}

static void confirm(struct job_helper *helper) {
    tell(helper, OP_done, &(struct msg_done){0});
}

static void take_in(struct job *job) {
    struct job_helper *helper = job->helper;
    log_line(LEVEL_INFO, "job %s: submitted by %s (%s)", job->id, job->user->name,
             *job_about(job)->name ? job_about(job)->name : "unnamed");
    job->is_new = true;
    job->helper = NULL;
    job_enter(job);
    if (!helper)
        return;
    helper->job = NULL;
    tell(helper, OP_job_state, &(struct msg_job_state){job_about(job)});
}

void job_helper_stored(struct job *job, bool is_first, const struct error *problem) {
    if (is_first && !problem)
        take_in(job);
    else if (job->helper && problem)
        refuse(job->helper, problem);
    else if (job->helper)
        confirm(job->helper);
}

/* A helper is not trusted to say whose job it has, or how much of the spool that takes. */
static cls_status submit(struct job *job, const struct msg_job_stored *offered,
                         struct error *error) {
    if (!offered->job || offered->request_bytes > job->bytes)
        return error_set(error, CLS_E_PROTOCOL, "the job's description makes no sense");
    struct msg_job_about about = {.id = job->id,
                                  .name = offered->job->name,
                                  .device = offered->job->device,
                                  .state = job_state_name(JOB_QUEUED),
                                  .submitted = spool_now(),
                                  .outputs = offered->job->outputs};
    struct msg_job_stored stored = *offered;
    stored.user = job->user->id;
    stored.job = &about;
    return job_store(job, &stored, error);
}

static cls_status count_attempt(struct job *job, struct error *error) {
    struct msg_job_stored stored = job->stored->message.as.job_stored;
    struct msg_job_about about = *stored.job;
    about.state = job_state_name(JOB_RUNNING);
    about.started = spool_now();
    about.attempts++;
    stored.job = &about;
    log_line(LEVEL_INFO, "job %s: running, attempt %" PRIu64, job->id, about.attempts);
    return job_store(job, &stored, error);
}

static cls_status store_end(struct job *job, const struct msg_job_ended *end, struct error *error) {
    struct msg_job_stored stored = job->stored->message.as.job_stored;
    struct error failure;
    error_format(&failure, status_parse(end->code), 0, "%s", end->message);
    struct msg_job_about about = spool_ended(&stored, *end->code ? &failure : NULL,
                                             LESSER(end->printed, MAX_JOB_PRINTED_BYTES));
    stored.job = &about;
    stored.printed_crc = number_from_int((uint32_t)end->printed_crc);
    stored.results_crcs = true;
    return job_store(job, &stored, error);
}

/* Sets `*stores` if the answer is to come from job_helper_stored. */
static cls_status serve(struct job_helper *helper, const struct message *message, bool *stores,
                        struct error *error) {
    struct job *job = helper->job;
    *stores = true;
    if (helper->task == TASK_RECORD && message->op == OP_job_stored)
        return submit(job, &message->as.job_stored, error);
    if (helper->task == TASK_PLAY && message->op == OP_job_started && job->state == JOB_QUEUED)
        return count_attempt(job, error);
    if (helper->task == TASK_PLAY && message->op == OP_job_ended)
        return store_end(job, &message->as.job_ended, error);
    *stores = false;
    if (helper->task == TASK_RECORD && message->op == OP_job_claim)
        return job_claim(job, &message->as.job_claim, error);
    if (helper->task == TASK_PLAY && message->op == OP_job_failing &&
        !job_failure_is_final(job, &message->as.job_failing))
        return error_set(error, CLS_E_BUSY, "the job will run again");
    return CLS_OK;
}

static void answer(struct job_helper *helper, const struct message *message) {
    struct error error;
    bool answered_later = false;
    cls_status status = CLS_OK;
    if (message->op == OP_held) {
        uint64_t time = usage_held_microseconds(helper->user, message->as.held.session);
        tell(helper, OP_held_time, &(struct msg_held_time){time});
        return;
    }
    if (message->op == OP_cause)
        status = causes_recall(&jobs.supervisor->sessions, message->as.cause.session, helper->user,
                               &error);
    else if (helper->job)
        status = serve(helper, message, &answered_later, &error);
    if (status)
        refuse(helper, &error);
    else if (!answered_later)
        confirm(helper);
}

static void take_last_words(struct job_helper *helper, const char *words) {
    if (helper->task == TASK_PLAY && helper->job)
        job_delay(helper->job, words);
    else
        log_line(LEVEL_INFO, "refused %s: %s", helper->user->name, words);
}

static void on_control(uv_poll_t *poll, int result, int events) {
    struct job_helper *helper = poll->data;
    struct message message;
    struct error error;
    for (int i = 0; i < MESSAGES_PER_TURN; i++) {
        cls_status status = link_receive(&helper->link, &message, &error);
        if (status && status != CLS_E_BUSY) {
            uv_poll_stop(poll);
            if (status != CLS_E_DISCONNECTED)
                job_helper_kill(helper);
        }
        if (status)
            return;
        if (message.op == OP_error)
            take_last_words(helper, message.as.error.message);
        else
            answer(helper, &message);
    }
}

static void on_helper_exit(uv_process_t *process, int64_t status, int signal) {
    struct job_helper *helper = process->data;
    on_control(&helper->poll, 0, 0);
    list_remove(&helper->node);
    struct job *job = helper->task == TASK_SERVE ? NULL : helper->job;
    if (job) {
        job->helper = NULL;
        job->unsettled = true;
        if (!job->stored)
            job->wish = WISH_REMOVE;
        else if ((signal || status) && !helper->killed &&
                 job->not_before <= uv_now(jobs.supervisor->loop))
            job_delay(job, "its helper crashed or was killed");
        if (jobs.supervisor->stopping && !job->wish)
            job->stop = STOP_POSTPONED;
        jobs_wake();
    }
    if (helper->peer)
        peer_dismiss(helper->peer, NULL);
    uv_close((uv_handle_t *)&helper->poll, on_closed);
    uv_close((uv_handle_t *)&helper->process, on_closed);
    socket_stream_release(&helper->control);
}

static uv_stdio_container_t inherit(int fd) {
    return (uv_stdio_container_t){.flags = fd < 0 ? UV_IGNORE : UV_INHERIT_FD, .data.fd = fd};
}

/* After this the helper has a handle to close, whether or not it has started. */
static cls_status spawn(struct job_helper *helper, int control, int worker, struct error *error) {
    static char *const tasks[] = {"record", "play", "serve"};
    struct path program = paths_program("clserve-job");
    uv_stdio_container_t stdio[] = {[STDERR_FILENO] = inherit(STDERR_FILENO),
                                    [JOB_CONTROL_FD] = inherit(control),
                                    [JOB_SPOOL_FD] = inherit(jobs.spool),
                                    [JOB_CLIENT_FD] =
                                        inherit(helper->peer ? helper->peer->socket.stream.fd : -1),
                                    [JOB_WORKER_FD] = inherit(worker)};
    uv_process_options_t options = {.exit_cb = on_helper_exit,
                                    .file = program.text,
                                    .args = (char *[]){"clserve-job", tasks[helper->task], NULL},
                                    .flags = UV_PROCESS_DETACHED, /* out of Ctrl-C's reach */
                                    .stdio_count = COUNT_OF(stdio),
                                    .stdio = stdio};
    int problem = uv_spawn(jobs.supervisor->loop, &helper->process, &options);
    helper->process.data = helper;
    helper->open_handles++;
    return problem ? error_set(error, CLS_E_SYSTEM, "the daemon cannot start %s: %s", program.text,
                               uv_strerror(problem))
                   : CLS_OK;
}

static void abandon(struct job_helper *helper) {
    socket_stream_release(&helper->control);
    if (helper->open_handles) {
        uv_close((uv_handle_t *)&helper->process, on_closed);
        return;
    }
    link_release(&helper->link);
    free(helper);
}

static const struct msg_confinement *policy_for_helpers(void) {
    static const char *const calls[] = {"fallocate"};
    struct msg_confinement *policy = confinement_policy(&jobs.supervisor->config, NULL);
    if (policy)
        policy->calls = (struct strs){calls, COUNT_OF(calls)};
    return policy;
}

cls_status job_helper_start(enum job_task task, struct job *job, struct peer *peer,
                            struct msg_job_setup setup, struct error *error) {
    /* The helper's first frame must not land inside one of the supervisor's. */
    if (peer && link_unsent(&peer->link))
        return error_set(error, CLS_E_BUSY, "earlier replies on this connection are still unread");
    struct job_helper *helper = aligned_alloc(_Alignof(struct job_helper), sizeof *helper);
    if (helper)
        *helper = (struct job_helper){.task = task, .job = job, .peer = peer, .user = job->user};
    if (!helper || !link_init(&helper->link, &helper->control.stream, 2 * MAX_STORED_BYTES)) {
        free(helper);
        return error_no_memory(error);
    }
    helper->link.exact = true;
    int control[2] = {-1, -1}, worker[2] = {-1, -1};
    cls_status status = CLS_OK;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control) ||
        (task != TASK_SERVE && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, worker)))
        status = spool_fail(error, "start a job's helper");
    socket_stream_init(&helper->control, control[0], false);
    if (!status)
        socket_tune(control[0]);
    if (!status && worker[1] >= 0)
        socket_tune(worker[1]);
    if (!status)
        status = spawn(helper, control[1], worker[1], error);
    const int unneeded[] = {control[1], worker[1], status ? worker[0] : -1};
    for (size_t i = 0; i < COUNT_OF(unneeded); i++)
        if (unneeded[i] >= 0)
            close(unneeded[i]);
    if (status) {
        abandon(helper);
        return status;
    }
    uv_poll_init(jobs.supervisor->loop, &helper->poll, control[0]);
    helper->poll.data = helper;
    helper->open_handles++;
    uv_poll_start(&helper->poll, UV_READABLE, on_control);
    list_append(&jobs.helpers, &helper->node);
    if (task != TASK_SERVE)
        job->helper = helper;
    if (peer)
        peer_set_state(peer, PEER_SERVED);
    setup.id = job->id;
    setup.stored = job->stored ? job->stored->message.frame : (struct bytes){0};
    setup.keep_free = 2 * jobs.supervisor->config.cache_size;
    setup.confinement = policy_for_helpers();
    tell(helper, OP_job_setup, &setup);
    if (worker[0] >= 0)
        peer_adopt(jobs.supervisor, worker[0], job->user);
    return CLS_OK;
}
