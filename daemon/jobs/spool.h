/* Jobs on disk. docs/jobs.md gives the format.
 *
 * `spool` is a descriptor of the spool's folder and `folder` one of a job's. Everything here may
 * block on the disk, and one process or thread at a time changes a job. */
#pragma once

#include "protocol/bounds.h"
#include "protocol/job.h"

#define SPOOL_VERSION 1
/* A folder with this ending is a job that is being stored or deleted, and counts for nothing. */
#define SPOOL_PARTIAL ".part"
#define SPOOL_STATE "state"
#define SPOOL_REQUESTS "requests"
#define SPOOL_RESULTS "results"
#define SPOOL_PRINTED "printed"
/* Printed text has this much set aside, and takes more only if there is room. */
#define SPOOL_PRINTED_ROOM (64 * KIB)
#define MAX_STORED_BYTES MIB
#define MAX_JOB_ATTEMPTS 2

/* The descriptors that a job's helper starts with. */
enum { JOB_CONTROL_FD = 3, JOB_SPOOL_FD, JOB_CLIENT_FD, JOB_WORKER_FD };

/* Microseconds since 1970. */
uint64_t spool_now(void);
/* Fills `error` from errno, for "cannot <what>". A full disk is CLS_E_LIMIT. */
cls_status spool_fail(struct error *error, const char *what);

/* These return false and set errno. A file that ends too soon is ENODATA. */
bool spool_read_at(int fd, void *bytes, size_t size, uint64_t offset);
bool spool_write_at(int fd, const void *bytes, size_t size, uint64_t offset);
/* Takes the disk's blocks now, so that writing there later needs no free space. */
bool spool_reserve(int fd, uint64_t offset, uint64_t size);

/* The job's folder, which is new if `partial`; or -1 with errno set. */
int spool_open_job(int spool, const char *id, bool partial);
/* Gives a partial folder, whose other files are on disk, its state and its real name. Completes
 * `job`, which is stored->job. */
cls_status spool_commit(int spool, int folder, const struct msg_job_stored *stored,
                        struct msg_job_about *job, struct error *error);
/* What a new job takes of the spool, with its state, if it is described in `described` bytes. */
uint64_t spool_bytes_needed(uint64_t described, uint64_t requests, uint64_t results);

/* CLS_E_NOT_FOUND: there is no such job. CLS_E_PROTOCOL: it is damaged. CLS_E_UNSUPPORTED: it is of
 * a later version. The result is a job_stored whose `job` and outputs are valid. */
cls_status spool_load(int spool, const char *id, struct kept_message **stored, struct error *error);
/* The same for the bytes of a state file. */
cls_status spool_parse(struct bytes file, struct kept_message **stored, struct error *error);
/* Replaces `*stored`, on disk and here, by one with `job`. Needs no free space. */
cls_status spool_update(int folder, struct kept_message **stored, struct msg_job_about job,
                        struct error *error);
/* The job as it is after ending now: done if `failure` is NULL. It points into `failure`. */
struct msg_job_about spool_ended(const struct msg_job_stored *stored, const struct error *failure,
                                 uint64_t printed);
/* Where output `index` starts among the results; with the count, their size. */
uint64_t spool_output_offset(const struct msg_job_about *job, size_t index);

/* For a job that no helper has: records an interruption or, with `cancel`, the end, and deletes the
 * files that are no longer needed. Fails as spool_load does, or with the disk's error. */
cls_status spool_settle(int spool, const char *id, bool cancel, struct kept_message **stored,
                        struct error *error);
/* Whether spool_settle has anything to do for a job that the last daemon left. */
bool spool_is_unsettled(int spool, const struct msg_job_about *job);
/* Deletes a job, whole or partial. One that is not there is no failure. */
cls_status spool_remove(int spool, const char *id, struct error *error);
