/* A submitted job, as the library's job*.c files share it. */
#pragma once

#include "client/core/core.h"
#include "protocol/wire/job.h"

struct cls_job {
    struct channel results; /* open between reads, if `fetching` */
    bool fetching;
    struct settings settings;
    char id[CLS_JOB_ID_SIZE];
    struct kept_message *first, *latest; /* job_state replies; `latest` may be NULL */
    cls_job_info info;
    cls_job_output *outputs; /* these point into `first` */
    size_t output_count;
    uint64_t printed_bytes;
    char *printed; /* NULL until it is fetched */
};

cls_job_info job_info_from_message(const struct msg_job_about *about);
/* Completes the thread's error, after the daemon has been out of reach for too long. */
cls_status job_give_up(const cls_job *job, cls_status status);
