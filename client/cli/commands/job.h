/* What the commands for detached jobs share. */
#pragma once

#include "cli.h"

struct binding;
struct run_request;

/* For a command whose options are read and whose one argument is a job's id. Exits on wrong usage.
 */
cls_status job_open_argument(int argc, char **argv, cls_job **job);
/* Says on stderr if the job was interrupted and run again. */
void job_note_attempts(const cls_job *job);

/* In job_detach.c, the first and last steps of `clserve run --detach`. */
cls_status detach_begin(const struct run_request *request, cls_session **session);
/* Keeps the outputs, submits the job and prints its id. */
cls_status detach_submit(const struct run_request *request, cls_session *session,
                         struct binding *bindings, size_t count);
