/* What the commands of `clserve` share. Functions that return a cls_status leave their message in
 * the library's error for the thread, through fail(). */
#pragma once

#include "client/lib/base.h"

#include <getopt.h>
#include <stdio.h>

enum { EXIT_OK, EXIT_FAILED, EXIT_USAGE };

struct cli_command {
    const char *name, *summary;
    const char *usage; /* without the common options */
    /* argv[0] is the command's name. Returns the exit status. */
    int (*main)(int argc, char **argv);
};

/* Each command's file enters it in the table with this. */
#define CLI_COMMAND(name, summary, usage, main)                                                    \
    static const struct cli_command command_##name = {#name, summary, usage, main};                \
    __attribute__((section("cli_commands"),                                                        \
                   used)) static const struct cli_command *const entry_##name = &command_##name

/* The command that is running. */
extern const struct cli_command *cli_running;
/* As the common options, such as --url, have set them. */
extern cls_connect_options cli_connect_options;

/* getopt_long over the command's own options, whose values must be below 1000. It takes the common
 * options itself, and exits for --help and for a wrong option. `letters` may start with '+'. */
int cli_next_option(int argc, char **argv, const char *letters, const struct option *options);
/* The whole command line of a command that takes only --json. */
bool cli_wants_json(int argc, char **argv);
void cli_print_common_options(FILE *out);
/* cls_event_wait. In a named session, Ctrl-C or running out of time ends the session, since nothing
 * else stops a kernel. */
cls_status cli_wait_for_kernel(cls_event *event, double seconds);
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
