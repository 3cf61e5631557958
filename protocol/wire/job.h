/* What clients and the daemon agree on about jobs: states, ids and the names of outputs. */
#pragma once

#include "message.h"
#include "protocol/array/dtype.h"

#define MAX_JOB_ID_BYTES 31
#define MAX_JOB_NAME_BYTES 200
#define MAX_JOB_OUTPUTS 1024
#define MAX_JOB_PRINTED_BYTES (16 * MIB)

enum job_state { JOB_QUEUED, JOB_RUNNING, JOB_DONE, JOB_FAILED, JOB_CANCELLED };

const char *job_state_name(enum job_state state);
/* A name from a newer peer reads as JOB_QUEUED, since no final state will be added. */
enum job_state job_state_parse(const char *name);

static inline bool job_has_ended(const struct msg_job_about *job) {
    return job_state_parse(job->state) >= JOB_DONE;
}

bool job_id_is_valid(const char *id);
/* Checks the output's names, which must be safe as files in a folder, and gives its type. */
cls_status job_output_check(const struct msg_job_output *output, struct array_type *type,
                            struct error *error);
