/* Starts the helper processes that record, play and serve jobs. */
#pragma once

#include "job.h"

/* `peer`, if not NULL, is handed over. Completes `setup`. */
cls_status job_helper_start(enum job_task task, struct job *job, struct peer *peer,
                            struct msg_job_setup setup, struct error *error);
/* Answers the helper that asked for job_store. `problem` is NULL after success. */
void job_helper_stored(struct job *job, bool is_first, const struct error *problem);
