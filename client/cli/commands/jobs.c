/* clserve jobs */
#include "client/cli/support/cli.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

static void print_json(const cls_job_info *job) {
    const struct {
        const char *key, *value;
    } texts[] = {{"id", job->id},
                 {"name", job->name},
                 {"state", cls_job_state_name(job->state)},
                 {"device", job->device},
                 {"user", job->user},
                 {"waiting", *job->waiting ? job->waiting : NULL},
                 {"code", job->status ? cls_status_name(job->status) : NULL},
                 {"error", job->status ? job->message : NULL}};
    const struct {
        const char *key;
        double value;
    } times[] = {{"submitted", job->submitted},
                 {"started", job->started},
                 {"ended", job->ended},
                 {"expires", job->expires}};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        printf("%s\"%s\": ", i ? ", " : "  {", texts[i].key);
        if (texts[i].value)
            cli_put_json_string(stdout, texts[i].value);
        else
            fputs("null", stdout);
    }
    for (size_t i = 0; i < sizeof times / sizeof *times; i++) {
        printf(", \"%s\": ", times[i].key);
        if (times[i].value)
            printf("%.6f", times[i].value);
        else
            fputs("null", stdout);
    }
    printf(", \"attempts\": %zu, \"bytes\": %" PRIu64 "}", job->attempts, job->bytes);
}

static void print_time(double seconds) {
    char text[32] = "-";
    time_t when = (time_t)seconds;
    struct tm parts;
    if (seconds && localtime_r(&when, &parts))
        strftime(text, sizeof text, "%Y-%m-%d %H:%M", &parts);
    printf("%-18s", text);
}

static void print_line(const cls_job_info *job) {
    cli_put_text(stdout, job->id, false);
    printf("  %-11s", cls_job_state_name(job->state));
    print_time(job->submitted);
    print_time(job->expires);
    printf("%9.1f  ", (double)job->bytes / (1 << 20));
    if (cli_connect_options.flags & CLS_CONNECT_ALL_USERS) {
        cli_put_text(stdout, job->user, false);
        fputs(": ", stdout);
    }
    cli_put_text(stdout, job->name, false);
    if (job->attempts > 1)
        fputs(" (interrupted, and run again)", stdout);
    else if (job->attempts && job->state == CLS_JOB_QUEUED)
        fputs(" (interrupted, and will run again)", stdout);
    const char *reason = job->state == CLS_JOB_FAILED ? job->message : job->waiting;
    if (*reason) {
        fputs(": ", stdout);
        cli_put_text(stdout, reason, false);
    }
    putchar('\n');
}

static int jobs_main(int argc, char **argv) {
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'}, {"all", no_argument, NULL, 'a'}, {0}};
    bool json = false, all = false;
    for (int option; (option = cli_next_option(argc, argv, "", options)) != -1;) {
        json |= option == 'j';
        all |= option == 'a';
    }
    if (optind < argc)
        cli_usage_error("jobs takes no arguments");
    if (all)
        cli_connect_options.flags |= CLS_CONNECT_ALL_USERS;
    cls_jobs *jobs;
    cls_status status = cls_jobs_list(&cli_connect_options, &jobs);
    if (status)
        return cli_report(status);
    size_t count = cls_jobs_count(jobs);
    if (json)
        fputs(count ? "[\n" : "[", stdout);
    else if (count)
        printf("%-12s%-11s%-18s%-18s%9s  %s\n", "ID", "STATE", "SUBMITTED", "EXPIRES", "SPOOL MiB",
               all ? "USER: NAME" : "NAME");
    else
        cli_note(all ? "nobody has jobs" : "you have no jobs");
    for (size_t i = 0; i < count; i++) {
        (json ? print_json : print_line)(cls_jobs_get(jobs, i));
        if (json)
            puts(i + 1 < count ? "," : "");
    }
    if (json)
        puts("]");
    cls_jobs_destroy(jobs);
    return EXIT_OK;
}

const struct cli_command command_jobs = {
    "jobs", "list your detached jobs",
    "usage: clserve jobs [--all] [--json]\n\n"
    "Lists your jobs, oldest first. `clserve run --detach` submits one.\n\n"
    "  --all   everyone's, for an administrator\n",
    jobs_main, ASKS_DAEMON};
