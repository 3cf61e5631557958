/* What clients ask about their jobs. */
#include "queries.h"

#include "helper.h"
#include "job.h"
#include "reconnect.h"
#include "storing.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#define ID_BYTES 10
#define JOBS_PER_PAGE 256
#define MAX_WAITERS_PER_USER 16384
#define MAX_FETCHES_PER_USER 256

/* A query whose answer waits for a job to end or go. */
struct waiter {
    struct list node;
    struct peer *peer;
    uint64_t tag;
    const struct job *job;
    enum job_action action;
};

/* Ids are random, so that one never comes to mean another job and tells nothing of other users. */
static cls_status create_job(struct user *user, struct job **job, struct error *error) {
    static const char letters[] = "0123456789abcdefghjkmnpqrstvwxyz";
    long long count = 0, limit = jobs.supervisor->config.jobs_per_user;
    unsigned char random[ID_BYTES];
    char id[ID_BYTES + 1] = "";
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return spool_fail(error, "make an id");
    for (size_t i = 0; i < ID_BYTES; i++)
        id[i] = letters[random[i] % (sizeof letters - 1)];
    LIST_EACH (struct job, other, &jobs.all, node) {
        count += other->user == user && other->action != ACTION_REMOVE;
        if (!strcmp(other->id, id))
            return create_job(user, job, error);
    }
    if (count >= limit)
        return error_set(
            error, CLS_E_LIMIT,
            "%s has reached jobs_per_user, which is %lld; `clserve cancel --remove ID` "
            "deletes a job",
            user->name, limit);
    return (*job = job_create(id, user)) ? CLS_OK : error_no_memory(error);
}

void jobs_record(struct peer *peer) {
    struct supervisor *supervisor = peer->supervisor;
    struct error error;
    struct job *job = NULL;
    cls_status status;
    if (peer->hello->message.as.hello.attachment) {
        reconnect_request(peer);
        return;
    }
    if (supervisor->stopping)
        status = error_set(&error, CLS_E_UNREACHABLE, "the daemon is stopping");
    else if (!supervisor->config.jobs_per_user)
        status = error_set(&error, CLS_E_LIMIT, "this daemon takes no jobs: jobs_per_user is 0");
    else if (!(status = jobs_open(supervisor, true, &error)) &&
             !(status = create_job(peer->user, &job, &error)))
        status =
            job_helper_start(TASK_RECORD, job, peer,
                             (struct msg_job_setup){.hello = peer->hello->message.frame}, &error);
    if (!status)
        return;
    if (job)
        job_destroy(job);
    peer_dismiss(peer, &error);
}

static void waiter_destroy(struct waiter *waiter) {
    list_remove(&waiter->node);
    free(waiter);
}

void jobs_lose_peer(struct peer *peer) {
    LIST_EACH (struct waiter, waiter, &jobs.waiters, node)
        if (waiter->peer == peer)
            waiter_destroy(waiter);
    LIST_EACH (struct job_helper, helper, &jobs.helpers, node)
        if (helper->peer == peer)
            reconnect_lose_peer(helper);
}

static bool is_visible(const struct job *job, const struct peer *peer, bool all, uint64_t date) {
    bool has_expired = job->stored && job_expiry(job) && job_expiry(job) <= date;
    return (all || job->user == peer->user) && job->stored && job->action != ACTION_REMOVE &&
           !has_expired;
}

static void refuse_missing(struct peer *peer, uint64_t tag, const char *id) {
    struct error error;
    error_format(
        &error, CLS_E_NOT_FOUND, 0,
        "%s has no job \"%.80s\"; a job is kept for %g s after it ends, unless it is removed",
        peer->user->name, id, peer->supervisor->config.job_expiry_seconds);
    peer_refuse(peer, tag, &error);
}

static bool open_for(struct peer *peer, uint64_t tag) {
    struct error error;
    if (!jobs_open(peer->supervisor, false, &error))
        return true;
    peer_refuse(peer, tag, &error);
    return false;
}

/* If it returns NULL, it has refused the query. */
static struct job *find(struct peer *peer, uint64_t tag, const char *id, bool all) {
    if (!open_for(peer, tag))
        return NULL;
    LIST_EACH (struct job, job, &jobs.all, node)
        if (!strcmp(job->id, id) &&
            is_visible(job, peer, all && peer_is_administrator(peer), spool_now()))
            return job;
    refuse_missing(peer, tag, id);
    return NULL;
}

/* An administrator learns nothing of what another user's job has made. */
static struct msg_job_about describe(const struct job *job, const struct peer *peer) {
    struct msg_job_about about = *job_about(job);
    about.expires = job_expiry(job);
    about.user = user_label(job->user);
    about.waiting = job_obstacle(job);
    if (job->user != peer->user) {
        about.outputs.count = 0;
        about.printed = 0;
    }
    return about;
}

static void send_state(struct peer *peer, uint64_t tag, const struct job *job) {
    struct msg_job_about about = describe(job, peer);
    peer_send(peer, OP_job_state, tag, &(struct msg_job_state){&about});
}

bool job_is_awaited(const struct job *job) {
    LIST_EACH (struct waiter, waiter, &jobs.waiters, node)
        if (waiter->job->user == job->user && !waiter->action)
            return true;
    return false;
}

void job_tell_waiters(const struct job *job, bool gone, const struct error *problem) {
    LIST_EACH (struct waiter, waiter, &jobs.waiters, node) {
        if (waiter->job != job)
            continue;
        if (gone && waiter->action == ACTION_REMOVE)
            peer_send(waiter->peer, OP_done, waiter->tag, &(struct msg_done){0});
        else if (gone)
            refuse_missing(waiter->peer, waiter->tag, job->id);
        else if (problem && waiter->action)
            peer_refuse(waiter->peer, waiter->tag, problem);
        else if (job->state >= JOB_DONE && waiter->action != ACTION_REMOVE)
            send_state(waiter->peer, waiter->tag, job);
        else
            continue;
        waiter_destroy(waiter);
    }
}

static void answer_later(struct peer *peer, uint64_t tag, struct job *job, enum job_action action) {
    struct error error;
    size_t count = 0;
    LIST_EACH (struct waiter, other, &jobs.waiters, node)
        count += other->peer->user == peer->user;
    struct waiter *waiter = count < MAX_WAITERS_PER_USER ? malloc(sizeof *waiter) : NULL;
    if (!waiter) {
        error_format(&error, CLS_E_LIMIT, 0, "%s already waits for %zu answers about jobs",
                     peer->user->name, count);
        peer_refuse(peer, tag, &error);
        return;
    }
    *waiter = (struct waiter){.peer = peer, .tag = tag, .job = job, .action = action};
    list_append(&jobs.waiters, &waiter->node);
    if (action == ACTION_CANCEL)
        job->stop =
            job->user == peer->user ? STOP_CANCELLED_BY_OWNER : STOP_CANCELLED_BY_ADMINISTRATOR;
    if (action && job->user != peer->user)
        log_line(LEVEL_INFO, "job %s of %s: %s by %s", job->id, job->user->name,
                 action == ACTION_CANCEL ? "cancelled" : "removed", peer->user->name);
    job->action = GREATER(job->action, action);
    job->not_before = job->tidy_after = 0;
    LIST_EACH (struct job, other, &jobs.all, node)
        other->is_shelved &= other->user != peer->user;
    jobs_wake();
}

void query_job(struct peer *peer, const struct message *message) {
    struct job *job = find(peer, message->tag, message->as.job.id, message->as.job.all);
    if (job && message->as.job.wait && job->state < JOB_DONE)
        answer_later(peer, message->tag, job, ACTION_NONE);
    else if (job)
        send_state(peer, message->tag, job);
}

void query_job_cancel(struct peer *peer, const struct message *message) {
    struct job *job =
        find(peer, message->tag, message->as.job_cancel.id, message->as.job_cancel.all);
    if (job && job->state < JOB_DONE)
        answer_later(peer, message->tag, job, ACTION_CANCEL);
    else if (job)
        send_state(peer, message->tag, job);
}

void query_job_remove(struct peer *peer, const struct message *message) {
    struct job *job =
        find(peer, message->tag, message->as.job_remove.id, message->as.job_remove.all);
    if (job)
        answer_later(peer, message->tag, job, ACTION_REMOVE);
}

void query_jobs(struct peer *peer, const struct message *message) {
    /* Jobs submitted in the same microsecond stay on one page, since the next page starts after
     * that time. */
    static struct msg_job_about page[2 * JOBS_PER_PAGE];
    struct msg_job_list list = {.jobs.items = page};
    uint64_t date = spool_now();
    if (message->as.jobs.all && !peer_is_administrator(peer)) {
        struct error error;
        error_format(&error, CLS_E_DENIED, 0, "only an administrator sees other users' jobs");
        peer_refuse(peer, message->tag, &error);
        return;
    }
    if (!open_for(peer, message->tag))
        return;
    LIST_EACH (struct job, job, &jobs.all, node) {
        if (!is_visible(job, peer, message->as.jobs.all, date) ||
            job_about(job)->submitted <= message->as.jobs.after)
            continue;
        size_t count = list.jobs.count;
        list.more =
            count == COUNT_OF(page) ||
            (count >= JOBS_PER_PAGE && job_about(job)->submitted > page[count - 1].submitted);
        if (list.more)
            break;
        page[count] = describe(job, peer);
        page[list.jobs.count++].outputs.count = 0;
    }
    peer_send(peer, OP_job_list, message->tag, &list);
}

static cls_status check_fetch(const struct peer *peer, const struct job *job, struct error *error) {
    size_t fetches = 0;
    if (job->state < JOB_DONE)
        return error_set(error, CLS_E_BUSY, "job %s is still %s", job->id,
                         job_state_name(job->state));
    LIST_EACH (struct waiter, waiter, &jobs.waiters, node)
        if (waiter->peer == peer)
            return error_set(error, CLS_E_BUSY, "this connection is still owed an answer");
    LIST_EACH (struct job_helper, helper, &jobs.helpers, node)
        fetches +=
            helper->task == TASK_SERVE && helper->user == peer->user && !helper->child.killed;
    if (fetches >= MAX_FETCHES_PER_USER)
        return error_set(error, CLS_E_LIMIT, "%s is already fetching %d jobs, which is the limit",
                         peer->user->name, MAX_FETCHES_PER_USER);
    return CLS_OK;
}

void query_job_fetch(struct peer *peer, const struct message *message) {
    struct error error;
    struct job *job = find(peer, message->tag, message->as.job_fetch.id, false);
    if (job && (check_fetch(peer, job, &error) ||
                job_helper_start(TASK_SERVE, job, peer,
                                 (struct msg_job_setup){.query = message->tag}, &error)))
        peer_refuse(peer, message->tag, &error);
}
