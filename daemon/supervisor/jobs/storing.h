/* Loads the jobs from the spool, and writes their changes to it. */
#pragma once

#include "job.h"

/* Locks and reads the spool, unless that is done. With no spool and without
 * `create`, this succeeds and there are no jobs. */
cls_status jobs_open(struct supervisor *supervisor, bool create, struct error *error);
/* Brings the disk in line with the job's `action` and `unsettled`, in the thread pool. */
void job_tidy(struct job *job);
/* Writes the job's first or next state in the thread pool, and then calls job_helper_stored. */
cls_status job_store(struct job *job, const struct msg_job_stored *stored, struct error *error);
