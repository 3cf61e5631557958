/* Jobs' states on disk, which only the supervisor reads and writes. docs/internals/formats.md gives
 * the format.
 *
 * `spool` is a descriptor of the spool's folder. Everything here may block on the disk, and one
 * thread at a time changes a job. */
#pragma once

#include "files.h"

#define SPOOL_VERSION 2
#define SPOOL_STATE "state"
#define MAX_JOB_ATTEMPTS 2

/* Microseconds since 1970. */
uint64_t spool_now(void);

/* Gives a partial folder, whose other files are on disk, its state and its real name. `*stored` is
 * replaced by one with the job's size. */
cls_status spool_commit(int spool, struct kept_message **stored, struct error *error);

/* CLS_E_NOT_FOUND: there is no such job. CLS_E_PROTOCOL: it is damaged. CLS_E_UNSUPPORTED: it is of
 * a later version. The result is a job_stored whose `job` and outputs are valid. */
cls_status spool_load(int spool, const char *id, struct kept_message **stored, struct error *error);
/* The same for the bytes of a state file. */
cls_status spool_parse(struct bytes file, struct kept_message **stored, struct error *error);
/* Replaces a job's state. Needs no free space. */
cls_status spool_update(int spool, const struct msg_job_stored *stored, struct error *error);
/* The job as it is after ending now: done if `failure` is NULL. It points into `failure`. */
struct msg_job_about spool_ended(const struct msg_job_stored *stored, const struct error *failure,
                                 uint64_t printed);

/* Why a job that has not ended has no helper. */
enum job_stop {
    STOP_INTERRUPTED, /* as by a crash, which the job may have caused */
    STOP_POSTPONED,   /* through no fault of its own, so that the attempt does not count */
    STOP_CANCELLED_BY_OWNER,
    STOP_CANCELLED_BY_ADMINISTRATOR
};

/* For a job that no helper has: records the stop, and deletes the files that are no longer needed.
 * Fails as spool_load does, or with the disk's error. */
cls_status spool_settle(int spool, const char *id, enum job_stop stop, struct kept_message **stored,
                        struct error *error);
/* Whether spool_settle has anything to do for a job that the last daemon left. */
bool spool_is_unsettled(int spool, const struct msg_job_about *job);
/* Deletes a job, whole or partial. One that is not there is no failure. */
cls_status spool_remove(int spool, const char *id, struct error *error);
