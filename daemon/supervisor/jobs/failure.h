/* Decides whether a job that has failed runs again. */
#pragma once

#include "job.h"

/* Whether a failure ends the job. If not, the job is set to run again. */
bool job_failure_is_final(struct job *job, const struct msg_job_failing *failing);
