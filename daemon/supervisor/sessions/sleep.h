/* Sessions without a worker: asleep, saved by the last daemon, or left with what they had saved
 * when their worker died. Each gets a worker again when it has something to do. */
#pragma once

#include "daemon/common/report.h"

struct device;
struct session;
struct supervisor;

enum phase {
    PHASE_AWAKE, /* or it has not had its first worker */
    PHASE_SUSPENDING,
    PHASE_ASLEEP,
    PHASE_WAKING /* it waits for a worker, or that has not restored it yet */
};

/* What a session's workers have done, apart from the present one. */
struct past_work {
    uint64_t computed, swap_time, written, read, sleeps;
};

/* How far a daemon that stops has come with a session. */
struct saving {
    uint64_t activity, computed_at; /* while its client fetches its last results */
    uint64_t progress, moved_at;
    bool is_cut;
    bool was_tried; /* with a worker that has no driver */
};

/* Times are from clock_now(). */
struct rest {
    enum phase phase;
    enum suspend_step step; /* the latest order, while it is PHASE_SUSPENDING */
    uint64_t cut_at;        /* when to stop waiting for its kernels, or 0 */
    bool has_reported;      /* its worker has said `suspended` */
    uint64_t retry_at;      /* it is left alone until then, after it could not sleep or wake */
    uint64_t barred_at;     /* since when it has had a worker though its user is barred, or 0 */
    bool is_claimed;        /* its place is meant for a certain waiter */
    uint64_t active_at, activity_seen;

    /* What it can be restored from. */
    bool has_manifest; /* that is only in this daemon's files */
    struct msg_copy_place manifest;
    bool is_whole;       /* in that manifest, or else on disk */
    bool has_checkpoint; /* what it keeps is on disk */
    bool is_saved;       /* and has not changed since */
    bool has_work;
    int pocket, client; /* or -1; `client` is a named session's socket, for the requests in it */
    uint64_t away[TIER_COUNT];
    uint64_t device_index; /* with the next, for a session whose device has not been found */
    char device_name[128];

    uint64_t must_be_told_by; /* its client, that the daemon is restarting; or 0 */
    bool was_told;
    struct saving saving;
    struct past_work past;
    char note[512]; /* what keeps it from sleeping, waking or being saved */
};

/* Finds the sessions that the last daemon has saved. */
void sleep_load(struct supervisor *supervisor);
/* Whether a client could go on with it under another daemon. */
bool sleep_can_be_saved(const struct session *session);
/* What the session's worker is to store about it. It is valid until the next call. */
field_saved_about sleep_describe(const struct session *session);

/* Has the worker of an awake session take this step. */
void sleep_order(struct session *session, enum suspend_step step);
/* Makes it leave its device, whatever it is doing. False if it has lately refused to. */
bool sleep_at_once(struct session *session);
/* Queues a sleeping session for a worker. */
void sleep_wake(struct session *session);
/* Has a worker without a driver move a sleeping session to disk. */
void sleep_save(struct session *session);
/* Takes it out of the queue for a worker. */
void sleep_again(struct session *session);
/* The same after it could not get a worker, until another try. */
void sleep_put_off(struct session *session, const struct error *cause);
/* Gives it to its new worker, which is ready. */
void sleep_restore(struct session *session);
/* For a worker's message. It ignores one about something else. */
void sleep_hear(struct session *session, const struct message *message);
/* For a worker that has gone, with its cause or NULL. False if the session goes with it. */
bool sleep_outlive_worker(struct session *session, const struct error *cause);
/* Ends all of a named session but what it has saved. */
void sleep_fall_back(struct session *session, const struct error *cause);
/* Its client has gone while it had no worker to notice. */
void sleep_lose_client(struct session *session);
/* Its connection has ended as the daemon stops, which then waits a moment for its client to ask
 * why.
 */
void sleep_expect_return(struct session *session);
/* NULL, with `error` set, if the daemon no longer has it. */
const struct device *sleep_find_device(struct session *session, struct error *error);
/* For a session that ends. */
void sleep_release(struct session *session);
