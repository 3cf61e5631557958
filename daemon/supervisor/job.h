/* The supervisor's table of jobs, which its job*.c files share. The disk holds the truth: the table
 * follows it, helpers move the bytes, and the loop's thread pool makes the small changes. */
#pragma once

#include "daemon/jobs/spool.h"
#include "jobs.h"
#include "peer.h"

enum job_wish { WISH_NONE, WISH_CANCEL, WISH_REMOVE };

struct job {
    struct list node; /* in order of submission */
    char id[MAX_JOB_ID_BYTES + 1];
    struct user *user;           /* NULL for what a crash left half stored */
    struct kept_message *stored; /* NULL until it is submitted */
    enum job_state state;
    uint64_t bytes, described;
    enum job_wish wish;
    struct job_helper *helper; /* that records or plays it */
    bool unsettled;            /* a helper has changed it on disk, or was interrupted */
    bool in_pool;
    uint64_t not_before; /* on the loop's clock */
};

enum job_task { TASK_RECORD, TASK_PLAY, TASK_SERVE };

struct job_helper {
    struct link link;
    struct list node;
    enum job_task task;
    struct job *job;   /* NULL once it has no more to do with it */
    struct peer *peer; /* its client, or NULL */
    struct user *user;
    uv_process_t process;
    struct socket_stream control;
    uv_poll_t poll;
    int open_handles;
    bool killed;
};

struct jobs {
    struct supervisor *supervisor; /* NULL until jobs are first needed */
    bool standing;                 /* not a private daemon */
    bool open, closing;
    int spool, lock;
    struct list all, helpers, waiters;
    size_t in_pool;
    uv_timer_t timer;
};

extern struct jobs jobs;

static inline const struct msg_job_about *job_about(const struct job *job) {
    return job->stored->message.as.job_stored.job;
}

/* In job_spool.c. Locks and reads the spool, unless that is done. With no spool and without
 * `create`, this succeeds and there are no jobs. */
cls_status jobs_open(struct supervisor *supervisor, bool create, struct error *error);
/* Brings the disk in line with the job's `wish` and `unsettled`, in the thread pool. */
void job_tidy(struct job *job);

/* In jobs.c. */
void jobs_init(struct supervisor *supervisor);
/* NULL when memory runs out. */
struct job *job_create(const char *id, struct user *user);
void job_destroy(struct job *job);
/* Takes over a job_stored. */
void job_set_stored(struct job *job, struct kept_message *stored);
/* Moves a job that has just been submitted to its place in the order. */
void job_enter(struct job *job);
uint64_t job_expiry(const struct job *job);
/* Makes the job wait a little before anything is tried again. */
void job_set_back(struct job *job, const char *why);
/* For a job that is new to a private daemon: the command may be about to end, and the daemon with
 * it, which would waste one of the job's attempts. */
void job_hold_back(struct job *job);
/* Checks a recording's size against the limits, and counts it. */
cls_status job_claim(struct job *job, const struct msg_job_claim *claim, struct error *error);
/* Starts whatever is due, on the loop's next turn. */
void jobs_wake(void);

/* In job_helper.c. `peer`, if not NULL, is handed over. Completes `setup`. */
cls_status job_helper_start(enum job_task task, struct job *job, struct peer *peer,
                            struct msg_job_setup setup, struct error *error);
void job_helper_kill(struct job_helper *helper);

/* In job_queries.c. Answers those who wait for the job and need wait no longer. `problem`, if not
 * NULL, is why the job could not be cancelled or removed. */
void job_tell_waiters(const struct job *job, bool gone, const struct error *problem);
