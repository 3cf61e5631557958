/* What the commands of `clserve` share. Functions that return a cls_status leave their message in
 * the library's error for the thread, through fail(). */
#pragma once

#include "client/core/core.h"

#include <getopt.h>
#include <stdio.h>

enum { EXIT_OK, EXIT_FAILED, EXIT_USAGE };

/* The common options that a command may take, beyond --help. */
enum {
    TAKES_URL = 1,
    TAKES_TOKEN = 2,
    TAKES_DEVICE = 4,
    TAKES_WAIT = 8,
    TAKES_PRIORITY = 16,
    TAKES_SESSION = 32,
    TAKES_URL_LIST = 64,
    /* What every command takes that asks the daemon, and every one that runs kernels. */
    ASKS_DAEMON = TAKES_URL | TAKES_TOKEN | TAKES_WAIT,
    RUNS_KERNELS = ASKS_DAEMON | TAKES_DEVICE | TAKES_PRIORITY
};

struct cli_command {
    const char *name, *summary;
    const char *usage; /* without the common options */
    /* argv[0] is the command's name. Returns the exit status. */
    int (*main)(int argc, char **argv);
    unsigned takes;
};

extern const struct cli_command command_run, command_op, command_exec, command_devices,
    command_doctor, command_jobs, command_wait, command_fetch, command_cancel, command_status,
    command_top, command_metrics, command_end, command_relay;
/* The command that is running. */
extern const struct cli_command *cli_running;
/* As the common options, such as --url, have set them. */
extern cls_connect_options cli_connect_options;

/* getopt_long over the command's own options, whose values must be below 1000. It takes the common
 * options itself, and exits for --help, and for an option that is wrong or that the command would
 * ignore. `letters` may start with '+'. */
int cli_next_option(int argc, char **argv, const char *letters, const struct option *options);
/* The whole command line of a command that takes only --json. */
bool cli_wants_json(int argc, char **argv);
/* Those that the running command takes. */
void cli_print_common_options(FILE *out);
/* cls_connect with the common options. It says if an earlier session of the name was lost. */
cls_status cli_connect(cls_session **session);
/* Sends what kernels print to stderr, for a command whose stdout carries a file. */
void cli_reserve_stdout(void);
/* cls_event_wait. In a named session, Ctrl-C or running out of time ends the session, since nothing
 * else stops a kernel. */
cls_status cli_wait_for_kernel(cls_session *session, cls_event *event, double seconds);
/* Exits if the text is no positive number of seconds. */
double cli_seconds(const char *option, const char *text);

/* Prints the message and a pointer to --help, and exits with EXIT_USAGE. */
_Noreturn void cli_usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Prints cls_error() unless `status` is CLS_OK. Returns the exit status. */
int cli_report(cls_status status);
/* "clserve: ..." on stderr. */
void cli_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Writes text from elsewhere with its control characters replaced. */
void cli_put_text(FILE *out, const char *text, bool keep_lines);
void cli_put_json_string(FILE *out, const char *text);
