/* What the commands for detached jobs share. */
#pragma once

#include "client/cli/support/cli.h"

/* For a command whose options are read and whose one argument is a job's id. Exits on wrong usage.
 */
cls_status job_open_argument(int argc, char **argv, cls_job **job);
/* Says on stderr if the job was interrupted and run again. */
void job_note_attempts(const cls_job *job);
