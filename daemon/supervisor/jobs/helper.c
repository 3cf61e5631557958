/* A job's helper process, as the supervisor sees it: its start, its questions and its end. */
#include "helper.h"

#include "daemon/supervisor/config/confinement.h"
#include "daemon/supervisor/config/paths.h"
#include "daemon/supervisor/sessions/cache.h"
#include "daemon/supervisor/sessions/causes.h"
#include "daemon/supervisor/sessions/named.h"
#include "failure.h"
#include "job.h"
#include "reconnect.h"
#include "storing.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct job_helper *helper_of(struct child *child) {
    return CONTAINER_OF(child, struct job_helper, child);
}

static void on_closed(struct child *child) {
    free(helper_of(child));
}

/* A helper waits for each answer, so there is room for it. */
static void tell(struct job_helper *helper, enum op op, const void *body) {
    child_send(&helper->child, op, body, -1);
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

/* A named session that goes on without its recorder has been taken over. */
static cls_status explain_hang_up(const struct job_helper *helper, uint64_t id,
                                  struct error *error) {
    const struct session *session = session_find(jobs.supervisor, id);
    if (causes_recall(&jobs.supervisor->sessions, id, helper->user, error))
        return error->code;
    bool goes_on = session && session->user == helper->user && !session_is_ending(session);
    return goes_on && *session->name ? named_tell_displaced(session->name, error) : CLS_OK;
}

static void answer(struct job_helper *helper, const struct message *message) {
    struct error error;
    bool answered_later = false;
    cls_status status = CLS_OK;
    if (message->op == OP_held) {
        uint64_t time =
            usage_held_microseconds(jobs.supervisor, helper->user, message->as.held.session);
        tell(helper, OP_held_time, &(struct msg_held_time){time});
        return;
    }
    if (message->op == OP_cause)
        status = explain_hang_up(helper, message->as.cause.session, &error);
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

static void on_message(struct child *child, const struct message *message) {
    if (message->op == OP_error)
        take_last_words(helper_of(child), message->as.error.message);
    else if (message->op == OP_attach)
        reconnect_await(helper_of(child));
    else
        answer(helper_of(child), message);
}

static void on_exited(struct child *child, int64_t status, int signal) {
    struct job_helper *helper = helper_of(child);
    list_remove(&helper->node);
    struct job *job = helper->task == TASK_SERVE ? NULL : helper->job;
    if (job) {
        job->helper = NULL;
        job->unsettled = true;
        if (!job->stored)
            job->action = ACTION_REMOVE;
        else if ((signal || status) && !helper->child.killed &&
                 job->not_before <= uv_now(jobs.supervisor->loop))
            job_delay(job, "its helper crashed or was killed");
        if (jobs.supervisor->stopping && !job->action)
            job->stop = STOP_POSTPONED;
        jobs_wake();
    }
    if (helper->peer)
        peer_dismiss(helper->peer, NULL);
}

/* After a failure the helper is freed. */
static cls_status spawn(struct job_helper *helper, int worker, struct error *error) {
    static const struct child_events events = {
        .message = on_message, .exited = on_exited, .closed = on_closed};
    static char *const tasks[] = {"record", "play", "serve"};
    struct path program = paths_program("clserve-job");
    struct child_options options = {
        .program = program.text,
        .arguments = (char *[]){"clserve-job", tasks[helper->task], NULL},
        .max_frame = 2 * MAX_STORED_BYTES,
        .control_fd = JOB_CONTROL_FD,
        .descriptors = {[JOB_SPOOL_FD] = jobs.spool,
                        [JOB_CLIENT_FD] = helper->peer ? helper->peer->socket.stream.fd : -1,
                        [JOB_WORKER_FD] = worker}};
    return child_start(&helper->child, jobs.supervisor->loop, &options, &events, error);
}

static struct msg_confinement *policy_for_helpers(void) {
    static const char *const calls[] = {"fallocate"};
    struct msg_confinement *policy = confinement_policy(&jobs.supervisor->config, NULL);
    if (policy)
        policy->calls = (struct strs){calls, COUNT_OF(calls)};
    return policy;
}

/* A recorder takes uploads from its user's store, as a worker does. It can do without. */
static void open_store(struct msg_job_setup *setup, struct msg_confinement *policy,
                       const struct user *user) {
    static struct path cache;
    struct error ignored;
    uid_t owner = policy && policy->uid ? (uid_t)policy->uid : geteuid();
    if (cache_prepare(jobs.supervisor, user, owner, &cache, &ignored))
        return;
    setup->cache_dir = cache.text;
    setup->store = cache_store_setup(&jobs.supervisor->config, user);
    if (policy)
        policy->owns_folder = true;
}

cls_status job_helper_start(enum job_task task, struct job *job, struct peer *peer,
                            struct msg_job_setup setup, struct error *error) {
    /* The helper's first frame must not land inside one of the supervisor's. */
    if (peer && link_unsent(&peer->link))
        return error_set(error, CLS_E_BUSY, "earlier replies on this connection are still unread");
    int worker[2] = {-1, -1};
    if (task != TASK_SERVE && socket_pair(worker))
        return spool_fail(error, "start a job's helper");
    struct job_helper *helper = aligned_alloc(_Alignof(struct job_helper), sizeof *helper);
    if (helper)
        *helper = (struct job_helper){.task = task, .job = job, .peer = peer, .user = job->user};
    cls_status status = helper ? spawn(helper, worker[1], error) : error_no_memory(error);
    descriptor_close(worker[1]);
    if (status) {
        descriptor_close(worker[0]);
        return status;
    }
    list_append(&jobs.helpers, &helper->node);
    if (task != TASK_SERVE)
        job->helper = helper;
    if (peer)
        peer_set_state(peer, PEER_SERVED);
    setup.id = job->id;
    setup.stored = job->stored ? job->stored->message.frame : (struct bytes){0};
    setup.keep_free = 2 * jobs.supervisor->config.cache_size;
    struct msg_confinement *policy = policy_for_helpers();
    if (task == TASK_RECORD)
        open_store(&setup, policy, job->user);
    setup.confinement = policy;
    reconnect_allow(helper, &setup);
    tell(helper, OP_job_setup, &setup);
    if (worker[0] >= 0)
        peer_adopt(jobs.supervisor, worker[0], job->user);
    return CLS_OK;
}
