/* clserve wait and clserve cancel */
#include "job.h"

cls_status job_open_argument(int argc, char **argv, cls_job **job) {
    if (argc - optind != 1)
        cli_usage_error("%s takes one job's id; `clserve jobs` lists them", cli_running->name);
    return cls_job_open(&cli_connect_options, argv[optind], job);
}

void job_note_attempts(const cls_job *job) {
    const cls_job_info *info = cls_job_describe(job);
    if (info->attempts > 1)
        cli_note("job %s was interrupted once and run again from its start", info->id);
}

static int wait_main(int argc, char **argv) {
    static const struct option options[] = {{"timeout", required_argument, NULL, 't'}, {0}};
    double seconds = CLS_FOREVER;
    while (cli_next_option(argc, argv, "", options) == 't')
        seconds = cli_seconds("--timeout", optarg);
    cls_job *job;
    cls_status status = job_open_argument(argc, argv, &job);
    if (!status) {
        if (*cls_job_describe(job)->waiting)
            cli_note("waiting: %s", cls_job_describe(job)->waiting);
        status = cls_job_wait(job, seconds);
        job_note_attempts(job);
    }
    int exit_status = cli_report(status);
    cls_job_close(job);
    return exit_status;
}

const struct cli_command command_wait = {
    "wait", "wait for a job to end",
    "usage: clserve wait ID [--timeout SECONDS]\n\n"
    "Waits for a job of `clserve run --detach`, and succeeds if the job does.\n\n"
    "  --timeout SECONDS  fail if it has not ended by then; the job goes on\n",
    wait_main, ASKS_DAEMON};

static int cancel_main(int argc, char **argv) {
    static const struct option options[] = {{"remove", no_argument, NULL, 'r'}, {0}};
    bool removes = false;
    while (cli_next_option(argc, argv, "", options) == 'r')
        removes = true;
    cli_connect_options.flags |= CLS_CONNECT_ALL_USERS;
    cls_job *job;
    cls_status status = job_open_argument(argc, argv, &job);
    if (!status)
        status = removes ? cls_job_remove(job) : cls_job_cancel(job);
    if (status == CLS_E_INVALID && job)
        (void)fail(status, "%s; --remove deletes it", thread_error()->text);
    int exit_status = cli_report(status);
    cls_job_close(job);
    return exit_status;
}

const struct cli_command command_cancel = {
    "cancel", "stop a job, or delete it",
    "usage: clserve cancel ID [--remove]\n\n"
    "Stops a queued or running job for good. An administrator may stop anyone's.\n\n"
    "  --remove  delete the job too, even one that has ended, with its results\n",
    cancel_main, ASKS_DAEMON};
