/* A job's helper process, as the supervisor sees it: its start, its questions and its end. */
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

static cls_status take_stored(struct job_helper *helper, const struct message *message,
                              struct error *error) {
    struct job *job = helper->job;
    struct kept_message *stored = message_keep(message);
    if (!stored)
        return error_no_memory(error);
    job_set_stored(job, stored);
    if (helper->task == TASK_PLAY) {
        log_line(LEVEL_INFO, "job %s: running, attempt %" PRIu64, job->id,
                 job_about(job)->attempts);
        return CLS_OK;
    }
    log_line(LEVEL_INFO, "job %s: submitted by %s (%s)", job->id, job->user->name,
             *job_about(job)->name ? job_about(job)->name : "unnamed");
    job->helper = NULL;
    helper->job = NULL;
    job_enter(job);
    job_hold_back(job);
    jobs_wake();
    return CLS_OK;
}

static cls_status answer(struct job_helper *helper, const struct message *message,
                         struct error *error) {
    if (message->op == OP_job_claim && helper->job)
        return job_claim(helper->job, &message->as.job_claim, error);
    if (message->op == OP_job_stored && helper->job && message->as.job_stored.job)
        return take_stored(helper, message, error);
    const struct msg_error *cause =
        message->op == OP_cause
            ? causes_find(&jobs.supervisor->sessions, message->as.cause.session, helper->user)
            : NULL;
    return cause ? error_from_message(error, cause) : CLS_OK;
}

static void take_last_words(struct job_helper *helper, const char *words) {
    if (helper->task == TASK_PLAY && helper->job)
        job_set_back(helper->job, words);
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
        if (message.op == OP_error) {
            take_last_words(helper, message.as.error.message);
        } else if (answer(helper, &message, &error)) {
            struct msg_error refusal = error_to_message(&error, false);
            tell(helper, OP_error, &refusal);
        } else {
            tell(helper, OP_done, &(struct msg_done){0});
        }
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
            job_set_back(job, "its helper crashed or was killed");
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
    setup.user = job->user->name;
    tell(helper, OP_job_setup, &setup);
    if (worker[0] >= 0)
        peer_adopt(jobs.supervisor, worker[0], job->user);
    return CLS_OK;
}
