/* The supervisor's table of jobs, which this folder's files share. The disk holds the truth: the
 * table follows it, helpers move the bytes, and the loop's thread pool makes the small changes. */
#pragma once

#include "daemon/spool/spool.h"
#include "daemon/supervisor/child/child.h"
#include "daemon/supervisor/sessions/peer.h"
#include "jobs.h"

enum job_action { ACTION_NONE, ACTION_CANCEL, ACTION_REMOVE };

struct job {
    struct list node; /* in order of submission */
    char id[MAX_JOB_ID_BYTES + 1];
    struct user *user;           /* NULL for what a crash left half stored */
    struct kept_message *stored; /* NULL until it is submitted */
    enum job_state state;
    uint64_t bytes, described;
    enum job_action action;
    enum job_stop stop;        /* to record, if it is unsettled or to be cancelled */
    struct job_helper *helper; /* that records or plays it */
    bool unsettled;            /* a helper has changed it on disk, or was interrupted */
    bool in_pool;
    bool is_new;     /* this daemon took it in */
    bool is_shelved; /* a private daemon leaves it alone until someone waits for it */
    char *delay;     /* why it did not run when it last had its turn, or NULL */
    unsigned delays; /* so far */
    uint64_t not_before, tidy_after; /* on the loop's clock */
};

enum job_task { TASK_RECORD, TASK_PLAY, TASK_SERVE };

struct job_helper {
    struct child child;
    struct list node;
    enum job_task task;
    struct job *job;   /* NULL once it has no more to do with it */
    struct peer *peer; /* its client, or NULL */
    struct user *user;
    uint64_t attachment, attempt; /* as for a session, if its client can resume */
    bool awaits_peer, has_new_peer;
};

struct jobs {
    struct supervisor *supervisor; /* NULL until jobs are first needed */
    bool open, closing;
    bool lacks_cache_room; /* as of the last look at the jobs */
    int spool, lock;
    struct list all, helpers, waiters;
    size_t in_pool;
    uv_timer_t timer;
};

extern struct jobs jobs;

static inline const struct msg_job_about *job_about(const struct job *job) {
    return job->stored->message.as.job_stored.job;
}

void jobs_init(struct supervisor *supervisor);
/* NULL when memory runs out. */
struct job *job_create(const char *id, struct user *user);
void job_destroy(struct job *job);
/* Takes over a job_stored. */
void job_set_stored(struct job *job, struct kept_message *stored);
/* Moves a job that has just been submitted to its place in the order. */
void job_enter(struct job *job);
uint64_t job_expiry(const struct job *job);
/* Makes the job wait before it is run again: longer each time. */
void job_delay(struct job *job, const char *why);
/* Why a queued job does not start, beyond the jobs ahead of it; or NULL. */
const char *job_obstacle(const struct job *job);
/* Checks a recording's size against the limits, and counts it. */
cls_status job_claim(struct job *job, const struct msg_job_claim *claim, struct error *error);
/* Starts whatever is due, on the loop's next turn. */
void jobs_wake(void);
