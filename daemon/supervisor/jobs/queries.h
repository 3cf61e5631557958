/* The clients that wait for an answer about a job. */
#pragma once

#include "job.h"

/* Answers those who wait for the job and need wait no longer. `problem`, if not
 * NULL, is why the job could not be cancelled or removed. */
void job_tell_waiters(const struct job *job, bool gone, const struct error *problem);
bool job_is_awaited(const struct job *job);
