/* The table of jobs: its limits, whose turn it is, and expiry. */
#include "common/base/text.h"
#include "daemon/supervisor/sessions/cache.h"
#include "helper.h"
#include "job.h"
#include "queries.h"
#include "storing.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FIRST_DELAY_MS 1000
#define LONGEST_DELAY_MS 16000
/* How often unfinished jobs are checked against revoked tokens and a full disk. */
#define WATCH_MS 500
/* The loop's clock ignores a change of the date, and stands still in a suspended machine. */
#define LONGEST_SLEEP_MS 60000
#define MAX_DESCRIBED_BYTES_PER_USER (64 * MIB)

struct jobs jobs;

/* One user's jobs on one device. */
struct lane {
    const struct user *user;
    uint64_t device;
    long long taken;
};

struct job *job_create(const char *id, struct user *user) {
    struct job *job = calloc(1, sizeof *job);
    if (job) {
        snprintf(job->id, sizeof job->id, "%s", id);
        job->user = user;
        list_append(&jobs.all, &job->node);
    }
    return job;
}

void job_destroy(struct job *job) {
    job_tell_waiters(job, true, NULL);
    LIST_EACH (struct job_helper, helper, &jobs.helpers, node) {
        if (helper->job == job) {
            helper->job = NULL;
            child_kill(&helper->child);
        }
    }
    list_remove(&job->node);
    message_destroy(job->stored);
    free(job->delay);
    free(job);
}

void job_set_stored(struct job *job, struct kept_message *stored) {
    message_destroy(job->stored);
    job->stored = stored;
    job->state = job_state_parse(job_about(job)->state);
    job->bytes = job_about(job)->bytes;
    job->described = stored->message.frame.size;
}

void job_enter(struct job *job) {
    struct list *next = &jobs.all;
    list_remove(&job->node);
    for (struct list *node = next->previous; node != &jobs.all; node = node->previous) {
        const struct job *other = CONTAINER_OF(node, struct job, node);
        if (other->stored && job_about(other)->submitted <= job_about(job)->submitted)
            break;
        next = node;
    }
    list_append(next, &job->node);
}

/* A private daemon does not know how long the usual one keeps jobs. */
uint64_t job_expiry(const struct job *job) {
    uint64_t kept = (uint64_t)(jobs.supervisor->config.job_expiry_seconds * 1e6);
    return job->state >= JOB_DONE && !jobs.supervisor->is_private ? job_about(job)->ended + kept
                                                                  : 0;
}

void job_delay(struct job *job, const char *why) {
    if (!jobs.supervisor->stopping && (!job->delay || strcmp(job->delay, why) != 0))
        log_line(LEVEL_WARNING, "job %s: %s", job->id, why);
    free(job->delay);
    job->delay = strdup(why);
    uint64_t wait = (uint64_t)FIRST_DELAY_MS << LESSER(job->delays, 16);
    job->not_before = uv_now(jobs.supervisor->loop) + LESSER(wait, LONGEST_DELAY_MS);
    job->delays++;
}

const char *job_obstacle(const struct job *job) {
    if (job->state != JOB_QUEUED)
        return NULL;
    if (access_standing(job->user) == STANDING_BARRED)
        return "its owner has neither a token nor an admitted account";
    if (!jobs.supervisor->config.running_jobs)
        return "all jobs are held, since running_jobs is 0";
    return jobs.lacks_cache_room ? "the disk of the compiler caches is full" : job->delay;
}

struct job_counts jobs_count(const struct user *user) {
    struct job_counts counts = {0};
    LIST_EACH (struct job, job, &jobs.all, node) {
        if (user && job->user != user)
            continue;
        counts.bytes += job->bytes;
        if (!job->stored || job->action == ACTION_REMOVE)
            continue;
        counts.queued += job->state == JOB_QUEUED;
        counts.running += job->state == JOB_RUNNING;
        counts.ended += job->state >= JOB_DONE;
    }
    return counts;
}

static uint64_t room_under(uint64_t limit, const struct user *user) {
    uint64_t used = jobs_count(user).bytes;
    return limit - LESSER(used, limit);
}

static cls_status check_room(const struct job *job, uint64_t bytes, const struct user *user,
                             struct error *error) {
    const struct config *config = &jobs.supervisor->config;
    uint64_t limit = user ? config->spool_bytes_per_user : config->spool_bytes,
             room = room_under(limit, user) + job->bytes;
    if (bytes <= room)
        return CLS_OK;
    return error_set(
        error, CLS_E_LIMIT,
        "the job needs at least %s of the spool, and %s has %s left under %s, which is "
        "%s; `clserve cancel --remove ID` frees what a job takes",
        text_size(bytes).text, user ? user->name : "the daemon", text_size(room).text,
        user ? "spool_bytes_per_user" : "spool_bytes", text_size(limit).text);
}

cls_status job_claim(struct job *job, const struct msg_job_claim *claim, struct error *error) {
    uint64_t described = claim->described;
    LIST_EACH (struct job, other, &jobs.all, node)
        described += other != job && other->user == job->user ? other->described : 0;
    if (described > MAX_DESCRIBED_BYTES_PER_USER)
        return error_set(error, CLS_E_LIMIT,
                         "the names and types of the outputs of %s's jobs take over %zu MiB",
                         job->user->name, MAX_DESCRIBED_BYTES_PER_USER / MIB);
    if (check_room(job, claim->bytes, job->user, error) ||
        check_room(job, claim->bytes, NULL, error))
        return error->code;
    job->bytes = claim->bytes;
    job->described = claim->described;
    return CLS_OK;
}

/* Counts the job in its lane. False if the lane was full. */
static bool take_lane(struct buffer *lanes, const struct job *job) {
    struct lane own = {job->user, job->stored->message.as.job_stored.device_index, 1},
                *items = (void *)lanes->data;
    long long limit = jobs.supervisor->config.running_jobs;
    for (size_t i = 0; i < lanes->size / sizeof own; i++)
        if (items[i].user == own.user && items[i].device == own.device)
            return items[i].taken++ < limit;
    buffer_append(lanes, &own, sizeof own);
    return limit && !lanes->failed;
}

static void play(struct job *job) {
    const struct config *config = &jobs.supervisor->config;
    uint64_t own = room_under(config->spool_bytes_per_user, job->user),
             all = room_under(config->spool_bytes, NULL);
    struct error error;
    if (job_helper_start(TASK_PLAY, job, NULL, (struct msg_job_setup){.room = LESSER(own, all)},
                         &error))
        job_delay(job, error.text);
}

static void stop_if_unwanted(struct job *job) {
    bool is_barred =
        job->helper->task == TASK_PLAY && access_standing(job->user) == STANDING_BARRED;
    if (is_barred && !job->action)
        job->stop = STOP_POSTPONED;
    if (is_barred || job->action)
        child_kill(&job->helper->child);
}

static bool may_start(struct job *job) {
    return !jobs.supervisor->stopping && !jobs.lacks_cache_room && !job->is_shelved &&
           job->not_before <= uv_now(jobs.supervisor->loop) &&
           access_standing(job->user) == STANDING_ADMITTED;
}

/* Starts what is due for one job. Returns the milliseconds until more may be. */
static uint64_t advance(struct job *job, struct buffer *lanes, uint64_t date) {
    uint64_t expiry = job_expiry(job);
    if (expiry && expiry <= date && job->action != ACTION_REMOVE) {
        log_line(LEVEL_INFO, "job %s: expired", job->id);
        job->action = ACTION_REMOVE;
    }
    if (job->helper) {
        stop_if_unwanted(job);
        return WATCH_MS;
    }
    /* A job that is about to run again keeps its place. */
    bool has_turn = job->stored && job->state < JOB_DONE && !job->action && take_lane(lanes, job);
    bool is_untidy = job->action || job->unsettled;
    if (!job->in_pool && is_untidy && job->tidy_after <= uv_now(jobs.supervisor->loop))
        job_tidy(job);
    else if (!job->in_pool && !is_untidy && has_turn && may_start(job))
        play(job);
    if (is_untidy || has_turn)
        return WATCH_MS;
    return expiry > date ? (expiry - date) / 1000 + 1 : UINT64_MAX;
}

static void on_timer(uv_timer_t *timer) {
    struct error error;
    if (!jobs.open) { /* the spool was another daemon's */
        if (!jobs.supervisor->stopping && jobs_open(jobs.supervisor, false, &error))
            uv_timer_start(timer, on_timer, 2 * FIRST_DELAY_MS, 0);
        return;
    }
    struct buffer lanes = {0};
    uint64_t sleep = UINT64_MAX, date = spool_now();
    jobs.lacks_cache_room = cache_disk_is_full(&jobs.supervisor->config);
    LIST_EACH (struct job_helper, helper, &jobs.helpers, node)
        if (helper->task == TASK_PLAY && helper->job)
            take_lane(&lanes, helper->job);
    LIST_EACH (struct job, job, &jobs.all, node) {
        uint64_t due = advance(job, &lanes, date);
        sleep = LESSER(sleep, due);
    }
    buffer_release(&lanes);
    if (sleep != UINT64_MAX && !uv_is_active((uv_handle_t *)timer))
        uv_timer_start(timer, on_timer, LESSER(sleep, LONGEST_SLEEP_MS), 0);
}

void jobs_wake(void) {
    if (!jobs.closing)
        uv_timer_start(&jobs.timer, on_timer, 0, 0);
}

void jobs_init(struct supervisor *supervisor) {
    if (!jobs.supervisor)
        uv_timer_init(supervisor->loop, &jobs.timer);
    jobs.supervisor = supervisor;
}

void jobs_start(struct supervisor *supervisor) {
    struct error error;
    if (!jobs_open(supervisor, false, &error))
        return;
    log_line(LEVEL_WARNING, "no jobs for now: %s", error.text);
    jobs_wake();
}

void jobs_configure(void) {
    LIST_EACH (struct job, job, &jobs.all, node)
        job->not_before = job->delays = 0;
    if (jobs.open)
        jobs_wake();
}

static void await_quiet(void) {
    while (!list_empty(&jobs.helpers) || jobs.in_pool)
        uv_run(jobs.supervisor->loop, UV_RUN_ONCE);
}

void jobs_release(struct supervisor *supervisor) {
    jobs.closing = true;
    if (!jobs.supervisor)
        return;
    uv_timer_stop(&jobs.timer);
    LIST_EACH (struct job_helper, helper, &jobs.helpers, node)
        child_kill(&helper->child);
    await_quiet();
    /* Whoever waits for a job that ended during the drain still hears of it. */
    LIST_EACH (struct job, job, &jobs.all, node)
        if (job->unsettled || job->action)
            job_tidy(job);
    await_quiet();
    LIST_EACH (struct peer, peer, &supervisor->peers, node)
        jobs_lose_peer(peer);
    LIST_EACH (struct job, job, &jobs.all, node)
        job_destroy(job);
    if (jobs.open) {
        close(jobs.spool);
        close(jobs.lock);
    }
    jobs.open = false;
}
